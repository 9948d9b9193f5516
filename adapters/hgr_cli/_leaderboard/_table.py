"""One table for a whole run. Its cells are plain text, which ``_formats.py`` lays out."""

from typing import NamedTuple

import pandas as pd

from hgr_cli._leaderboard._comparison import accuracy_at, compare
from hgr_cli._leaderboard._report import Report
from hgr_cli._leaderboard._tasks import TEST_SHARE

_SWEEP_GAPS = (0.02, 0.05, 0.1)  # at which a sweep's table compares the methods' accuracies
_ACCURACIES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}


class Cell(NamedTuple):
    text: str
    bold: bool = False


class Table(NamedTuple):
    """Each panel has a heading, and holds cells with a row for each method. All have the same columns."""

    panels: dict[str, pd.DataFrame]
    key: str  # how to read it; this holds none of the user's names


def run_table(reports: list[Report]) -> Table:
    """Give each data set a column and each measure a panel. With one data set, each measure has a column."""
    several = len({report.name for report in reports}) > 1
    columns: dict[str, dict[str, pd.Series]] = {}
    for report in reports:
        name = report.name + (" (balanced)" if report.task.costs == "balanced" else "")
        for bound in _SWEEP_GAPS if report.max_gap is None else [report.max_gap]:
            heading = f"{report.criterion.name.replace('_', ' ').capitalize()}, bound {bound:g}"
            for measure, cells in _measures(report, bound, brief=several).items():
                panel, column = (f"{heading}: {measure.lower()}", name) if several else (heading, measure)
                columns.setdefault(panel, {})[column] = cells
    return Table({heading: pd.DataFrame(one) for heading, one in columns.items()}, _key(reports))


def _measures(report: Report, bound: float, brief: bool) -> dict[str, pd.Series]:
    """Return the cells of one data set, criterion and bound, by measure and then by method."""
    by_method = report.rows.groupby("method", sort=False)
    means, splits = by_method.mean(numeric_only=True), by_method["seed"].nunique()
    # A strength counts only if it finished on all its splits, since it may have failed on the hard ones.
    finished = report.rows.groupby(["method", "strength"]).filter(lambda one: (one["status"] == "ok").all())
    succeeded = means.index.to_series().isin(finished["method"])
    if report.max_gap is None:
        scores, eligible = _scores_at(finished.assign(accuracy=finished[report.score]), bound), succeeded
        least = finished.groupby(["method", "strength"])["gap"].mean().groupby("method").min()
        others = {} if brief else {"Least gap": least.reindex(means.index).map(_figure)}
    else:
        scores = finished.pivot(index="method", columns="seed", values=report.score)
        eligible = means["gap"] <= report.gap_limit
        others = {} if brief else {name: means[one].map(_figure) for one, name in _ACCURACIES.items()}
    scores = scores.reindex(means.index).astype(float)
    compared, scored = compare(scores, eligible), "Accuracy" if brief else _ACCURACIES[report.score]
    if report.max_gap is not None:
        # The limit must not part two methods whose gaps differ by less than their sampling error.
        near_best = means["gap"] <= means["gap"][compared["best"]].max() + report.gap_limit - bound
        compared["unbeaten"] |= near_best & (compared["high"] >= 0)
        others["Gap"] = means["gap"].map(_figure) + (eligible | near_best).map({True: "", False: "†"})
    texts = {scored: scores.mean(axis=1).map(_figure)} | others
    if (most := splits.max()) > 1:
        texts["Difference from the best"] = compared.apply(_difference, axis=1)
    if not brief:
        texts["Fit (s)"] = (by_method["fit_seconds"].sum() / splits).map("{:.1f}".format)
    names = [f"{name} ({count} of {most} splits)" if count < most else name for name, count in splits.items()]
    bold = {measure: compared["unbeaten"] & (measure == scored) for measure in texts}
    return {
        measure: pd.Series(map(Cell, text.where(succeeded, "failed"), bold[measure]), names)
        for measure, text in texts.items()
    }


def _scores_at(rows: pd.DataFrame, gap: float) -> pd.DataFrame:
    """Return a sweep's accuracies at a gap, by method and split. A mixture may use the learner alone."""
    choices = {name: rows[rows["method"].isin([name, "Unconstrained"])] for name in rows["method"].unique()}
    scores = {name: accuracy_at(one, gap) for name, one in choices.items()}
    return pd.DataFrame(scores, index=rows["seed"].unique()).T


def _figure(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.3f}"


def _difference(compared: pd.Series) -> str:
    if compared["best"]:
        return "best"
    if pd.isna(compared["low"]):
        return "–" if pd.isna(compared["difference"]) else f"{compared['difference']:+.3f}"
    return f"{compared['low']:+.3f} to {compared['high']:+.3f}"


def _key(reports: list[Report]) -> str:
    splits = reports[0].rows["seed"].nunique()
    tested = round(100 * TEST_SHARE)
    key = f"Mean test scores over {splits} random {100 - tested}/{tested} split(s). "
    if reports[0].max_gap is None:
        key += (
            "Accuracy is that of the best mixture of a method's strengths and the unconstrained learner "
            "whose mean gap is within the bound; a dash means that there is none."
        )
    else:
        key += "† The gap exceeds the bound, and the best method's gap, by more than a standard error."
    if any(report.task.costs == "balanced" for report in reports):
        key += " Where costs are balanced, the methods are compared by balanced accuracy."
    if splits == 1:
        return f"{key} One split cannot show that two methods differ."
    return (
        f"{key} The best is the most accurate method within the bound that ran on every split. Differences "
        "are paired by split. Their 95% intervals allow for the splits' overlap (Nadeau and Bengio, 2003) "
        "and for the choice of the best (Bonferroni). Bold: within the bound, with an interval that reaches "
        "zero."
    )
