"""Fair classification of any table with any base learner."""

import copy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing

from hgr_plugins._input.variable import DEFAULT_BINS
from hgr_plugins._utils import Codes, Floats, Kinds
from hgr_plugins.core import ConfidenceInterval
from hgr_plugins.fairness._base import BaseFairClassifier, FitArguments
from hgr_plugins.fairness._coded_sample import Training
from hgr_plugins.fairness._explanation import explanation
from hgr_plugins.fairness._membership import check_missing_at_random
from hgr_plugins.fairness._policy._policy import POLICY_SETTINGS, ClassSummary, Policy
from hgr_plugins.fairness._posteriors._calibration import calibrate_frozen
from hgr_plugins.fairness._posteriors._cross_fitting import where_rows_repeat
from hgr_plugins.fairness._posteriors._frozen import FrozenClasses
from hgr_plugins.fairness._posteriors._inspection import states_tradeoff
from hgr_plugins.fairness._posteriors._learners import FitParameters
from hgr_plugins.fairness._posteriors._memorised import refuse_memorised_rows
from hgr_plugins.fairness._posteriors._models import (
    MAX_SEED,
    DecidingModel,
    Model,
    Predictor,
    class_target,
    plain_fit,
)
from hgr_plugins.fairness._posteriors._posteriors import Posteriors, fit_classes, fit_groups, joint
from hgr_plugins.fairness._postprocessor import BasePostProcessor
from hgr_plugins.fairness._rules._diagnostics import checked_rule
from hgr_plugins.fairness._rules._frontier import Frontier, Rule, softness_of
from hgr_plugins.fairness._rules._measures import MEASURES, gap_interval, list_rates


