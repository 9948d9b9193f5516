"""The scikit-learn classifier."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hgr_plugins._input.columns import as_array
from hgr_plugins._input.encoding import as_table
from hgr_plugins._input.variable import DEFAULT_BINS
from hgr_plugins._stored import Stored
from hgr_plugins._utils.types import Floats, Kinds
from hgr_plugins.fairness._base import BaseFairClassifier, FitArguments, WrapsLearner
from hgr_plugins.fairness._policy._criteria import read_criterion
from hgr_plugins.fairness._policy._policy import POLICY_SETTINGS
from hgr_plugins.fairness._posteriors._inspection import check_learner, library
from hgr_plugins.fairness._posteriors._learners import FitParameters, takes_weights
from hgr_plugins.fairness._posteriors._models import MAX_SEED
from hgr_plugins.fairness._reduction._fitting import ALTERNATIVE, fit_within_bounds
from hgr_plugins.fairness._reduction._learner import (
    PlainLearner,
    as_given,
    check_ignores_dropped,
    plain_default_learner,
    predictions,
    with_constant_columns,
)
from hgr_plugins.fairness._reduction._weights import CellWeights


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: self.estimator is None or hasattr(getattr(self, "estimator_", self.estimator), method)


@dataclass(eq=False, repr=False)
class FairReduction(Stored, MetaEstimatorMixin, BaseFairClassifier, WrapsLearner):
    """Train one ordinary model, of your learner's own class, whose gap between groups is within a bound.

    Each row gets a label and a weight that depend only on its class and its group. A few fits to folds of
    the rows find those, and the learner is then fitted once to all rows. The result, ``estimator_``, needs
    neither the attribute nor this package. It still uses proxies of the attribute. Its ``predict_proba``
    ranks the rows, but is not calibrated.

    If the final model's gap strays from that of the folds, as a shallow tree's can, the search is repeated
    on validation rows. A warning then says that ``estimator_`` is fitted to the other rows alone.

    Parameters
    ----------
    estimator : classifier, optional
        Any classifier whose ``fit`` takes ``sample_weight``. It is cloned, and gets X as you give it. The
        default is scikit-learn's histogram gradient boosting, after an encoder if X has text.
    criterion : {"independence", "separation", "equal_opportunity"}, default="independence"
        What must be alike between the groups, as in ``FairClassifier``.
    max_gap, min_ratio, pos_label, costs, confidence, intersections, min_group_size
        As in ``FairClassifier``, with the same defaults.
    sensitive_type, n_bins, drop_prot_attr, random_state
        As in ``FairClassifier``.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model. ``predict`` is exactly its ``predict``.
    weights_ : DataFrame
        For each group and ``class``, the ``label`` and the ``weight`` that its rows were fitted to.
    gap_ : float
        The gap of those weights, counted out of fold. Where meeting ``max_gap`` exactly would cost much
        accuracy, it can exceed it by a standard error of each group's rate, except with ``confidence``.
    gap_interval_, rates_, costs_, dropped_columns_, n_copies_, groups_, classes_
        As in ``FairClassifier``. A dropped column stays in X, and the model ignores it.

    Raises
    ------
    ValueError
        When this learner cannot meet the bound, or can only by giving nearly every row one class.

    References
    ----------
    - Agarwal, Beygelzimer, Dudík, Langford and Wallach (2018). A Reductions Approach to Fair Classification.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from hgr_plugins.fairness import FairReduction
    >>> random = np.random.default_rng(0)
    >>> group = random.integers(2, size=4000)
    >>> X = random.normal(size=(4000, 2)) + np.outer(group, [0, 1])  # the second column is a proxy
    >>> y = X.sum(axis=1) + random.normal(size=4000) > 0.5
    >>> model = FairReduction(LogisticRegression(), max_gap=0.05).fit(X, y, sensitive_features=group)
    >>> model.estimator_.coef_.shape, model.gap_ <= 0.05
    ((1, 2), True)
    """

    __metadata_request__fit = {"sensitive_features": True, "subjects": True}

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    criterion: str = "independence"
    max_gap: float | None = None
    min_ratio: float | None = None
    pos_label: Any = None
    costs: str | ArrayLike | None = None
    confidence: float | None = None
    intersections: bool = True
    min_group_size: float = 0
    sensitive_type: Kinds = None
    n_bins: int = DEFAULT_BINS
    drop_prot_attr: bool = True
    random_state: Any = 0

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        subjects: Any = None,
        **fit_params: Any,
    ) -> "FairReduction":
        """Find the weights, and fit the model. The arguments are those of ``FairClassifier.fit``."""
        self._fit(FitArguments(X, y, sensitive_features, sample_weight, subjects), fit_params, False)
        return self

    def fit_predict(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        subjects: Any = None,
        **fit_params: Any,
    ) -> np.ndarray:
        """Fit, and return the out-of-fold predictions of these rows, for which the bound holds."""
        given = FitArguments(X, y, sensitive_features, sample_weight, subjects)
        return self._fit(given, fit_params, every_row=True)(predictions)

    def reweigh(self, y: Any, sensitive_features: Any) -> tuple[np.ndarray, Floats]:
        """Return the label and the weight of each row, for a fit of your own to more rows like the fit's."""
        check_is_fitted(self, "groups_")
        return self._cell_weights.of_rows(y, sensitive_features)

    def predict(self, X: Any) -> np.ndarray:
        """Return the classes that ``estimator_`` predicts."""
        return self._call("predict", X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return the probabilities of ``estimator_``. They rank the rows, but are not calibrated."""
        return self._call("predict_proba", X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        return self._call("decision_function", X)

    def _call(self, method: str, X: Any) -> Any:
        check_is_fitted(self, "groups_")
        return getattr(self.estimator_, method)(as_array(X))

    def _as_table(self, X: Any) -> Any:
        return as_table(X, keep_sparse=True)

    def _fit(self, given: FitArguments, fit_params: dict[str, Any], every_row: bool) -> Callable[..., Any]:
        """Fit. Return a function that gives ``method(model, X)`` for each row, out of fold."""
        (sample, coded, training), X = self._start_fit(given, every_row), given.X
        if coded.n_classes > 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {coded.n_classes} classes. {ALTERNATIVE}"
            )
        settings = {name: getattr(self, name, None) for name in POLICY_SETTINGS}
        table, dropped = training.without_copies(sample.X), self._cleaner.dropped
        learner = PlainLearner(
            plain_default_learner(table, dropped, training.sample.subjects)
            if self.estimator is None
            else self.estimator,
            as_given(with_constant_columns(table, dropped), X),
            training.sample,
            FitParameters.read(self.estimator, fit_params, training.positions, len(sample.kept), lambda X: X),
            training.random.randint(MAX_SEED),
        )
        found = fit_within_bounds(learner, training, settings)
        self.estimator_ = found.model
        if dropped:
            check_ignores_dropped(self.estimator_, as_given(table, X), learner.X, dropped)
        self._cell_weights = CellWeights(sample, coded, *found.learner.cell_weights(found.gains))
        self.weights_, self.n_copies_ = self._cell_weights.table(), training.n_copies
        self.gap_, self.gap_interval_, self.rates_ = found.gap, found.gap_interval, found.rates
        self._describe(sample, coded)
        self.merged_spellings_.pop("X", None)  # the model gets X as it is
        self.costs_ = found.costs[np.ix_(self._class_order, self._class_order)]

        def out_of_fold(method: Callable[[Any, Any], Any]) -> Any:
            results = found.out_of_fold(method)
            return training.for_all_rows(results, sample.kept, lambda: method(self, X))

        return out_of_fold

    def _check_settings(self) -> None:
        if not read_criterion(self.criterion).has_reduction:
            raise ValueError(
                f"criterion={self.criterion!r} compares rates within each decision, which no weights of the "
                f"training rows can aim at. {ALTERNATIVE}"
            )
        if self.estimator is not None:
            check_learner(self.estimator, classifier=True)
            if self._is_frozen() or not takes_weights(self.estimator):
                raise ValueError(
                    f"estimator must be fitted with sample_weight, and {self.estimator!r:.80} cannot be. "
                    f"{ALTERNATIVE}"
                )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if self.estimator is not None and library(self.estimator) != "catboost":  # which has no tags
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def fit_out_of_fold(model: FairReduction, method: Callable[[Any, Any], Any], *by_row: Any) -> Any:
    """Fit to ``FitArguments``, and return ``method(learner, X)`` out of fold."""
    return model._fit(FitArguments(*by_row), {}, every_row=True)(method)
