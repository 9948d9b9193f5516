"""scikit-learn's ``score``, on the same forms of input as ``fit``."""

from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._utils.columns import as_array, check_same_order
from hgr_plugins._utils.spellings import respell, usual_spellings


class ScoresAnyLabels:
    """Goes before scikit-learn's ``ClassifierMixin`` or ``RegressorMixin``."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or for a regressor R²."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        y = as_array(y)
        if (classes := np.asarray(getattr(self, "classes_", []))).dtype.kind in "OU" and np.ndim(y) == 1:
            y = respell(pd.Series(y), usual_spellings(pd.Series(classes)))[0]
        return super().score(X, y, as_array(sample_weight))  # type: ignore[misc]
