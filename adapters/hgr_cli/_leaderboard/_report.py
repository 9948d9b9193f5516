"""The results for one data set and criterion: their CSV files, their picture and their notes."""

import io
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import joblib
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from hgr_cli._leaderboard._tasks import Task
from hgr_plugins._utils.axes import draw_legend
from hgr_plugins.audit import as_csv
from hgr_plugins.fairness import Criterion, FrontierDisplay

_LONGEST_NAME = 170  # bytes, which leaves room for the criteria within the 255 of a file system


@dataclass
class Report:
    """``rows`` has a row for each fit, and ``runs`` comes from ``run_all``. A sweep has no ``max_gap``."""

    name: str
    task: Task
    criterion: Criterion
    max_gap: float | None
    rows: pd.DataFrame
    runs: list[dict[str, Any]]

    @property
    def stem(self) -> str:
        return file_stem([self.name], [self.criterion.name], self.max_gap is None)

    @property
    def score(self) -> str:
        """The column that the costs aim at."""
        return "accuracy" if self.task.costs == "equal" else "balanced_accuracy"

    @property
    def gap_limit(self) -> float:
        """The largest mean test gap that counts as within the bound."""
        return (self.max_gap or 0) + self.task.gap_error(self.criterion)

    def notes(self) -> list[str]:
        """Describe the data set and the gap, HGR's warnings on the first split, and why any fit failed."""
        task, criterion = self.task, self.criterion
        notes = []
        if self.max_gap is not None:
            notes.append(f"A gap of up to {self.gap_limit:.3f} counts as within the bound.")
            first_split = [run for run in self.runs if run["rows"][0]["seed"] == 0]
            notes += [f"Warning on split 0: {note}" for run in first_split for note in run["notes"]]
        failures = self.rows[self.rows["status"] != "ok"].groupby(["method", "status"]).size()
        notes += [f"{count} fit(s) of {method} {status}" for (method, status), count in failures.items()]
        metrics = " and ".join(f"|{metric}|" for metric in criterion.aif360_metrics)
        which = "the larger of " if len(criterion.aif360_metrics) > 1 else ""
        return [
            f"The {criterion.name} gap is {which}AIF360's {metrics}.",
            " ".join([f"{self.name}: {len(task.features):,} rows, with {task.costs} costs.", *task.notes]),
            *(f"{self.name}, {criterion.name}: {note}" for note in notes),
        ]

    def files(self) -> dict[str, bytes]:
        frontier = pd.DataFrame([point for run in self.runs for point in run["frontier"]])
        constant = ["dataset", "criterion"] + ([] if self.max_gap is None else ["strength"])
        return {
            f"{self.stem}.csv": as_csv(self.rows.drop(columns=constant).assign(source=self.task.source_id)),
            f"{self.stem}-frontier.csv": as_csv(frontier),
            f"{self.stem}.png": self._picture(frontier),
        }

    @matplotlib.rc_context({"text.parse_math": False})
    def _picture(self, frontier: pd.DataFrame) -> bytes:
        figure = Figure(figsize=(7, 4.5), layout="constrained")
        ax = figure.subplots()
        title = f"{self.name}: {self.criterion.name} by {self.task.attribute}"
        label = f"{self.criterion.name.capitalize()} gap on test rows"
        if self.max_gap is None:
            self._draw_sweep(ax)
        else:
            self._draw_splits(ax, frontier)
            title, label = f"{title}, max_gap={self.max_gap:g}", f"{label} (faint marks: single splits)"
        ax.set(title=title, xlabel=label, ylabel=self.score.replace("_", " ").capitalize(), xlim=(0, None))
        ax.grid(alpha=0.2)
        draw_legend(ax, fontsize="small")
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()

    def _draw_splits(self, ax: Any, frontier: pd.DataFrame) -> None:
        if not frontier.empty:
            curve = frontier.assign(accuracy=frontier[self.score]).groupby("max_gap").mean()
            FrontierDisplay(curve, name="HGR at other bounds, same fit").plot(ax)
        markers = cycle("sD^vPX")
        for index, (method, rows) in enumerate(self.rows.groupby("method", sort=False), start=1):
            colour = "C0" if method == self.criterion.aif360_algorithm else f"C{index}"
            style: dict[str, Any] = {"marker": next(markers), "color": colour, "zorder": 3}
            ax.scatter(rows["gap"], rows[self.score], s=15, alpha=0.35, linewidths=0, **style)
            ax.scatter(
                rows["gap"].mean(), rows[self.score].mean(), s=70, label=method, edgecolors="k", **style
            )

    def _draw_sweep(self, ax: Any) -> None:
        for (method, rows), marker in zip(self.rows.groupby("method", sort=False), cycle("*osD^vPX<>")):
            points = rows.groupby("strength")[["gap", self.score]].mean()
            ax.plot(points["gap"], points[self.score], marker=marker, label=method, alpha=0.8)


def file_stem(names: list[str], criteria: list[str], sweep: bool) -> str:
    """Name a file after all that it holds, so that a run on other data does not replace it."""
    data = "+".join(names)
    if len(data.encode()) > _LONGEST_NAME:
        data = f"{names[0]:.30}+{joblib.hash(names):.8}"
    return f"{data}-{'+'.join(criteria)}" + ("-sweep" if sweep else "")
