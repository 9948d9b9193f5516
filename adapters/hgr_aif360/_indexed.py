"""What the estimators of AIF360's scikit-learn API share: they find the attributes themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like
from scipy import sparse

from hgr_aif360._dropping import columns_to_drop, drop_columns
from hgr_aif360._prot_attr import protected_attributes
from hgr_aif360._shared import is_fair_network
from hgr_plugins._input.cleaning import column_labels
from hgr_plugins._input.columns import as_array
from hgr_plugins._input.sample import Sample
from hgr_plugins._stored import SavedWithoutRows


class TakesProtAttr(SavedWithoutRows):
    """Finds the attributes, and keeps them out of X."""

    prot_attr: Any
    drop_prot_attr: bool
    _dropped: list[Any] = []  # the labels of the columns that are left out
    _given_labels: Sequence[Any] = ()  # the labels of all columns of X, as fit got it
    _n_attributes = 0  # how many attributes prot_attr gave in the fit

    def _find(
        self, X: Any, table: Any, sensitive_features: Any, allow_missing: bool = False, learner: Any = None
    ) -> pd.DataFrame:
        """Return the attributes, and note which columns to leave out. ``table`` is X as the fit reads it."""
        attributes = protected_attributes(X, table, self.prot_attr, sensitive_features, allow_missing)
        self._dropped = columns_to_drop(table, attributes, learner) if self.drop_prot_attr else []
        self._n_attributes = attributes.shape[1] if sensitive_features is None else 0
        self._given_labels = (
            range(table.shape[1]) if sparse.issparse(table) else getattr(table, "columns", ())
        )
        return attributes

    def _dropped_columns(self) -> dict[Any, str]:
        return {label: "attribute" for label in self._dropped if label in self._given_labels}

    def _without_values(self) -> dict[str, Any]:
        """Leave out a ``prot_attr`` that holds the training rows' own values, rather than names."""
        items = self.prot_attr if isinstance(self.prot_attr, list | tuple) else [self.prot_attr]
        by_name = len(items) == self._n_attributes and not any(is_list_like(as_array(item)) for item in items)
        return {} if by_name or not self._n_attributes else {"prot_attr": None}

    def _without_attributes(self, table: Any) -> Any:
        return drop_columns(table, self._dropped, self._given_labels)


class FitsByProtAttr(TakesProtAttr):
    """Adds ``prot_attr`` to an estimator of ``hgr_plugins.fairness``. List it as the first base class."""

    estimator: Any
    missing_attribute: str

    def fit_predict(self, X: Any, y: Any, **arguments: Any) -> np.ndarray:
        """Fit as ``fit`` does, and return the out-of-fold predictions, for which ``gap_`` holds."""
        return super().fit_predict(X, y, **arguments)  # type: ignore[misc]

    def _read_sample(self, given: Any) -> Sample:
        table, attributes, self._dropped = super()._as_table(given.X), given.attribute, []  # type: ignore[misc]
        if given.group_probabilities is None or attributes is not None or self.prot_attr is not None:
            infers = self.missing_attribute == "infer"
            attributes = self._find(given.X, table, attributes, infers, self.estimator)
        given = given._replace(attribute=attributes)
        return super()._read_sample(given, self._without_attributes(table))  # type: ignore[misc]

    def _as_table(self, X: Any) -> Any:
        return self._without_attributes(super()._as_table(X))  # type: ignore[misc]

    def _describe(self, *fitted_on: Any) -> None:
        super()._describe(*fitted_on)  # type: ignore[misc]
        self.dropped_columns_: dict[Any, str] = self._dropped_columns() | self.dropped_columns_


class AdjustsByProtAttr(FitsByProtAttr):
    """The same for ``FairClassifier`` and ``FairRegressor``."""

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: ArrayLike | None = None,
        sensitive_features: Any = None,
        subjects: Any = None,
        group_probabilities: Any = None,
        **fit_params: Any,
    ) -> Any:
        """Fit. ``sensitive_features`` or ``group_probabilities``, if given, replaces ``prot_attr``."""
        more = {"subjects": subjects, "group_probabilities": group_probabilities, **fit_params}
        return super().fit(X, y, sensitive_features, sample_weight, **more)  # type: ignore[misc]

    def deployable(self) -> Any:
        """Return a copy that predicts the same and holds no training rows, as in ``FairClassifier``."""
        small = super().deployable()  # type: ignore[misc]
        small.prot_attr = None  # it may be the rows' own values
        return small

    def _without_rows(self) -> dict[str, Any]:
        return super()._without_rows() | self._without_values()

    def _check_settings(self) -> None:
        if is_fair_network(self.estimator):
            raise ValueError("estimator has a penalty of its own. Use hgr_aif360.sklearn.HGRNetwork for it.")
        super()._check_settings()  # type: ignore[misc]

    def _own_positions(self, given: Any, positions: list[int]) -> list[int]:
        """Turn positions in the user's X into positions among the columns that are kept."""
        kept = [at for at, label in enumerate(column_labels(given)) if label not in self._dropped]
        return [kept.index(position) for position in positions if position in kept]

    def _excluded(self) -> list[Any]:
        """Return ``adjustment_excludes`` without the dropped columns. Positions in an array are shifted."""
        names = [name for name in super()._excluded() if name not in self._dropped]  # type: ignore[misc]
        if isinstance(self._given_labels, range | pd.RangeIndex):
            kept = [label for label in self._given_labels if label not in self._dropped]
            return [kept.index(name) if name in kept else name for name in names]
        return names
