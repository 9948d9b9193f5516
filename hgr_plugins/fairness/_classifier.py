"""Fair classification of any table with any base learner."""

import copy
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing, check_random_state

from hgr_plugins._utils.types import Codes, Floats, Kinds
from hgr_plugins._utils.variable import DEFAULT_BINS
from hgr_plugins.fairness._base import BaseFairClassifier
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._criteria import read_criterion
from hgr_plugins.fairness._explain import explanation
from hgr_plugins.fairness._frontier import MEASURES, Frontier, Rule
from hgr_plugins.fairness._frozen import FrozenClasses
from hgr_plugins.fairness._learners import (
    check_fit_parameters,
    learner_of_groups,
    warn_if_reweighted,
    warn_if_unweighted,
)
from hgr_plugins.fairness._membership import warn_if_unlike
from hgr_plugins.fairness._policy import BOUNDS, OPTIONS, Policy
from hgr_plugins.fairness._posteriors import (
    MAX_SEED,
    Fitting,
    Model,
    Posteriors,
    class_target,
    cross_fit,
    joint,
    plain_fit,
    where_rows_repeat,
)
from hgr_plugins.fairness._postprocessor import BasePostProcessor, fill_in_defaults
from hgr_plugins.fairness._verdict import checked_rule

_PROBED_ROWS = 400


