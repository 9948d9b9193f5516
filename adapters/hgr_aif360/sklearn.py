"""HGR in-processing algorithms for AIF360's scikit-learn API, where the index holds the attributes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hgr_aif360._indexed import AdjustsByProtAttr, TakesProtAttr
from hgr_aif360._networks import is_fair_network
from hgr_plugins import fairness
from hgr_plugins._input.columns import check_same_order, is_tensor
from hgr_plugins._input.encoding import as_table
from hgr_plugins._input.variable import DEFAULT_BINS
from hgr_plugins._stored import SavedWithoutRows
from hgr_plugins._utils.types import Kinds
from hgr_plugins.fairness import EQUAL_OPPORTUNITY, INDEPENDENCE, SEPARATION, SUFFICIENCY, FairClassifier

__all__ = [
    "FairRegressor",
    "HGREqualOpportunity",
    "HGRIndependence",
    "HGRNetwork",
    "HGRSeparation",
    "HGRSufficiency",
]


class _HGREstimator(AdjustsByProtAttr, FairClassifier):  # type: ignore[misc]
    def __init__(
        self,
        prot_attr: Any = None,
        *,
        estimator: BaseEstimator | None = None,
        max_gap: float | None = None,
        strength: float | None = None,
        random_state: Any = 0,
        drop_prot_attr: bool = True,
        sensitive_type: Kinds = None,
        n_bins: int = DEFAULT_BINS,
        n_folds: int | None = None,
        n_jobs: int | None = None,
        encode: bool | str = "auto",
        min_ratio: float | None = None,
        pos_label: Any = None,
        costs: str | ArrayLike | None = None,
        selection_rate: float | None = None,
        confidence: float | None = None,
        intersections: bool = True,
        min_group_size: float = 0,
        missing_attribute: str = "raise",
        adjustment_excludes: Any = None,
        verbose: bool = False,
        keep_rows: bool = False,
    ) -> None:
        """
        Parameters
        ----------
        prot_attr : label, array, or list of them, optional
            Levels of the index of X, columns of X, or the values themselves. By default, the whole index.
        drop_prot_attr : bool, default=True
            Whether to leave out the columns of X that have a protected attribute's name, or merely recode
            one.

        The other parameters are those of ``FairClassifier``, whose attributes and methods this has too.
        """
        self.prot_attr = prot_attr
        super().__init__(
            estimator,
            criterion=self.criterion,
            max_gap=max_gap,
            strength=strength,
            random_state=random_state,
            sensitive_type=sensitive_type,
            n_bins=n_bins,
            n_folds=n_folds,
            n_jobs=n_jobs,
            encode=encode,
            min_ratio=min_ratio,
            pos_label=pos_label,
            costs=costs,
            selection_rate=selection_rate,
            confidence=confidence,
            intersections=intersections,
            min_group_size=min_group_size,
            missing_attribute=missing_attribute,
            adjustment_excludes=adjustment_excludes,
            verbose=verbose,
            drop_prot_attr=drop_prot_attr,
            keep_rows=keep_rows,
        )


class HGRIndependence(_HGREstimator):
    """A classifier whose selection rates differ between groups by at most ``max_gap``.

    The selection rate is P(Ŷ = 1).

    References
    ----------
    - Barocas, Hardt and Narayanan (2019). Fairness and Machine Learning.
    - Bellamy et al. (2018). AI Fairness 360.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from aif360.sklearn.inprocessing import HGRIndependence
    >>> X, y = table.drop(columns="hired"), table["hired"]
    >>> model = HGRIndependence(prot_attr="sex", max_gap=0.05).fit(X, y)
    >>> model.gap_ <= 0.05, model.predict(X).shape
    (True, (3000,))
    """

    criterion = INDEPENDENCE.name


class HGRSeparation(_HGREstimator):
    """A classifier whose error rates differ between groups by at most ``max_gap``.

    The error rates are P(Ŷ = 0 | Y = 1) and P(Ŷ = 1 | Y = 0).

    References
    ----------
    - Hardt, Price and Srebro (2016). Equality of Opportunity in Supervised Learning.
    - Bellamy et al. (2018). AI Fairness 360.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from aif360.sklearn.inprocessing import HGRSeparation
    >>> X, y = table.drop(columns="hired"), table["hired"]
    >>> model = HGRSeparation(prot_attr="sex", max_gap=0.1).fit(X, y)
    >>> model.gap_ <= 0.1, model.predict(X).shape
    (True, (3000,))
    """

    criterion = SEPARATION.name


class HGREqualOpportunity(_HGREstimator):
    """A classifier whose true positive rates differ between groups by at most ``max_gap``.

    The true positive rate is P(Ŷ = 1 | Y = 1), where 1 stands for ``pos_label``.

    References
    ----------
    - Hardt, Price and Srebro (2016). Equality of Opportunity in Supervised Learning.
    - Bellamy et al. (2018). AI Fairness 360.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from aif360.sklearn.inprocessing import HGREqualOpportunity
    >>> X, y = table.drop(columns="hired"), table["hired"]
    >>> model = HGREqualOpportunity(prot_attr="sex", max_gap=0.1).fit(X, y)
    >>> model.gap_ <= 0.1, model.predict(X).shape
    (True, (3000,))
    """

    criterion = EQUAL_OPPORTUNITY.name


class HGRSufficiency(_HGREstimator):
    """A classifier whose predictive values differ between groups by at most ``max_gap``.

    The predictive values are P(Y = 1 | Ŷ = 1) and P(Y = 0 | Ŷ = 0).

    References
    ----------
    - Chouldechova (2017). Fair Prediction with Disparate Impact.
    - Bellamy et al. (2018). AI Fairness 360.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from aif360.sklearn.inprocessing import HGRSufficiency
    >>> X, y = table.drop(columns="hired"), table["hired"]
    >>> model = HGRSufficiency(prot_attr="sex", max_gap=0.2).fit(X, y)
    >>> model.gap_ <= 0.2, model.predict(X).shape
    (True, (3000,))
    """

    criterion = SUFFICIENCY.name


class FairRegressor(AdjustsByProtAttr, fairness.FairRegressor):  # type: ignore[misc]
    """``hgr_plugins.fairness.FairRegressor``, with the ``prot_attr`` of ``HGRIndependence``.

    References
    ----------
    - Agarwal, Dudík and Wu (2019). Fair Regression: Quantitative Definitions and Reduction-based Algorithms.
    - Bellamy et al. (2018). AI Fairness 360.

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

    def __init__(
        self,
        prot_attr: Any = None,
        *,
        estimator: BaseEstimator | None = None,
        max_gap: float = 0.05,
        intersections: bool = True,
        min_group_size: float = 0,
        missing_attribute: str = "raise",
        adjustment_excludes: Any = None,
        drop_prot_attr: bool = True,
        random_state: Any = 0,
        sensitive_type: Kinds = None,
        n_bins: int = DEFAULT_BINS,
        n_folds: int | None = None,
        n_jobs: int | None = None,
        encode: bool | str = "auto",
        verbose: bool = False,
        pos_label: Any = None,
        keep_rows: bool = False,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})


