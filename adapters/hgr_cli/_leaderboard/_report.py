"""A leaderboard's results as a terminal table, CSV, Markdown and a picture."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from hgr_plugins._utils.axes import draw_legend
from hgr_plugins.audit import as_csv, write_together
from hgr_plugins.fairness import FrontierDisplay

_HEADINGS = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "gap": "Gap"}


@dataclass
class Report:
    """``rows`` has a row for each method and seed, and ``frontier`` for each of HGR's bounds and seed."""

    title: str
    method: str
    criterion: str
    rows: pd.DataFrame
    frontier: pd.DataFrame
    notes: list[str]

    _KEY = "Cells: mean ± s.d."

    def text(self) -> str:
        return "\n".join(
            [self.title, "", self._table("simple", str), "", self.method, self._KEY, *self.notes]
        )

    def write(self, stem: Path) -> list[Path]:
        """Write the four files. They appear together or not at all."""
        markdown = [
            f"# {as_markdown(self.title)}",
            self._table("github", as_markdown),
            *map(as_markdown, [self.method, self._KEY, *self.notes]),
            f"![Accuracy against gap]({quote(stem.name)}.png)",
        ]
        contents = {
            ".csv": as_csv(self.rows),
            "-frontier.csv": as_csv(self.frontier),
            ".md": ("\n\n".join(markdown) + "\n").encode(),
            ".png": self._picture(),
        }
        return write_together(stem.parent, {stem.name + end: one for end, one in contents.items()})

    def _cells(self) -> pd.DataFrame:
        by_method = self.rows.groupby("method", sort=False)
        cells = by_method[list(_HEADINGS)].agg(_mean_and_spread).rename(columns=_HEADINGS)
        cells["Fit (s)"] = by_method["fit_seconds"].mean().map("{:.1f}".format)
        return cells

    def _table(self, style: str, escape: Callable[[str], str]) -> str:
        cells, worked = self._cells(), (self.rows["status"] == "ok").groupby(self.rows["method"])
        cells.loc[~worked.any()] = "failed"
        cells = cells.sort_index(key=lambda names: ~names.str.startswith("HGR"), kind="stable")
        cells.index = [
            escape(name) + " (some failed)" * bool(0 < worked.mean()[name] < 1) for name in cells.index
        ]
        alignment = ["left"] + ["right"] * cells.shape[1]
        return cells.rename_axis("Method").to_markdown(
            tablefmt=style, disable_numparse=True, colalign=alignment
        )

    @matplotlib.rc_context({"text.parse_math": False})
    def _picture(self) -> bytes:
        figure = Figure(figsize=(7, 4.5), layout="constrained")
        ax = figure.subplots()
        self._draw(ax)
        ax.set_title(self.title)
        ax.set_xlim(left=0)
        ax.grid(alpha=0.2)
        draw_legend(ax, fontsize="small")
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()

    def _draw(self, ax: Any) -> None:
        if not self.frontier.empty:
            curve = self.frontier.groupby("max_gap").mean()
            FrontierDisplay(curve, name="HGR at other bounds, same fit").plot(ax)
        markers = cycle("sD^vPX")
        for index, (method, rows) in enumerate(self.rows.groupby("method", sort=False), start=1):
            colour = "C0" if str(method).startswith("HGR") else f"C{index}"
            style: dict[str, Any] = {"marker": next(markers), "color": colour, "zorder": 3}
            ax.scatter(rows["gap"], rows["accuracy"], s=15, alpha=0.35, linewidths=0, **style)
            ax.scatter(
                rows["gap"].mean(), rows["accuracy"].mean(), s=70, label=method, edgecolors="k", **style
            )
        label = f"{self.criterion.capitalize()} gap on test rows (faint marks: single splits)"
        ax.set(xlabel=label, ylabel="Accuracy")


def _mean_and_spread(values: pd.Series) -> str:
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")


def as_markdown(text: str) -> str:
    """Escape what Markdown would take for markup."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
