"""Compare a fitted model with the one that ignores X."""

import numpy as np

from hgr_plugins._utils import Codes, Floats, warn
from hgr_plugins.exceptions import ConstantModelWarning

LOOSEN_THE_BOUND = "Loosen that (see frontier_), or add features."


def warn_if_no_better(
    losses: Floats,
    constant: Floats,
    weights: Floats,
    setting: str,
    remedy: str,
    squares: Floats | None = None,
) -> None:
    """Warn unless the rows' losses are below those of the best constant, by more than a standard error.

    An entry may stand for several rows, whose squared weights then add up to its ``squares``.
    """
    shares, gains = weights / weights.sum(), constant - losses
    squares = shares**2 if squares is None else squares / weights.sum() ** 2
    if (lead := shares @ gains) <= np.sqrt(squares @ (gains - lead) ** 2):
        warn(
            f"At {setting} the model is no better than a constant one: its error on the training rows is "
            f"{shares @ losses:.4g}, against {shares @ constant:.4g}. {remedy}",
            ConstantModelWarning,
        )


def constant_errors(y: Codes, weights: Floats) -> Floats:
    """Return each row's error under the best constant decision."""
    return (y != np.bincount(y, weights).argmax()).astype(np.float64)
