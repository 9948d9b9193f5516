"""Decision rules that trade accuracy for a small gap.

A rule is a matrix ``W``: it decides the class with the largest entry of ``posteriors @ W``. The most
accurate rule under bounds on the groups' rates is ``W = W0 − Σ μ ∂rate/∂table``, where ``W0`` adds up each
class's posteriors. The multipliers ``μ`` come from Newton steps on the smoothed dual. Each step starts from
the rates as counted with the true classes and groups, so errors in the posteriors do not bias the gap.
With unequal costs, "accuracy" stands for the mean gain throughout.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import softmax
from tqdm.auto import tqdm

from hgr_plugins._utils.codes import count_table
from hgr_plugins._utils.types import Floats
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._criteria import Criterion
from hgr_plugins.fairness._learners import FEW_LABELS
from hgr_plugins.fairness._rates import gap, group_rates, rate_gradients

# The bound at each step, as a share of the unconstrained gap. The steps at zero let the hard cases settle.
_SCHEDULE = np.r_[np.linspace(1, 0, 51)[1:] ** 1.5, np.zeros(15)]
_SLACK = 1e-3  # violation allowed per unit of multiplier: keeps a step finite when no rule meets its bound
_THRESHOLDS = 100
# The best rule on paper can leave a whole group tied, so that noise in the posteriors decides for it. That
# noise differs on new rows, and so does the gap. Rules therefore pay in accuracy for adding near ties.
_TIE, _TIE_COST = 0.02, 0.2
_MIN_ROWS_PER_DECISION = 20
_NEGLIGIBLE = 1e-4  # a product of two soft decisions, at the margin where a row ceases to count as near
_DENSE = 0.05  # the share of non-zeros from which a dense product is the faster
_GUESSES = 30


class Candidates(NamedTuple):
    """Rules in ascending order of both their counted gap and their expected accuracy."""

    rules: Floats
    gaps: Floats

    def best(self, max_gap: float) -> int:
        """Return the most accurate rule within the bound, or else the one with the smallest gap."""
        return max(int(np.searchsorted(self.gaps, max_gap + 1e-12, side="right")) - 1, 0)


def unconstrained_rule(cohort: Cohort, gains: Floats) -> Floats:
    """Return the rule whose scores are each decision's expected gain. With equal costs, P(class | x)."""
    return np.repeat(gains, cohort.n_groups, axis=0)


def search(
    posteriors: Floats, cohort: Cohort, criterion: Criterion, gains: Floats, verbose: bool
) -> Candidates:
    """Find the rules for all bounds at once, from out-of-fold posteriors."""
    weights = cohort.weights / cohort.weights.sum()
    free = unconstrained_rule(cohort, gains)
    probabilities, common = posteriors @ free, int((np.bincount(cohort.y, weights) @ gains).argmax())
    shifts, _, _, ties = _shift_thresholds(probabilities, probabilities, common, cohort, weights)
    free_ties = ties[np.abs(shifts).sum(axis=1).argmin()]
    found = []
    path = _path(free, posteriors, cohort, weights, criterion)
    for rule, scores in tqdm(path, "Finding rules", len(_SCHEDULE) + 1, disable=not verbose):
        shifts, tables, accuracies, ties = _shift_thresholds(scores, probabilities, common, cohort, weights)
        accuracies -= _TIE_COST * np.maximum(ties - free_ties, 0)
        gaps = gap(tables, criterion)
        if criterion.given == "decision":
            # Rules that hide a group from a decision are the last resort, whatever their gap seems to be.
            gaps = gaps + 2 * _starves_a_group(tables * len(weights))
        kept = _undominated(gaps, accuracies)
        found.append((rule + shifts[kept, None, :], gaps[kept], accuracies[kept]))
    rules, gaps, accuracies = (np.concatenate(part) for part in zip(*found, strict=True))
    kept = _undominated(gaps, accuracies)
    kept = kept[gaps[kept] < 2]
    return Candidates(rules[kept], gaps[kept])


def _undominated(gaps: Floats, accuracies: Floats) -> np.ndarray:
    gaps, accuracies = gaps.round(12), accuracies.round(12)
    order = np.lexsort([-accuracies, gaps])
    return order[np.r_[True, np.diff(np.maximum.accumulate(accuracies[order])) > 0]]


