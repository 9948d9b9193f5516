"""A sweep's results: each method's accuracy at equal held-out gaps."""

from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from hgr_cli._leaderboard._report import Report

GAPS = (0.02, 0.05, 0.1)


def accuracy_at(rows: pd.DataFrame, gap: float) -> pd.Series | None:
    """Return each split's accuracy at the best mixture of two settings whose mean gap is within ``gap``.

    Deciding by one of two rules at random mixes their accuracies, and at worst their gaps.
    """
    accuracies, gaps = (
        rows.pivot(index=["method", "strength"], columns="seed", values=v) for v in ("accuracy", "gap")
    )
    accuracies, means = accuracies.dropna(), gaps.dropna().mean(axis=1).to_numpy()
    mixtures = []
    for fair, other in product(np.flatnonzero(means <= gap), range(len(means))):
        share = (gap - means[fair]) / (means[other] - means[fair]) if means[other] > gap else 1
        mixtures.append((1 - share) * accuracies.iloc[fair] + share * accuracies.iloc[other])
    return max(mixtures, key=pd.Series.mean, default=None)


def _with_interval(values: pd.Series | None) -> str:
    if values is None:
        return "–"
    margin = f" ± {stats.t.ppf(0.975, len(values) - 1) * values.sem():.3f}" if len(values) > 1 else ""
    return f"{values.mean():.3f}{margin}"


class SweepReport(Report):
    """``rows`` has a row for each method, strength and seed."""

    _KEY = (
        "Cells: mean accuracy and its 95% interval, between a method's strengths and the unconstrained "
        "learner; – where none has so small a mean gap. Seconds are for all the strengths of a split."
    )

    def _cells(self) -> pd.DataFrame:
        cells = {}
        for method, rows in self.rows.groupby("method", sort=False):
            choices = self.rows[self.rows["method"].isin([method, "Unconstrained"])]
            cells[method] = {f"Gap ≤ {gap}": _with_interval(accuracy_at(choices, gap)) for gap in GAPS} | {
                "Least gap": f"{rows.groupby('strength')['gap'].mean().min():.3f}",
                "Seconds": f"{rows.groupby('strength')['fit_seconds'].mean().sum():.1f}",
            }
        return pd.DataFrame(cells).T

    def _draw(self, ax: Any) -> None:
        for (method, rows), marker in zip(self.rows.groupby("method", sort=False), cycle("*osD^vPX<>")):
            points = rows.groupby("strength")[["gap", "accuracy"]].mean()
            ax.plot(points["gap"], points["accuracy"], marker=marker, label=method, alpha=0.8)
        ax.set(xlabel=f"{self.criterion.capitalize()} gap on test rows", ylabel="Accuracy")
