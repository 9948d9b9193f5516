"""Read a target that must hold classes."""

import numpy as np
import pandas as pd

from hgr_plugins._utils.columns import is_fractional
from hgr_plugins._utils.kinds import is_quantity
from hgr_plugins._utils.types import Codes

_MAX_CLASSES = 25_000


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
    refuse_quantity(labels, "y")
    classes = read_classes(pd.Series(distinct))
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {distinct.tolist()[0]!r}, among the rows of positive weight."
        )
    return codes, classes


def refuse_quantity(labels: pd.Series, name: str) -> None:
    """Raise rather than make one class of each value of a quantity."""
    if is_quantity(labels, label=True):
        raise ValueError(
            f"Unknown label type: {name} looks continuous ({labels.nunique()} distinct numbers), but must "
            "hold classes. Bin or threshold it; if these are classes, pass them as text or as a category."
        )
