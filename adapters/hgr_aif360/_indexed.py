"""What the estimators of AIF360's scikit-learn API share: they find the attributes themselves."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, TypeVar, cast

import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from hgr_aif360._dropping import columns_to_drop, without
from hgr_aif360._networks import is_fair_network
from hgr_aif360._prot_attr import protected_attributes
from hgr_plugins._utils.columns import REORDERED, warn_if_reordered
from hgr_plugins._utils.copies import READS_ATTRIBUTE
from hgr_plugins._utils.warn import expecting, warn

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def asks_for_keyword(fit: _Fit) -> _Fit:
    """AIF360's third argument is the weights, and that of ``FairClassifier`` is the attribute."""

    @wraps(fit)
    def checked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > 2 and arguments[2] is not None:
            warn(
                f"The third argument of {type(self).__name__}.fit is taken as sample_weight, not as the "
                "attribute. Pass it by keyword: sample_weight=... or sensitive_features=..."
            )
        return fit(self, *arguments, **keywords)

    return cast(_Fit, checked)


class TakesProtAttr:
    """Finds the attributes, and keeps them out of X."""

    prot_attr: Any
    drop_prot_attr: bool
    _dropped: list[Any] = []
    _given_labels: Sequence[Any] = ()

    def _find(self, X: Any, table: Any, sensitive_features: Any, holes: bool = False) -> pd.DataFrame:
        """Return the attributes, and note which columns to leave out. ``table`` is X as the fit reads it."""
        attributes = protected_attributes(X, table, self.prot_attr, sensitive_features, holes)
        self._dropped = columns_to_drop(table, attributes) if self.drop_prot_attr else []
        self._given_labels = (
            range(table.shape[1]) if sparse.issparse(table) else getattr(table, "columns", ())
        )
        return attributes

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> AbstractContextManager[None]:
        """Compare the indexes as the user gave them, and spare what follows the checks made here."""
        warn_if_reordered(X=X, y=y, sample_weight=sample_weight)
        return expecting(READS_ATTRIBUTE, REORDERED)

    def _without_attributes(self, table: Any) -> Any:
        return without(table, self._dropped, self._given_labels)


class AdjustsByProtAttr(TakesProtAttr):
    """The same for ``FairClassifier`` and ``FairRegressor``, before either of which it goes."""

    estimator: Any
    missing_attribute: str
    adjustment_excludes: Any

    @asks_for_keyword
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: Any = None,
        group_probabilities: Any = None,
        **fit_params: Any,
    ) -> Any:
        """Fit. ``sensitive_features`` or ``group_probabilities``, if given, replaces ``prot_attr``."""
        if is_fair_network(self.estimator):
            raise ValueError("estimator has a penalty of its own. Use hgr_aif360.sklearn.HGRNetwork for it.")
        return super().fit(  # type: ignore[misc]
            X, y, sensitive_features, sample_weight, group_probabilities=group_probabilities, **fit_params
        )

    def deployable(self) -> Any:
        """Return a small copy that predicts the same and holds no training rows, as in ``FairClassifier``."""
        small = super().deployable()  # type: ignore[misc]
        small.prot_attr = None  # it may be the rows' own values
        return small

    def _read_rows(self, X: Any, y: Any, attributes: Any, sample_weight: Any, probabilities: Any) -> Any:
        table = super()._as_table(X)  # type: ignore[misc]
        self._dropped = []
        if probabilities is None or attributes is not None or self.prot_attr is not None:
            attributes = self._find(X, table, attributes, self.missing_attribute == "infer")
        with self._checked(X, y, sample_weight):
            return super()._read_rows(  # type: ignore[misc]
                table, y, attributes, sample_weight, probabilities, read_X=self._without_attributes
            )

    def _as_table(self, X: Any) -> Any:
        return self._without_attributes(super()._as_table(X))  # type: ignore[misc]

    def _excluded(self) -> list[Any]:
        """Leave out those that are dropped anyway. An array's other columns move up."""
        names = [name for name in super()._excluded() if name not in self._dropped]  # type: ignore[misc]
        if isinstance(self._given_labels, range | pd.RangeIndex):
            kept = [label for label in self._given_labels if label not in self._dropped]
            return [kept.index(name) if name in kept else name for name in names]
        return names
