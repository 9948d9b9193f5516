"""All that is measured for one division of the rows."""

from dataclasses import dataclass

import pandas as pd

from hgr_plugins.audit._divisions import Division
from hgr_plugins.audit._proxies import Proxies
from hgr_plugins.audit._tradeoff import Tradeoff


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

    @property
    def compared(self) -> pd.DataFrame:
        return self.groups[self.division.compared]

    def measured(self, criterion: str) -> pd.Series | None:
        rows = self.criteria[self.criteria["criterion"] == criterion]
        return rows.iloc[0] if len(rows) else None