def _starves_a_group(tables: Floats) -> np.ndarray:
    """Tell whether a decision is made, but too seldom in some group for its rates there to mean anything."""
    sizes = tables.sum(axis=-2)
    enough = np.minimum(_MIN_ROWS_PER_DECISION, 0.05 * sizes.sum(axis=-2, keepdims=True))
    return ((sizes < enough) & sizes.any(axis=-1, keepdims=True)).any(axis=(-2, -1))


def _path(
    free: Floats, posteriors: Floats, cohort: Cohort, weights: Floats, criterion: Criterion
) -> Iterator[tuple[Floats, Floats]]:
    """Yield rules with their scores, from the unconstrained one towards a gap of zero."""
    rule = free
    scores = posteriors @ rule
    yield rule, scores
    free_table = cohort.table(scores.argmax(axis=1))
    multipliers = np.zeros_like(criterion.stratify(free_table))
    for bound in _SCHEDULE * gap(free_table, criterion):
        table = cohort.table(scores.argmax(axis=1), weights)
        response, reach = _response(posteriors, scores, weights)
        step, multipliers = _newton_step(
            table, response, (free - rule).T.ravel(), bound, criterion, multipliers
        )
        # The response holds only near the present boundary, so move that by one smoothing width at most.
        length = np.sqrt(max(float(step @ response @ step), 0))
        rule = rule + step.reshape(cohort.n_classes, -1).T * (reach / length if length > reach else 1)
        scores = posteriors @ rule
        yield rule, scores


def _response(posteriors: Floats, scores: Floats, weights: Floats) -> tuple[Floats, float]:
    """Differentiate the expected table of a softened rule by the rule; also return a safe step length."""
    n_rows, n_classes = scores.shape
    best, second = np.full((2, n_rows), -np.inf)
    for column in scores.T:
        second = np.maximum(second, np.minimum(best, column))
        best = np.maximum(best, column)
    margins = best - second
    # As for a kernel density, the share of rows that count as near the boundary falls as the sample grows.
    width = max(np.quantile(margins, min(2 * n_rows ** (-1 / 3), 0.5)) / 2, 1e-6)
    near = np.flatnonzero(margins < 8 * width)
    soft = softmax(scores[near] / width, axis=1)
    density, posteriors = weights[near] / width, posteriors[near]

    # Rows pass between two classes at a time, and of many classes few pairs are in contest for any one row.
    blocks = np.zeros((n_classes, posteriors.shape[1]) * 2)
    columns = np.ascontiguousarray(soft.T)
    for a, b in combinations(range(n_classes), 2):
        contest = columns[a] * columns[b]
        rows = np.flatnonzero(contest > _NEGLIGIBLE * (n_classes > FEW_LABELS))
        weighted = posteriors[rows] * np.sqrt(density[rows] * contest[rows])[:, None]
        flow = weighted.T @ weighted
        blocks[a, :, b] = blocks[b, :, a] = -flow
        blocks[a, :, a] += flow
        blocks[b, :, b] += flow
    response = blocks.reshape(n_classes * posteriors.shape[1], -1)
    return response, width * np.sqrt(density @ (1 - (soft**2).sum(axis=1)) / 2)


def _newton_step(
    table: Floats, response: Floats, to_free: Floats, bound: float, criterion: Criterion, last: Floats
) -> tuple[Floats, Floats]:
    """Return the change of rule that loses least accuracy while the linearised rates keep to the bound.

    Also return the rates' multipliers, which are near those of the ``last`` step.
    """
    rates, sizes = group_rates(table, criterion)
    used = np.broadcast_to(sizes > 0, rates.shape).copy()
    if rates.shape[1] == 2:
        used[:, 0] = False  # one outcome's rate fixes the other's
    gradients = rate_gradients(table, criterion)[:, used.ravel()]
    if gradients.nnz > _DENSE * np.prod(gradients.shape):
        gradients = gradients.toarray()
    pooled = group_rates(table.sum(axis=-1, keepdims=True), criterion)[0]
    excess = (rates - pooled)[used] + gradients.T @ (response @ to_free)
    curvature = gradients.T @ (gradients.T @ response).T

    # Each rate must lie within half the bound of a centre that its groups share. The centre is free, so
    # their multipliers must sum to zero, which this stiff term enforces.
    family = np.flatnonzero(used) // rates.shape[-1]
    curvature += (family[:, None] == family) * 100 * (1 + np.median(np.diag(curvature)))
    multipliers = np.zeros(rates.shape)
    multipliers[used] = _solve_dual(curvature, excess, bound / 2, np.sign(last[used]))
    return to_free - gradients @ multipliers[used], multipliers


