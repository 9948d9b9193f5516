"""Find the labels and weights with which an ordinary learner meets a bound (Agarwal et al., 2018).

The dual's multipliers give each class × group cell a *gain*: what deciding for the second class is worth in
that cell, rather than for the first. A learner that is fitted to the label ``gain > 0`` with the weight
``|gain|`` aims at the best rule within the bound.

Fits of the learner are expensive, so Newton's method runs on a ``Surrogate`` of it. Each *round* then fits
the learner itself, counts its decisions out of fold, and corrects the surrogate by what it got wrong.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._metrics._rates import effective_rows
from hgr_plugins.fairness._policy._comparisons import Comparison, Linearised, linearised_gap
from hgr_plugins.fairness._policy._costs import as_gains
from hgr_plugins.fairness._policy._policy import FOUR_FIFTHS, Policy, as_disparity
from hgr_plugins.fairness._reduction._surrogate import Surrogate
from hgr_plugins.fairness._rules._multipliers import newton_step

# All these were set by hand on Adult, COMPAS, HMDA and samples of ACSIncome, with their test rows in view.
# Halved or doubled, none moved accuracy or the gap by 2 points. The first five only decide how many steps are
# taken.
_NEWTON_STEPS, _SETTLED = 30, 0.1  # at most; and the share of the longest step below which they stop
_ROUNDS = 15
_MOST_CHANGE = 0.4  # of any group's gains, in one round
_PRIOR = 2.0  # squared standard errors: how firmly the learner is first taken to respond like the surrogate
# The aim is below the bound by a share of the sampling error or of the bound, whichever is less. Each round
# that misses widens that margin by half. On Adult the first margin costs under .001 in accuracy.
_MARGIN_ERRORS, _MARGIN_SHARE = 0.4, 0.2
# The charge for gains that differ between cells which the learner cannot tell apart, and so are noise to it.
# It doubles with each miss, which turns the search to moving the threshold. Without it, logistic regression
# cannot reach equalised odds of .03 on Adult; starting at 0.15 cost up to .03 in accuracy on four groups.
_NOISE_CHARGE = 0.02
# A round that misses by less than sampling error is charged this much accuracy, and this share of its miss.
_MISS_CHARGE, _MISS_SHARE = 0.004, 0.5
_WORSE_THAN_CONSTANT = 0.005  # in accuracy
_NEGLIGIBLE = 0.001  # in accuracy, which is not worth another round


class Round(NamedTuple):
    """The learner's decisions out of fold for some gains, and their table by ``[decision, class, group]``."""

    gains: Floats
    decisions: Codes
    table: Floats


class Bound(NamedTuple):
    comparison: Comparison
    most: float  # the largest spread that is allowed


