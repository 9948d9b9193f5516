"""When to accept a cue. EM gives one for any interaction of class and domain, and real domains all have one.

A false cue costs accuracy, and a missed one is no worse than plain training, so the tests are strict.
The thresholds were set on the tasks of ``examples/benchmarks/real_domains.py``, with other seeds.
"""

from functools import cached_property

import numpy as np
from scipy.special import softmax

from hgr_plugins._input.features import indicators, principal_axes
from hgr_plugins._utils import Floats, joint_codes
from hgr_plugins.shortcuts._cells import Cells
from hgr_plugins.shortcuts._mixture import CueFit, floored_covariance

# These were set on the tasks of docs/results/shortcuts.md. Doubling _CLEAR cost 5 points for a cue of four
# values. Halved or doubled, the others moved nothing. The first three are distances between a cue's values,
# in standard deviations. Below 2 an even mixture has a single peak.
MIN_SEPARATION, _DISTINCT, _CLEAR = 1.25, 2.1, 3
_UNEVEN = 0.7  # cues that were added to features reached 0.1, tints 0.5, and false cues mostly more than 1
_SIGNIFICANT = 2  # a z-score
_MIN_COUNTER_EXAMPLES = 0.01  # as a share of a cell's rows; fewer count as none
_WITHOUT_COUNTER_EXAMPLES = 0.1  # the share of rows that may lie in cells where the cue has one value


class Evidence:
    """What is known about one candidate for the cue. ``n_rows`` is the effective sample size."""

    def __init__(self, fit: CueFit, cells: Cells, z: Floats, n_rows: int) -> None:
        self.cells, self.z = cells, z
        self.cues, y = joint_codes(fit.posterior.argmax(axis=1)), cells.y[cells.codes]
        self.separation = fit.separation if self.cues.any() else 0.0
        self.least_separation = fit.least_separation

        # With each cell's own rates as the prior, the cue would echo whatever interaction it started from.
        by_class = indicators(cells.y).T @ (cells.roots * cells.profile(fit.posterior)) + 0.5
        cue = softmax(fit.evidence + np.log(by_class)[y], axis=1)
        effect, interaction = cells.split(cells.profile(cue))
        self.interaction = float(np.linalg.norm(interaction @ fit.effects))  # that it causes in the features

        # A χ² test of whether its rate differs between the domains, given the class.
        variances, axes = principal_axes(cue - cells.fitted(cue), cells.weights)
        freedom = cells.freedom * max(len(variances), 1)
        chi2 = ((interaction @ axes) ** 2 / variances).sum() * n_rows / len(cue)
        score = (np.cbrt(chi2 / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)  # Wilson, Hilferty
        self.rate_differs = bool(score > _SIGNIFICANT)

        by_domain = cells.profile(cue - Cells(y, np.zeros_like(y), cells.weights).means(cue))
        self.follows_class = bool(np.linalg.norm(effect) > 2 * np.linalg.norm(by_domain))
        uniform = (cells.profile(indicators(self.cues)) / cells.roots).max(axis=1) > 1 - _MIN_COUNTER_EXAMPLES
        self.has_counter_examples = bool(uniform[cells.codes].mean() < _WITHOUT_COUNTER_EXAMPLES)

    @cached_property
    def unevenness(self) -> float:
        """How much its effect on the features differs between the cells. This is slow, so test it last.

        It is the cell × cue interaction's sum of squares beyond chance, over that of the cue's effect.
        """
        z, groups = self.z, Cells(self.cues, self.cells.codes, self.cells.weights)
        covariance = floored_covariance(z - groups.means(z), groups.weights)
        effect, interaction = (
            np.sum(part.T * np.linalg.solve(covariance, part.T)) for part in groups.split(groups.profile(z))
        )
        return max(interaction - groups.freedom * z.shape[1], 0) / (effect + 1e-9)

    @property
    def stands_out(self) -> bool:
        """Whether it is plainly a cue, whatever else differs between the domains.

        A kind of dog that only one domain shows has no counter-examples in the others. Rows that merely look
        like another class do not lie apart from their own, and do not move alike in every class.
        """
        plausible = self.follows_class and self.has_counter_examples and self.separation > _CLEAR
        return plausible and self.unevenness < _UNEVEN

    @property
    def clarity(self) -> float:
        """Ranks the candidates. A part of a cue has too few values, and too fine a split has close ones."""
        return self.least_separation * np.log(self.cues.max() + 1) / (self.unevenness + 0.1)

    def is_visible(self, n_classes: int) -> bool:
        """Whether its values lie apart. One value for each class is the likeliest cue, and may be faint."""
        return self.separation > (MIN_SEPARATION if self.cues.max() + 1 == n_classes else _DISTINCT)
