"""Check the settings that are a single value."""

from collections.abc import Collection
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

_SHARES = {
    "neither": "must lie between 0 and 1",
    "right": "is a share, so above 0 and at most 1",
    "both": "must be at least 0 and at most 1",
}


def _check_number(value: Any, name: str, kind: type, wanted: str, **limits: Any) -> Any:
    """``check_scalar`` alone would let booleans and NaN pass, and raise ``TypeError`` for a wrong type."""
    with suppress(TypeError, ValueError):
        if not isinstance(value, bool) and not np.isnan(float(check_scalar(value, name, kind, **limits))):
            return value
    raise ValueError(f"{name} {wanted}; got {value!r}.")


def check_count(value: Any, name: str, minimum: int) -> int:
    wanted = f"must be an integer of at least {minimum}"
    return int(_check_number(value, name, Integral, wanted, min_val=minimum))


def check_non_negative(value: Any, name: str) -> float:
    limits = {"min_val": 0, "max_val": np.inf, "include_boundaries": "left"}
    return float(_check_number(value, name, Real, "must be a finite number that is not negative", **limits))


def check_share(value: Any, name: str, ends: str = "neither") -> float:
    """``ends`` says which of 0 and 1 are allowed too."""
    limits = {"min_val": 0, "max_val": 1, "include_boundaries": ends}
    return float(_check_number(value, name, Real, _SHARES[ends], **limits))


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