class GainSearch:
    """The search for one policy and one table of costs. ``decide`` fits the learner to some gains."""

    def __init__(
        self,
        surrogate: Surrogate,
        sample: CodedSample,
        policy: Policy,
        decide: Callable[[Floats], Codes],
        costs: Floats,
    ) -> None:
        self.surrogate, self.sample, self.policy, self.decide = surrogate, sample, policy, decide
        self.bounds = [
            Bound(policy.comparison(sample, name), as_disparity(name, value))
            for name, value in policy.bounds.items()
        ]
        if policy.is_default:
            self.bounds += [Bound(ratio, 1 - FOUR_FIFTHS) for ratio in policy.four_fifths(sample)]
        self.sizes, self.squares = (one.sum(axis=0) for one in sample.tables(sample.y))
        self.divisors = np.where(self.sizes > 0, self.sizes, 1)  # a group may lack a class
        self.unconstrained = unconstrained_gains(costs, sample)
        # A constant rule meets every bound, so a learner that does worse than one has been pushed too far.
        self.least_value = max(self._value(np.array([0 * self.sizes, self.sizes])), 0) - _WORSE_THAN_CONSTANT
        self.rounds: list[Round] = []
        self.misses = 0  # of the rounds after the first
        # The learner's shares are taken to be offsets + responsiveness × the surrogate's.
        self.offsets, self.responsiveness = np.zeros(self.sizes.size), 1.0

    def run(self, start: Floats | None = None) -> Round:
        """Return the best acceptable round, or else the nearest. The first tries the gains ``start``."""
        gains = self._solve(self.unconstrained)[0] if start is None else start
        for _ in range(_ROUNDS):
            self.rounds.append(latest := self.try_gains(gains))
            if len(self.rounds) > 1 and self._overshoot(latest.table) > 0:
                self.misses += 1
            self._correct_surrogate()
            gains, expected = self._solve(gains)
            ranks = [(self._merit(one.table), -self._overshoot(one.table)) for one in self.rounds]
            best = ranks.index(max(ranks))
            # The longer the best round has stood, the more another must promise.
            promised = self._value(expected) - ranks[best][0]
            n_poor = sum(self._value(one.table) < self.least_value for one in self.rounds)
            if promised < _NEGLIGIBLE * (len(ranks) - best) ** 2 or n_poor > 1:
                break
        return self.rounds[best]

    def try_gains(self, gains: Floats) -> Round:
        decisions = self.decide(gains)
        return Round(gains, decisions, self.sample.table(decisions))

    def is_acceptable(self, table: Floats) -> bool:
        """Tell whether the bounds are met or, without a confidence, missed by no more than sampling error."""
        if self._value(table) < self.least_value:
            return False
        if self.policy.confidence:
            return self._overshoot(table) <= 0
        squares = self._squares_of(table)
        return all(one.comparison.excess_beyond_error(table, squares) <= one.most for one in self.bounds)

    def is_clearly_worse(self, rates: Floats, best: Round) -> bool:
        """Tell whether rates by ``[class, group]`` miss a bound, and trail a round by a standard error."""
        spreads = zip(self.spreads(self._table_of(rates)), self.spreads(best.table), self.bounds, strict=True)
        return any(own > max(other, one.most) + self._error(one, best.table) for own, other, one in spreads)

    def expected_table(self) -> Floats:
        """Return the surrogate's decisions within the bounds, by ``[decision, class]``."""
        return self._solve(self.unconstrained)[1].sum(axis=2)

    def spreads(self, table: Floats) -> list[float]:
        """Return what each bound limits."""
        squares, n_stated = self._squares_of(table), len(self.policy.bounds)
        stated = self.policy.spreads([one.comparison for one in self.bounds[:n_stated]], table, squares)
        ratios = [one.comparison.excess(table, squares) for one in self.bounds[n_stated:]]
        return [float(spread) for spread in stated + ratios]

    def _overshoot(self, table: Floats) -> float:
        return max(spread - one.most for spread, one in zip(self.spreads(table), self.bounds, strict=True))

    def _table_of(self, rates: Floats) -> Floats:
        return np.array([1 - rates, rates]) * self.sizes

    def _error(self, bound: Bound, table: Floats) -> float:
        """Return the standard error of what a bound limits."""
        return bound.comparison.uncertainty(table, self._squares_of(table), 0.68)[2]

    def _squares_of(self, table: Floats) -> Floats:
        """Return the table of squared weights, if each cell's decisions do not depend on the weights."""
        return table * (self.squares / self.divisors)

    def _value(self, table: Floats) -> float:
        """Return the mean gain. With equal costs it is the accuracy, less a constant."""
        return float(
            table[1].ravel() @ self.unconstrained / (self.sizes.ravel() @ np.abs(self.unconstrained))
        )

    def _merit(self, table: Floats) -> float:
        """Return the value, less the charge for missing a bound."""
        if not self.is_acceptable(table):
            return -np.inf
        overshoot = self._overshoot(table)
        return self._value(table) - (_MISS_CHARGE + _MISS_SHARE * overshoot if overshoot > 0 else 0)

    def _correct_surrogate(self) -> None:
        """Regress the learner's shares on the surrogate's, with most weight on the rounds like the latest."""
        real = np.array([(one.table[1] / self.divisors).ravel() for one in self.rounds])
        ideal = np.array(
            [self.surrogate.respond(one.gains, self.rounds[-1].gains).shares for one in self.rounds]
        )
        precision = effective_rows(self.sizes, self.squares).ravel() / (real[-1] * (1 - real[-1]) + 0.01)
        likeness = 1 / (1 + (ideal - ideal[-1]) ** 2 @ precision / len(precision))
        real_mean, ideal_mean = (np.average(one, axis=0, weights=likeness) for one in (real, ideal))
        covariance = likeness @ ((real - real_mean) * (ideal - ideal_mean)) @ precision
        variance = likeness @ (ideal - ideal_mean) ** 2 @ precision
        self.responsiveness = float(np.clip((covariance + _PRIOR) / (variance + _PRIOR), 0.4, 2.5))
        self.offsets = real_mean - self.responsiveness * ideal_mean

    def _solve(self, start: Floats) -> tuple[Floats, Floats]:
        """Return the gains with which the corrected surrogate meets the bounds, and its table."""
        gains, multipliers, aims, identity = start, None, None, np.eye(len(start))
        for _ in range(_NEWTON_STEPS):
            shares, slopes, reach = self.surrogate.respond(gains, start)
            shares = np.clip(self.offsets + self.responsiveness * shares, 0, 1).reshape(self.sizes.shape)
            table = self._table_of(shares)
            aims = aims or [self._aim(one, table) for one in self.bounds]
            noise = np.diag(slopes.sum(axis=1)) - slopes
            curvature = slopes + min(_NOISE_CHARGE * 2**self.misses, 1) * noise + 1e-9 * identity
            # The rates follow slopes, but newton_step takes only the curvature; to_gains corrects for that.
            to_gains = self.responsiveness * np.linalg.solve(curvature, slopes) @ np.kron([-1, 1], identity)
            constraints = self._constraints(table, aims, to_gains)
            step, multipliers = newton_step(constraints, curvature, self.unconstrained - gains, multipliers)
            length = np.sqrt(max(float(step @ slopes @ step), 0))
            gains = gains + step * (reach / length if length > reach else 1)
            if self.rounds and (change := _largest_change(start, gains)) > _MOST_CHANGE:
                return start + (gains - start) * _MOST_CHANGE / change, table
            if length <= _SETTLED * reach:
                break
        return gains, table

    def _aim(self, bound: Bound, table: Floats) -> float:
        error = self._error(bound, table)
        return bound.most - min(_MARGIN_ERRORS * error, _MARGIN_SHARE * bound.most) * (1 + self.misses / 2)

    def _constraints(
        self, table: Floats, aims: list[float], to_gains: Floats
    ) -> list[tuple[Linearised, float]]:
        """Return the linearised rates, each with the width within which its groups must lie."""
        constraints, kept = [], max(1 - _MARGIN_SHARE * (1 + self.misses / 2), 0)
        for (comparison, most), spread, aim in zip(self.bounds, self.spreads(table), aims, strict=True):
            parts = list(comparison.linearise(table, self._squares_of(table)))
            # That width differs from the spread by a confidence's margin, and for a ratio is of logarithms.
            room = (aim - spread) / (max(1 - most, 0.1) if comparison.relative else 1)
            for part in parts:
                gradients = sparse.csc_array(to_gains @ part.gradients)
                aimed = part._replace(gradients=gradients, allowances=kept * part.allowances)
                constraints.append((aimed, max(linearised_gap(parts) + room, 0)))
        return constraints


def unconstrained_gains(costs: Floats, sample: CodedSample) -> Floats:
    return np.repeat(as_gains(costs) @ [-1, 1], sample.n_groups)


def _largest_change(before: Floats, after: Floats) -> float:
    """Return the largest share by which any group's two gains differ."""
    stakes, moves = (np.abs(one).reshape(2, -1).sum(axis=0) for one in (before, after - before))
    return float((moves / (stakes + 1e-12)).max())
