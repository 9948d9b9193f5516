"""Weigh features and sources by their maximal correlation with the label (thesis, chapter 3)."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import chdtri

from hgr_plugins._utils import Floats
from hgr_plugins.core import clip_to_probabilities, inverse_root, modal_scores
from hgr_plugins.transfer._statistics import Summary

# These were set by trial on the tasks that docs/results/transfer.md names. Halved or doubled, _POWER moved
# accuracy by up to 1.8 points and the others by 0.6. After a change, run examples/benchmarks/transfer.py.
_PRIOR_ROWS = 40  # how many rows a source's median variance is worth, as a prior for each of its features
# A source's weight is its relative score to this power, which halves at this many rows a class: with many,
# the whitening finds the good features by itself.
_POWER, _HALVING_SHOTS = 5, 20
_LEAST_WEIGHT, _LEAST_CONTRAST = 0.01, 0.1  # of the best source's, so that no source is silenced
_FADE = 4  # gives the contrasts a power of about 2 with one row a class, and near 0 with twenty
# The contrast of a few rows is mostly chance, so its power is at most this for each row after the first, up
# to seven rows. Less gave up its gain on PACS and rotated digits, and more made useless sources cost more.
_POWER_PER_ROW, _ENOUGH_ROWS = 0.3, 7
_NOISE_LEVEL = 0.01  # the chance that a source of independent noise passes for one with structure
_RANKING_ROWS = 30  # the number of rows at which the ranking's ridge equals the total variance


class Weighting(NamedTuple):
    """By feature: ``correlations``, ``support`` and ``scale``. By source: ``weights``."""

    correlations: Floats
    support: np.ndarray
    scale: Floats
    weights: Floats


def weigh(
    summary: Summary,
    blocks: list[slice],
    max_sources: int | None,
    max_features: int | None,
    equal_priors: bool,
) -> Weighting:
    """Correlate, standardise and select the features. ``blocks`` holds each source's columns.

    For a fixed feature f, the best g(y) is E[f | y] at unit variance (3.2), and so the squared correlation is
    the share of the variance of f that lies between the classes.
    """
    between, total = summary.variances()
    squares = between * inverse_root(total) ** 2
    counts = summary.counts[summary.counts > 0]
    # What varies little in the large classes may vary much in a small one.
    n_rows = len(counts) * counts.min() if equal_priors else counts.sum()
    scale = np.concatenate([standardiser(total[columns], n_rows) for columns in blocks])
    scores, errors = np.transpose([_beyond_chance(summary, squares, scale, columns) for columns in blocks])
    varies = np.array([total[columns].any() for columns in blocks])
    weights = np.full(len(blocks), _LEAST_WEIGHT)
    if varies.any():
        power = _POWER / (1 + counts.mean() / _HALVING_SHOTS)
        weights[varies] += _relative_scores(scores[varies], errors[varies]) ** power
    weights *= _contrast_weights(summary, total, blocks)
    sizes = [columns.stop - columns.start for columns in blocks]
    ranking_scores = scores if max_sources is None else source_scores(summary, blocks)
    best = np.lexsort((-ranking_scores, ~varies))[:max_sources]
    candidates = np.flatnonzero(np.repeat(np.isin(range(len(blocks)), best), sizes))
    # With one row a class every correlation is 1, and the spread decides.
    order = np.lexsort((-(between * scale**2)[candidates], -squares[candidates].round(9)))
    support = np.isin(range(len(total)), candidates[order[:max_features]])
    weights *= [support[columns].any() for columns in blocks]
    scale *= support * np.sqrt(np.repeat(weights, sizes))
    return Weighting(np.sqrt(squares.clip(max=1)), support, scale, weights / weights.sum())


def source_scores(summary: Summary, blocks: list[slice]) -> Floats:
    """Return each source's sum of squared maximal correlations with the label, less that of noise.

    That is the H-score of Bao et al. (2019), under a ridge that fades as the rows grow. Without one, every
    source with as many features as there are rows gets the highest score.
    """
    return np.array([_shrunk_h_score(summary.of_columns(columns)) for columns in blocks])


def _shrunk_h_score(summary: Summary) -> float:
    """Return one source's H-score under a ridge, less its expected value for random labels."""
    n, k, variances = summary.counts.sum(), np.count_nonzero(summary.counts), summary.variances()[1]
    if n == k or not variances.any():
        return 0.0
    scale, ridge = standardiser(variances, n), _RANKING_ROWS / n * np.count_nonzero(variances)
    total = summary.with_means(summary.counts)
    means = ((summary.means - summary.counts @ summary.means / n) * scale).T * np.sqrt(summary.counts)
    spectrum = linalg.eigvalsh(total.gram(scale))
    chance = (k - 1) / (n - 1) * np.sum(spectrum / (spectrum + ridge))
    return float(np.sum(means * total.solve(scale, ridge, means)) - chance)


