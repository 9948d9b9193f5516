"""The results in plain sentences."""

from collections.abc import Iterator

import pandas as pd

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
    if unknown := groups["rows"][groups["status"] == "unknown"].sum():
        yield f"{name} is unknown in {unknown:,} row(s), {unknown / groups['rows'].sum():.1%} of all."
    for one, rates in _IN_WORDS.items():
        if (measured := section.measured(one.name)) is not None:
            compared = section.compared
            widest = (compared[list(rates)].max() - compared[list(rates)].min()).idxmax()
            low, high = (compared.loc[i] for i in (compared[widest].idxmin(), compared[widest].idxmax()))
            yield (
                rates[widest].format(f"{high[widest]:.1%} of {high['group']!r}")
                + f", against {low[widest]:.1%} of {low['group']!r}.{_doubt(measured)}"
                if measured["gap"]
                else f"The groups of {name} meet {one.name} exactly."
            )
    if (proxies := section.proxies) and len(proxies.table):
        first = proxies.table.iloc[0]
        yield (
            f"The column that best stands in for {name} is {str(next(iter(proxies.shapes)))!r}, with a maximal "
            f"correlation of {first['hgr']:.2f}, where 0 is none and 1 is exact."
            if proxies.shapes
            else f"No single column stands in for {name} beyond chance."
        ) + f" All the columns together reach {proxies.together:.2f}."
    if isinstance(tradeoff := section.tradeoff, Tradeoff):
        free, bounded = tradeoff.free, tradeoff.bounded
        yield (
            f"A new model on these columns is right in {free['accuracy']:.1%} of cases, with a gap in "
            f"{criterion.name} of {points(free['gap'])} points{' between the larger groups' * tradeoff.partial}. "
            + (
                f"With a gap of {points(bounded['gap'])} points, it is right in {bounded['accuracy']:.1%}."
                if bounded["gap"] < free["gap"]
                else "The bound on its gap changes nothing."
            )
        )


def broken_limits(
    section: Section, min_ratio: float | None, max_gap: float | None, criterion: Criterion
) -> Iterator[str]:
    """Yield a line for each limit that the compared groups break. One that cannot be checked is not met."""
    name = section.division.name
    if min_ratio is not None:
        if (ratios := section.compared["impact_ratio"]).count() < 2:
            yield f"By {name}, the limit on the impact ratio cannot be checked."
        elif ratios.min() < min_ratio - _ROUNDING:
            group = section.compared["group"][ratios.idxmin()]
            yield f"By {name}, the impact ratio of {group!r} is {ratios.min():.3f}, under the limit of {min_ratio:g}."
    if max_gap is not None:
        if (measured := section.measured(criterion.name)) is None:
            yield f"By {name}, the limit on the gap in {criterion.name} cannot be checked."
        elif measured["gap"] > max_gap + _ROUNDING:
            yield f"By {name}, the gap in {criterion.name} is {measured['gap']:.3f}, over the limit of {max_gap:g}."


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
        f"{low['impact_ratio_low']:.2f} to {low['impact_ratio_high']:.2f}).{_doubt(measured)}"
    )


def _doubt(measured: pd.Series) -> str:
    return "" if measured["gap_low"] > 0 else " With these numbers of rows, that could be chance."
