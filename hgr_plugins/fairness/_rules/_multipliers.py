"""Decision rules that trade accuracy for a small gap.

A rule is a matrix ``W``: it decides the class with the largest entry of ``posteriors @ W``. The most
accurate rule under bounds on the groups' rates is ``W = W0 − Σ μ ∂rate/∂table``, where ``W0`` adds up each
class's posteriors. The multipliers ``μ`` come from Newton steps on the smoothed dual. Each step starts from
the rates as counted with the true classes and groups, so errors in the posteriors do not bias the gap.
With unequal costs, "accuracy" stands for the mean gain throughout.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hgr_plugins._utils import Floats
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._policy._comparisons import Comparison, Linearised, linearised_gap
from hgr_plugins.fairness._posteriors._learners import FEW_LABELS
from hgr_plugins.fairness._rules._dual import multipliers_for
from hgr_plugins.fairness._rules._thresholds import ThresholdScan

# The bound at each step, as a share of the unconstrained gap. The steps at zero let the hard cases settle. A
# rule of thumb: with half the steps, the gap on new rows moved by up to 2.4 points.
_SCHEDULE = np.r_[np.linspace(1, 0, 51)[1:] ** 1.5, np.zeros(15)]
# Short cuts for speed, all rules of thumb. Every rule's gap is still counted exactly. Halved or doubled, they
# moved one or two of 14 cases, by up to 2.5 points.
_STRIDE = 5  # steps of the schedule that a quick path takes at once
_NEAR_ENOUGH = 0.04  # of the unconstrained gap, by which a quick step may miss its bound beyond noise
_NEGLIGIBLE = 1e-4  # with many classes, a row adds nothing to a pair whose soft decisions multiply to less
_DENSE = 0.05  # the share of non-zeros from which the gradients are made dense


class Candidates(NamedTuple):
    """The best rule for every value of the policy's first bound. All else that the policy asks for holds.

    Each rule is the best from its entry of ``gaps`` up to the next. Those are spreads as the bound limits
    them: beyond what small groups are allowed, or with a confidence their upper limit.
    """

    rules: Floats
    gaps: Floats
    default: Floats | None = None  # the rule for the default bound, where that is also one on the ratio
    unbounded: Any = None  # the best rule that makes no adjustment

    def best(self, max_gap: float) -> int:
        """Return the best rule within the bound, or else the one with the smallest gap."""
        return max(int(np.searchsorted(self.gaps, max_gap + 1e-12, side="right")) - 1, 0)


def path(
    free: Floats,
    posteriors: Floats,
    sample: CodedSample,
    comparisons: list[Comparison],
    selection: tuple[int, float | None],
    quick: bool,
) -> Iterator[tuple[Floats, Floats]]:
    """Yield rules with their scores, from the unconstrained one towards a gap of zero.

    Where ``selection`` has a rate, each gives its class to that share of the rows. A ``quick`` path skips
    ahead in the schedule whenever a step has reached its bound.
    """
    (moved, rate), weights = selection, sample.weights / sample.weights.sum()

    def settled(rule: Floats) -> tuple[Floats, Floats, list[list[Linearised]]]:
        """Shift the rule to the selection rate, if any. Return it with its scores and the groups' rates."""
        scores = posteriors @ rule
        if rate:
            scan = ThresholdScan(scores, moved, weights)
            shift = scan.shifts(scan.selecting(rate))
            rule, scores = rule + shift, scores + shift
        tables = sample.tables(scores.argmax(axis=1))
        return rule, scores, [list(one.linearise(*tables)) for one in comparisons]

    rule, scores, rates = settled(free)
    yield rule, scores
    widths, multipliers, place = np.array([linearised_gap(parts) for parts in rates]), None, 0
    budget = []
    if rate:  # one more constraint: a step may not change the share of the rows that is selected
        selected = sparse.csc_array(np.repeat(np.eye(sample.n_classes)[:, [moved]], len(free), axis=0))
        budget = [(Linearised(np.zeros(1), selected, np.full(1, -1), np.ones(1, bool), np.zeros(1)), 0.0)]
    while place < len(_SCHEDULE):
        bounds = _SCHEDULE[place] * widths
        constraints = [(part, bound) for parts, bound in zip(rates, bounds, strict=True) for part in parts]
        response, reach = _response(posteriors, scores, weights)
        step, multipliers = newton_step(constraints + budget, response, (free - rule).T.ravel(), multipliers)
        # The response holds only near the present boundary, so move that by one smoothing width at most.
        length = np.sqrt(max(float(step @ response @ step), 0))
        step = step.reshape(sample.n_classes, -1).T * (reach / length if length > reach else 1)
        rule, scores, rates = settled(rule + step)
        yield rule, scores
        allowed = bounds + _NEAR_ENOUGH * widths + np.linalg.norm(weights) / 2
        reached = quick and ([linearised_gap(parts) for parts in rates] <= allowed).all()
        place += _STRIDE if reached else 1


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
    columns = softmax(np.ascontiguousarray(scores[near].T) / width, axis=0)
    density, posteriors = weights[near] / width, posteriors[near]

    # Rows pass between two classes at a time, and of many classes few pairs are in contest for any one row.
    blocks = np.zeros((n_classes, posteriors.shape[1]) * 2)
    for a, b in combinations(range(n_classes), 2):
        contest = columns[a] * columns[b]
        rows = np.flatnonzero(contest > (_NEGLIGIBLE if n_classes > FEW_LABELS else 0))
        weighted = posteriors[rows] * np.sqrt(density[rows] * contest[rows])[:, None]
        flow = weighted.T @ weighted
        blocks[a, :, b] = blocks[b, :, a] = -flow
        blocks[a, :, a] += flow
        blocks[b, :, b] += flow
    response = blocks.reshape(n_classes * posteriors.shape[1], -1)
    return response, width * np.sqrt(density @ (1 - (columns**2).sum(axis=0)) / 2)


def newton_step(
    constraints: list[tuple[Linearised, float]], response: Floats, to_free: Floats, last: Floats | None
) -> tuple[Floats, Floats]:
    """Return the change of rule that loses least accuracy while the linearised rates keep to their bounds.

    Also return the rates' multipliers, which are near those of the ``last`` step.
    """
    parts = [part for part, _ in constraints]
    used = np.concatenate([part.used for part in parts])
    offsets = np.concatenate([part.offsets for part in parts])[used]
    bounds = np.concatenate([bound + 2 * part.allowances for part, bound in constraints])[used]
    families = np.concatenate([part.families * len(parts) + i for i, part in enumerate(parts)])[used]
    gradients = sparse.hstack([part.gradients for part in parts], format="csc")[:, used]
    if gradients.nnz > _DENSE * np.prod(gradients.shape):
        gradients = gradients.toarray()
    excess = offsets + gradients.T @ (response @ to_free)
    curvature = gradients.T @ (gradients.T @ response).T
    multipliers = np.zeros(len(used))
    guess = (multipliers if last is None else last)[used]
    multipliers[used] = multipliers_for(curvature, excess, bounds, families, guess)
    return to_free - gradients @ multipliers[used], multipliers
