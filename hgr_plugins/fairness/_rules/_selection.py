"""Choose, for every value of a bound, the best of the rules that the search has tried."""

import heapq
from typing import NamedTuple

import numpy as np

from hgr_plugins._utils import Codes, Floats

# Of the best lead in balanced accuracy within the bound. The aim is two thirds on new rows, and with exactly
# that share here, rare outcomes kept between 0.66 and 0.75 there. These two set the default trade-off: with
# their odds halved or doubled, scores moved by up to 4 and 9 points.
_KEPT_LEAD = 0.72
_MOST_KEPT = 0.85  # a rule of thumb that caps the margin; the last part of the lead costs the most accuracy


class Floor(NamedTuple):
    """The lead in balanced accuracy, over a constant rule, that a useful rule must keep."""

    noise: float  # two standard errors: a smaller lead could be chance, and is not worth any accuracy
    most: float  # the learner's own lead, where it has a trade-off of its own

    @classmethod
    def of(cls, weights: Floats, most: float = np.inf) -> "Floor":
        """``weights`` are those of the rows in the balanced accuracy."""
        return cls(float(np.linalg.norm(weights) / weights.sum()), most)

    def below(self, best: Floats) -> Floats:
        """Return the floor, with a margin so that it holds on new rows too."""
        lead = np.minimum(best, self.most)
        kept = np.minimum(_KEPT_LEAD * lead + self.noise, _MOST_KEPT * lead)
        return np.where(best > self.noise, kept, -np.inf)


def best_rules(gaps: Floats, gains: Floats, leads: Floats, floor: Floor | None) -> tuple[Codes, Floats]:
    """Return the places of the rules that are best under some bound, and the least such bound of each."""
    order = np.lexsort([-gains.round(12), gaps.round(12)])
    best_leads = np.maximum.accumulate(leads[order])
    floors = np.full(len(order), -np.inf) if floor is None else floor.below(best_leads)
    chosen: list[int] = []
    heap: list[tuple[float, int, int]] = []
    bounds = []
    for rank, (place, least) in enumerate(zip(order.tolist(), floors.tolist(), strict=True)):
        heapq.heappush(heap, (-round(float(gains[place]), 12), rank, place))
        while leads[heap[0][2]] < least:  # the floor only rises, so a rule that is below it stays there
            heapq.heappop(heap)
        if chosen[-1:] != [heap[0][2]]:
            chosen.append(heap[0][2])
            bounds.append(gaps[place])
    return np.array(chosen, np.intp), np.array(bounds)
