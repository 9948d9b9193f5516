"""All that is measured for one division of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.audit._criteria import CRITERIA_COLUMNS, measure_criteria
from hgr_plugins.audit._divisions import Division
from hgr_plugins.audit._proxies import Proxies
from hgr_plugins.audit._rates import calibration_table, group_table, threshold_table
from hgr_plugins.audit._records import EMPTY
from hgr_plugins.audit._tradeoff import Tradeoff
from hgr_plugins.fairness import Criterion


@dataclass
class Section:
    """A part is None without the score or the label that it needs. Crossed attributes lack the last two."""

    division: Division
    groups: pd.DataFrame
    criteria: pd.DataFrame
    thresholds: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None
    proxies: Proxies | None = None
    tradeoff: Tradeoff | str | None = None  # or why there is none

    @classmethod
    def measure(
        cls,
        division: Division,
        decided: Codes,
        labels: Codes,
        score: Floats | None,
        criteria: Sequence[Criterion],
    ) -> "Section":
        """Measure the parts that need no other column."""
        measured = list(measure_criteria(division, decided, labels, score, criteria))
        table = pd.DataFrame(measured, columns=None if measured else CRITERIA_COLUMNS)
        section = cls(division, group_table(division, decided, labels, criteria), table)
        if score is not None and division.compared.sum() > 1:
            section.thresholds = threshold_table(division, score, labels, criteria)
            if (labels != EMPTY).any():
                section.calibration = calibration_table(division, score, labels)
        return section

    @property
    def compared(self) -> pd.DataFrame:
        return self.groups[self.division.compared]

    def measured(self, criterion: str) -> pd.Series | None:
        rows = self.criteria[self.criteria["criterion"] == criterion]
        return rows.iloc[0] if len(rows) else None
