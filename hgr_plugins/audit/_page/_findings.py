"""The results in plain sentences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hgr_plugins.audit._measures._contrasts import Contrasts
from hgr_plugins.audit._measures._proxies import Proxies
from hgr_plugins.audit._measures._rates import compared_rates
from hgr_plugins.audit._measures._section import SELECTION, Section
from hgr_plugins.audit._measures._tradeoff import Tradeoff
from hgr_plugins.audit._table._columns import FEWEST_SHOWN, listed
from hgr_plugins.fairness import INDEPENDENCE, SEPARATION, SUFFICIENCY, Criterion

_UNEVENLY_BLANK = 0.05  # by which two groups' shares of missing decisions differ, to be worth a sentence
_SMALL_GROUPS = 2  # that get a sentence each
_VERDICTS = {True: "That is beyond chance.", False: "That could be chance.", None: ""}
# The rows that each rate is taken over, and what happens to them.
_IN_WORDS = {
    "false_positive_rate": "of those with a negative label, {} are selected all the same (false positives)",
    "false_negative_rate": "of those with a positive label, {} are not selected (false negatives)",
    "precision": "of those selected, {} have a positive label",
    "false_omission_rate": "of those not selected, {} have a positive label",
}


class Sentence(NamedTuple):
    text: str
    beyond_chance: bool | None = None  # None where nothing is tested
    reading: str = ""  # what the figures mean for people

    def __str__(self) -> str:
        return " ".join(filter(None, [self.text, _VERDICTS[self.beyond_chance], self.reading]))


class Findings(NamedTuple):
    summary: list[Sentence]  # for the first screen
    details: list[Sentence]
    cost: list[Sentence]  # of a smaller gap
    worst: int | None  # the group that the first sentence is about


def section_findings(section: Section) -> Findings:
    grouping, contrasts = section.grouping, section.contrasts
    if not contrasts or (worst := contrasts[SELECTION].worst()) is None:
        alone = f"By {grouping.name}, nothing can be compared: it takes two groups of {FEWEST_SHOWN} people."
        summary, worst = [Sentence(alone)], None
    else:
        summary = [_selection_finding(section, worst), *_adjusted_findings(section)]
    if grouping.crossed:
        return Findings([*summary, *_small_findings(section, worst)], [], [], worst)
    harmful, other = compared_rates(SEPARATION, section.question.adverse)
    summary += [*_rate_finding(contrasts, [harmful]), *_small_findings(section, worst)]
    summary += _undecided_findings(section)
    details = [
        *_rate_finding(contrasts, [other]),
        *_rate_finding(contrasts, compared_rates(SUFFICIENCY, False)),
    ]
    details += map(Sentence, _other_findings(section))
    tradeoff, criterion = section.tradeoff, section.question.criterion
    cost = [Sentence(_cost_in_words(tradeoff, criterion))] if isinstance(tradeoff, Tradeoff) else []
    return Findings(summary, details, cost, worst)


def points(gap: float) -> str:
    return f"{100 * gap:.1f}"


def _cost_in_words(tradeoff: Tradeoff, criterion: Criterion) -> str:
    free, bounded = tradeoff.free, tradeoff.bounded
    among = " between the larger groups" * tradeoff.partial
    today = (
        f"A new model on these columns is right in {free['accuracy']:.1%} of cases, with a gap in "
        f"{criterion.name.replace('_', ' ')} of {points(free['gap'])} points{among}."
    )
    if bounded["gap"] >= free["gap"]:
        return f"{today} The bound on its gap changes nothing."
    more = round(1000 * (free["accuracy"] - bounded["accuracy"]))
    cost = (
        f"about {more} more of every 1,000 decisions are wrong" if more > 0 else "no more decisions are wrong"
    )
    return (
        f"{today} With a gap of {points(bounded['gap'])} points, it is right in {bounded['accuracy']:.1%}: "
        f"{cost}. Its balanced accuracy, which counts both labels alike, goes from "
        f"{free['balanced_accuracy']:.1%} to {bounded['balanced_accuracy']:.1%}."
    )


def _selection_finding(section: Section, worst: int) -> Sentence:
    contrasts, names = section.contrasts[SELECTION], section.grouping.names
    standing, head = contrasts.standing, f"By {section.grouping.name}"
    if standing.rates[worst] == standing.partner_rates[worst]:
        return Sentence(
            f"{head}, every compared group is selected at the same rate, {standing.rates[worst]:.1%}."
        )
    fares, does = ("fares worst", "does") if standing.worse[worst] else ("is behind in this table", "is")
    reading = f"Being selected is a harm, so {names[worst]!r} {fares}."
    if not section.question.adverse:
        reading = (
            f"If being selected is a benefit, as this report assumes, {names[worst]!r} {fares}. If it is a "
            f"harm, {names[standing.partners[worst]]!r} {does}."
        )
    text = f"{head}, {_selection_in_figures(contrasts, worst, _largest_other(contrasts, worst))}."
    return Sentence(text, bool(standing.worse[worst]), reading)


def _selection_in_figures(contrasts: Contrasts, group: int, besides: str = "") -> str:
    own, other = _both_rates(contrasts, group)
    low, ratio, high = contrasts.standing.ratios[:, group]
    of_what = "for not being selected, " * contrasts.harmful
    return (
        f"{own} are selected, against {other}{besides}: {of_what}an impact ratio of {ratio:.2f} "
        f"(95% interval {low:.2f} to {high:.2f})"
    )


def _both_rates(contrasts: Contrasts, group: int) -> tuple[str, str]:
    standing, names = contrasts.standing, contrasts.grouping.names
    return (
        f"{standing.rates[group]:.1%} of {names[group]!r}",
        f"{standing.partner_rates[group]:.1%} of {names[standing.partners[group]]!r}",
    )


def _largest_other(contrasts: Contrasts, group: int) -> str:
    """The group at the other end may be a minor one, and a reader looks for the majority."""
    grouping, standing = contrasts.grouping, contrasts.standing
    largest = contrasts.columns[
        np.where(contrasts.shown[group], grouping.rows[contrasts.columns], 0).argmax()
    ]
    if largest == standing.partners[group]:
        return ""
    return f" and {standing.rates[largest]:.1%} of {grouping.names[largest]!r}, the largest other group"


def _rate_finding(contrasts: dict[str, Contrasts], names: list[str], alike: str = "") -> Iterator[Sentence]:
    """Yield a sentence on the rate that differs most, among those that do so beyond chance if any do."""
    found = []
    for name, one in contrasts.items():
        if name in names and (group := one.worst()) is not None:
            gap = abs(one.standing.rates[group] - one.standing.partner_rates[group])
            found.append((bool(one.standing.worse[group]), gap, name, group))
    if found:
        beyond_chance, gap, name, group = max(found)
        own, other = _both_rates(contrasts[name], group)
        besides = "" if alike else _largest_other(contrasts[name], group)
        text = f"{alike}{_IN_WORDS[name].format(own)}, {'against' if gap else 'as are'} {other}{besides}."
        yield Sentence(text[0].upper() + text[1:], beyond_chance if gap else None)


def _adjusted_findings(section: Section) -> Iterator[Sentence]:
    if not section.controls:
        return
    alike = f"Among people who are alike in {section.controls.names}, "
    contrasts = section.adjusted[SELECTION]
    if (worst := contrasts.worst()) is None:
        yield Sentence(
            f"Too few people of different groups are alike in {section.controls.names} to compare them."
        )
        return
    yield Sentence(
        f"{alike}{_selection_in_figures(contrasts, worst)}.", bool(contrasts.standing.worse[worst])
    )
    yield from _rate_finding(section.adjusted, list(_IN_WORDS), alike)


def _small_findings(section: Section, worst: int | None) -> Iterator[Sentence]:
    """Name the small groups that lie beyond either end of the compared ones, if that is no chance."""
    if worst is None:
        return
    contrasts = section.contrasts[SELECTION]
    names, ratios = section.grouping.names, contrasts.standing.ratios[1]
    beyond = (section.grouping.status == "small") & ~((ratios >= ratios[worst]) & (ratios <= 1))
    gaps = np.abs(contrasts.differences) * (contrasts.shown & contrasts.differ & beyond[:, None])
    for group in np.argsort(-gaps.max(axis=1), kind="stable")[: min(_SMALL_GROUPS, gaps.any(axis=1).sum())]:
        own, other = (rates[group, gaps[group].argmax()] for rates in contrasts.outcome_rates())
        partner = names[contrasts.columns[gaps[group].argmax()]]
        text = f"Among the small groups, {own:.1%} of {names[group]!r} are selected, against {other:.1%} of"
        yield Sentence(f"{text} {partner!r}.", True)


def _undecided_findings(section: Section) -> Iterator[Sentence]:
    grouping = section.grouping
    enough = np.flatnonzero(grouping.known & (grouping.rows + grouping.undecided >= FEWEST_SHOWN))
    shares, names = grouping.undecided_share[enough], grouping.names[enough]
    if len(shares) and np.ptp(shares) > _UNEVENLY_BLANK:
        yield Sentence(
            f"These rates leave out the {shares.max():.1%} of {names[shares.argmax()]!r} who have no "
            f"decision, against {shares.min():.1%} of {names[shares.argmin()]!r}."
        )


def _other_findings(section: Section) -> Iterator[str]:
    grouping = section.grouping
    small, shown = grouping.status == "small", grouping.people >= FEWEST_SHOWN
    if (small & shown).any():
        yield f"Listed, but too small to be compared: {listed(grouping.names[small & shown])}."
    if n_hidden := np.sum(small & ~shown):
        yield f"No figure is shown for {n_hidden:,} group(s) of under {FEWEST_SHOWN} people."
    if unknown := grouping.rows[~grouping.known].sum():
        share = unknown / grouping.rows.sum()
        yield f"{grouping.name} is unknown in {unknown:,.0f} row(s), {share:.1%} of all."
    if section.thresholds is not None:
        widest = section.thresholds.loc[section.thresholds[f"{INDEPENDENCE.name}_gap"].idxmax()]
        if gap := widest[f"{INDEPENDENCE.name}_gap"]:
            yield (
                f"Of all thresholds on the score, {widest['threshold']:g} gives the widest gap in selection "
                f"rates: {points(gap)} points."
            )
    if section.controls:
        yield (
            "A control can itself be a proxy. If it is a result of unequal treatment, or merely stands in "
            f"for {grouping.name}, the adjusted figures hide part of the gap."
        )
    if section.proxies:
        yield from _proxy_findings(section.proxies, grouping.name)


def _proxy_findings(proxies: Proxies, name: str) -> Iterator[str]:
    if proxies.table.empty:
        return
    single = f"No single column is shown to stand in for {name}."
    if proxies.strongest:
        column, hgr = proxies.strongest
        single = (
            f"The column that best stands in for {name} is {str(column)!r}, with a maximal correlation of "
            f"{hgr:.2f}, where 0 is none and 1 is exact."
        )
    together = f"All the columns together reach {proxies.together:.2f}."
    yield f"{single} {together if proxies.together else 'Nor are all the columns together.'}"
    for column, hgr in proxies.telling_identifiers.items():
        yield (
            f"{str(column)!r} seems to number the rows or to name people, and is not ranked. But it follows "
            f"{name}, with a maximal correlation of {hgr:.2f}, so a model that reads it could use it."
        )
