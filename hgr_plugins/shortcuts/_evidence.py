"""When to believe a cue. EM gives one for any interaction of class and domain, and real domains all have one.

A false cue costs accuracy and a missed one costs nothing against plain training, so a doubt removes nothing.
The thresholds were set on the tasks of ``examples/benchmarks/real_domains.py``, with other seeds.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hgr_plugins._input.features import indicators, principal_axes
from hgr_plugins._utils.codes import joint_codes
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.shortcuts._cells import Cells
from hgr_plugins.shortcuts._mixture import VARIANCE_FLOOR, CueFit

# Distances between a cue's values, in standard deviations. Below 2 an even mixture has a single peak.
FAINT, _DISTINCT, _CLEAR = 1.25, 2.1, 3
_UNEVEN = 0.7  # cues that were added to features reached 0.1, tints 0.5, and false cues mostly more than 1
_SIGNIFICANT = 2  # a z-score
_STRAYS = 0.01  # of a cell's rows; fewer counter-examples than these are as good as none
_WITHOUT_COUNTER_EXAMPLES = 0.1  # the share of rows that may lie in cells where the cue has one value


class Evidence(NamedTuple):
    """What is known about one candidate for the cue."""

    cues: Codes
    separation: float
    least_separation: float
    rate_differs: bool  # between the domains, given the class
    follows_class: bool  # at least twice as much as it follows the domain
    has_counter_examples: bool  # in nearly every class × domain cell
    unevenness: float  # how much its effect on the features differs between the cells
    interaction: float  # the size of the interaction that its rates cause in the features

    @classmethod
    def of(cls, fit: CueFit, cells: Cells, z: Floats, n_rows: int) -> "Evidence":
        """``n_rows`` is the number of independent rows that the cells' rows are worth."""
        cues, y = joint_codes(fit.posterior.argmax(axis=1)), cells.y[cells.codes]
        # With each cell's own rates as the prior, the cue would echo whatever interaction it started from.
        by_class = indicators(cells.y).T @ (cells.roots * cells.profile(fit.posterior)) + 0.5
        cue = softmax(fit.evidence + np.log(by_class)[y], axis=1)
        effect, interaction = cells.split(cells.profile(cue))
        variances, axes = principal_axes(cue - cells.fitted(cue), cells.weights)
        freedom = cells.freedom * max(len(variances), 1)
        chi2 = ((interaction @ axes) ** 2 / variances).sum() * n_rows / len(cue)
        score = (np.cbrt(chi2 / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)  # Wilson, Hilferty
        by_domain = cells.profile(cue - Cells(y, 0 * y, cells.weights).means(cue))
        uniform = (cells.profile(indicators(cues)) / cells.roots).max(axis=1) > 1 - _STRAYS
        return cls(
            cues,
            fit.separation if cues.any() else 0.0,
            fit.least_separation,
            rate_differs=bool(score > _SIGNIFICANT),
            follows_class=bool(np.linalg.norm(effect) > 2 * np.linalg.norm(by_domain)),
            has_counter_examples=bool(uniform[cells.codes].mean() < _WITHOUT_COUNTER_EXAMPLES),
            unevenness=_unevenness(cues, cells, z),
            interaction=float(np.linalg.norm(interaction @ fit.effects)),
        )

    @property
    def stands_out(self) -> bool:
        """Whether it is plainly a cue, whatever else differs between the domains.

        A kind of dog that only one domain shows has no counter-examples in the others. Rows that merely look
        like another class do not lie apart from their own, and do not move alike in every class.
        """
        alike_everywhere = self.follows_class and self.has_counter_examples and self.unevenness < _UNEVEN
        return alike_everywhere and self.separation > _CLEAR

    @property
    def clarity(self) -> float:
        """Rank the candidates. A part of a cue has fewer values, and too fine a split has close ones."""
        return self.least_separation * np.log(self.cues.max() + 1) / (self.unevenness + 0.1)

    def is_visible(self, n_classes: int) -> bool:
        """Whether its values lie apart. One value for each class is the likeliest cue, and may be faint."""
        return self.separation > (FAINT if self.cues.max() + 1 == n_classes else _DISTINCT)


def _unevenness(cues: Codes, cells: Cells, z: Floats) -> float:
    """Return the cell × cue interaction's sum of squares beyond chance, over that of the cue's effect."""
    groups = Cells(cues, cells.codes, cells.weights)
    residuals = z - groups.means(z)
    covariance = (residuals.T * cells.weights) @ residuals / len(z) + VARIANCE_FLOOR * np.eye(z.shape[1])
    effect, interaction = (
        np.sum(part.T * np.linalg.solve(covariance, part.T)) for part in groups.split(groups.profile(z))
    )
    return max(interaction - groups.freedom * z.shape[1], 0) / (effect + 1e-9)
