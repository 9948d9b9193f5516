"""Weigh features and sources by their maximal correlation with the label (thesis, chapter 3)."""

from typing import NamedTuple

import numpy as np

from hgr_plugins._utils.types import Floats
from hgr_plugins.core import clip_to_probabilities, inverse_root, modal_scores
from hgr_plugins.transfer._statistics import Summary

_PRIOR_ROWS = 40  # how many rows a source's median variance is worth, as a prior for each of its features
_POWER = 5
_LEAST_WEIGHT = 0.01


class Weighting(NamedTuple):
    """By feature: ``correlations``, ``support`` and ``scale``. By source: ``scores`` and ``weights``."""

    correlations: Floats
    support: np.ndarray
    scale: Floats
    scores: Floats
    weights: Floats


def weigh(
    summary: Summary, blocks: list[slice], max_sources: int | None, max_features: int | None
) -> Weighting:
    """Correlate, standardise and select the features. ``blocks`` holds each source's columns.

    For a fixed feature f, the best g(y) is E[f | y] at unit variance (3.2), and so the squared correlation is
    the share of the variance of f that lies between the classes.
    """
    between, total = summary.variances()
    squares = between * inverse_root(total) ** 2
    scale = np.concatenate([_standardiser(total[columns], summary.counts.sum()) for columns in blocks])
    scores, errors = np.transpose([_beyond_chance(summary, squares, scale, columns) for columns in blocks])
    alive = np.array([total[columns].any() for columns in blocks])
    weights = np.full(len(blocks), _LEAST_WEIGHT)
    if alive.any():
        weights[alive] += _source_weights(scores[alive], errors[alive])
    sizes = [columns.stop - columns.start for columns in blocks]
    best = np.lexsort((-scores, ~alive))[:max_sources]
    offered = np.flatnonzero(np.repeat(np.isin(range(len(blocks)), best), sizes))
    # With one row a class every correlation is 1, and the spread decides.
    order = np.lexsort((-(between * scale**2)[offered], -squares[offered].round(9)))
    support = np.isin(range(len(total)), offered[order[:max_features]])
    weights *= [support[columns].any() for columns in blocks]
    scale *= support * np.sqrt(np.repeat(weights, sizes))
    return Weighting(np.sqrt(squares.clip(max=1)), support, scale, scores, weights / weights.sum())


def _standardiser(variances: Floats, n_rows: int) -> Floats:
    """Scale one source's features to a mean variance of one, without inflating those that barely vary."""
    varies = variances > 0
    if not varies.any():
        return np.zeros(len(variances))
    scale = inverse_root(variances + _PRIOR_ROWS / n_rows * np.median(variances[varies])) * varies
    return scale / np.sqrt(np.mean((variances * scale**2)[varies]))


def _beyond_chance(summary: Summary, squares: Floats, scale: Floats, columns: slice) -> tuple[float, float]:
    """Return a source's mean squared correlation less that of noise, and the variance of that estimate."""
    n, k, varies = summary.counts.sum(), np.count_nonzero(summary.counts), scale[columns] > 0
    if n == k or not varies.any():
        return 0.0, 0.0
    gram = summary.gram(scale, columns)
    # Features that move together are fewer independent witnesses than their number.
    overlap = np.sum(gram**2) / (np.trace(gram) ** 2 or 1) - 1 / (n - k)
    error = 8 * (k - 1) / (n - 1) ** 2 * max(overlap, 1 / varies.sum())
    return squares[columns][varies].mean() - (k - 1) / (n - 1), error


def _source_weights(scores: Floats, errors: Floats) -> Floats:
    """Shrink the scores towards their mean, as far as chance explains their spread, and favour the best."""
    spread = max(scores.var(ddof=1) - errors.mean(), 0) if len(scores) > 1 else 0
    trust = spread * inverse_root(spread + errors) ** 2
    shrunk = (scores.mean() + trust * (scores - scores.mean())).clip(min=0)
    return (shrunk / (shrunk.max() or 1)) ** _POWER


class ThesisRule(NamedTuple):
    """Algorithm 2's prediction, which takes the standardised features to be uncorrelated."""

    mean: Floats
    scale: Floats
    f_given_y: Floats
    mass: Floats

    @classmethod
    def of(cls, summary: Summary, support: np.ndarray) -> "ThesisRule":
        mass = summary.counts / summary.counts.sum()
        mean, scale = mass @ summary.means, inverse_root(summary.variances()[1]) * support
        return cls(mean, scale, (summary.means - mean) * scale, mass)

    def probabilities(self, x: Floats) -> Floats:
        return clip_to_probabilities(modal_scores((x - self.mean) * self.scale, self.f_given_y, self.mass))
