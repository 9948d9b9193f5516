"""The results in plain sentences."""

from collections.abc import Iterator

import pandas as pd

from hgr_plugins.audit._proxies import Proxies
from hgr_plugins.audit._records import listed
from hgr_plugins.audit._section import Section
from hgr_plugins.audit._tradeoff import Tradeoff
from hgr_plugins.fairness import INDEPENDENCE, SEPARATION, SUFFICIENCY, Criterion

_ROUNDING = 1e-12
# For each criterion, its rates: the rows that each is taken over, and what happens to them.
_IN_WORDS = {
    SEPARATION: {
        "false_positive_rate": "Of those with a negative label, {} are selected all the same",
        "false_negative_rate": "Of those with a positive label, {} are not selected",
    },
    SUFFICIENCY: {
        "precision": "Of those selected, {} have a positive label",
        "false_omission_rate": "Of those not selected, {} have a positive label",
    },
}


def section_findings(section: Section, criterion: Criterion) -> Iterator[str]:
    name, groups = section.division.name, section.groups
    yield _selection_finding(section)
    lowest = section.compared["impact_ratio"].min()
    small = groups[(groups["status"] == "small") & (groups["impact_ratio_high"] < 1)]
    if len(lower := small[small["impact_ratio"] < lowest]):
        yield f"Some groups too small to be compared are selected still less often: {listed(lower['group'])}."
    if section.division.crossed:
        return
    if len(apart := groups["group"][groups["status"] == "small"]):
        yield f"Listed, but too small to be compared: {listed(apart)}."
    if unknown := groups["rows"][groups["status"] == "unknown"].sum():
        yield f"{name} is unknown in {unknown:,} row(s), {unknown / groups['rows'].sum():.1%} of all."
    yield from _error_findings(section)
    if section.thresholds is not None:
        widest = section.thresholds.loc[section.thresholds[f"{INDEPENDENCE.name}_gap"].idxmax()]
        if gap := widest[f"{INDEPENDENCE.name}_gap"]:
            yield (
                f"Of all thresholds on the score, {widest['threshold']:g} gives the widest gap in selection "
                f"rates: {points(gap)} points."
            )
    if section.proxies:
        yield from _proxy_findings(section.proxies, name)
    if isinstance(section.tradeoff, Tradeoff):
        yield _tradeoff_finding(section.tradeoff, criterion)


def broken_limits(
    section: Section, min_ratio: float | None, max_gap: float | None, criterion: Criterion
) -> Iterator[str]:
    """Yield a line for each limit that the compared groups break. One that cannot be checked is not met."""
    name = section.division.name
    if min_ratio is not None:
        if (ratios := section.compared["impact_ratio"]).count() < 2:
            yield f"By {name}, the limit on the impact ratio cannot be checked."
        elif ratios.min() < min_ratio - _ROUNDING:
            breach = f"under the limit of {min_ratio:g}"
            group = section.compared["group"][ratios.idxmin()]
            yield f"By {name}, the impact ratio of {group!r} is {ratios.min():.3f}, {breach}."
    if max_gap is not None:
        if (measured := section.measured(criterion.name)) is None:
            yield f"By {name}, the limit on the gap in {criterion.name} cannot be checked."
        elif measured["gap"] > max_gap + _ROUNDING:
            breach = f"over the limit of {max_gap:g}"
            yield f"By {name}, the gap in {criterion.name} is {measured['gap']:.3f}, {breach}."


def points(gap: float) -> str:
    return f"{100 * gap:.1f}"


def _selection_finding(section: Section) -> str:
    name, compared = section.division.name, section.compared
    if (measured := section.measured(INDEPENDENCE.name)) is None:
        return f"By {name}, too few rows have a known group to compare them."
    rates = compared["selection_rate"]
    low, high = compared.loc[rates.idxmin()], compared.loc[rates.idxmax()]
    if not measured["gap"]:
        return f"By {name}, every compared group is selected at the same rate, {rates.max():.1%}."
    return (
        f"By {name}, {rates.min():.1%} of {low['group']!r} are selected, against {rates.max():.1%} of "
        f"{high['group']!r}: an impact ratio of {low['impact_ratio']:.2f} (95% interval "
        f"{low['impact_ratio_low']:.2f} to {low['impact_ratio_high']:.2f})."
        + _doubt(measured, low, high, "selection_rate")
    )


def _error_findings(section: Section) -> Iterator[str]:
    compared = section.compared
    for criterion, rates in _IN_WORDS.items():
        if (measured := section.measured(criterion.name)) is None:
            continue
        widest = (compared[list(rates)].max() - compared[list(rates)].min()).idxmax()
        low, high = (compared.loc[i] for i in (compared[widest].idxmin(), compared[widest].idxmax()))
        yield (
            rates[widest].format(f"{high[widest]:.1%} of {high['group']!r}")
            + f", against {low[widest]:.1%} of {low['group']!r}.{_doubt(measured, low, high, widest)}"
            if measured["gap"]
            else f"The groups of {section.division.name} meet {criterion.name} exactly."
        )


def _proxy_findings(proxies: Proxies, name: str) -> Iterator[str]:
    if proxies.table.empty:
        return
    single = f"No single column stands in for {name} beyond chance."
    if proxies.shapes:
        best = proxies.table[proxies.table["column"] == str(next(iter(proxies.shapes)))].iloc[0]
        single = (
            f"The column that best stands in for {name} is {best['column']!r}, with a maximal correlation of "
            f"{best['hgr']:.2f}, where 0 is none and 1 is exact."
        )
    together = f"All the columns together reach {proxies.together:.2f}."
    yield f"{single} {together if proxies.together else 'Nor do all the columns together.'}"
    for column, hgr in proxies.telling_identifiers.items():
        yield (
            f"{str(column)!r} seems to number the rows, and is not ranked. But its order follows {name}, "
            f"with a maximal correlation of {hgr:.2f}, so a model that reads it could use it."
        )


def _tradeoff_finding(tradeoff: Tradeoff, criterion: Criterion) -> str:
    free, bounded = tradeoff.free, tradeoff.bounded
    cost = "The bound on its gap changes nothing."
    if bounded["gap"] < free["gap"]:
        cost = f"With a gap of {points(bounded['gap'])} points, it is right in {bounded['accuracy']:.1%}."
    among = " between the larger groups" * tradeoff.partial
    leak = " So good a model suggests that some column gives the label away, and should be ignored."
    return (
        f"A new model on these columns is right in {free['accuracy']:.1%} of cases, with a gap in "
        f"{criterion.name} of {points(free['gap'])} points{among}. {cost}{leak * tradeoff.leaks}"
    )


def _doubt(measured: pd.Series, low: pd.Series, high: pd.Series, rate: str) -> str:
    """The gap's interval is approximate, so with very few rows the rates' exact ones must agree."""
    apart = low[f"{rate}_high"] < high[rate] and low[rate] < high[f"{rate}_low"]
    return "" if apart and measured["gap_low"] > 0 else " With these numbers of rows, that could be chance."
