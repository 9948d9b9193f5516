"""Fair classification of any table with any base learner."""

import copy
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from hgr_plugins._utils.settings import check_count, check_non_negative
from hgr_plugins._utils.tables import as_table
from hgr_plugins._utils.types import Floats, Kinds
from hgr_plugins._utils.variable import DEFAULT_BINS
from hgr_plugins.fairness._base import BaseFairClassifier
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._costs import as_gains, read_costs
from hgr_plugins.fairness._criteria import read_criterion
from hgr_plugins.fairness._frontier import MEASURES, Frontier, Rule
from hgr_plugins.fairness._frozen import FrozenClasses, refuse_frozen_parts
from hgr_plugins.fairness._learners import (
    check_fit_parameters,
    encoder_for,
    reads_raw_tables,
    warn_if_reweighted,
    warn_if_unweighted,
)
from hgr_plugins.fairness._posteriors import Model, Posteriors, cross_fit, plain_fit

_DEFAULT_MAX_GAP = 0.02


class FairClassifier(BaseFairClassifier):
    """The most accurate deterministic rule whose gap between groups is within a bound.

    The base learner estimates P(class, group | x) by cross-fitting. The rule is linear in those posteriors,
    and is chosen on out-of-fold rows. One fit therefore holds every trade-off: see ``frontier_`` and ``at``.
    The attribute is not needed at prediction.

    Parameters
    ----------
    estimator : classifier, optional
        Any scikit-learn classifier; by default histogram gradient boosting. It is cloned, never changed.
        A ``FrozenEstimator`` is not fitted again, and gets X as you give it; use rows that it has not seen.
    criterion : {"independence", "separation", "sufficiency"}, default="independence"
        The gap is the largest difference between two groups in, respectively, a selection rate, a selection
        rate within a true class, or a true-class rate within a decision.
    max_gap : float, optional
        The bound on the gap. It is 0.02 when neither this nor ``strength`` is given.
    strength : float, optional
        Instead of a bound, the λ of ``DiscreteFairClassifier``, with the posteriors in place of its table.
        That equalises mean scores, not decisions, so some gap can remain however large it is. It is not on
        the scale of the networks' ``strength``.
    random_state : int, RandomState or None, default=0
        Decides the folds, and seeds a base learner that has no seed.
    sensitive_type : {"categorical", "continuous"}, or a list or dict of them by column, optional
        Overrides the guess that an attribute of more than 20 distinct numbers is continuous.
    n_bins : int, default=5
        A continuous attribute is cut at its quantiles into this many groups.
    n_folds : int, optional
        The base learner is fitted to each pair of folds. The default is 3 for two groups and 4 for more.
        With a noisy learner, such as a single tree, 4 keeps closer to the bound.
    n_jobs : int, optional
        How many of the base learner's fits run at once.
    encode : bool or "auto", default="auto"
        Whether to encode text and missing values for the base learner. ``"auto"`` does, unless the learner
        has an encoder or a ``ColumnTransformer`` of its own.
    costs : array-like of shape (n_classes, n_classes), optional
        ``costs[true][decided]``, in the order of ``classes_``. The rule then has the least expected cost
        within ``max_gap``. Unlike ``sample_weight``, this does not change how the gap is counted.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    frontier_ : DataFrame
        A row for each of some twenty values of ``max_gap`` (or ``strength``), measured on out-of-fold rows:
        ``gap`` and ``accuracy``, their 95% intervals (``_low``, ``_high``), and ``hgr``, the criterion's
        maximal correlation. With ``costs``, also the mean ``cost``. It is empty when there is only one group.
    gap_ : float
        The out-of-fold gap of the rule in use.
    groups_ : DataFrame
        The attributes' values, or ranges, that define each group, sorted. With ranges, also its ``rows``.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Warns
    -----
    FairnessWarning
        When no rule meets the bound, the bound is below the sampling error, or the rule is no better than
        a constant one; and when X holds the attribute itself.

    References
    ----------
    - Barocas, Hardt and Narayanan (2019). Fairness and Machine Learning.
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, chapter 4.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> group = random.integers(2, size=4000)
    >>> X = random.normal(size=(4000, 2)) + np.outer(group, [0, 2])  # the second column is a proxy
    >>> y = X[:, 0] + group > 0.5
    >>> from sklearn.linear_model import LogisticRegression
    >>> from hgr_plugins import FairClassifier
    >>> model = FairClassifier(LogisticRegression(), max_gap=0.05).fit(X, y, sensitive_features=group)
    >>> print(f"{model.gap_:.2f}, and without the bound {model.at(max_gap=1).gap_:.1f}")
    0.05, and without the bound 0.2
    >>> model.predict(X).shape
    (4000,)
    """

    # For models of format version 1.
    verbose = False
    costs: ArrayLike | None = None
    _frozen: FrozenClasses | None = None

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        criterion: str = "independence",
        max_gap: float | None = None,
        strength: float | None = None,
        random_state: Any = 0,
        sensitive_type: Kinds = None,
        n_bins: int = DEFAULT_BINS,
        n_folds: int | None = None,
        n_jobs: int | None = None,
        encode: bool | str = "auto",
        costs: ArrayLike | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.criterion = criterion
        self.max_gap = max_gap
        self.strength = strength
        self.random_state = random_state
        self.sensitive_type = sensitive_type
        self.n_bins = n_bins
        self.n_folds = n_folds
        self.n_jobs = n_jobs
        self.encode = encode
        self.costs = costs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
        **fit_params: Any,
    ) -> "FairClassifier":
        """Fit the posteriors and choose the rule.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_features)
            It may hold text, categories and missing values.
        y : array-like of shape (n_rows,)
        sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes), optional
            Several attributes are crossed. Without it, the fit warns and is unconstrained.
        sample_weight : array-like of shape (n_rows,), optional
            Weights count in the accuracy and in the gap alike.
        **fit_params
            Settings for every fit of the base learner, and a splitter's ``groups``. Other data, such as an
            ``eval_set``, is refused: the learner is fitted to the groups too.

        All arguments are matched by position, not by index.
        """
        criterion, setting = read_criterion(self.criterion), self._setting()
        n_folds = None if self.n_folds is None else check_count(self.n_folds, "n_folds", 3)
        encodes, random = self._encodes(), check_random_state(self.random_state)
        sample = self._read_fit(X, y, sensitive_features, sample_weight)
        cohort, learner = Cohort.of(sample, self.n_bins), self._learner()
        read_costs(self.costs, cohort.labels)  # before the long part
        parameters = check_fit_parameters(learner, fit_params, sample.kept)
        warn_if_unweighted(learner, cohort.weights)
        frozen = FrozenClasses(self.estimator, cohort.labels) if learner is not self.estimator else None
        classes = frozen.probabilities(X)[sample.kept] if frozen else None
        encoder = encoder_for(learner, sample.X) if encodes and isinstance(sample.X, pd.DataFrame) else None
        rows = sample.X if encoder is None else encoder.transform(sample.X)

        model: Model | Posteriors | None
        if cohort.n_groups == 1:
            model, frontier = None if frozen else plain_fit(rows, cohort, learner, parameters, random), None
        else:
            warn_if_reweighted(learner)
            model, out_of_fold = cross_fit(
                rows,
                cohort,
                learner,
                parameters,
                classes=classes,
                by_class=criterion.given is not None,
                n_folds=n_folds,
                n_jobs=self.n_jobs,
                verbose=self.verbose,
                random=random,
            )
            frontier = Frontier(
                out_of_fold, cohort, criterion, model.where_rows_repeat(rows, classes, out_of_fold)
            )
            frontier.verbose = self.verbose
        self._describe(sample, cohort)
        self._encoder, self._model, self._frontier, self._frozen = encoder, model, frontier, frozen
        self._choose(*setting)
        return self

    def at(
        self, *, max_gap: float | None = None, strength: float | None = None, costs: ArrayLike | None = None
    ) -> "FairClassifier":
        """Return the classifier that a fit with this other setting would give, without fitting again.

        This one is unchanged; the two share their fitted models.
        """
        check_is_fitted(self, "classes_")
        changes: dict[str, Any] = {} if costs is None else {"costs": costs}
        if max_gap is not None or strength is not None:
            changes |= {"max_gap": max_gap, "strength": strength}
        if not changes:
            raise ValueError("at() needs max_gap or strength, or costs.")
        other = copy.copy(self).set_params(**changes)
        other._choose(*other._setting())
        return other

    @property
    def frontier_(self) -> pd.DataFrame:
        check_is_fitted(self, "classes_")
        if self._frontier is None:
            return pd.DataFrame(columns=[self._chosen[0], *MEASURES], dtype=float)
        return self._frontier.table(*self._chosen)

    def _choose(self, name: str, value: float) -> None:
        self._chosen = name, value
        self._rule: Rule | None
        labels = self.classes_[np.argsort(self._class_order)]
        costs = None if self.costs is None else read_costs(self.costs, labels)
        if self._frontier is None:
            self._rule, self.gap_ = None if costs is None else Rule(as_gains(costs), np.eye(len(costs))), 0.0
        else:
            self._frontier = self._frontier.with_costs(costs)
            self._rule, self.gap_ = self._frontier.choose(name, value)

    def _setting(self) -> tuple[str, float]:
        if self.strength is None:
            max_gap = check_non_negative(
                _DEFAULT_MAX_GAP if self.max_gap is None else self.max_gap, "max_gap"
            )
            if max_gap > 1:
                raise ValueError(f"max_gap is a difference of rates, so at most 1; got {self.max_gap!r}.")
            return "max_gap", max_gap
        if self.max_gap is not None:
            raise ValueError(
                f"Give max_gap or strength, not both; got {self.max_gap!r} and {self.strength!r}."
            )
        if self.costs is not None:
            raise ValueError(
                "costs cannot be met by strength, which weighs information. Give max_gap instead."
            )
        return "strength", check_non_negative(self.strength, "strength")

    def _encodes(self) -> bool:
        if self.encode not in ("auto", True, False):
            raise ValueError(f"encode must be 'auto', True or False; got {self.encode!r}.")
        if self.estimator is not None and (
            not isinstance(self.estimator, BaseEstimator) or is_regressor(self.estimator)
        ):
            raise ValueError(
                f"estimator must be an instance of a scikit-learn classifier; got {self.estimator!r}."
            )
        if self._learner() is None:
            return True
        refuse_frozen_parts(self.estimator)
        return not reads_raw_tables(self.estimator) if self.encode == "auto" else bool(self.encode)

    def _learner(self) -> BaseEstimator | None:
        """Return what there is to train. None stands for the default learner."""
        return None if isinstance(self.estimator, FrozenEstimator) else self.estimator

    def _as_table(self, X: Any) -> Any:
        learner = self._learner()
        return as_table(X, keep_sparse=learner is not None and get_tags(learner).input_tags.sparse)

    def _probabilities(self, X: Any, as_given: Any) -> Floats:
        classes = self._frozen.probabilities(as_given) if self._frozen else None
        if self._encoder is not None:
            X = self._encoder.transform(as_table(X))
        if isinstance(self._model, Posteriors):
            posteriors = self._model.probabilities(X, classes)
        else:
            posteriors = cast(Floats, classes) if self._model is None else self._model.probabilities(X)
        return posteriors if self._rule is None else self._rule.probabilities(posteriors)