class HGRNetwork(TakesProtAttr, SavedWithoutRows, MetaEstimatorMixin, BaseEstimator):
    """A ``NeuralFairClassifier`` or ``NeuralFairRegressor`` that takes AIF360's ``prot_attr``.

    ``prot_attr`` and ``drop_prot_attr`` are as in ``HGRIndependence``. The fitted clone is ``estimator_``.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, chapter 4.
    - Bellamy et al. (2018). AI Fairness 360.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from hgr_aif360.sklearn import HGRNetwork
    >>> from hgr_plugins.neural import NeuralFairClassifier
    >>> X, y = table.drop(columns="hired"), table["hired"]
    >>> model = HGRNetwork(NeuralFairClassifier(epochs=2), prot_attr="sex").fit(X, y)
    >>> model.estimator_.feature_names_in_.tolist()
    ['skill', 'proxy']
    """

    __metadata_request__fit = {"sensitive_features": True}
    keep_rows = False  # a network holds none, and a prot_attr of values serves only the fit

    def __init__(self, estimator: Any, prot_attr: Any = None, *, drop_prot_attr: bool = True) -> None:
        self.estimator = estimator
        self.prot_attr = prot_attr
        self.drop_prot_attr = drop_prot_attr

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
        return (
            as_table(inputs)
            if is_tensor(inputs) and inputs.ndim == 2 and inputs.is_floating_point()
            else inputs
        )

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
