"""How ``at`` chose rules in format versions 1 and 2. A model of those keeps these classes when it is loaded.

Its default was the most accurate rule, small groups held the stated bound, and a bound that was out of reach
gave the smallest gap that had been found.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hgr_plugins._utils import Floats, warn
from hgr_plugins.exceptions import UnmetBoundWarning
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._policy._comparisons import Comparison
from hgr_plugins.fairness._policy._criteria import read_criterion
from hgr_plugins.fairness._policy._policy import ClassSummary, Policy
from hgr_plugins.fairness._rules._frontier import Frontier
from hgr_plugins.fairness._rules._score_frontier import ScoreFrontier


class OldPolicy(Policy):
    @classmethod
    def read(cls, settings: Mapping[str, Any], classes: ClassSummary) -> Policy:
        defaults: dict[str, Any] = {"costs": "equal"}
        has_rate = settings["min_ratio"] or settings["selection_rate"]
        if len(classes.labels) == 2 and (has_rate or read_criterion(settings["criterion"]).needs_positive):
            defaults["pos_label"] = np.sort(classes.labels).tolist()[-1]
        missing = {name: value for name, value in defaults.items() if settings[name] is None}
        return replace(super().read({**settings, **missing}, classes), is_default=False)

    def comparison(self, sample: CodedSample, name: str = "max_gap") -> Comparison:
        return replace(super().comparison(sample, name), widens=False)

    def four_fifths(self, sample: CodedSample) -> list[Comparison]:
        return []

    def gain_unit(self, costs: Floats) -> float:
        return 1.0

    def _check_size(self, sample: CodedSample) -> None:
        """There was no limit."""


class OldFrontier(Frontier):
    _is_coarse = False

    @property
    def _gives_nearest(self) -> bool:
        others = self.policy.min_ratio, self.policy.selection_rate, self.policy.confidence
        return all(one is None for one in others)

    @property
    def _counted(self) -> Floats:
        return self.posteriors if self._gives_nearest else self.in_use

    def _within_reach(self, spreads: Floats) -> Floats:
        return spreads if self._gives_nearest else super()._within_reach(spreads)

    def refuse(self, cause: str) -> None:
        if not self._gives_nearest:
            super().refuse(cause)
        warn(f"{cause} This model has that gap.", UnmetBoundWarning)


class OldScoreFrontier(ScoreFrontier):
    widens = False
