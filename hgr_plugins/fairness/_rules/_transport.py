"""Move scores as little as will bring the groups' distributions together.

Squared error is a sum over thresholds of the cost of being on the wrong side. So each threshold ``t`` is a
problem of fair classification, whose best rule puts a row above it where ``score − contrasts · λ(t) > t``.
A contrast is P(group | x) / P(group) − 1. The new score is the point at which that ceases to hold. As for the
classifier, λ comes from Newton steps on the smoothed dual, each of which starts from counted rates.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from sklearn.utils import gen_batches

from hgr_plugins._utils import Floats
from hgr_plugins.fairness._metrics._distributions import ComparedGroups, Distributions
from hgr_plugins.fairness._rules._dual import multipliers_for

# Rules of thumb, set on the tables of docs/results/policies.md. They affect error and time, not the bound.
# With half the knots R² fell by up to .028. Halved or doubled, the others moved scores by under .01.
SHARES = np.r_[np.linspace(1, 0, 25)[1:] ** 1.5, np.zeros(4)]  # of the first distance, for each step's bound
_QUANTILES = np.r_[0.005, 0.02, np.linspace(0, 1, 21)[1:-1], 0.98, 0.995]  # at which the knots lie
_RESPONDING_ROWS = 4000  # which estimate a step; all rows count its outcome
_UNKNOWNS = 120  # solved for at a time
_ROWS_AT_A_TIME = 2048
_STIFFNESS = 10  # scales the curvature, so that the slack of the dual step counts for less


class Transport(NamedTuple):
    """λ at some thresholds, and linear between them. It is zero at both ends, so the range is kept."""

    knots: Floats
    multipliers: Floats  # (knots, groups)

    def apply(self, scores: Floats, contrasts: Floats) -> Floats:
        if not self.multipliers.any():
            return scores
        parts = gen_batches(len(scores), _ROWS_AT_A_TIME)
        return np.concatenate([self._moved(scores[part], contrasts[part]) for part in parts])

    def leads(self, scores: Floats, contrasts: Floats) -> Floats:
        """Return by how much each row clears each knot."""
        return scores - self.knots[:, None] - self.multipliers @ contrasts.T

    def _moved(self, scores: Floats, contrasts: Floats) -> Floats:
        """Add up the lengths of the thresholds that a row clears. That is continuous even if they cross."""
        leads = self.leads(scores, contrasts)
        above, sizes = np.maximum(leads, 0), np.abs(leads)
        cleared = (above[:-1] + above[1:]) / (sizes[:-1] + sizes[1:] + np.finfo(float).tiny)
        inside = (np.diff(self.knots)[:, None] * cleared).sum(axis=0) + self.knots[0]
        return inside.clip(max=self.knots[-1]) + above[-1] + np.minimum(leads[0], 0)

    def with_knots(self, knots: Floats) -> "Transport":
        columns = [np.interp(knots, self.knots, column) for column in self.multipliers.T]
        return Transport(knots, np.column_stack(columns))

    def towards(self, other: "Transport", share: float) -> "Transport":
        """Return the map that lies this share of the way to another."""
        knots = np.union1d(self.knots, other.knots)
        ours, theirs = (one.with_knots(knots).multipliers for one in (self, other))
        return Transport(knots, ours + share * (theirs - ours))


def transports(
    scores: Floats, contrasts: Floats, groups: ComparedGroups
) -> Iterator[tuple[Transport, float]]:
    """Yield maps with their counted distance, from the identity towards a distance of zero."""
    ends = np.array([scores.min(), scores.max()])
    transport = Transport(ends, np.zeros((2, contrasts.shape[1])))
    counted = Distributions(scores, groups)
    widest = counted.distance
    yield transport, widest
    few = np.random.default_rng(0).permutation(len(scores))[:_RESPONDING_ROWS]
    for share in SHARES:
        # The knots follow the new scores, which gather where the old ones may have been sparse.
        places = np.unique(np.searchsorted(counted.pooled, _QUANTILES))
        places = places[places < len(counted.scores) - 1]
        if not len(places):
            return
        inner = counted.scores[places] / 2 + counted.scores[places + 1] / 2
        transport = transport.with_knots(np.r_[ends[0], inner, ends[1]])
        excess = (counted.pooled[places] - counted.by_group[:, places]).T
        rows = transport.leads(scores[few], contrasts[few])[1:-1], contrasts[few], groups.weights[few]
        bounds = share * widest + 2 * counted.allowed[:, places].T
        steps = _newton_steps(transport.multipliers[1:-1], excess, rows, groups.families, bounds)
        transport.multipliers[1:-1] += steps
        counted = Distributions(transport.apply(scores, contrasts), groups)
        yield transport, counted.distance


def _newton_steps(
    multipliers: Floats,
    excess: Floats,
    rows: tuple[Floats, Floats, Floats],
    families: np.ndarray,
    bounds: Floats,
) -> Floats:
    """Return the change of each knot's λ that brings the groups' ``excess`` above it within the bounds."""
    leads, contrasts, weights = rows
    n_near = int(np.ceil(min(len(weights) ** (2 / 3), len(weights) / 2)))
    near = np.argpartition(np.abs(leads), n_near, axis=1)[:, :n_near]
    widths = np.abs(np.take_along_axis(leads, near, axis=1)).max(axis=1, keepdims=True)
    widths = np.maximum(widths, 1e-9 * np.abs(leads).mean() + np.finfo(float).tiny)
    masses = weights[near].sum(axis=1, keepdims=True)
    weighted = contrasts[near] * np.sqrt(weights[near] / masses)[:, :, None]
    moments = weighted.swapaxes(1, 2) @ weighted
    # In these units a rate responds alike at every knot, however dense the scores are there.
    units = _STIFFNESS * 2 * widths * weights.sum() / masses
    curvatures, present = _STIFFNESS * moments, multipliers / units
    unheld = excess + np.einsum("kgh,kh->kg", curvatures, present)
    solved = []
    for part in np.array_split(np.arange(len(leads)), min(len(leads), 1 + excess.size // _UNKNOWNS)):
        labels = (part[:, None] * len(families) + families).ravel()
        system = block_diag(*curvatures[part]), unheld[part].ravel(), bounds[part].ravel()
        solved.append(multipliers_for(*system, labels, present[part].ravel()))
    steps = (np.concatenate(solved).reshape(excess.shape) - present) * units
    # The response holds only for the rows that are near, so move those by their width at most.
    lengths = np.sqrt(np.einsum("kg,kgh,kh->k", steps / widths, moments, steps / widths).clip(min=1))
    return steps / lengths[:, None]
