"""A leaderboard's results as a terminal table, CSV, Markdown and a picture."""

import io
import re
from collections.abc import Callable
from itertools import cycle, product
from pathlib import Path
from typing import Any
from urllib.parse import quote

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from hgr_cli._leaderboard._tasks import Task
from hgr_plugins._utils.axes import draw_legend
from hgr_plugins.audit import as_csv, write_together
from hgr_plugins.fairness import FrontierDisplay, read_criterion

_HEADINGS = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "gap": "Gap"}
_SWEEP_GAPS = (0.02, 0.05, 0.1)  # at which a sweep's table compares the methods' accuracies


class Report:
    """The results for one criterion. ``rows`` has a row for each fit, and ``runs`` comes from ``run_all``."""

    _KEY = "Cells: mean ± s.d."

    def __init__(
        self,
        name: str,
        task: Task,
        criterion: str,
        max_gap: float,
        rows: pd.DataFrame,
        runs: list[dict[str, Any]],
        notes: list[str],
    ) -> None:
        self.criterion, self.stem = read_criterion(criterion), f"{name}-{criterion}"
        self.title = f"{name}: {criterion} by {task.attribute}"
        self.rows = rows.drop(columns="criterion")
        self.frontier = pd.DataFrame([point for run in runs for point in run["frontier"]])
        self.notes = [self._method_note(task), self._KEY, *task.notes, *self._same_splits_note(), *notes]
        self._describe_run(max_gap, runs)
        failures = rows[rows["status"] != "ok"].groupby(["method", "status"]).size()
        self.notes += [f"{count} fit(s) of {method} {status}" for (method, status), count in failures.items()]

    def text(self) -> str:
        return "\n".join([self.title, "", self._table("simple", str), "", *self.notes])

    def write(self, folder: Path) -> list[Path]:
        """Write the four files. They appear together or not at all."""
        markdown = [
            f"# {_as_markdown(self.title)}",
            self._table("github", _as_markdown),
            *map(_as_markdown, self.notes),
            f"![Accuracy against gap]({quote(self.stem)}.png)",
        ]
        contents = {
            f"{self.stem}.csv": as_csv(self.rows),
            f"{self.stem}-frontier.csv": as_csv(self.frontier),
            f"{self.stem}.md": ("\n\n".join(markdown) + "\n").encode(),
            f"{self.stem}.png": self._picture(),
        }
        return write_together(folder, contents)

    def _describe_run(self, max_gap: float, runs: list[dict[str, Any]]) -> None:
        """A plain run has one strength, so the title gives the bound and the notes give its warnings."""
        self.title += f", max_gap={max_gap:g}"
        self.rows = self.rows.drop(columns="strength")
        first_split = [run for run in runs if run["rows"][0]["seed"] == 0]
        self.notes += [f"Warning on split 0: {note}" for run in first_split for note in run["notes"]]

    def _method_note(self, task: Task) -> str:
        metrics = [f"|{metric}|" for metric in self.criterion.aif360_metrics]
        gap = metrics[0] if len(metrics) == 1 else f"the larger of {' and '.join(metrics)}"
        n_splits = self.rows["seed"].nunique()
        return f"Test scores by AIF360 over {n_splits} split(s) of {len(task.features):,} rows. Gap: {gap}."

    def _same_splits_note(self) -> list[str]:
        """Where some peers ran on fewer splits, give our scores on just those."""
        rows, ours = self.rows, self.criterion.aif360_algorithm
        splits = rows.groupby("method", sort=False)["seed"].nunique()
        if (fewest := splits.min()) == splits.max():
            return []
        same = rows[(rows["method"] == ours) & (rows["seed"] < fewest)]
        return [
            f"{', '.join(splits.index[splits == fewest])} ran on the first {fewest} split(s) only. There "
            f"{ours} has accuracy {same['accuracy'].mean():.3f} and gap {same['gap'].mean():.3f}. "
            f"--slow-seeds {splits.max()} runs them on all."
        ]

    def _cells(self) -> pd.DataFrame:
        """Return the table's cells as text, with a row for each method."""
        by_method = self.rows.groupby("method", sort=False)
        cells = by_method[list(_HEADINGS)].agg(_mean_and_spread).rename(columns=_HEADINGS)
        cells["Fit (s)"] = by_method["fit_seconds"].mean().map("{:.1f}".format)
        return cells

    def _table(self, style: str, escape: Callable[[str], str]) -> str:
        """Format the cells in one of tabulate's styles, with HGR first and failures marked."""
        cells = self._cells().sort_index(key=lambda names: ~names.str.startswith("HGR"), kind="stable")
        share_ok = (self.rows["status"] == "ok").groupby(self.rows["method"]).mean()
        cells.loc[share_ok == 0] = "failed"
        names = [escape(name) + (" (some failed)" if 0 < share_ok[name] < 1 else "") for name in cells.index]
        cells.index = pd.Index(names, name="Method")
        alignment = ["left"] + ["right"] * cells.shape[1]
        return cells.to_markdown(tablefmt=style, disable_numparse=True, colalign=alignment)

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
            gap, accuracy = rows["gap"].mean(), rows["accuracy"].mean()
            ax.scatter(gap, accuracy, s=70, label=method, edgecolors="k", **style)
        label = f"{self.criterion.name.capitalize()} gap on test rows (faint marks: single splits)"
        ax.set(xlabel=label, ylabel="Accuracy")