def standardiser(variances: Floats, n_rows: int) -> Floats:
    """Scale one source's features to a mean variance of one, without inflating those that barely vary."""
    varies = variances > 0
    if not varies.any():
        return np.zeros(len(variances))
    scale = inverse_root(variances + _PRIOR_ROWS / n_rows * np.median(variances[varies])) * varies
    return scale / np.sqrt(np.mean((variances * scale**2)[varies]))


def _contrast_weights(summary: Summary, variances: Floats, blocks: list[slice]) -> Floats:
    """Favour the sources of high contrast, while there are too few rows to test them by the labels.

    A source's contrast is its features' variance over their mean square. It is low where a network gives
    nearly the same features to all inputs, as it does to inputs unlike its training data.
    """
    n, k = summary.counts.sum(), np.count_nonzero(summary.counts)
    squares = variances + (summary.counts @ summary.means / n) ** 2 * (variances > 0)
    contrasts = np.array([variances[columns].sum() / (squares[columns].sum() or 1) for columns in blocks])
    if n < 2 * k:  # Noise has the highest contrast of all, and the labels cannot expose it yet.
        structured = np.array([_has_structure(summary.of_columns(columns)) for columns in blocks])
        if structured.any():
            contrasts = np.where(structured, contrasts, contrasts.clip(max=contrasts[structured].mean()))
    power = min(_FADE * k / (n + k), _POWER_PER_ROW * (min(n, _ENOUGH_ROWS) - 1))
    return (contrasts / (contrasts.max() or 1)).clip(min=_LEAST_CONTRAST) ** power


def _has_structure(summary: Summary) -> bool:
    """Tell whether the rows' distances differ more than independent features would make them (John, 1971)."""
    freedom, varies = summary.counts.sum() - 1, summary.variances()[1] > 0
    if freedom < 2:
        return False
    inverse_dimension = _inverse_dimension(summary.with_means(summary.counts).gram(varies.astype(float)))
    statistic = (freedom * inverse_dimension - 1) * freedom * varies.sum() / 2
    return bool(statistic > chdtri(freedom * (freedom + 1) / 2 - 1, _NOISE_LEVEL))


def _inverse_dimension(gram: Floats) -> float:
    """Return one over the effective number of directions in which some rows vary."""
    return float(np.sum(gram**2) / (np.trace(gram) ** 2 or 1))


def _beyond_chance(summary: Summary, squares: Floats, scale: Floats, columns: slice) -> tuple[float, float]:
    """Return a source's mean squared correlation less that of noise, and the variance of that estimate."""
    n, k, varies = summary.counts.sum(), np.count_nonzero(summary.counts), scale[columns] > 0
    if n == k or not varies.any():
        return 0.0, 0.0
    gram = summary.of_columns(columns).gram(scale[columns])
    # Correlated features count as fewer independent ones.
    inverse_dimension = _inverse_dimension(gram) - 1 / (n - k)
    error = 8 * (k - 1) / (n - 1) ** 2 * max(inverse_dimension, 1 / varies.sum())
    return squares[columns][varies].mean() - (k - 1) / (n - 1), error


def _relative_scores(scores: Floats, errors: Floats) -> Floats:
    """Shrink the scores towards their mean, as far as chance explains their spread. The best gets one."""
    spread = max(scores.var(ddof=1) - errors.mean(), 0) if len(scores) > 1 else 0
    reliability = spread * inverse_root(spread + errors) ** 2
    shrunk = (scores.mean() + reliability * (scores - scores.mean())).clip(min=0)
    return shrunk / (shrunk.max() or 1)


class ThesisRule(NamedTuple):
    """Algorithm 2's prediction, which takes the standardised features to be uncorrelated."""

    mean: Floats
    scale: Floats
    f_given_y: Floats
    mass: Floats

    @classmethod
    def of(cls, summary: Summary, support: np.ndarray, equal_priors: bool) -> "ThesisRule":
        mass = summary.prior_weights(equal_priors)
        mass /= mass.sum()
        mean, scale = mass @ summary.means, inverse_root(summary.variances()[1]) * support
        return cls(mean, scale, (summary.means - mean) * scale, mass)

    def probabilities(self, x: Floats) -> Floats:
        return clip_to_probabilities(modal_scores((x - self.mean) * self.scale, self.f_given_y, self.mass))
