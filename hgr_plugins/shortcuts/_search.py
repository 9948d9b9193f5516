"""Decide whether the rows hold a shortcut, and which."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hgr_plugins._utils.codes import joint_codes
from hgr_plugins._utils.features import indicators, principal_axes
from hgr_plugins._utils.repeats import squared_weights
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.warn import warn
from hgr_plugins.exceptions import ShortcutWarning
from hgr_plugins.shortcuts._cells import Cells
from hgr_plugins.shortcuts._interaction import InteractionTest
from hgr_plugins.shortcuts._mixture import (
    CueFit,
    cue_reader,
    cue_starts,
    fit_cue,
    nearest_class,
    within_domains,
)
from hgr_plugins.shortcuts._rows import FeatureRows

_COMPONENTS = 128
_ROWS_A_COMPONENT = 8
_MIN_ROWS, _MIN_ROWS_A_CELL = 100, 4
_LEVEL, _BEYOND_DOUBT = 0.05, 0.01
_HANDICAP = 1.2
_COUNTER_EXAMPLES = 5
_DISTINCT, _CLEAR = 1.25, 2.1  # separations; below 2 an even mixture has a single peak


class Verdict(NamedTuple):
    status: str
    cues: Codes
    statistic: float = np.nan
    pvalue: float = np.nan


class CueSearch:
    """The rows' leading components, whitened within cells, and the ways to get a cue from them."""

    def __init__(self, rows: FeatureRows, domains: Codes) -> None:
        self.rows, self.cells = rows, Cells(rows.y, domains, rows.weights, rows.subjects)
        self.n_rows = round(
            len(domains) / np.mean(squared_weights(rows.weights, rows.subjects, self.cells.codes))
        )  # what unequal weights and shared subjects are worth
        most = int(np.clip(self.n_rows // _ROWS_A_COMPONENT, 1, _COMPONENTS))
        self.deviations, self.whitening = self.cells.whitening(rows.x, most)
        self.z = rows.x @ self.whitening
        self.no_cue = np.zeros_like(domains)

    def across_domains(self, random: np.random.RandomState) -> Verdict:
        cells = self.cells
        if obstacle := self._unlike_domains() or self._too_little():
            return self._give_up(obstacle)
        test = InteractionTest(cells, self.z, random)
        statistic, pvalue, along = test(cells.profile(self.z))
        if pvalue >= _LEVEL:
            return Verdict("none", self.no_cue, statistic, pvalue)
        cues = self._best_cue(test, statistic, random)
        if cues.any():
            return Verdict("found", cues, statistic, pvalue)
        if pvalue <= _BEYOND_DOUBT and statistic > along + 2:
            warn(
                "The classes look different from one domain to another, but no cue with distinct values "
                "accounts for that. It is taken as style, and nothing is removed.",
                ShortcutWarning,
            )
            return Verdict("style", cues, statistic, 1.0)
        warn(
            f"What separates the classes differs between domains (p = {pvalue:.3f}), but no cue could be "
            "inferred, so nothing is removed. It may be faint or continuous, or one domain may be harder. "
            "Add rows, or pass cues to ShortcutFreeClassifier.",
            ShortcutWarning,
        )
        return Verdict("unclear", cues, statistic, pvalue)

    def guess(self) -> Verdict:
        if obstacle := self._too_little():
            return self._give_up(f"neither domains nor cues was passed to fit, and {obstacle}")
        cues, separation = self.likeliest()
        if separation < _DISTINCT or not cues.any():
            warn(
                "Neither domains nor cues was passed to fit, and a guess gave no cue, so none is removed.",
                ShortcutWarning,
            )
            return Verdict("none", self.no_cue)
        warn(
            "Neither domains nor cues was passed to fit, so the cue is a guess that nothing tests. If it is "
            "part of the true signal, removing it costs accuracy. Look at it with ShortcutDisplay.",
            ShortcutWarning,
        )
        return Verdict("guessed", cues)

    def likeliest(self) -> tuple[Codes, float]:
        """Return the values nearest to what separates the classes, and how far apart they lie."""
        start = nearest_class(self.cells, within_domains(self.cells, self.z * self.deviations))
        fit = fit_cue(self.cells, self.z, start)
        return joint_codes(fit.posterior.argmax(axis=1)), fit.separation

    def reader(self, cues: Codes) -> tuple[Floats, Floats]:
        """Return the map from X to the cue's scores."""
        readers, intercept = cue_reader(self.cells, self.z, indicators(cues))
        return self.rows.in_users_units(self.whitening @ readers, intercept)

    def _best_cue(self, test: InteractionTest, statistic: float, random: np.random.RandomState) -> Codes:
        """EM gives a cue for any interaction, so most of this is about when to believe one."""
        cells, best, chosen = self.cells, (False, 0.0), self.no_cue
        for number, start in enumerate(cue_starts(cells, self.z * self.deviations, random)):
            fit = fit_cue(cells, self.z, start)
            cues, extra = joint_codes(fit.posterior.argmax(axis=1)), len(fit.effects) - len(self.rows.classes)
            if not cues.any() or fit.separation < (_CLEAR if extra else _DISTINCT):
                continue
            steady, merit, carried = self._rates_interact(fit)
            left = test(cells.profile(self.z - fit.posterior @ fit.effects))
            if left.pvalue > _BEYOND_DOUBT or left.statistic < statistic / 2:
                # It accounts for the interaction. A cue that reverses may do so by just naming the cells.
                believed = merit > 2 and (steady or fit.advantage > 0)
            else:
                # There is style as well. The cue must stand on its own, and not be a kind within one class.
                table = indicators(self.rows.y).T @ indicators(cues)
                shared = (table.sum(axis=0) - table.max(axis=0) >= _COUNTER_EXAMPLES).sum() > 1
                believed = merit > 2.5 and steady and shared and extra <= 0 and fit.separation > _CLEAR
            # The later starts have seen the interaction, and more values can fit more of its noise.
            rank = steady, carried / _HANDICAP ** ((number > 0) + (extra > 0) + np.log(len(fit.effects)) / 2)
            if believed and rank > best:
                best, chosen = rank, cues
        return chosen

    def _rates_interact(self, fit: CueFit) -> tuple[bool, float, float]:
        """Tell whether the cue follows the class alike in all domains.

        Also return the z-score of the interaction in its rates, and that interaction's size in the features.
        """
        cells = self.cells
        # With each cell's own rates as the prior, the cue would echo whatever interaction it started from.
        by_class = indicators(cells.y).T @ (cells.roots * cells.profile(fit.posterior)) + 0.5
        cue = softmax(fit.evidence + np.log(by_class)[self.rows.y], axis=1)
        effect, interaction = cells.split(cells.profile(cue))
        variances, axes = principal_axes(cue - cells.fitted(cue), cells.weights)
        freedom = cells.freedom * max(len(variances), 1)
        chi2 = ((interaction @ axes) ** 2 / variances).sum() * self.n_rows / len(cue)
        z = (np.cbrt(chi2 / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)  # Wilson and Hilferty
        steady = np.linalg.norm(effect) > 2 * np.linalg.norm(interaction)
        return bool(steady), z, float(np.linalg.norm(interaction @ fit.effects))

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

    def _give_up(self, obstacle: str) -> Verdict:
        warn(f"No shortcut was searched for, because {obstacle}.", ShortcutWarning)
        return Verdict("not searched", self.no_cue)
