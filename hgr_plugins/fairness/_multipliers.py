"""Decision rules that trade accuracy for a small gap.

A rule is a matrix ``W``: it decides the class with the largest entry of ``posteriors @ W``. The most
accurate rule under bounds on the groups' rates is ``W = W0 − Σ μ ∂rate/∂table``, where ``W0`` adds up each
class's posteriors. The multipliers ``μ`` come from Newton steps on the smoothed dual. Each step starts from
the rates as counted with the true classes and groups, so errors in the posteriors do not bias the gap.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import softmax
from tqdm.auto import tqdm

from hgr_plugins._utils.codes import count_table
from hgr_plugins._utils.types import Floats
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._criteria import Criterion
from hgr_plugins.fairness._rates import gap, group_rates, rate_gradients

# The bound at each step, as a share of the unconstrained gap. The steps at zero let the hard cases settle.
_SCHEDULE = np.r_[np.linspace(1, 0, 51)[1:] ** 1.5, np.zeros(15)]
_SLACK = 1e-3  # violation allowed per unit of multiplier: keeps a step finite when no rule meets its bound
_THRESHOLDS = 100
# The best rule on paper can leave a whole group tied, so that noise in the posteriors decides for it. That
# noise differs on new rows, and so does the gap. Rules therefore pay in accuracy for adding near ties.
_TIE, _TIE_COST = 0.02, 0.2
_MIN_ROWS_PER_DECISION = 20


class Candidates(NamedTuple):
    """Rules in ascending order of both their counted gap and their expected accuracy."""

    rules: Floats
    gaps: Floats

    def best(self, max_gap: float) -> int:
        """Return the most accurate rule within the bound, or else the one with the smallest gap."""
        return max(int(np.searchsorted(self.gaps, max_gap + 1e-12, side="right")) - 1, 0)


def unconstrained_rule(cohort: Cohort) -> Floats:
    """Return the rule whose scores are P(class | x)."""
    return np.repeat(np.eye(cohort.n_classes), cohort.n_groups, axis=0)


def search(posteriors: Floats, cohort: Cohort, criterion: Criterion, verbose: bool) -> Candidates:
    """Find the rules for all bounds at once, from out-of-fold posteriors."""
    weights = cohort.weights / cohort.weights.sum()
    probabilities = posteriors @ unconstrained_rule(cohort)
    shifts, _, _, ties = _shift_thresholds(probabilities, probabilities, cohort, weights)
    free_ties = ties[np.abs(shifts).sum(axis=1).argmin()]
    found = []
    path = _path(posteriors, cohort, weights, criterion)
    for rule, scores in tqdm(path, "Finding rules", len(_SCHEDULE) + 1, disable=not verbose):
        shifts, tables, accuracies, ties = _shift_thresholds(scores, probabilities, cohort, weights)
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
    posteriors: Floats, cohort: Cohort, weights: Floats, criterion: Criterion
) -> Iterator[tuple[Floats, Floats]]:
    """Yield rules with their scores, from the unconstrained one towards a gap of zero."""
    rule = free = unconstrained_rule(cohort)
    scores = posteriors @ rule
    yield rule, scores
    for bound in _SCHEDULE * gap(cohort.table(scores.argmax(axis=1)), criterion):
        table = cohort.table(scores.argmax(axis=1), weights)
        response, reach = _response(posteriors, scores, weights)
        step = _newton_step(table, response, (free - rule).T.ravel(), bound, criterion)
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

    expected = (soft[:, :, None] * posteriors[:, None, :]).reshape(len(near), -1)
    weighted = expected.T * density
    response = -weighted @ expected
    for block in np.split(np.arange(len(response)), n_classes):
        response[np.ix_(block, block)] += weighted[block] @ posteriors
    return response, width * np.sqrt(density @ (1 - (soft**2).sum(axis=1)) / 2)


def _newton_step(
    table: Floats, response: Floats, to_free: Floats, bound: float, criterion: Criterion
) -> Floats:
    """Return the change of rule that loses least accuracy while the linearised rates keep to the bound."""
    rates, sizes = group_rates(table, criterion)
    used = np.broadcast_to(sizes > 0, rates.shape).copy()
    if rates.shape[1] == 2:
        used[:, 0] = False  # one outcome's rate fixes the other's
    gradients = rate_gradients(table, criterion)[:, used]
    pooled = group_rates(table.sum(axis=-1, keepdims=True), criterion)[0]
    excess = (rates - pooled)[used] + gradients.T @ response @ to_free
    curvature = gradients.T @ response @ gradients

    # Each rate must lie within half the bound of a centre that its groups share. The centre is free, so
    # their multipliers must sum to zero, which this stiff term enforces.
    family = np.flatnonzero(used) // rates.shape[-1]
    curvature += (family[:, None] == family) * 100 * (1 + np.median(np.diag(curvature)))
    dual = np.kron([[1, -1], [-1, 1]], curvature)
    root = cholesky(dual + np.diag(_SLACK + 1e-9 * np.diag(dual)))
    target = solve_triangular(root, np.r_[excess, -excess] - bound / 2, trans="T")
    upper, lower = np.split(nnls(root, target, maxiter=100 * len(root))[0], 2)
    return to_free - gradients @ (upper - lower)


def _shift_thresholds(
    scores: Floats, probabilities: Floats, cohort: Cohort, weights: Floats
) -> tuple[Floats, ...]:
    """Shift the commonest class's score through a range of thresholds, ending at the constant rule.

    Returns the shifts, their tables, their accuracies as the calibrated probabilities expect them, and their
    shares of near ties. Choosing by expected rather than counted accuracy avoids chasing label noise.
    """
    n_rows, n_classes = scores.shape
    common = np.bincount(cohort.y, weights).argmax()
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
