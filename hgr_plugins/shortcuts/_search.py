"""Decide whether the rows hold a shortcut, and which."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hgr_plugins._input.features import indicators
from hgr_plugins._input.repeats import squared_weights
from hgr_plugins._utils.codes import joint_codes
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.warn import warn
from hgr_plugins.exceptions import ShortcutWarning
from hgr_plugins.shortcuts._cells import Cells
from hgr_plugins.shortcuts._evidence import FAINT, Evidence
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

_COMPONENTS = 128
_ROWS_A_COMPONENT = 8
_MIN_ROWS, _MIN_ROWS_A_CELL = 100, 4
_LEVEL, _BEYOND_DOUBT = 0.05, 0.01
# The variance that the domains' means add to a row, in units of one component's variance within cells. It
# was at most 0.02 where domains were drawn from one source, and from 0.2 to 30 on real ones.
_STYLE = 0.1
_HANDICAP = 1.2


class Verdict(NamedTuple):
    status: str
    cues: Codes
    statistic: float = np.nan
    pvalue: float = np.nan


class CueSearch:
    """The rows' leading components, whitened within cells, and the ways to get a cue from them."""

    def __init__(self, rows: FeatureSample, domains: Codes) -> None:
        self.rows, self.cells = rows, Cells(rows.y, domains, rows.weights, rows.subjects)
        self.n_rows = round(
            len(domains) / np.mean(squared_weights(rows.weights, rows.subjects, self.cells.codes))
        )  # what unequal weights and shared subjects are worth
        most = int(np.clip(self.n_rows // _ROWS_A_COMPONENT, 1, _COMPONENTS))
        self.deviations, self.whitening = self.cells.whitening(rows.x, most)
        self.z = rows.x @ self.whitening
        self.no_cue = np.zeros_like(domains)

    @cached_property
    def obstacle(self) -> str:
        """Why the domains cannot be compared, if they cannot."""
        return self._unlike_domains() or self._too_little()

    @cached_property
    def has_style(self) -> bool:
        """Whether the domains' means differ by more than their class shares and chance explain."""
        shifts = self.z - within_domains(self.cells, self.z)
        chance = self.cells.domains.max() * self.z.shape[1] / self.n_rows
        return bool(shifts.var(axis=0).sum() - chance > _STYLE + 3 * chance * np.sqrt(2 / self.z.shape[1]))

    def across_domains(self, random: np.random.RandomState) -> Verdict:
        cells = self.cells
        if self.obstacle:
            return self.give_up(self.obstacle)
        test = InteractionTest(cells, self.z, random)
        statistic, pvalue = test(cells.profile(self.z))
        if pvalue >= _LEVEL:
            return Verdict("none", self.no_cue, statistic, pvalue)
        if self.has_style:
            cues = self._clearest([one for one in self._within_cells(random) if one.rate_differs])
        else:
            cues = self._explaining(test, statistic, random)
        if cues.any():
            return Verdict("found", cues, statistic, pvalue)
        if self.has_style:
            return Verdict("style", cues, statistic, 1.0)
        warn(
            f"What separates the classes differs between domains (p = {pvalue:.3f}), but no cue could be "
            "inferred, so nothing is removed. It may be faint or continuous, or one domain may be harder. "
            "Add rows, or pass cues to ShortcutFreeClassifier.",
            ShortcutWarning,
        )
        return Verdict("unclear", cues, statistic, pvalue)

    def guess(self) -> Verdict:
        """Take the likeliest cue, without a test."""
        if obstacle := self._too_little():
            return self.give_up(obstacle)
        cues = self._likeliest()
        return Verdict("guessed" if cues.any() else "none", cues)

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
        return joint_codes(fit.posterior.argmax(axis=1)) if fit.separation > FAINT else self.no_cue

    def _clearest(self, candidates: list[Evidence]) -> Codes:
        plain = [one for one in candidates if one.stands_out]
        return max(plain, key=lambda one: one.clarity).cues if plain else self.no_cue

    def _explaining(self, test: InteractionTest, statistic: float, random: np.random.RandomState) -> Codes:
        """Where the domains look alike, a faint cue is believed too, if it accounts for the interaction."""
        n_classes, best, chosen = len(self.rows.classes), (False, 0.0), self.no_cue
        for number, start in enumerate(cue_starts(self.cells, self.z * self.deviations, random)):
            fit = fit_cue(self.cells, self.z, start)
            one = Evidence.of(fit, self.cells, self.z, self.n_rows)
            left = test(self.cells.profile(self.z - fit.posterior @ fit.effects))
            accounts = left.pvalue > _BEYOND_DOUBT or left.statistic < statistic / 2
            believed = one.rate_differs and (one.stands_out or (accounts and one.is_visible(n_classes)))
            # The later starts have seen the interaction, and more values can fit more of its noise.
            n_values = len(fit.effects)
            handicap = _HANDICAP ** ((number > 0) + (n_values > n_classes) + np.log(n_values) / 2)
            if believed and (rank := (one.follows_class, one.interaction / handicap)) > best:
                best, chosen = rank, one.cues
        return chosen

    def _within_cells(self, random: np.random.RandomState) -> list[Evidence]:
        """Infer cues with a free mean for each cell, which is where style goes."""
        cells, scores = self.cells.saturated(), self.z * self.deviations
        z = scores @ cells.whitening(scores, _COMPONENTS)[1]
        starts = [self._nearest_class(), *counter_example_starts(self.cells, z, random)] if z.size else []
        return [Evidence.of(fit_cue(cells, z, start), self.cells, z, self.n_rows) for start in starts]

    def _unlike_domains(self) -> str:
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

    def _too_little(self) -> str:
        if self.n_rows < (needed := max(_MIN_ROWS, _MIN_ROWS_A_CELL * len(self.cells.y))):
            return f"X has too few rows: it takes {needed} distinct ones, and these count as {self.n_rows}"
        return "" if self.z.size else "X does not vary within a class and domain"

    def give_up(self, obstacle: str) -> Verdict:
        warn(f"No shortcut was searched for, because {obstacle}.", ShortcutWarning)
        return Verdict("not searched", self.no_cue)
