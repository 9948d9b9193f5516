"""HGR in-processing algorithms for AIF360's scikit-learn API, where the index holds the attributes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hgr_aif360._examples import SKLEARN_EXAMPLE
from hgr_aif360._indexed import AdjustsByProtAttr, FitsByProtAttr, TakesProtAttr
from hgr_aif360._shared import is_fair_network
from hgr_plugins import fairness
from hgr_plugins._input.columns import check_same_order, is_tensor
from hgr_plugins._input.encoding import as_table
from hgr_plugins._utils import with_example
from hgr_plugins.fairness import EQUAL_OPPORTUNITY, INDEPENDENCE, SEPARATION, SUFFICIENCY, FairClassifier

__all__ = [
    "FairRegressor",
    "HGREqualOpportunity",
    "HGRIndependence",
    "HGRNetwork",
    "HGRReduction",
    "HGRSeparation",
    "HGRSufficiency",
]


@dataclass(eq=False, repr=False)
class _HGREstimator(AdjustsByProtAttr, FairClassifier):  # type: ignore[misc]
    prot_attr: Any = None
    estimator: BaseEstimator | None = field(default=None, kw_only=True)
    criterion: str = field(default="independence", init=False)  # each subclass has its own


@with_example(SKLEARN_EXAMPLE, max_gap=0.05)
class HGRIndependence(_HGREstimator):
    """A classifier whose selection rates, P(Ŷ = 1), differ between groups by at most ``max_gap``.

    Parameters
    ----------
    prot_attr : label, array, or list of them, optional
        Levels of the index of X, columns of X, or the values themselves. By default, the whole index. The
        other parameters, the attributes and the methods are those of ``FairClassifier``.
    """

    criterion = INDEPENDENCE.name


@with_example(SKLEARN_EXAMPLE, max_gap=0.1)
class HGRSeparation(_HGREstimator):
    """A classifier whose error rates differ between groups by at most ``max_gap``.

    Those are P(Ŷ = 0 | Y = 1) and P(Ŷ = 1 | Y = 0). The parameters are as in ``HGRIndependence``.
    """

    criterion = SEPARATION.name


@with_example(SKLEARN_EXAMPLE, max_gap=0.1)
class HGREqualOpportunity(_HGREstimator):
    """A classifier whose true positive rates differ between groups by at most ``max_gap``.

    That is P(Ŷ = 1 | Y = 1), where 1 stands for ``pos_label``. The parameters are as in ``HGRIndependence``.
    """

    criterion = EQUAL_OPPORTUNITY.name


@with_example(SKLEARN_EXAMPLE, max_gap=0.2)
class HGRSufficiency(_HGREstimator):
    """A classifier whose predictive values differ between groups by at most ``max_gap``.

    Those are P(Y = 1 | Ŷ = 1) and P(Y = 0 | Ŷ = 0). The parameters are as in ``HGRIndependence``.
    """

    criterion = SUFFICIENCY.name


@with_example(SKLEARN_EXAMPLE, max_gap=0.05)
@dataclass(eq=False, repr=False)
class HGRReduction(FitsByProtAttr, fairness.FairReduction):  # type: ignore[misc]
    """``FairReduction``, with the ``prot_attr`` of ``HGRIndependence``.

    Its ``estimator_`` takes X without the columns that ``drop_prot_attr`` leaves out.
    """

    prot_attr: Any = None
    estimator: BaseEstimator | None = field(default=None, kw_only=True)

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        sensitive_features: Any = None,
        subjects: Any = None,
        **fit_params: Any,
    ) -> Any:
        """Fit. ``sensitive_features``, if given, takes the place of ``prot_attr``."""
        return super().fit(X, y, sensitive_features, sample_weight, subjects=subjects, **fit_params)

    def _without_rows(self) -> dict[str, Any]:
        return self._without_values()

    def _call(self, method: str, X: Any) -> Any:
        return super()._call(method, fairness.as_given(self._as_table(X), X))


@dataclass(eq=False, repr=False)
class FairRegressor(AdjustsByProtAttr, fairness.FairRegressor):  # type: ignore[misc]
    """``hgr_plugins.fairness.FairRegressor``, with the ``prot_attr`` of ``HGRIndependence``.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> X = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> X["proxy"] = X["sex"] + random.normal(size=3000)
    >>> from aif360.sklearn.inprocessing import FairRegressor
    >>> model = FairRegressor(prot_attr="sex", max_gap=0.1).fit(X, X["skill"] + X["proxy"])
    >>> model.gap_ <= 0.1, model.feature_names_in_.tolist()
    (True, ['skill', 'proxy'])
    """

    prot_attr: Any = None
    estimator: BaseEstimator | None = field(default=None, kw_only=True)


@dataclass(eq=False, repr=False)
class HGRNetwork(TakesProtAttr, MetaEstimatorMixin, BaseEstimator):
    """A ``NeuralFairClassifier`` or ``NeuralFairRegressor`` that takes AIF360's ``prot_attr``.

    ``prot_attr`` and ``drop_prot_attr`` are as in ``HGRIndependence``. The fitted clone is ``estimator_``.

    Examples
    --------
    >>> from hgr_aif360.sklearn import HGRNetwork
    >>> from hgr_plugins.datasets import load_adult
    >>> from hgr_plugins.neural import NeuralFairClassifier
    >>> X, y = load_adult()
    >>> model = HGRNetwork(NeuralFairClassifier(epochs=2), prot_attr="sex").fit(X[:2000], y[:2000])
    >>> model.dropped_columns_
    {'sex': 'attribute'}
    """

    __metadata_request__fit = {"sensitive_features": True}

    estimator: Any
    prot_attr: Any = None
    drop_prot_attr: bool = field(default=True, kw_only=True)

    def fit(
        self, X: Any, y: Any, *, sample_weight: ArrayLike | None = None, sensitive_features: Any = None
    ) -> "HGRNetwork":
        """Fit. ``sensitive_features``, if given, takes the place of ``prot_attr``."""
        if not is_fair_network(self.estimator):
            raise ValueError(
                f"estimator must be a NeuralFairClassifier or a NeuralFairRegressor; got {self.estimator!r}."
            )
        table = self._as_inputs(X)
        attributes = self._find(X, table, sensitive_features)
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        network = clone(self.estimator).set_params(drop_prot_attr=self.drop_prot_attr)
        self.estimator_ = network.fit(self._without_attributes(table), y, attributes, sample_weight)
        self.dropped_columns_ = self._dropped_columns() | network.dropped_columns_
        return self

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    def predict(self, X: Any) -> np.ndarray:
        return self._call("predict", X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._call("predict_proba", X)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        return self._call("score", X, y, sample_weight)

    def _without_rows(self) -> dict[str, Any]:
        return self._without_values()

    def _call(self, method: str, X: Any, *more: Any) -> Any:
        check_is_fitted(self, "estimator_")
        return getattr(self.estimator_, method)(self._without_attributes(self._as_inputs(X)), *more)

    def _as_inputs(self, X: Any) -> Any:
        from hgr_plugins._torch.batches import as_inputs  # this module must load without torch

        inputs = as_inputs(X, own_module=self.estimator.module is not None)
        is_table = is_tensor(inputs) and inputs.ndim == 2 and inputs.is_floating_point()
        return as_table(inputs) if is_table else inputs

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