class SweepReport(Report):
    """A sweep's results: each method's accuracy at equal held-out gaps."""

    _KEY = (
        "Cells: mean accuracy and its 95% interval, between a method's strengths and the unconstrained "
        "learner; – where none has so small a mean gap. Seconds are for all the strengths of a split."
    )

    def _describe_run(self, max_gap: float, runs: list[dict[str, Any]]) -> None:
        self.stem += "-sweep"

    def _cells(self) -> pd.DataFrame:
        cells = {}
        for method, rows in self.rows.groupby("method", sort=False):
            choices = self.rows[self.rows["method"].isin([method, "Unconstrained"])]
            means = rows.groupby("strength")[["gap", "fit_seconds"]].mean()
            cells[method] = {f"Gap ≤ {gap}": _with_interval(accuracy_at(choices, gap)) for gap in _SWEEP_GAPS}
            cells[method]["Least gap"] = f"{means['gap'].min():.3f}"
            cells[method]["Seconds"] = f"{means['fit_seconds'].sum():.1f}"
        return pd.DataFrame(cells).T

    def _draw(self, ax: Any) -> None:
        for (method, rows), marker in zip(self.rows.groupby("method", sort=False), cycle("*osD^vPX<>")):
            points = rows.groupby("strength")[["gap", "accuracy"]].mean()
            ax.plot(points["gap"], points["accuracy"], marker=marker, label=method, alpha=0.8)
        ax.set(xlabel=f"{self.criterion.name.capitalize()} gap on test rows", ylabel="Accuracy")


def accuracy_at(rows: pd.DataFrame, gap: float) -> pd.Series | None:
    """Return each split's accuracy at the best mixture of two settings whose mean gap is within ``gap``.

    Deciding by one of two rules at random mixes their accuracies, and at worst their gaps.
    """
    by_split = rows.pivot(index=["method", "strength"], columns="seed", values=["accuracy", "gap"])
    accuracies, means = by_split["accuracy"].dropna(), by_split["gap"].dropna().mean(axis=1).to_numpy()
    mixtures = []
    for fair, other in product(np.flatnonzero(means <= gap), range(len(means))):
        share = (gap - means[fair]) / (means[other] - means[fair]) if means[other] > gap else 1
        mixtures.append((1 - share) * accuracies.iloc[fair] + share * accuracies.iloc[other])
    return max(mixtures, key=pd.Series.mean, default=None)


def _with_interval(values: pd.Series | None) -> str:
    """Format a mean with the margin of its 95% t interval."""
    if values is None:
        return "–"
    margin = f" ± {stats.t.ppf(0.975, len(values) - 1) * values.sem():.3f}" if len(values) > 1 else ""
    return f"{values.mean():.3f}{margin}"


def _mean_and_spread(values: pd.Series) -> str:
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")


def _as_markdown(text: str) -> str:
    """Escape what Markdown would take for markup."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
