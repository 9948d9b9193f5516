"""A linear classifier that does without a shortcut."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from hgr_plugins._input.cleaning import TableCleaner, record_cleaning
from hgr_plugins._input.encoding import as_table
from hgr_plugins._input.features import feature_values
from hgr_plugins._input.labels import ScoresAnyLabels
from hgr_plugins._input.sample import read_fit
from hgr_plugins._stored import SavedWithoutRows
from hgr_plugins._utils import Floats, check_flag, has_equal_priors, joint_codes, warn
from hgr_plugins.exceptions import OneGroupWarning, ShortcutWarning
from hgr_plugins.shortcuts._cue_search import CueSearch, SearchOutcome
from hgr_plugins.shortcuts._finder import describe_shortcut
from hgr_plugins.shortcuts._head import fit_head, log_shares
from hgr_plugins.shortcuts._sample import FeatureSample


@dataclass(eq=False, repr=False, kw_only=True)
class ShortcutFreeClassifier(SavedWithoutRows, ScoresAnyLabels, ClassifierMixin, BaseEstimator):
    """Logistic regression that leaves out a shortcut. It predicts from X alone.

    ``fit`` takes the cue from ``cues``, or finds it from ``domains`` as ``find_shortcut`` does. With neither,
    nothing is removed unless you set ``guess``.

    The logits f(x) = Wx + b minimise the log loss of f(x) + log P(y | cue, domain), plus a ridge, plus the
    sum of squares of f that the cue explains within classes. The offset is dropped at prediction, and the
    classes' shares take its place. Cross-validation chooses the ridge. Where there is no cue, this is ridge
    logistic regression.

    Parameters
    ----------
    guess : bool, default=False
        Without ``domains`` or ``cues``, remove the distinct values nearest to what separates the classes.
        Nothing tests them, and if they are signal this costs accuracy.
    priors : {"observed", "equal"}, default="observed"
        How likely each class is before X is seen: as in y, or all alike, which suits the worst group.
    random_state : int, RandomState or None, default=0
        For the search across domains.
    keep_rows : bool, default=False
        Whether a saved model's ``shortcut_`` holds each training row's ``cues`` and ``scores``.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels of y.
    coef_ : ndarray of shape (classes, features)
        The weights W of the logits.
    intercept_ : ndarray of shape (classes,)
        The intercepts b of the logits.
    shortcut_ : object
        As ``find_shortcut`` returns it, for the rows of positive weight. Its ``status`` is "found", "given"
        or "guessed" if a cue was removed, and else "none", "unclear", "style" or "not searched".
    dropped_columns_ : dict
        The columns that are identifiers, such as a row number. Their coefficients are zero.

    References
    ----------
    - Clark, Yatskar and Zettlemoyer (2019). Don't Take the Easy Way Out: Ensemble Based Methods for Avoiding
      Known Dataset Biases.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.shortcuts import ShortcutFreeClassifier
    >>> random, y, site = np.random.default_rng(0), np.arange(800) % 2, np.repeat(["a", "b"], 400)
    >>> cue = y ^ (random.random(800) < np.where(site == "a", 0.05, 0.25))
    >>> X = random.normal(size=(800, 2)) + np.c_[2 * y, 6 * cue]
    >>> model = ShortcutFreeClassifier().fit(X, y, domains=site)
    >>> model.shortcut_.status, model.predict([[0, 6], [2, 0]]).tolist()
    ('found', [0, 1])
    """

    __metadata_request__fit = {"domains": True, "cues": True, "subjects": True}

    guess: bool = False
    priors: str = "observed"
    random_state: Any = 0
    keep_rows: bool = False

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        domains: Any = None,
        cues: Any = None,
        sample_weight: Any = None,
        subjects: Any = None,
    ) -> "ShortcutFreeClassifier":
        """Fit on finite features, (rows, features).

        ``domains`` or ``cues`` holds a category for each row; several columns are crossed. Only the ratios of
        the weights matter. The rows of one of the ``subjects`` stay in one fold, and count once as evidence.
        """
        if domains is not None and cues is not None:
            raise ValueError("Pass domains or cues, not both: domains only serve to find the cues.")
        random, given = check_random_state(self.random_state), cues is not None
        guess, equal_priors = check_flag(self.guess, "guess"), has_equal_priors(self.priors)
        name = "cues" if given else "domains"
        groups = cues if given else domains
        sample = read_fit(X, y, groups, sample_weight, "categorical", subjects=subjects, attribute_name=name)
        cleaner = TableCleaner()
        rows = FeatureSample.of(sample, cleaner)
        domain_codes = np.zeros_like(rows.groups) if given else rows.groups
        search = CueSearch(rows, domain_codes)
        if given:
            outcome = _stated_cue(rows)
        elif domains is not None:
            outcome = search.across_domains(random)
        else:
            outcome = search.guess() if guess else search.give_up("fit got neither domains nor cues")
        head = fit_head(rows, domain_codes, outcome.cues)
        if given and not head.is_informative:
            warn(
                "Beside cues, X says nothing about y on held-out rows, so expect accuracy near chance.",
                ShortcutWarning,
            )
        elif not head.is_informative:
            warn(
                "Nothing but the inferred cue predicts y, so it is left in. It may be the class itself, "
                "under noisy labels; or the model rests on a shortcut alone.",
                ShortcutWarning,
            )
            outcome = outcome._replace(status="unclear", cues=search.no_cue)
            head = fit_head(rows, domain_codes, outcome.cues)

        validate_data(self, pd.DataFrame(columns=rows.columns), skip_check_array=True)
        record_cleaning(self, cleaner, sample)
        order = np.argsort(rows.classes)
        self.classes_ = rows.classes[order]
        intercept = head.intercept - equal_priors * log_shares(rows.y, rows.weights)
        self.coef_, self.intercept_ = rows.in_users_units(head.coef[:, order], intercept[order])
        names = ["all"] if domains is None else rows.group_names
        self.shortcut_ = describe_shortcut(search, outcome, names, rows.group_names if given else None)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each of ``classes_``: (rows, classes)."""
        check_is_fitted(self, "shortcut_")
        frame = validate_data(self, as_table(X), reset=False, skip_check_array=True)
        return softmax(feature_values(frame) @ self.coef_.T + self.intercept_, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _without_rows(self) -> dict[str, Any]:
        return {"shortcut_": self.shortcut_.without_rows()} if hasattr(self, "shortcut_") else {}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _stated_cue(rows: FeatureSample) -> SearchOutcome:
    """Take the user's ``cues`` as they are, and warn if they are of no use."""
    if not rows.groups.any():
        warn("cues has only one value, so nothing is removed.", OneGroupWarning)
        return SearchOutcome("none", rows.groups)
    if joint_codes(rows.groups, rows.y).max() == rows.groups.max():
        warn(
            "Each value of cues occurs with only one class of y, so the class cannot be told from the cue. "
            "Add rows in which they disagree.",
            ShortcutWarning,
        )
    return SearchOutcome("given", rows.groups)
