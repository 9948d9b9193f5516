"""scikit-learn's ``score``, on the same forms of input as ``fit``."""

from typing import Any

from hgr_plugins._utils.columns import as_array, check_same_order


class ScoresAnyLabels:
    """Goes before scikit-learn's ``ClassifierMixin`` or ``RegressorMixin``."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or for a regressor R²."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, as_array(y), as_array(sample_weight))  # type: ignore[misc]
