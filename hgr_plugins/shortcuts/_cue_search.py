"""Decide whether the rows hold a shortcut, and which."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hgr_plugins._input.features import indicators
from hgr_plugins._input.repeats import squared_weights
from hgr_plugins._utils import Codes, Floats, joint_codes, warn
from hgr_plugins.exceptions import ShortcutWarning
from hgr_plugins.shortcuts._cells import Cells
from hgr_plugins.shortcuts._evidence import MIN_SEPARATION, Evidence
from hgr_plugins.shortcuts._interaction import InteractionTest
from hgr_plugins.shortcuts._mixture import (
    counter_example_starts,
    cue_reader,
    cue_starts,
    fit_cue,
    nearest_class,
    within_domains,
)
from hgr_plugins.shortcuts._sample import FeatureSample

# The search was designed on the tasks of docs/results/shortcuts.md. Halved or doubled, the first two moved
# accuracy by up to 1.6 points, and the others moved nothing.
_MAX_COMPONENTS, _ROWS_PER_COMPONENT = 128, 8  # rules of thumb; a cue outside these components is missed
_MIN_ROWS, _MIN_ROWS_PER_CELL = 100, 4  # rules of thumb; with fewer rows the status is "not searched"
_LEVEL = 0.05  # the test's significance level, which find_shortcut documents
_RESIDUAL_LEVEL = 0.01  # conventional; a cue explains the interaction if what it leaves has a larger p-value
# The variance that the domains' means add to a row, in units of one component's variance within cells. It
# was at most 0.02 where domains were drawn from one source, and from 0.2 to 30 on real ones.
_STYLE = 0.1
_COMPLEXITY_PENALTY = 1.2  # a rule of thumb; it only ranks candidates that are all accepted


class SearchOutcome(NamedTuple):
    status: str
    cues: Codes
    statistic: float = np.nan
    pvalue: float = np.nan


class CueSearch:
    """The rows' leading components, whitened within cells, and the ways to get a cue from them."""

    def __init__(self, rows: FeatureSample, domains: Codes) -> None:
        self.rows, self.cells = rows, Cells(rows.y, domains, rows.weights, rows.subjects)
        design_effect = np.mean(squared_weights(rows.weights, rows.subjects, self.cells.codes))
        self.n_rows = round(len(domains) / design_effect)  # the effective sample size
        n_components = int(np.clip(self.n_rows // _ROWS_PER_COMPONENT, 1, _MAX_COMPONENTS))
        self.deviations, self.whitening = self.cells.whitening(rows.x, n_components)
        self.z = rows.x @ self.whitening
        self.no_cue = np.zeros_like(domains)

    @cached_property
    def obstacle(self) -> str:
        """Why the domains cannot be compared, if they cannot."""
        return self._design_obstacle() or self._data_obstacle()

    @cached_property
    def has_style(self) -> bool:
        """Whether the domains' means differ by more than their class shares and chance explain."""
        shifts = self.z - within_domains(self.cells, self.z)
        chance = self.cells.domains.max() * self.z.shape[1] / self.n_rows
        return bool(shifts.var(axis=0).sum() - chance > _STYLE + 3 * chance * np.sqrt(2 / self.z.shape[1]))

    def across_domains(self, random: np.random.RandomState) -> SearchOutcome:
        """Test for an interaction of class and domain, and infer the cue that causes it."""
        if self.obstacle:
            return self.give_up(self.obstacle)
        test = InteractionTest(self.cells, self.z, random)
        statistic, pvalue = test(self.cells.profile(self.z))
        if pvalue >= _LEVEL:
            return SearchOutcome("none", self.no_cue, statistic, pvalue)
        if self.has_style:
            cues = self._clearest([one for one in self._within_cells(random) if one.rate_differs])
        else:
            cues = self._explaining_interaction(test, statistic, random)
        if cues.any():
            return SearchOutcome("found", cues, statistic, pvalue)
        if self.has_style:
            return SearchOutcome("style", cues, statistic, 1.0)
        warn(
            f"What separates the classes differs between domains (p = {pvalue:.3f}), but no cue could be "
            "inferred, so nothing is removed. It may be faint or continuous, or one domain may be harder. "
            "Add rows, or pass cues to ShortcutFreeClassifier.",
            ShortcutWarning,
        )
        return SearchOutcome("unclear", cues, statistic, pvalue)

    def guess(self) -> SearchOutcome:
        """Take the likeliest cue, without a test."""
        if obstacle := self._data_obstacle():
            return self.give_up(obstacle)
        cues = self._likeliest()
        return SearchOutcome("guessed" if cues.any() else "none", cues)

    def suspect(self, random: np.random.RandomState) -> Codes:
        """Return the cue that more rows might confirm, if there is one."""
        return self._clearest(self._within_cells(random)) if self.has_style else self._likeliest()

    def reader(self, cues: Codes) -> tuple[Floats, Floats]:
        """Return the map from X to the cue's scores."""
        readers, intercept = cue_reader(self.cells, self.z, indicators(cues))
        return self.rows.in_users_units(self.whitening @ readers, intercept)

    def _nearest_class(self) -> Codes:
        return nearest_class(self.cells, within_domains(self.cells, self.z * self.deviations))

    def _likeliest(self) -> Codes:
        """Return the values nearest to what separates the classes, if they lie apart."""
        fit = fit_cue(self.cells, self.z, self._nearest_class())
        return joint_codes(fit.posterior.argmax(axis=1)) if fit.separation > MIN_SEPARATION else self.no_cue

    def _clearest(self, candidates: list[Evidence]) -> Codes:
        clear = [one for one in candidates if one.stands_out]
        return max(clear, key=lambda one: one.clarity).cues if clear else self.no_cue

    def _explaining_interaction(
        self, test: InteractionTest, statistic: float, random: np.random.RandomState
    ) -> Codes:
        """Return the best cue among domains without style. A faint one must explain the interaction."""
        n_classes, best, chosen = len(self.rows.classes), (False, 0.0), self.no_cue
        for number, start in enumerate(cue_starts(self.cells, self.z * self.deviations, random)):
            fit = fit_cue(self.cells, self.z, start)
            one = Evidence(fit, self.cells, self.z, self.n_rows)
            left = test(self.cells.profile(self.z - fit.posterior @ fit.effects))
            explains = left.pvalue > _RESIDUAL_LEVEL or left.statistic < statistic / 2
            accepted = one.rate_differs and ((explains and one.is_visible(n_classes)) or one.stands_out)
            # The later starts have seen the interaction, and more values can fit more of its noise.
            n_values = len(fit.effects)
            complexity = int(number > 0) + int(n_values > n_classes) + np.log(n_values) / 2
            rank = one.follows_class, one.interaction / _COMPLEXITY_PENALTY**complexity
            if accepted and rank > best:
                best, chosen = rank, one.cues
        return chosen

    def _within_cells(self, random: np.random.RandomState) -> list[Evidence]:
        """Infer candidates with a free mean for each cell, which absorbs the domains' styles."""
        cells, scores = self.cells.saturated(), self.z * self.deviations
        z = scores @ cells.whitening(scores, _MAX_COMPONENTS)[1]
        starts = [self._nearest_class(), *counter_example_starts(self.cells, z, random)] if z.size else []
        return [Evidence(fit_cue(cells, z, start), self.cells, z, self.n_rows) for start in starts]

    def _design_obstacle(self) -> str:
        """Return why these classes and domains cannot show an interaction, if so. Warn of empty cells."""
        cells, rows = self.cells, self.rows
        if not cells.domains.any():
            return "domains has only one value, and it takes two to compare"
        if not cells.freedom:
            return "no two domains have two classes in common"
        absent = np.argwhere(indicators(cells.y).T @ indicators(cells.domains) == 0)
        if len(absent):
            label, domain = rows.classes[absent[0, 0]], rows.group_names[absent[0, 1]]
            warn(
                f"{len(absent)} pair(s) of class and domain have no rows, such as class {label} of y in "
                f"{domain} of domains. The search compares the others.",
                ShortcutWarning,
            )
        return ""

    def _data_obstacle(self) -> str:
        """Return why X is too small or too uniform to search, or an empty string."""
        if self.n_rows < (needed := max(_MIN_ROWS, _MIN_ROWS_PER_CELL * len(self.cells.y))):
            return f"X has too few rows: it takes {needed} distinct ones, and these count as {self.n_rows}"
        return "" if self.z.size else "X does not vary within a class and domain"

    def give_up(self, obstacle: str) -> SearchOutcome:
        warn(f"No shortcut was searched for, because {obstacle}.", ShortcutWarning)
        return SearchOutcome("not searched", self.no_cue)
