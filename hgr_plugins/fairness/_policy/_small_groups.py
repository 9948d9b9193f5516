"""How much wider a small group's bound is, so that the noise in its rate cannot drive the rule."""

import numpy as np
from scipy.special import ndtri

from hgr_plugins._utils import Floats

# Rules of thumb. Halved or doubled, they moved the gap between Adult's races by up to 2 points.
_LARGE = 500  # rows, from which a group holds the stated bound: its rate is then known to about ±.04
_FEWEST = 30  # rows, below which no group does
_LEVEL = 0.05  # the chance that noise alone takes some small group past its bound


def allowance(rates: Floats, rows: Floats, n_sets: int = 1) -> Floats:
    """Return by how much each group's rate may miss the bound: its sampling error, less a large group's.

    ``rows`` counts the groups along its last axis, and ``rates`` holds the rate of all of them together.
    The two largest groups count as large if they hold half of the rows, so two are compared as stated.
    With ``n_sets`` sets of rates, as for many classes, they need that many times the rows.
    """
    if rows.min() >= _LARGE:
        return np.zeros(np.broadcast_shapes(rates.shape, rows.shape))
    ordered = np.sort(rows, axis=-1)[..., -2:]
    are_most = 2 * ordered.sum(axis=-1, keepdims=True) >= rows.sum(axis=-1, keepdims=True)
    large = np.where(are_most, ordered[..., :1].clip(min(_FEWEST * n_sets, _LARGE), _LARGE), _LARGE)
    excess = np.where(rows > 0, np.maximum(rows.clip(min=1) ** -0.5 - large**-0.5, 0), 0)
    n_small = (excess > 0).sum(axis=-1, keepdims=True)
    z = -ndtri(_LEVEL / 2 / n_sets / n_small.clip(min=1))  # by Bonferroni's rule
    # The second term allows for the skew of a count of a few rows (Cornish and Fisher).
    return z * np.sqrt(np.clip(rates * (1 - rates), 0, None)) * excess + (z * excess) ** 2 / 6
