"""Look within the cells for directions along which a few rows stand apart, on the side of another class.

Those rows are a cue's counter-examples. Where the domains differ in style, they are its only trace, since
the style hides what the cue does to the cells' means.
"""

import math

import numpy as np

from hgr_plugins._input.features import indicators
from hgr_plugins._utils import Codes, Floats

# Halved or doubled, the constants here moved accuracy by under 2 points.
_STARTS, _ITERATIONS, _MAX_ROWS = 64, 20, 10_000  # rules of thumb that bound the time
# In standard deviations. Counter-examples lie at 1.5 if they are 30% of the rows, and at 3 if they are 10%.
_APART = 1.3
_STEEPNESS = 4  # of the soft step at _APART; a rule of thumb


def pursue(z: Floats, residuals: Floats, y: Codes) -> Floats:
    """Return unit directions as columns, first those along which the rows split most cleanly in two.

    ``residuals`` are the rows of ``z`` less their cells' means, and are white. This is the iteration of
    FastICA (Hyvärinen, 1999) with a soft step as its function, from a start near each leading component.
    """
    classes = indicators(y)
    means = classes.T @ z / classes.sum(axis=0)[:, None]
    towards = _unit_columns((means - means.mean(axis=0)).T)
    some = slice(None, None, math.ceil(len(y) / _MAX_ROWS))
    residuals, y = residuals[some].astype(np.float32), y[some]

    def outwards(directions: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Return the sign of the way to the other classes, and how far each row has gone that way."""
        heights = means @ directions
        signs = np.where(2 * heights > heights.max(axis=0) + heights.min(axis=0), -1, 1).astype(np.float32)[y]
        return signs, signs * (residuals @ directions.astype(np.float32))

    axes = np.eye(z.shape[1])[:, :_STARTS]
    paired = towards[:, np.arange(axes.shape[1]) % len(means)]
    directions = _unit_columns(np.hstack([towards[:, :_STARTS], np.copysign(axes, paired) + 0.7 * paired]))
    for _ in range(_ITERATIONS):
        signs, distances = outwards(directions)
        apart = (1 + np.tanh(_STEEPNESS / 2 * (distances - _APART))) / 2
        slopes = _STEEPNESS * (apart * (1 - apart)).mean(axis=0)
        directions = _unit_columns(residuals.T @ (signs * apart) / len(y) - slopes * directions)
    distances = outwards(directions)[1]
    apart = distances > _APART
    explained = (distances * apart).mean(axis=0) ** 2 / (apart.var(axis=0) + 1e-9)
    return directions[:, np.argsort(-explained, kind="stable")]


def _unit_columns(columns: Floats) -> Floats:
    return columns / (np.linalg.norm(columns, axis=0) + 1e-12)
