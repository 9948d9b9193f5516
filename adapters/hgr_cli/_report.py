"""A leaderboard's results as a terminal table, CSV, Markdown and a picture."""

import io
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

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

    def text(self) -> str:
        return "\n".join([self.title, "", self._table("simple"), "", self.method, *self.notes])

    def write(self, stem: Path) -> list[Path]:
        """Write the four files. Each appears whole or not at all."""
        notes = [line.replace("|", r"\|") for line in [self.method, *self.notes]]
        markdown = [
            f"# {self.title}",
            self._table("github"),
            *notes,
            f"![Accuracy against gap]({stem.name}.png)",
        ]
        contents = {
            ".csv": self.rows.to_csv(index=False).encode(),
            "-frontier.csv": self.frontier.to_csv(index=False).encode(),
            ".md": ("\n\n".join(markdown) + "\n").encode(),
            ".png": self._picture(),
        }
        return [_write_whole(stem.with_name(stem.name + end), content) for end, content in contents.items()]

    def _table(self, style: str) -> str:
        by_method = self.rows.groupby("method", sort=False)
        cells = by_method[list(_HEADINGS)].agg(_mean_and_spread).rename(columns=_HEADINGS)
        cells["Fit (s)"] = by_method["fit_seconds"].mean().map("{:.1f}".format)
        alignment = ["left"] + ["right"] * cells.shape[1]
        return cells.rename_axis("Method").to_markdown(
            tablefmt=style, disable_numparse=True, colalign=alignment
        )

    def _picture(self) -> bytes:
        figure = Figure(figsize=(7, 4.5), layout="constrained")
        ax = figure.subplots()
        curve = self.frontier.groupby("max_gap").mean()
        FrontierDisplay(curve, criterion=self.criterion, name="HGR at other bounds, same fit").plot(ax)
        markers = cycle("sD^vPX")
        for index, (method, rows) in enumerate(self.rows.groupby("method", sort=False), start=1):
            colour = "C0" if str(method).startswith("HGR") else f"C{index}"
            style: dict[str, Any] = {"marker": next(markers), "color": colour, "zorder": 3}
            ax.scatter(rows["gap"], rows["accuracy"], s=15, alpha=0.35, linewidths=0, **style)
            ax.scatter(
                rows["gap"].mean(), rows["accuracy"].mean(), s=70, label=method, edgecolors="k", **style
            )
        ax.set(title=self.title, xlabel=f"{ax.get_xlabel()} on test rows (faint marks: single splits)")
        ax.set_xlim(left=0)
        ax.grid(alpha=0.2)
        ax.legend(fontsize="small")
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()


def _mean_and_spread(values: pd.Series) -> str:
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")


def _write_whole(path: Path, content: bytes) -> Path:
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_bytes(content)
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
