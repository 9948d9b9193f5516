"""The page's pictures. Each is small enough for a phone, and tells its lines apart without colour."""

import base64
import io
import textwrap
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from hgr_plugins._utils import draw_legend
from hgr_plugins.audit._measures._rates import FEWEST_FOR_A_POINT
from hgr_plugins.audit._measures._tradeoff import Tradeoff
from hgr_plugins.fairness import FrontierDisplay

MOST_LINES = 6  # one for each style
_COLOURS = ["#1b4f8a", "#c4620a", "#1d1d1d", "#2a8a62", "#9b4a96", "#777777"]
_LINE_STYLES: list[dict[str, Any]] = [
    {"color": colour, "linestyle": dashes, "marker": marker, "markersize": 4, "linewidth": 1.3}
    for colour, dashes, marker in zip(_COLOURS, ["-", "--", ":", "-.", "-", "--"], "os^Dvx", strict=True)
]
_COLUMN_WIDTH, _LONGEST_NAME = 24, 150  # characters
_PLOT_HEIGHT, _LINE_HEIGHT = 2.9, 0.2  # inches
# Text stays text, so that the browser finds a font for any script. The salt makes the bytes repeatable.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "hgr", "text.parse_math": False, "font.size": 9.5}


def picture(draw: Callable[..., None], *arguments: Any) -> str:
    """Call ``draw`` on new axes, and return the figure as a ``data:`` URL."""
    from matplotlib import style  # slow to import, and the leaderboard's workers never draw
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=(4.2, _PLOT_HEIGHT), layout="constrained")
        ax = figure.subplots()
        ax.spines[["top", "right"]].set_visible(False)
        draw(ax, *arguments)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def draw_selection(ax: Any, thresholds: pd.DataFrame, groups: list[str], used: float | None) -> None:
    rates = thresholds.groupby(["threshold", "group"])["selection_rate"].first().unstack()
    _draw_curves(ax, rates[groups], used, "Selected")


def draw_gaps(ax: Any, thresholds: pd.DataFrame, used: float | None) -> None:
    gaps = thresholds.groupby("threshold").first().filter(like="_gap")
    _draw_curves(ax, gaps.rename(columns=lambda name: name.removesuffix("_gap").capitalize()), used, "Gap")


def draw_calibration(ax: Any, calibration: pd.DataFrame, groups: list[str]) -> None:
    lines = []
    for group, style in zip(groups, _LINE_STYLES, strict=False):
        rows = calibration[calibration["group"] == group]
        rows = rows[rows["rows"] >= min(FEWEST_FOR_A_POINT, calibration["rows"].median())]
        scores = rows["mean_score"]
        lines += ax.plot(scores, rows["base_rate"], **style)
        ax.vlines(scores, rows["base_rate_low"], rows["base_rate_high"], style["color"], alpha=0.4)
    if calibration["mean_score"].between(0, 1).all():
        ax.plot([0, 1], [0, 1], color="#aaa", linewidth=0.8, zorder=0)
    ax.set(xlabel="Mean score", ylabel="Positive labels", ylim=(0, 1))
    ax.yaxis.set_major_formatter("{x:.0%}")
    _legend_above(ax, lines, groups)


def draw_frontier(ax: Any, tradeoff: Tradeoff, criterion: str) -> None:
    curve = FrontierDisplay(tradeoff.frontier, criterion=criterion).plot(ax, color=_COLOURS[0]).line_
    mark = partial(ax.scatter, s=120, edgecolors="k", zorder=3)
    chosen = mark(*tradeoff.bounded[["gap", "accuracy"]], c="none", marker="s")
    audited = mark(*tradeoff.audited, c=_COLOURS[1], marker="*")
    ax.xaxis.set_major_formatter(lambda gap, _: f"{100 * gap:.3g}")
    ax.yaxis.set_major_formatter("{x:.1%}")
    ax.set_xlabel(f"{ax.get_xlabel()}, in points")
    _legend_above(ax, [curve, chosen, audited], ["New models", "The code's model", "Audited decisions"])


def _draw_curves(ax: Any, curves: pd.DataFrame, used: float | None, label: str) -> None:
    """Draw each column against the threshold, and mark the threshold that is ``used``."""
    lines = [
        ax.plot(curve, markevery=max(len(curve) // 8, 1), **style)[0]
        for (_, curve), style in zip(curves.items(), _LINE_STYLES, strict=False)
    ]
    if used is not None:
        ax.axvline(used, color="#aaa", linewidth=0.8, zorder=0)
    ax.set(xlabel="Threshold", ylabel=label, ylim=(0, None))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    _legend_above(ax, lines, list(curves))


def _legend_above(ax: Any, handles: list[Any], names: list[str]) -> None:
    """Put a legend above the axes, and make the figure taller to hold it."""
    # Control characters would break the picture's XML.
    names = ["".join(one if one.isprintable() else " " for one in name) for name in names]
    ncols = 2 if max(map(len, names), default=0) <= _COLUMN_WIDTH else 1
    names = [_shortened(name, place) for place, name in enumerate(names, 1)]
    wrapped = [textwrap.fill(name, 2 * _COLUMN_WIDTH) for name in names]
    n_lines = sum(name.count("\n") + 1 for name in wrapped)
    ax.figure.set_figheight(_PLOT_HEIGHT + _LINE_HEIGHT * n_lines / ncols)
    # A figure's legend takes the same arguments, and can use the whole width.
    style = {"loc": "outside upper center", "frameon": False, "fontsize": 9, "columnspacing": 1}
    draw_legend(ax.figure, handles, wrapped, ncols=ncols, **style)


def _shortened(name: str, place: int) -> str:
    """Cut the middle of a very long name. Its number keeps it apart from another that is cut alike."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{place}: {name[:half]}…{name[-half:]}"
