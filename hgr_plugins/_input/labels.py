"""Read a target that must hold classes."""

from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import as_array, check_same_order, is_fractional
from hgr_plugins._input.kinds import is_continuous
from hgr_plugins._input.spellings import respell, usual_spellings
from hgr_plugins._utils import Codes

_MAX_CLASSES = 25_000  # a size limit


def read_classes(labels: pd.Series) -> np.ndarray:
    """Return class labels as a plain array, whatever dtype of pandas held them."""
    codes, distinct = pd.factorize(labels)
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise ValueError(f"y mixes text and numbers: {distinct.tolist()[:10]}.")
    classes = np.asarray(distinct.tolist())
    if is_fractional(classes) or classes.dtype == object:
        raise ValueError(
            f"Unknown label type: y must hold classes, not continuous values; got {classes[:5]}."
        )
    if len(classes) > _MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and the limit is {_MAX_CLASSES}. Is it an identifier?"
        )
    return classes[codes]


def number_classes(labels: pd.Series) -> tuple[Codes, np.ndarray]:
    """Return each row's class number and each number's label, in order of first appearance."""
    codes, distinct = pd.factorize(labels)
    refuse_continuous_labels(labels, "y")
    classes = read_classes(pd.Series(distinct))
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {distinct.tolist()[0]!r}, among the rows of positive weight."
        )
    return codes, classes


def refuse_continuous_labels(labels: pd.Series, name: str) -> None:
    """Raise rather than make one class of each value of a continuous variable."""
    if is_continuous(labels, label=True):
        raise ValueError(
            f"Unknown label type: {name} looks continuous ({labels.nunique()} distinct numbers), but must "
            "hold classes. Bin or threshold it; if these are classes, pass them as text or as a category."
        )


class ScoresAnyLabels:
    """Lets ``score`` take y in any form that ``fit`` does. It goes before scikit-learn's own mixin."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or for a regressor R²."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        y = as_array(y)
        if (classes := np.asarray(getattr(self, "classes_", []))).dtype.kind in "OU" and np.ndim(y) == 1:
            y = respell(pd.Series(y), usual_spellings(pd.Series(classes)))[0]
        return super().score(X, y, as_array(sample_weight))  # type: ignore[misc]
