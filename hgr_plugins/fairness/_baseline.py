"""Compare a fitted model with the one that ignores X."""

import numpy as np

from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.warn import warn


def warn_if_no_better(losses: Floats, constant: Floats, weights: Floats, setting: str, remedy: str) -> None:
    """Warn unless the rows' losses are below those of the best constant, by more than a standard error."""
    shares, gains = weights / weights.sum(), constant - losses
    if (lead := shares @ gains) <= np.sqrt(shares**2 @ (gains - lead) ** 2):
        warn(
            f"At {setting} the model is no better than a constant one: its error on the training rows is "
            f"{shares @ losses:.4g}, against {shares @ constant:.4g}. {remedy}"
        )


def constant_errors(y: Codes, weights: Floats, costs: Floats | None = None) -> Floats:
    """Return each row's cost under the best constant decision. By default an error costs 1."""
    totals = np.bincount(y, weights)
    if costs is None:
        return (y != totals.argmax()).astype(np.float64)
    return costs[y, (totals @ costs).argmin()]
