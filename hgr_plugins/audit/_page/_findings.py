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

# These two are judgements of what is worth a sentence, and change no figure.
_MISSING_GAP = 0.05  # the least difference between two groups' shares of missing decisions
_SMALL_GROUPS = 2  # the most small groups that get a sentence
_CHANCE_IN_WORDS = {True: "That is beyond chance.", False: "That could be chance.", None: ""}
# The rows that each rate is taken over, and what happens to them.
_RATE_IN_WORDS = {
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
        return " ".join(filter(None, [self.text, _CHANCE_IN_WORDS[self.beyond_chance], self.reading]))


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
    predictive = compared_rates(SUFFICIENCY, adverse=False)
    details = [*_rate_finding(contrasts, [other]), *_rate_finding(contrasts, predictive)]
    details += map(Sentence, _other_findings(section))
    tradeoff, criterion = section.tradeoff, section.question.criterion
    cost = [Sentence(_cost_in_words(tradeoff, criterion))] if isinstance(tradeoff, Tradeoff) else []
    return Findings(summary, details, cost, worst)


def points(gap: float) -> str:
    return f"{100 * gap:.1f}"


def _cost_in_words(tradeoff: Tradeoff, criterion: Criterion) -> str:
    """Say how much accuracy a new model loses under the bound."""
    unbounded, bounded = tradeoff.unbounded, tradeoff.bounded
    among = " between the larger groups" if tradeoff.omits_groups else ""
    before = (
        f"A new model on these columns is right in {unbounded['accuracy']:.1%} of cases, with a gap in "
        f"{criterion.name.replace('_', ' ')} of {points(unbounded['gap'])} points{among}."
    )
    if bounded["gap"] >= unbounded["gap"]:
        return f"{before} The bound on its gap changes nothing."
    more = round(1000 * (unbounded["accuracy"] - bounded["accuracy"]))
    cost = (
        f"about {more} more of every 1,000 decisions are wrong" if more > 0 else "no more decisions are wrong"
    )
    return (
        f"{before} With a gap of {points(bounded['gap'])} points, it is right in {bounded['accuracy']:.1%}: "
        f"{cost}. Its balanced accuracy, which counts both labels alike, goes from "
        f"{unbounded['balanced_accuracy']:.1%} to {bounded['balanced_accuracy']:.1%}."
    )


def _selection_finding(section: Section, worst: int) -> Sentence:
    """Say how the selection rate of the group that fares worst compares with the others."""
    contrasts, names = section.contrasts[SELECTION], section.grouping.names
    comparison, head = contrasts.comparison, f"By {section.grouping.name}"
    if comparison.rates[worst] == comparison.reference_rates[worst]:
        return Sentence(
            f"{head}, every compared group is selected at the same rate, {comparison.rates[worst]:.1%}."
        )
    fares, does = ("fares worst", "does") if comparison.worse[worst] else ("is behind in this table", "is")
    reading = f"Being selected is a harm, so {names[worst]!r} {fares}."
    if not section.question.adverse:
        reading = (
            f"If being selected is a benefit, as this report assumes, {names[worst]!r} {fares}. If it is a "
            f"harm, {names[comparison.references[worst]]!r} {does}."
        )
    text = f"{head}, {_selection_in_figures(contrasts, worst, _largest_other(contrasts, worst))}."
    return Sentence(text, bool(comparison.worse[worst]), reading)


def _selection_in_figures(contrasts: Contrasts, group: int, besides: str = "") -> str:
    """Return a clause with a group's selection rate, its reference's, and their impact ratio."""
    own, other = _both_rates(contrasts, group)
    low, ratio, high = contrasts.comparison.ratios[:, group]
    of_what = "for not being selected, " if contrasts.harmful else ""
    return (
        f"{own} are selected, against {other}{besides}: {of_what}an impact ratio of {ratio:.2f} "
        f"(95% interval {low:.2f} to {high:.2f})"
    )


def _both_rates(contrasts: Contrasts, group: int) -> tuple[str, str]:
    """Return a group's rate and its reference's, each as a phrase like "30.4% of 'Female'"."""
    comparison, names = contrasts.comparison, contrasts.grouping.names
    return (
        f"{comparison.rates[group]:.1%} of {names[group]!r}",
        f"{comparison.reference_rates[group]:.1%} of {names[comparison.references[group]]!r}",
    )


def _largest_other(contrasts: Contrasts, group: int) -> str:
    """Return a phrase on the largest other group, which readers look for, unless it is the reference."""
    grouping, comparison = contrasts.grouping, contrasts.comparison
    sizes = np.where(contrasts.shown[group], grouping.rows[contrasts.columns], 0)
    largest = contrasts.columns[sizes.argmax()]
    if largest == comparison.references[group]:
        return ""
    return f" and {comparison.rates[largest]:.1%} of {grouping.names[largest]!r}, the largest other group"


def _rate_finding(contrasts: dict[str, Contrasts], names: list[str], alike: str = "") -> Iterator[Sentence]:
    """Yield a sentence on the rate that differs most, among those that do so beyond chance if any do."""
    found = []
    for name, one in contrasts.items():
        if name in names and (group := one.worst()) is not None:
            gap = abs(one.comparison.rates[group] - one.comparison.reference_rates[group])
            found.append((bool(one.comparison.worse[group]), gap, name, group))
    if found:
        beyond_chance, gap, name, group = max(found)
        own, other = _both_rates(contrasts[name], group)
        besides = "" if alike else _largest_other(contrasts[name], group)
        link = "against" if gap else "as are"
        text = f"{alike}{_RATE_IN_WORDS[name].format(own)}, {link} {other}{besides}."
        yield Sentence(text[0].upper() + text[1:], beyond_chance if gap else None)


def _adjusted_findings(section: Section) -> Iterator[Sentence]:
    """Yield the sentences on people who are alike in the controls."""
    if not section.controls:
        return
    controls, contrasts = section.controls.names, section.adjusted[SELECTION]
    if (worst := contrasts.worst()) is None:
        yield Sentence(f"Too few people of different groups are alike in {controls} to compare them.")
        return
    alike = f"Among people who are alike in {controls}, "
    beyond_chance = bool(contrasts.comparison.worse[worst])
    yield Sentence(f"{alike}{_selection_in_figures(contrasts, worst)}.", beyond_chance)
    yield from _rate_finding(section.adjusted, list(_RATE_IN_WORDS), alike)


def _small_findings(section: Section, worst: int | None) -> Iterator[Sentence]:
    """Name the small groups that lie beyond either end of the compared ones, if that is no chance."""
    if worst is None:
        return
    contrasts = section.contrasts[SELECTION]
    names, ratios = section.grouping.names, contrasts.comparison.ratios[1]
    beyond = (section.grouping.status == "small") & ~((ratios >= ratios[worst]) & (ratios <= 1))
    gaps = np.abs(contrasts.differences) * (contrasts.shown & contrasts.differ & beyond[:, None])
    for group in np.argsort(-gaps.max(axis=1), kind="stable")[: min(_SMALL_GROUPS, gaps.any(axis=1).sum())]:
        own, other = (rates[group, gaps[group].argmax()] for rates in contrasts.outcome_rates())
        reference = names[contrasts.columns[gaps[group].argmax()]]
        text = f"Among the small groups, {own:.1%} of {names[group]!r} are selected, against {other:.1%} of"
        yield Sentence(f"{text} {reference!r}.", True)


def _undecided_findings(section: Section) -> Iterator[Sentence]:
    """Yield a sentence if the groups differ in how many of their decisions are missing."""
    grouping = section.grouping
    enough = np.flatnonzero(grouping.known & (grouping.rows + grouping.undecided >= FEWEST_SHOWN))
    shares, names = grouping.undecided_share[enough], grouping.names[enough]
    if len(shares) and np.ptp(shares) > _MISSING_GAP:
        yield Sentence(
            f"These rates leave out the {shares.max():.1%} of {names[shares.argmax()]!r} who have no "
            f"decision, against {shares.min():.1%} of {names[shares.argmin()]!r}."
        )


def _other_findings(section: Section) -> Iterator[str]:
    """Yield the details: small and unknown groups, the worst threshold, the controls and the proxies."""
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
    for column, hgr in proxies.proxy_identifiers.items():
        yield (
            f"{str(column)!r} seems to number the rows or to name people, and is not ranked. But it follows "
            f"{name}, with a maximal correlation of {hgr:.2f}, so a model that reads it could use it."
        )