class FairClassifier(BaseFairClassifier, BasePostProcessor):
    """The most accurate deterministic rule whose gap between groups is within a bound.

    The base learner estimates P(class, group | x) by cross-fitting. The rule is linear in those posteriors,
    and is chosen on out-of-fold rows. One fit therefore holds every trade-off: see ``frontier_`` and ``at``.
    The attribute is not needed at prediction.

    Parameters
    ----------
    estimator : classifier, optional
        Any scikit-learn classifier; by default histogram gradient boosting. It is cloned, never changed.
        A ``FrozenEstimator`` is not fitted again, and gets X as you give it; use rows that it has not seen.
    criterion : {"independence", "separation", "sufficiency", "equal_opportunity"}, default="independence"
        The gap is the largest difference between two groups in, respectively, a selection rate, a selection
        rate within a true class, a true-class rate within a decision, or the true positive rate.
    max_gap : float, optional
        The bound on the gap. It is 0.02 when none of this, ``min_ratio`` and ``strength`` is given.
    min_ratio : float, optional
        The least that one group's rate of ``pos_label`` may be, as a share of another's, such as 0.8.
    strength : float, optional
        Instead of a bound, the λ of ``DiscreteFairClassifier``, with the posteriors in place of its table.
        That equalises mean scores, not decisions, so some gap can remain however large it is. It is not on
        the scale of the networks' ``strength``.
    pos_label : label, optional
        The favourable class. By default the later of two, with a warning unless that is 1 or True.
    costs : array-like of shape (n_classes, n_classes), optional
        ``costs[true][decided]``, in the order of ``classes_``. The rule then has the least expected cost
        within the bound. Unlike ``sample_weight``, this does not change how the gap is counted.
    selection_rate : float, optional
        The share of all rows that are to get ``pos_label``.
    confidence : float, optional
        The probability, such as 0.95, with which the bounds must hold on the population, not just these rows.
    intersections : bool, default=True
        Whether several attributes are crossed. If not, the bound holds for each by itself.
    min_group_size : float, default=0
        A group with fewer rows, or below 1 a smaller share of them, is listed in ``rates_`` but not bounded.
    missing_attribute : {"raise", "infer"}, default="raise"
        With ``"infer"``, rows whose attribute is missing teach only the class. It must be missing at random.
    adjustment_excludes : list of column labels, optional
        Columns that the models of the group may not read. The model of the class still does.
    random_state : int, RandomState or None, default=0
        Decides the folds, and seeds a base learner that has no seed.
    sensitive_type : {"categorical", "continuous"}, or a list or dict of them by column, optional
        Overrides the guess that an attribute of more than 20 distinct numbers is continuous.
    n_bins : int, default=5
        A continuous attribute is cut at its quantiles into this many groups.
    n_folds : int, optional
        The base learner is fitted to each pair of folds, or with 2 to each. The default is 4, or for two
        groups 3, and 2 beside a frozen model. With 1, the default from 200,000 rows, it is fitted once and
        the rule is chosen on rows held out.
    n_jobs : int, optional
        How many of the base learner's fits run at once.
    encode : bool or "auto", default="auto"
        Whether to encode text and missing values for the base learner. ``"auto"`` does, unless the learner
        has an encoder or a ``ColumnTransformer`` of its own.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    frontier_ : DataFrame
        A row for each of some twenty values of the bound (or ``strength``), measured on out-of-fold rows:
        ``gap`` and ``accuracy``, their 95% intervals (``_low``, ``_high``), and ``hgr``, the criterion's
        maximal correlation. Where asked for, also ``ratio``, ``cost`` and ``selection_rate``. It is empty
        when there is only one group.
    rates_ : DataFrame
        Each group's rows, whether it is ``bounded``, and its out-of-fold rates of ``pos_label``.
    gap_ : float
        The out-of-fold gap of the rule in use.
    groups_ : DataFrame
        The attributes' values, or ranges, that define each group, sorted. With ranges, also its ``rows``.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Raises
    ------
    ValueError
        When no rule meets ``min_ratio``, ``selection_rate`` or ``confidence``. It names the nearest that can.

    Warns
    -----
    FairnessWarning
        When no rule meets ``max_gap``, the bound is below the sampling error, or the rule is no better than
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
        min_ratio: float | None = None,
        pos_label: Any = None,
        costs: ArrayLike | None = None,
        selection_rate: float | None = None,
        confidence: float | None = None,
        intersections: bool = True,
        min_group_size: float = 0,
        missing_attribute: str = "raise",
        adjustment_excludes: Any = None,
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
        self.min_ratio = min_ratio
        self.pos_label = pos_label
        self.costs = costs
        self.selection_rate = selection_rate
        self.confidence = confidence
        self.intersections = intersections
        self.min_group_size = min_group_size
        self.missing_attribute = missing_attribute
        self.adjustment_excludes = adjustment_excludes
        self.verbose = verbose

    def __setstate__(self, state: dict[str, Any]) -> None:
        fill_in_defaults(self, state)
        super().__setstate__(state)
        if "_chosen" in state:  # format version 1
            self._policy = Policy(read_criterion(self.criterion)).at(*self.__dict__.pop("_chosen"))
            self._frontier = self._frontier and self._frontier.under(self._policy)
            self._frozen, self._blanks, self._group_encoder = None, {}, self._encoder
            self._group_names = self._frontier.cohort.grouping.values() if self._frontier else [0]

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        group_probabilities: Any = None,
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
        group_probabilities : array-like of shape (n_rows, n_groups), optional
            In place of ``sensitive_features``. The gap that they show can understate the true one.
        **fit_params
            Settings for every fit of the base learner, and a splitter's ``groups``. Other data, such as an
            ``eval_set``, is refused: the learner is fitted to the groups too.

        All arguments are matched by position, not by index.
        """
        random = check_random_state(self.random_state)
        sample, cohort = self._read_rows(X, y, sensitive_features, sample_weight, group_probabilities)
        policy, learner = self._read_policy(cohort.labels), self._learner()
        policy.check(cohort)
        parameters = check_fit_parameters(learner, fit_params, sample.kept)
        warn_if_unweighted(learner, cohort.weights)
        self._frozen = None if learner is self.estimator else FrozenClasses(self.estimator, cohort.labels)
        classes = self._frozen.probabilities(X)[sample.kept] if self._frozen else None
        self._fit_encoders(sample.X, learner_of_groups(learner) is None)
        inputs = self._inputs(sample.X)
        self._model = self._frontier = None
        if cohort.n_groups > 1 or policy.selection_rate:
            self._cross_fit(inputs, classes, cohort, policy, parameters, self._fitting(cohort, random))
        elif not self._frozen:
            target = class_target(learner, cohort, parameters)
            self._model = plain_fit(Model, target, inputs[0], cohort.weights, random.randint(MAX_SEED))
        self._choose(policy, cohort.n_classes)
        self._describe(sample, cohort)
        return self

    def at(
        self, *, max_gap: float | None = None, strength: float | None = None, **changes: Any
    ) -> "FairClassifier":
        """Return the classifier for another policy, without fitting again. This one is unchanged.

        A bound that you name, of ``max_gap``, ``min_ratio`` and ``strength``, takes the place of the one in
        force. Where a gap and a ratio are both in force, a new value for one leaves the other.
        ``criterion``, ``pos_label``, ``costs``, ``selection_rate``, ``confidence``, ``intersections`` and
        ``min_group_size`` stay as they are unless you name them, and None lifts one.
        """
        self._training_rows()
        self._check_changes(changes, (*BOUNDS, *OPTIONS))
        named = {"max_gap": max_gap, "min_ratio": changes.get("min_ratio"), "strength": strength}
        if bounds := {name: value for name, value in named.items() if value is not None}:
            changes |= bounds if len(self._policy.bounds) > 1 and strength is None else named
        if not changes:
            raise ValueError("at() needs max_gap or strength, or another part of the policy.")
        other = copy.copy(self).set_params(**changes)
        other._choose(other._read_policy(self.classes_[np.argsort(self._class_order)]), len(self.classes_))
        return other

    @property
    def frontier_(self) -> pd.DataFrame:
        if self._training_rows() is None:
            return pd.DataFrame(columns=[self._policy.varied, *MEASURES], dtype=float)
        return self._frontier.table()

    @property
    def rates_(self) -> pd.DataFrame:
        return pd.DataFrame() if self._training_rows() is None else self._frontier.rates()

    def explain(self, X: Any) -> pd.DataFrame:
        """Show what the policy does to each row.

        The columns are the ``unconstrained`` decision, at the same costs; our ``decision``; the
        ``adjustment`` added to the probability of ``pos_label`` (without one, of the later of two classes, or
        else of the decision); and the ``inferred_group`` with its ``group_probability``. ``attrs["drivers"]``
        says for each column, largest first, how far the adjustment moves on average when rows of X swap their
        values in it.
        """
        table = self._read(X)
        if not isinstance(self._model, Posteriors):
            raise ValueError("The fit had only one group, so there is no adjustment to explain.")
        inputs = self._inputs(table)
        classes, of_group = self._model.factors(inputs, self._frozen and self._frozen.probabilities(X))
        posteriors = joint(classes, [one.probabilities(inputs[1]) for one in of_group])
        rule, free = cast(Rule, self._rule), Rule(self._policy.gains(len(self.classes_)), classes)
        places = {
            "unconstrained": free.probabilities(classes)[:, self._class_order].argmax(axis=1),
            "decision": rule.probabilities(posteriors)[:, self._class_order].argmax(axis=1),
        }
        about = self._explained_classes(places["decision"])

        def adjustments(part: Any, rows: Codes) -> Floats:
            seen = self._group_inputs(part)
            changed = joint(classes[rows], [one.probabilities(seen) for one in of_group]) @ rule.matrix
            return (changed - classes[rows] @ free.matrix)[np.arange(len(rows)), about[rows]]

        decided = {name: self.classes_[place] for name, place in places.items()}
        groups = pd.DataFrame(posteriors.reshape(*classes.shape, -1).sum(axis=1))
        return explanation(table, decided, groups.set_axis(self._group_names, axis=1), adjustments)

    def _explained_classes(self, places: Codes) -> Codes:
        """Return the class whose adjustment is shown for each row, from its decision's place in classes_."""
        if self._policy.positive is not None:
            return np.full_like(places, self._policy.positive)
        return self._class_order[places if len(self.classes_) > 2 else np.ones_like(places)]

    def _cross_fit(
        self,
        inputs: tuple[Any, Any],
        classes: Floats | None,
        cohort: Cohort,
        policy: Policy,
        parameters: dict[str, Any],
        fitting: Fitting,
    ) -> None:
        """Fit the posteriors, and keep their out-of-fold values in a frontier."""
        learner, by_class = self._learner(), policy.criterion.given is not None
        warn_if_reweighted(learner)
        self._model, out_of_fold = cross_fit(
            inputs, cohort, learner, parameters, fitting, classes=classes, by_class=by_class
        )

        def in_use(positions: Codes) -> Floats:
            rows = np.flatnonzero(fitting.counted)[positions]
            parts = _safe_indexing(inputs[0], rows), _safe_indexing(inputs[1], rows)
            return self._model.probabilities(parts, None if classes is None else classes[rows])

        frontier = self._frontier = Frontier(out_of_fold, cohort.subset(fitting.counted), policy)
        frontier.quick, frontier.verbose = fitting.quick, self.verbose
        frontier.deployed = where_rows_repeat(out_of_fold, in_use)
        if learner is not None:
            probed = np.arange(0, len(out_of_fold), 1 + len(out_of_fold) // _PROBED_ROWS)
            frontier.probe = probed, in_use(probed)
        warn_if_unlike(out_of_fold, frontier.cohort.known)

    def _read_policy(self, labels: np.ndarray) -> Policy:
        return Policy.read({name: getattr(self, name) for name in (*BOUNDS, *OPTIONS)}, labels)

    def _choose(self, policy: Policy, n_classes: int) -> None:
        self._policy = policy
        self._rule: Rule | None
        if self._frontier is not None:
            policy.check(self._frontier.cohort)
            frontier = self._frontier = self._frontier.under(policy)
            matrix = checked_rule(frontier)
            self._rule, self.gap_ = Rule(matrix, frontier.posteriors), frontier.gap(matrix)
        elif policy.selection_rate:
            raise ValueError(
                "The fit had only one group and held out no rows, so selection_rate takes a new one."
            )
        else:
            self._rule = Rule(policy.gains(n_classes), np.eye(n_classes)) if policy.costs else None
            self.gap_ = 0.0

    def _probabilities(self, X: Any, as_given: Any) -> Floats:
        posteriors: Any = self._frozen.probabilities(as_given) if self._frozen else None
        if isinstance(self._model, Posteriors):
            posteriors = self._model.probabilities(self._inputs(X), posteriors)
        elif self._model is not None:
            posteriors = self._model.probabilities(self._inputs(X)[0])
        return posteriors if self._rule is None else self._rule.probabilities(posteriors)