@dataclass(eq=False, repr=False)
class FairClassifier(BaseFairClassifier, BasePostProcessor):
    """An accurate and useful deterministic rule whose gap between groups is within a bound.

    The base learner estimates P(class | x), and boosting P(group | x), by cross-fitting. The rule is linear
    in those posteriors, and is chosen on out-of-fold rows. One fit therefore holds every trade-off: see
    ``frontier_`` and ``at``. The attribute is not needed at prediction.

    Parameters
    ----------
    estimator : classifier, optional
        Any scikit-learn classifier; by default histogram gradient boosting. It is cloned, and fitted to y
        only. A ``FrozenEstimator`` is not fitted again, and gets X as you give it; use rows that it has not
        seen.
    criterion : {"independence", "separation", "sufficiency", "equal_opportunity"}, default="independence"
        The gap is the largest difference between two groups in, respectively, a selection rate, a selection
        rate within a true class, a true-class rate within a decision, or the true positive rate.
    max_gap : float, optional
        The bound on the gap. When none of this, ``min_ratio`` and ``strength`` is given, it is 0.02, and for
        independence each group must also get each of two decisions at four fifths of any other's rate.
    min_ratio : float, optional
        The least that one group's rate of ``pos_label`` may be, as a share of another's, such as 0.8.
    strength : float, optional
        Instead of a bound, the λ of ``DiscreteFairClassifier``, with the posteriors in place of its table.
        That equalises mean scores, not decisions, so some gap can remain however large it is. It is not on
        the scale of the networks' ``strength``.
    pos_label : label, optional
        The favourable class. It is needed for a ratio, a selection rate and equal opportunity, unless it is
        1 or True beside 0, −1 or False.
    costs : {"equal", "balanced"} or array-like of shape (n_classes, n_classes), optional
        The rule has the least expected cost within the bound: plain accuracy, balanced accuracy, or
        ``costs[true][decided]`` in the order of ``classes_``. By default, it is the most accurate of the
        rules that keep over two thirds of the best lead in balanced accuracy within the bound. A learner that
        is frozen, or has class weights or a threshold, keeps its own trade-off instead.
    selection_rate : float, optional
        The share of all rows that are to get ``pos_label``.
    confidence : float, optional
        The probability, such as 0.95, with which the bounds must hold on the population, not just these rows.
    intersections : bool, default=True
        Whether several attributes are crossed. If not, the bound holds for each by itself.
    min_group_size : float, default=0
        A group with fewer rows, or below 1 a smaller share of them, is listed in ``rates_`` but not bounded.
        Other small groups get a bound that is wider by their sampling error, except with ``confidence``.
    missing_attribute : {"raise", "infer"}, default="raise"
        With ``"infer"``, rows whose attribute is missing teach only the class. It must be missing at random.
    adjustment_excludes : list of column labels, optional
        Columns that the models of the group may not read. The model of the class still does.
    random_state : int, RandomState or None, default=0
        Decides the folds, and seeds a base learner that has no seed.
    sensitive_type : {"categorical", "continuous"}, or a list or dict of them by column, optional
        Overrides the guess: more than 20 distinct numbers are continuous, unless the data shows them to be
        codes.
    n_bins : int, default=5
        A continuous attribute is cut at its quantiles into this many groups.
    n_folds : int, optional
        The base learner is fitted to each pair of folds, or with 2 to each. The default is 4 for several
        groups or a forest of under 50 trees, and otherwise 3, or 2 beside a frozen model. With 1, the default
        from 200,000 rows, it is fitted once and the rule is chosen on rows held out.
    n_jobs : int, optional
        How many of the base learner's fits run at once.
    encode : bool or "auto", default="auto"
        Whether to encode text and missing values for the base learner. ``"auto"`` does, unless the learner
        has an encoder or a ``ColumnTransformer`` of its own.
    verbose : bool, default=False
        Whether to show progress bars.
    drop_prot_attr : bool, default=True
        Whether to leave out the columns of X that have an attribute's name, or merely recode one.
    keep_rows : bool, default=False
        Whether a saved model holds each training row's label, group and posteriors. Without them, ``at`` can
        change only the value of the bound after loading.

    Attributes
    ----------
    frontier_ : DataFrame
        A row for each of some twenty values of the bound (or ``strength``), measured on out-of-fold rows:
        ``gap`` and ``accuracy``, their 95% intervals (``_low``, ``_high``), ``hgr``, the criterion's maximal
        correlation, ``balanced_accuracy``, and the ``recall`` of ``pos_label``, or else of 1 or the rarest
        class. Where asked for, also ``ratio``, ``cost`` and ``selection_rate``. It is empty with only one
        group.
    rates_ : DataFrame
        Each group's rows, whether it is ``bounded``, the ``bound`` that it got, and its out-of-fold rates of
        ``pos_label``, which by default is the last class.
    gap_ : float
        The out-of-fold gap of the rule in use, between the groups that hold the stated bound.
    gap_interval_ : tuple of (low, high)
        Its 95% interval, which also covers the small groups.
    costs_ : ndarray of shape (n_classes, n_classes)
        The costs that were used, as ``costs_[true][decided]``.
    dropped_columns_ : dict
        The columns of X that no model reads, each with the reason: ``"identifier"`` or ``"attribute"``.
        A frozen model still gets the columns that it was fitted on.
    merged_spellings_ : dict
        For each argument, the spellings that were replaced, and by what.
    n_copies_ : int
        How many rows were copies of others, and were not counted again.
    groups_ : DataFrame
        The attributes' values, or ranges, that define each group, sorted. With ranges, also its ``rows``.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Raises
    ------
    ValueError
        When no rule meets the policy. It names the nearest request that can be met.

    Warns
    -----
    ConstantModelWarning
        When the best rule within the bound is no better than a constant one.

    References
    ----------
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
    """

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    criterion: str = "independence"
    max_gap: float | None = None
    strength: float | None = None
    random_state: Any = 0
    sensitive_type: Kinds = None
    n_bins: int = DEFAULT_BINS
    n_folds: int | None = None
    n_jobs: int | None = None
    encode: bool | str = "auto"
    min_ratio: float | None = None
    pos_label: Any = None
    costs: str | ArrayLike | None = None
    selection_rate: float | None = None
    confidence: float | None = None
    intersections: bool = True
    min_group_size: float = 0
    missing_attribute: str = "raise"
    adjustment_excludes: Any = None
    verbose: bool = False
    drop_prot_attr: bool = True
    keep_rows: bool = False

    def at(
        self, *, max_gap: float | None = None, strength: float | None = None, **changes: Any
    ) -> "FairClassifier":
        """Return the classifier for another policy, without fitting again. This one is unchanged.

        A bound that you name, of ``max_gap``, ``min_ratio`` and ``strength``, takes the place of the one in
        force. Where a gap and a ratio are both in force, a new value for one leaves the other.
        ``criterion``, ``pos_label``, ``costs``, ``selection_rate``, ``confidence``, ``intersections`` and
        ``min_group_size`` stay as they are unless you name them, and None lifts one.
        """
        self._fitted_frontier()
        self._check_changes(changes, POLICY_SETTINGS)
        named = {"max_gap": max_gap, "min_ratio": changes.get("min_ratio"), "strength": strength}
        if bounds := {name: value for name, value in named.items() if value is not None}:
            changes |= bounds if len(self._policy.bounds) > 1 and strength is None else named
        if not changes:
            raise ValueError("at() needs max_gap or strength, or another part of the policy.")
        other = copy.copy(self).set_params(**changes)
        other._choose(other._read_policy(type(self._policy)))
        return other

    @property
    def frontier_(self) -> pd.DataFrame:
        if self._fitted_frontier() is None:
            return pd.DataFrame(columns=[self._policy.varied, *MEASURES], dtype=float)
        return self._frontier.table()

    @property
    def rates_(self) -> pd.DataFrame:
        if (frontier := self._fitted_frontier()) is None:
            return pd.DataFrame()
        return list_rates(frontier.counts(frontier.matrix()), frontier.sample, self._policy)

    @property
    def gap_interval_(self) -> ConfidenceInterval:
        if (frontier := self._fitted_frontier()) is None:
            return ConfidenceInterval(0.0, 0.0)
        _, low, high = gap_interval(frontier.counts(frontier.matrix()), frontier.sample, self._policy)
        return ConfidenceInterval(low, high)

    def class_probabilities(self, X: Any) -> Floats:
        """Return the learner's calibrated P(class | x) for each of ``classes_``, before any adjustment.

        Unlike ``predict_proba``, it can be read as a risk, and no bound holds for it. A fit to one group
        holds out no rows, and then gives the learner's probabilities as they are.
        """
        return self._class_probabilities(self._inputs(self._read(X)), X)[:, self._class_order]

    def explain(self, X: Any) -> pd.DataFrame:
        """Show what the policy does to each row.

        The columns are the ``unconstrained`` decision, at the same costs; our ``decision``; the
        ``adjustment`` added to the probability of ``pos_label`` (without one, of the later of two classes, or
        else of the decision); the ``inferred_group`` with its ``group_probability``; and the calibrated
        ``probability`` of the class that is adjusted, which ``label`` names. ``attrs["drivers"]`` says for
        each column, largest first, how far the adjustment moves on average when rows of X swap their values.
        """
        table = self._read(X)
        if not isinstance(self._model, Posteriors):
            raise ValueError("The fit had only one group, so there is no adjustment to explain.")
        inputs = self._inputs(table)
        classes, of_group = self._model.factors(inputs, self._frozen_probabilities(X))
        posteriors = joint(classes, [one.probabilities(inputs[1]) for one in of_group])
        rule, free = cast(Rule, self._rule), Rule(self._unconstrained, 1)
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
        shown = explanation(table, decided, groups.set_axis(self._group_names, axis=1), adjustments)
        shown["probability"] = classes[np.arange(len(about)), about]
        shown["label"] = self._classes.labels[about]
        return shown

    def _explained_classes(self, places: Codes) -> Codes:
        """Return the class whose adjustment is shown for each row, from its decision's place in classes_."""
        if self._policy.positive is not None:
            return np.full_like(places, self._policy.positive)
        return self._class_order[places if len(self.classes_) > 2 else np.ones_like(places)]

    def _fit_models(self, training: Training, fit_params: dict[str, Any], n_given: int) -> None:
        sample, learner = training.sample, self._learner()
        self._classes = ClassSummary(sample.labels, sample.class_shares)
        policy = self._read_policy()
        policy.check(sample)
        self._frozen = None
        if self._is_frozen():
            self._frozen = FrozenClasses(self.estimator, sample.labels, deciding=True)
        X, parameters = self._fit_encoder(training, fit_params, n_given)
        deciding = learner is not None and states_tradeoff(learner)
        # Costs other than the learner's own need calibrated probabilities, and so rows that are held out.
        recalibrates = policy.objective == "costs" and (deciding or self._frozen)
        if sample.n_groups > 1 or policy.selection_rate or training.every_row or recalibrates:
            self._cross_fit(training, X, parameters, policy)
        elif not self._frozen:
            kind, seed = DecidingModel if deciding else Model, training.random.randint(MAX_SEED)
            self._model = plain_fit(kind, class_target(learner, sample, parameters), X, sample.weights, seed)
        self._choose(self._read_policy())

    def _cross_fit(self, training: Training, X: Any, parameters: FitParameters, policy: Policy) -> None:
        """Fit the posteriors, and keep their out-of-fold values in a frontier."""
        sample, fitting = training.sample, self._fitting(training)
        by_class = policy.criterion.given is not None
        given = scaling = fitted = held_out = None
        if self._frozen:
            given = self._frozen.probabilities(training.as_given)[training.positions]
            refuse_memorised_rows(training.X, np.eye(sample.n_classes)[sample.y], given)
            scaling, classes, weights = calibrate_frozen(given, sample.y, sample.weights)
            ensembles, classes = [], classes[fitting.counted]
        else:
            target = class_target(self._learner(), sample, parameters)
            ensemble, classes, held_out, weights = fit_classes(X, target, fitting)
            ensembles, fitted = [ensemble], ensemble.models[0].fitted
        self._classes = self._classes._replace(weights=training.with_oversampling(weights))

        monotone = self._fit_group_encoder(training, fitted)
        shared = self._encoder is not None and self._group_encoder is self._encoder
        inputs = X, (X if shared else self._group_inputs(training.X))
        of_group, groups = fit_groups(inputs[1], sample, fitting, by_class)
        self._model, counted = Posteriors(ensembles + of_group, scaling), np.flatnonzero(fitting.counted)

        def in_use(positions: Codes) -> Floats:
            rows = counted[positions]
            parts = _safe_indexing(inputs[0], rows), _safe_indexing(inputs[1], rows)
            return self._model.probabilities(parts, None if given is None else given[rows])

        sample = replace(sample.subset(fitting.counted), by_class=policy.criterion.is_within_classes)
        frontier = self._frontier = Frontier(joint(classes, groups), sample, self._read_policy())
        frontier.held_out = None if held_out is None else joint(held_out, groups)
        frontier.quick, frontier.verbose = fitting.quick, self.verbose
        frontier.monotone, frontier.by_class = monotone and sample.n_classes == 2, by_class
        frontier.deployed = where_rows_repeat(
            _safe_indexing(training.X, counted), in_use, None if given is None else given[counted]
        )
        evidence = np.c_[frontier.posteriors, np.eye(sample.n_classes)[sample.y]]
        frontier.missing_at_random = check_missing_at_random(evidence, sample.known)

    def _read_policy(self, kind: type[Policy] = Policy) -> Policy:
        return kind.read({name: getattr(self, name) for name in POLICY_SETTINGS}, self._classes)

    def _choose(self, policy: Policy) -> None:
        """Set the rule for this policy, and the attributes that describe it."""
        self._policy, n_classes = policy, len(self._classes.labels)
        self._rule: Rule | None
        self._unconstrained = policy.gains(n_classes)  # from the classes' probabilities to scores
        if self._frontier is not None:
            policy.check(self._frontier.sample)
            frontier = self._frontier = self._frontier.under(policy)
            matrix = checked_rule(frontier)
            counts = frontier.counts(matrix)
            self._rule = Rule(matrix, float(counts.softness))
            self.gap_ = gap_interval(counts, frontier.sample, policy)[0]
            self._unconstrained = frontier.unconstrained()[:: frontier.sample.n_groups]
        elif policy.selection_rate:
            raise ValueError("selection_rate needs a new fit: this one had one group, and held out no rows.")
        else:
            gains = self._unconstrained
            self._rule = Rule(gains, softness_of(gains, np.eye(n_classes))) if policy.costs else None
            self.gap_ = 0.0
        self.costs_ = self._sorted_costs()

    def _sorted_costs(self) -> Floats:
        """Return the policy's costs in the order of ``classes_``."""
        order = np.argsort(self._classes.labels)
        return self._policy.cost_table(len(order))[np.ix_(order, order)]

    def _out_of_fold(self) -> np.ndarray:
        return self.classes_[self._out_of_fold_probabilities().argmax(axis=1)]

    def _out_of_fold_probabilities(self) -> Floats:
        frontier, rule = self._frontier, cast(Rule, self._rule)
        if frontier.held_out is not None:
            frontier = frontier.out_of_fold()
            matrix = checked_rule(frontier)
            rule = Rule(matrix, frontier.counts(matrix).softness)
        return rule.probabilities(frontier.in_use)[:, self._class_order]

    def _learners(self) -> tuple[list[Predictor], list[Predictor]]:
        if isinstance(self._model, Posteriors):
            return cast(Any, self._model.models(given=bool(self._frozen)))
        return ([] if self._model is None else [self._model]), []

    def _frozen_probabilities(self, X: Any) -> Floats | None:
        """A frozen model gets X as it was given, but with the spellings of the fit."""
        return self._frozen.probabilities(self._cleaner.with_usual_spellings(X)) if self._frozen else None

    def _class_probabilities(self, inputs: tuple[Any, Any], as_given: Any) -> Floats:
        given = self._frozen_probabilities(as_given)
        if isinstance(self._model, Posteriors):
            return self._model.factors(inputs, given)[0]
        return self._model.probabilities(inputs[0]) if given is None else given

    def _probabilities(self, X: Any, as_given: Any) -> Floats:
        if isinstance(self._model, Posteriors):
            posteriors = self._model.probabilities(self._inputs(X), self._frozen_probabilities(as_given))
        else:
            posteriors = self._class_probabilities(self._inputs(X), as_given)
        return posteriors if self._rule is None else self._rule.probabilities(posteriors)


def out_of_fold_probabilities(model: FairClassifier, *by_row: Any, **more: Any) -> Floats:
    """Fit to ``FitArguments`` as ``fit_predict`` does, and return the probabilities behind its decisions."""
    given = FitArguments(*by_row, **more)
    return model._fit_out_of_fold(given, {}, model._out_of_fold_probabilities, model.predict_proba)
