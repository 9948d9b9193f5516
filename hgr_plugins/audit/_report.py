"""What an audit returns."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from hgr_plugins.audit._files import as_csv, write_together
from hgr_plugins.audit._measures._section import Section
from hgr_plugins.audit._table._columns import FEWEST_SHOWN

FILE_NAMES = ("groups.csv", "criteria.csv", "proxies.csv", "report.html")


@dataclass(frozen=True, repr=False, eq=False)
class AuditReport:
    """What ``audit`` returns. A notebook shows its page, and ``print`` its findings.

    Attributes
    ----------
    findings, notes : list of str
        The results in plain sentences, and what was assumed or left out.
    broken : list of str
        A sentence for each limit that is broken or cannot be checked. It is empty only when all hold.
    groups, criteria, proxies : DataFrame
        A row for each ``attribute`` and group, criterion or column. A rate over fewer than ten people is NaN.
    thresholds, calibration, frontier : DataFrame
        The points of the page's curves. Each is empty without the score or the label that it needs.
    html : str
        The page.

    Examples
    --------
    >>> import pandas as pd
    >>> from hgr_plugins.audit import audit
    >>> table = pd.DataFrame({"sex": list("FFFFMMMM") * 50, "hired": [1, 0, 0, 0, 1, 1, 0, 0] * 50})
    >>> report = audit(table, attribute="sex", decision="hired", min_ratio=0.8)
    >>> report.broken
    ["By sex, the impact ratio of 'F' is 0.500, under the limit of 0.8."]
    >>> [file.name for file in report.save("audit")]
    ['groups.csv', 'criteria.csv', 'proxies.csv', 'report.html']
    """

    findings: list[str]
    notes: list[str]
    broken: list[str]
    html: str
    groups: pd.DataFrame
    criteria: pd.DataFrame
    proxies: pd.DataFrame
    thresholds: pd.DataFrame
    calibration: pd.DataFrame
    frontier: pd.DataFrame

    def save(self, output_dir: str | Path) -> list[Path]:
        """Write three tables and the page. If that fails, an earlier report in the folder stays whole."""
        tables = _without_tiny_groups(self.groups), self.criteria, self.proxies
        contents = [*map(as_csv, tables), self.html.encode()]
        return write_together(Path(output_dir), dict(zip(FILE_NAMES, contents, strict=True)))

    def __repr__(self) -> str:
        notes, broken = [f"Note: {one}" for one in self.notes], [f"Limit: {one}" for one in self.broken]
        return "\n".join([*self.findings, *notes, *broken])

    def _repr_html_(self) -> str:
        """Show the page in a notebook, in an iframe that keeps their styles apart."""
        style = "width: 100%; height: 48rem; border: 0; background: white"
        return f'<iframe sandbox title="Audit" style="{style}" srcdoc="{escape(self.html)}"></iframe>'


def gather_tables(sections: list[Section], step: Callable[[], Any]) -> dict[str, pd.DataFrame]:
    """Return the report's tables, each with the rows of all the sections. ``step`` is called after each."""
    parts = defaultdict(list)
    for section in sections:
        for name in ("groups", "criteria", "thresholds", "calibration", "frontier"):
            parts[name].append(getattr(section, name))
        parts["proxies"].append(section.proxies.table if section.proxies else None)
        step()
    return {name: _stacked(tables) for name, tables in parts.items()}


def _without_tiny_groups(groups: pd.DataFrame) -> pd.DataFrame:
    """Merge each attribute's groups that are too small for a rate. Even a name may point to a person."""
    tiny = groups["selection_rate"].isna()
    merged = groups[tiny].groupby("attribute", sort=False, as_index=False)["rows"].sum()
    merged = merged.assign(group=f"(groups of under {FEWEST_SHOWN} people)", status="small")
    return _stacked([groups[~tiny], merged])


def _stacked(parts: Iterable[pd.DataFrame | None]) -> pd.DataFrame:
    """Concatenate the tables that are present, with ``attribute`` as the first column."""
    tables = [one for one in parts if one is not None] or [pd.DataFrame(columns=["attribute"])]
    table = pd.concat([one for one in tables if len(one)] or tables, ignore_index=True)
    return table[["attribute", *table.columns.drop("attribute")]]
