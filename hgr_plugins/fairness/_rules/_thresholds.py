"""Move the threshold of one class in a rule, and count what each position would do."""

from typing import NamedTuple

import numpy as np

from hgr_plugins._utils import Codes, Floats
from hgr_plugins.fairness._coded_sample import CodedSample

# Rules of thumb. Halved or doubled, they moved scores by up to 2.5 points, which is as much as another seed
# does.
_THRESHOLDS, _MOST_THRESHOLDS = 100, 400
_TIE = 0.02  # a row whose score is this close to a threshold is nearly tied


class Outcomes(NamedTuple):
    """A row for each threshold."""

    shifts: Floats  # to add to the rule's scores
    ties: Floats  # the share of the rows that are nearly tied
    rates: Floats  # the share that gets the class
    moves: tuple[Codes, Codes]  # for each row, the first threshold that gives it the class, and its rival


class ThresholdScan:
    """The rows in the order in which a rising score for the class ``moved`` would win them."""

    def __init__(self, scores: Floats, moved: int, weights: Floats) -> None:
        n_rows, self.n_classes = scores.shape
        rivals = np.delete(np.arange(self.n_classes), moved)
        self.rival = np.full(n_rows, rivals[0])  # each row's best class but for the moved one
        if len(rivals) > 1:
            self.rival = rivals[scores[:, rivals].argmax(axis=1)]
        self.moved, self.weights = moved, weights
        self.lead = scores[np.arange(n_rows), self.rival] - scores[:, moved]
        order = self.order = np.argsort(self.lead)
        self.ordered, self.below = self.lead[order], np.r_[0, np.cumsum(weights[order])]
        # Thresholds lie between rows, so that rounding cannot tip a decision.
        self.breaks = np.flatnonzero(np.diff(self.ordered) > 1e-9)

    def spanning(self, every: bool = False) -> Floats:
        """Return a range of thresholds. The last exceeds any possible lead, and so always gives the class.

        With ``every``, rows of few distinct scores get each threshold that there is between them.
        """
        places = np.linspace(0, len(self.lead), _THRESHOLDS, endpoint=False)[1:]
        nearest = np.searchsorted(self.breaks, places)
        if every and len(self.breaks) <= _MOST_THRESHOLDS:
            nearest = np.arange(len(self.breaks))
        between = self._after(self.breaks[nearest[nearest < len(self.breaks)]])
        return np.unique(np.r_[0, between, 2 * np.abs(self.lead).max() + 1])

    def selecting(self, rate: float) -> Floats:
        """Return the one threshold that gives the class to the share of the rows that is nearest to this."""
        if not len(self.breaks):
            return np.zeros(1)
        return self._after(self.breaks[[np.abs(self.below[self.breaks + 1] - rate).argmin()]])

    def _after(self, breaks: Codes) -> Floats:
        """Return the thresholds halfway between these sorted rows and the next."""
        return (self.ordered[breaks] + self.ordered[breaks + 1]) / 2

    def shifts(self, thresholds: Floats) -> Floats:
        return np.outer(thresholds, np.eye(self.n_classes)[self.moved] - 1 / self.n_classes)

    def outcomes(self, thresholds: Floats) -> Outcomes:
        passed = np.empty_like(self.order)
        won = np.searchsorted(self.ordered, thresholds, side="right")
        passed[self.order] = np.repeat(np.arange(len(won) + 1), np.diff(np.r_[0, won, len(passed)]))
        low, rates, high = self.below[np.searchsorted(self.ordered, thresholds + [[-_TIE], [0], [_TIE]])]
        return Outcomes(self.shifts(thresholds), high - low, rates, (passed, self.rival))

    def expected(self, outcomes: Outcomes, values: Floats) -> Floats:
        """Return each threshold's mean, over the rows, of ``values[row, decision]``."""
        kept = values[np.arange(len(self.lead)), self.rival]
        changes = self.weights * (values[:, self.moved] - kept)
        by_threshold = np.bincount(outcomes.moves[0], changes, len(outcomes.shifts) + 1)[:-1]
        return self.weights @ kept + by_threshold.cumsum()

    def tables(self, outcomes: Outcomes, sample: CodedSample, power: int = 1) -> Floats:
        """Count the rows by ``[threshold, decision, class, group]``, with their weights to this power."""
        won = sample.count(outcomes.moves, (len(outcomes.shifts) + 1, self.n_classes), power).cumsum(axis=0)
        tables = won[-1] - won[:-1]
        tables[:, self.moved] = won[:-1].sum(axis=1)
        return sample.without_negatives(tables)
