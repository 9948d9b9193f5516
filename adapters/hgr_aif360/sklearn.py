"""HGR in-processing algorithms for AIF360's scikit-learn API, where the index holds the attributes."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like
from sklearn.base import BaseEstimator

from hgr_plugins import FairClassifier
from hgr_plugins.core._inputs import MAX_GUESSED_CATEGORIES, Kinds, as_column, check_lengths
from hgr_plugins.fairness._sample import DEFAULT_BINS

__all__ = ["HGRIndependence", "HGRSeparation", "HGRSufficiency"]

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
        if sensitive_features is None:
            sensitive_features = _attributes(super()._as_table(X), self.prot_attr)
        names = pd.DataFrame(sensitive_features).columns if hasattr(sensitive_features, "iloc") else []
        self._dropped = [name for name in names if self.drop_prot_attr and isinstance(name, str)]
        super().fit(X, y, sensitive_features, sample_weight)
        return self

    def _as_table(self, X: Any) -> Any:
        if isinstance(X, pd.DataFrame):
            X = X.drop(columns=self._dropped, errors="ignore")
        return super()._as_table(X)


class HGRIndependence(_HGREstimator):
    """The most accurate classifier whose selection rates differ between groups by at most ``max_gap``."""

    criterion = "independence"


class HGRSeparation(_HGREstimator):
    """The most accurate classifier whose error rates differ between groups by at most ``max_gap``."""

    criterion = "separation"


class HGRSufficiency(_HGREstimator):
    """The most accurate classifier whose predictive values differ between groups by at most ``max_gap``."""

    criterion = "sufficiency"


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
