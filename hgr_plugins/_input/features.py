"""Tables of numbers, such as embeddings: their values, their scale and their axes."""

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.utils import check_array

from hgr_plugins._input.columns import as_columns
from hgr_plugins._utils import Codes, Floats

# Halved or doubled, this moved scores by up to 7 points, and moved half of the cases.
_SPREAD = 3  # how far a column's deviation may differ from the median one, as a factor; a rule of thumb


def feature_values(frame: pd.DataFrame) -> np.ndarray:
    """Return a table's values, which must be finite numbers."""
    try:
        x = check_array(frame, dtype=[np.float64, np.float32], ensure_all_finite=False)
    except ValueError as error:
        raise ValueError(f"X must hold numbers, such as embeddings: {error}") from error
    if not np.isfinite(x).all():
        as_columns(frame, "X")  # raises an error that names the column and the row
        raise ValueError("X has missing (NaN) or infinite values.")
    return x


def rescale(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Centre in place, and make the total variance one.

    In embeddings a column's variance shows its importance, so only columns far from the rest, as in a table
    of mixed units, get a scale of their own. Return the centre and the scale.
    """
    constant = np.ptp(x, axis=0) == 0
    centre = np.where(constant, x[0], weights @ x / len(x))
    x -= centre
    spread = np.sqrt(np.einsum("i,ij,ij->j", weights, x, x) / len(x))
    scale = np.ones(x.shape[1])
    if (varies := spread > 0).any():
        usual = np.median(spread[varies])
        wanted = np.clip(spread[varies], usual / _SPREAD, usual * _SPREAD)
        scale[varies] = spread[varies] / wanted * np.linalg.norm(wanted)
    x /= scale
    return centre, scale


def indicators(codes: Codes) -> Floats:
    return (codes[:, None] == np.arange(codes.max() + 1)).astype(np.float64)


def principal_axes(x: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the variances above rounding, largest first, and their axes as columns. ``x`` is centred."""
    roots = np.sqrt(weights / weights.sum())[:, None]
    if len(x) < x.shape[1]:
        _, deviations, axes = linalg.svd(roots * x, full_matrices=False)
        variances, axes = deviations**2, axes.T
    else:
        parts = (roots[at : at + 10_000] * x[at : at + 10_000] for at in range(0, len(x), 10_000))
        variances, axes = np.linalg.eigh(sum(part.T @ part for part in parts))
        variances, axes = variances[::-1], axes[:, ::-1]
    kept = variances > 1e-10  # every caller's total variance is one at most
    return variances[kept], axes[:, kept]
