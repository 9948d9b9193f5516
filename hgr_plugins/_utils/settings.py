"""Check the settings that are a single value.

scikit-learn's ``check_scalar`` would let NaN and booleans pass, and raises ``TypeError`` for a wrong type.
"""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_count(value: Any, name: str, minimum: int) -> int:
    """Return an integer setting of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}.")
    return int(value)


def check_non_negative(value: Any, name: str) -> float:
    """Return a finite setting that is zero or more."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number that is not negative; got {value!r}.")
    return float(value)


def check_share(value: Any, name: str) -> float:
    """Return a setting strictly between 0 and 1."""
    if not 0 < check_non_negative(value, name) < 1:
        raise ValueError(f"{name} must lie between 0 and 1; got {value!r}.")
    return value


def check_level(confidence_level: float) -> float:
    """Return a confidence level strictly between 0 and 1."""
    return check_share(confidence_level, "confidence_level")


def check_flag(value: Any, name: str) -> bool:
    """Return a setting that is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Return a setting that is one of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {tuple(choices)}; got {value!r}.")
    return value


def has_equal_priors(priors: Any) -> bool:
    """Tell whether ``priors`` makes all classes alike, or leaves them their observed shares."""
    return check_choice(priors, "priors", ("observed", "equal")) == "equal"
