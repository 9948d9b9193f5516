"""The default prediction rule: class means, whitened within classes, and calibrated by cross-validation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from hgr_plugins._utils import Codes, Floats
from hgr_plugins.core import inverse_root
from hgr_plugins.transfer._statistics import FOLDS, Store, Summary, rank_in_class

# These were set by trial on the tasks that docs/results/transfer.md names. Halved or doubled, none moved
# accuracy by more than 1.3 points. After a change, run examples/benchmarks/transfer.py.
_RIDGES = (1, 0.1)  # that cross-validation chooses from, in units of the features' total variance
# For a new domain, the ridge also has a part that more rows do not shrink, in units of the mean variance.
# With one training domain left out at a time, 0.1 to 0.5 did alike on PACS, SURF and Amazon's reviews.
_RIDGE_FOR_A_NEW_DOMAIN = 1 / 3
_LEAST_SCATTER = 0.1  # the scatter's least share in the whitening; it caps a new domain's sharpness
_UNEQUAL_COUNTS = 1.2  # the ratio of two classes' rows from which their means' noise is evened out
# A row's noise is known only on average, so at most this share of a mean's squared length is taken for noise.
# Three quarters did worse on PACS and SURF features.
_MOST_NOISE = 0.5
_TINY = 1e-9  # avoids a division by zero
_CANDIDATE_PENALTIES = (0, 2, 2, 4)  # nats by which each later candidate must beat the first
# Each held-out row is scored for every class. Choosing one rule and one number takes few rows, so with many
# classes a sample serves.
_MAX_SCORES, _LEAST_SCORED_ROWS = 5_000_000, 500
_CACHED_SCORES = 50_000  # about what a processor's cache holds; it only affects speed


class MeanRule(NamedTuple):
    """A linear score for each class. ``sharpness``, an inverse temperature, turns the scores into logits."""

    centre: Floats
    weights: Floats
    bias: Floats
    log_prior: Floats
    sharpness: float = 1.0

    def scores(self, x: Floats) -> Floats:
        return (x - self.centre) @ self.weights + self.bias

    def probabilities(self, x: Floats) -> Floats:
        return softmax(self.sharpness * self.scores(x) + self.log_prior, axis=1)


def domain_rule(summary: Summary, scale: Floats, equal_priors: bool = False) -> MeanRule:
    """Return the rule for classes that were pooled over domains. Their own rows cannot choose its ridge."""
    ridge = 1 + _RIDGE_FOR_A_NEW_DOMAIN * summary.counts.sum() / max(np.count_nonzero(scale), 1)
    return _rule_pair(summary, summary, scale, ridge, equal_priors)[1]


def _candidates(summary: Summary, scale: Floats, n_domains: int, equal_priors: bool) -> list[MeanRule]:
    """Return the rules that cross-validation chooses from: two for each ridge, or one for a new domain."""
    if n_domains > 1:
        return [domain_rule(summary, scale, equal_priors)]
    # A mean holds its rows' noise, so it counts as one more residual. A class of one row has no other.
    scatter = summary.with_means(np.ones(len(summary.counts)))
    return [rule for ridge in _RIDGES for rule in _rule_pair(summary, scatter, scale, ridge, equal_priors)]


def _rule_pair(
    summary: Summary, scatter: Summary, scale: Floats, ridge: float, equal_priors: bool
) -> tuple[MeanRule, MeanRule]:
    """Return the rules of the nearest class mean by angle and by distance. A mean scores about one.

    With few rows a mean's length is mostly noise, and the angle does better. It cannot tell apart classes
    whose means lie in a line, which the distance can. The latter's sharpness is that of Gaussian classes.
    """
    seen = summary.counts > 0
    centre = summary.means[seen].mean(0)
    means = ((summary.means - centre) * scale).T * seen
    ridge = ridge * float(summary.variances()[1] @ scale**2) or 1.0
    directions = scatter.solve(scale, ridge, means)
    squares = (directions * means).sum(0).clip(min=0)
    unit = squares[seen].mean() or 1.0
    scatter_share = max(1 - ridge * np.sum(directions**2) / (unit * seen.sum()), _LEAST_SCATTER)
    sharpness = unit * summary.counts.sum() / scatter_share
    weights = directions * scale[:, None]
    log_prior = np.log(summary.prior_weights(equal_priors), out=np.full(len(seen), -np.inf), where=seen)
    shifts, counts = np.zeros(len(seen)), summary.counts[seen]
    if equal_priors and counts.max() >= _UNEQUAL_COUNTS * counts.min():
        whitened = scatter.effective_rank(scale, ridge) - squares.sum()
        shifts[seen], squares[seen] = _at_equal_noise(counts, squares[seen], whitened)
    by_length = inverse_root(squares * unit)
    return (
        MeanRule(centre, weights * by_length, shifts * by_length, log_prior),
        MeanRule(centre, weights / unit, (shifts - squares / 2) / unit, log_prior, sharpness),
    )


def _at_equal_noise(counts: Codes, squares: Floats, whitened: float) -> tuple[Floats, Floats]:
    """Return a shift of each class's score, and its mean's squared length, as if no class had fewer rows.

    Let a new row's noise have the squared length t after whitening. Generalised cross-validation gives t from
    the number of ``whitened`` directions. A mean of n rows has the noise t / n, and the centre of k means
    shares one part in k of it. So the mean's product with a new row is too small by t / (k n), and its
    squared length too large by (1 − 2 / k) t / n, beside what is the same for all classes. A mean is also
    part of the scatter, which damps its own noise by its leverage.
    """
    k, shares = len(counts), 1 / counts
    noise = whitened / max(counts.sum() - k - whitened, _TINY) * (1 - squares * k / (k - 1))
    excess = (1 - 2 / k) * noise * (shares - shares.min())
    return noise * (shares - shares.mean()) / k, squares - excess.clip(max=_MOST_NOISE * squares)


def _held_out_scores(
    store: Store, summary: Summary, rescale: Callable[[Summary], Floats], equal_priors: bool
) -> tuple[Floats, Codes]:
    """Return the out-of-fold scores, as ``[candidate, row, class]``, and the rows' classes."""
    y = store.y // store.n_domains
    counts, n_classes = summary.counts[y], len(summary.counts)
    rows_per_fold = np.ceil(counts / FOLDS).astype(int)
    folds = np.where(counts > 1, rank_in_class(y) // rows_per_fold, -1)  # a class's only row stays in
    shuffled = np.random.RandomState(0).permutation(np.flatnonzero(folds >= 0))
    rows = shuffled[: max(_MAX_SCORES // n_classes, _LEAST_SCORED_ROWS)]
    rows = rows[np.lexsort((rows, folds[rows]))]
    scores = np.empty((len(_CANDIDATE_PENALTIES), len(rows), n_classes))
    for fold in np.unique(folds[rows]):
        rest, inside = store.summary(folds != fold), folds[rows] == fold
        x = store.features(rows[inside])
        for candidate, rule in enumerate(_candidates(rest, rescale(rest), store.n_domains, equal_priors)):
            scores[candidate, inside] = rule.scores(x)
    return scores, y[rows]


def calibrated_rule(
    store: Store, summary: Summary, scale: Floats, rescale: Callable[[Summary], Floats], equal_priors: bool
) -> MeanRule:
    """Choose the rule and its sharpness on held-out rows. ``rescale`` weighs the features of a fold anew."""
    held_out, y = _held_out_scores(store, summary, rescale, equal_priors)
    rules = _candidates(summary, scale, store.n_domains, equal_priors)
    step, weights = max(_CACHED_SCORES // len(summary.counts), 1), np.ones(len(y))
    if equal_priors and len(y):
        weights /= np.bincount(y)[y]
        weights *= weights.sum() / (weights @ weights)  # they add up to the effective number of rows

    def cost(log_sharpness: float, candidate: int) -> float:
        # The prior on the log-sharpness is standard normal. With one row a class, it alone decides.
        total = log_sharpness**2 / 2 + _CANDIDATE_PENALTIES[candidate]
        for start in range(0, len(y), step):
            rows = slice(start, start + step)
            log_p = log_softmax(
                np.exp(log_sharpness) * held_out[candidate, rows] + rules[candidate].log_prior, axis=1
            )
            # One more row, of a random class, keeps a lucky run from giving certainty (Platt, 1999).
            smoothing = log_p.mean(axis=1, where=summary.counts > 0) / weights.sum()
            total -= weights[rows] @ (log_p[np.arange(len(log_p)), y[rows]] + smoothing)
        return total

    fits = [minimize_scalar(cost, bounds=(-8, 8), args=(candidate,)) for candidate in range(len(rules))]
    best = np.argmin([fit.fun for fit in fits])
    return rules[best]._replace(sharpness=float(np.exp(fits[best].x)))
