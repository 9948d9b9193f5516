"""HGR in-processing algorithms for AIF360's scikit-learn API, where the index holds the attributes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hgr_aif360._networks import is_fair_network
from hgr_plugins._utils.columns import as_column, check_lengths
from hgr_plugins._utils.kinds import MAX_GUESSED_CATEGORIES
from hgr_plugins._utils.tables import as_table
from hgr_plugins._utils.types import Kinds
from hgr_plugins._utils.variable import DEFAULT_BINS
from hgr_plugins.fairness import INDEPENDENCE, SEPARATION, SUFFICIENCY, FairClassifier

__all__ = ["HGRIndependence", "HGRNetwork", "HGRSeparation", "HGRSufficiency"]

_REMEDY = (
    "Put the attribute in the index of X (in a Pipeline, keep it with set_output(transform='pandas')), name "
    "a column or give an array as prot_attr, or pass sensitive_features to fit."
)


class _HGREstimator(FairClassifier):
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
    ) -> None:
        """
        Parameters
        ----------
        prot_attr : label, array, or list of them, optional
            Levels of the index of X, columns of X, or the values themselves. By default, the whole index.
        drop_prot_attr : bool, default=True
            Whether to leave out the columns of X that are named as a protected attribute is.
        estimator, max_gap, strength, random_state, sensitive_type, n_bins, n_folds, n_jobs, encode
            As in ``FairClassifier``, whose attributes and methods this has too.
        """
        self.prot_attr = prot_attr
        self.drop_prot_attr = drop_prot_attr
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
        )

    def fit(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, sensitive_features: Any = None
    ) -> "_HGREstimator":
        """Fit. ``sensitive_features``, if given, takes the place of ``prot_attr``."""
        if is_fair_network(self.estimator):
            raise ValueError("estimator has a penalty of its own. Use hgr_aif360.sklearn.HGRNetwork for it.")
        if sensitive_features is None:
            sensitive_features = _attributes(super()._as_table(X), self.prot_attr)
        self._dropped = _names(sensitive_features) if self.drop_prot_attr else []
        super().fit(X, y, sensitive_features, sample_weight)
        return self

    def _as_table(self, X: Any) -> Any:
        return super()._as_table(_without(X, self._dropped))


class HGRIndependence(_HGREstimator):
    """The most accurate classifier whose selection rates differ between groups by at most ``max_gap``.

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
    """The most accurate classifier whose error rates differ between groups by at most ``max_gap``.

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


class HGRSufficiency(_HGREstimator):
    """The most accurate classifier whose predictive values differ between groups by at most ``max_gap``.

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


class HGRNetwork(MetaEstimatorMixin, BaseEstimator):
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

    def __init__(self, estimator: Any, prot_attr: Any = None, *, drop_prot_attr: bool = True) -> None:
        self.estimator = estimator
        self.prot_attr = prot_attr
        self.drop_prot_attr = drop_prot_attr

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> "HGRNetwork":
        if not is_fair_network(self.estimator):
            raise ValueError(
                f"estimator must be a NeuralFairClassifier or a NeuralFairRegressor; got {self.estimator!r}."
            )
        attributes = _attributes(as_table(X), self.prot_attr)
        dropped = _names(attributes) if self.drop_prot_attr else []
        self.estimator_ = clone(self.estimator).fit(_without(X, dropped), y, attributes, sample_weight)
        self._dropped = dropped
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

    def _call(self, method: str, X: Any, *more: Any) -> Any:
        check_is_fitted(self, "estimator_")
        return getattr(self.estimator_, method)(_without(X, self._dropped), *more)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def _names(attributes: Any) -> list[str]:
    names = pd.DataFrame(attributes).columns if hasattr(attributes, "iloc") else []
    return [name for name in names if isinstance(name, str)]


def _without(X: Any, names: list[str]) -> Any:
    return X.drop(columns=names, errors="ignore") if isinstance(X, pd.DataFrame) else X


def _attributes(X: Any, prot_attr: Any) -> pd.DataFrame:
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(index=range(X.shape[0]))
    if prot_attr is None:
        levels = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
        for level in levels:
            if level.name is None and (level.is_unique or level.nunique() > MAX_GUESSED_CATEGORIES):
                raise ValueError(f"prot_attr is None, but X has a plain index, not an attribute. {_REMEDY}")
        return table.index.to_frame(index=False)

    # A list is several attributes, unless it is itself one value for each row.
    several = isinstance(prot_attr, list | tuple) and (
        len(prot_attr) != len(table) or is_list_like(prot_attr[0])
    )
    columns = []
    for item in prot_attr if several else [prot_attr]:
        if is_list_like(item):
            column = as_column(item, "prot_attr")
            check_lengths(X=table, prot_attr=column)
        elif item in table.index.names:
            column = table.index.get_level_values(item).to_series()
        elif item in table.columns:
            column = table[item]
        else:
            raise ValueError(f"prot_attr names {item!r}, which is no index level or column of X. {_REMEDY}")
        columns.append(column.reset_index(drop=True))
    if not columns:
        raise ValueError("prot_attr is empty.")
    return pd.concat(columns, axis=1)