def _solve_dual(curvature: Floats, excess: Floats, allowed: float, signs: Floats) -> Floats:
    """Return the multipliers that bring each excess within ``±allowed``, from a guess at their signs.

    Right signs leave a linear system, and its solution shows which signs were wrong. That mostly settles in a
    few rounds. Non-negative least squares always does, but frees one multiplier at a time.
    """
    slack = _SLACK + 1e-9 * np.diag(curvature)
    for _ in range(_GUESSES):
        held, multipliers = np.flatnonzero(signs), np.zeros(len(signs))
        system = curvature[np.ix_(held, held)]
        system[np.diag_indices_from(system)] += slack[held]
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        multipliers[held] = cho_solve(factor, (excess - allowed * signs)[held], check_finite=False)
        left = excess - curvature @ multipliers
        guess, signs = signs, np.sign(left) * (np.abs(left) > allowed)
        if allowed > 0:
            signs[signs * guess < 0] = 0  # going straight to the other bound would overshoot
        if np.array_equal(guess, signs):
            return multipliers
    root = cholesky(np.kron([[1, -1], [-1, 1]], curvature) + np.diag(np.tile(slack, 2)))
    target = solve_triangular(root, np.r_[excess, -excess] - allowed, trans="T")
    upper, lower = np.split(nnls(root, target, maxiter=100 * len(root))[0], 2)
    return upper - lower


def _shift_thresholds(
    scores: Floats, probabilities: Floats, common: int, cohort: Cohort, weights: Floats
) -> tuple[Floats, ...]:
    """Shift the score of ``common`` through a range of thresholds, ending at the rule that always gives it.

    Returns the shifts, their tables, their accuracies as the calibrated probabilities expect them, and their
    shares of near ties. Choosing by expected rather than counted accuracy avoids chasing label noise.
    """
    n_rows, n_classes = scores.shape
    rivals = np.delete(np.arange(n_classes), common)
    rival = rivals[scores[:, rivals].argmax(axis=1)] if n_classes > 2 else np.full(n_rows, rivals[0])
    rows = np.arange(n_rows)
    lead = scores[rows, rival] - scores[:, common]

    # Thresholds lie between rows, so that rounding cannot tip a decision. The last exceeds any possible lead.
    order = np.argsort(lead)
    ordered = lead[order]
    breaks = np.flatnonzero(np.diff(ordered) > 1e-9)
    nearest = np.searchsorted(breaks, np.linspace(0, n_rows, _THRESHOLDS, endpoint=False)[1:])
    breaks = breaks[nearest[nearest < len(breaks)]]
    thresholds = np.unique(np.r_[0, (ordered[breaks] + ordered[breaks + 1]) / 2, 2 * np.abs(lead).max() + 1])
    passed = np.searchsorted(thresholds, lead)

    shape = (len(thresholds), n_classes, n_classes, cohort.n_groups)
    moved = count_table((passed, rival, cohort.y, cohort.groups), shape, weights).cumsum(axis=0)
    tables = moved[-1] - moved
    tables[:, common] = moved.sum(axis=1)
    gain = weights * (probabilities[:, common] - probabilities[rows, rival])
    accuracies = weights @ probabilities[rows, rival] + np.bincount(passed, gain, len(thresholds)).cumsum()
    below = np.r_[0, np.cumsum(weights[order])][np.searchsorted(ordered, thresholds + [[-_TIE], [_TIE]])]
    shifts = np.outer(thresholds, np.eye(n_classes)[common] - 1 / n_classes)
    return shifts, tables, accuracies, below[1] - below[0]
