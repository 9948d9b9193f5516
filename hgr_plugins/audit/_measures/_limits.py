"""Check the limits. One is met only if it could be checked."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hgr_plugins._utils import Floats
from hgr_plugins.audit._measures._contrasts import Contrasts
from hgr_plugins.audit._measures._rates import compared_rates
from hgr_plugins.audit._measures._section import SELECTION, Section
from hgr_plugins.audit._table._columns import FEWEST_SHOWN, listed

_ROUNDING = 1e-12  # so that a figure exactly at its limit passes


class Limit(NamedTuple):
    """The most that two groups' rates may differ, or if ``relative`` the least ratio between them."""

    what: str
    value: float
    relative: bool
    rates: list[str]

    def spreads(self, differences: Floats, ratios: Floats) -> Floats:
        """Return how far each pair is apart, in a measure that grows with the distance."""
        with np.errstate(divide="ignore"):
            return 1 - np.minimum(ratios, 1 / ratios) if self.relative else np.abs(differences)

    def measured(self, contrasts: Contrasts) -> Floats:
        return self.spreads(contrasts.differences, contrasts.ratios)

    def least(self, contrasts: Contrasts) -> Floats:
        """Return the same for the point of each interval that is nearest to equality."""
        differences, ratios = contrasts.limits
        return self.spreads(np.clip(0, *differences), np.clip(1, *ratios))

    def broken_by(self, spreads: Floats) -> np.ndarray:
        return spreads > (1 - self.value if self.relative else self.value) + _ROUNDING


def broken_limits(section: Section, min_rows: int, by_value: bool = False) -> Iterator[str]:
    """Yield a line for each limit that is broken, or cannot be checked.

    A section ``by_value`` has a group for each value of a continuous attribute. There only intervals count.
    """
    head = f"By single values of {section.grouping.name}" if by_value else f"By {section.grouping.name}"
    for limit in _limits_of(section):
        contrasts = [section.limited[name] for name in limit.rates if name in section.limited]
        breach = None if by_value else _measured_breach(limit, contrasts)
        if breach := breach or _interval_breach(limit, contrasts):
            yield f"{head}, {breach}."
        elif not by_value and (cause := _why_unchecked(limit, contrasts, section, min_rows)):
            yield f"{head}, the limit on {limit.what} cannot be checked: {cause}."


def _limits_of(section: Section) -> Iterator[Limit]:
    """Yield the limits that the user set."""
    criterion, adverse, min_ratio, max_gap = section.question
    the = "the adjusted" if section.controls else "the"
    if min_ratio is not None:
        yield Limit(f"{the} impact ratio", min_ratio, True, [SELECTION])
    if max_gap is not None:
        what = f"{the} gap in {criterion.name.replace('_', ' ')}"
        yield Limit(what, max_gap, False, compared_rates(criterion, adverse))


def _measured_breach(limit: Limit, contrasts: list[Contrasts]) -> str | None:
    """Describe the worst breach between two compared groups, going by the measured figure."""
    spreads = [np.where(one.main & (one.differences < 0), limit.measured(one), 0) for one in contrasts]
    if not limit.broken_by(widest := np.max(spreads, initial=0)):
        return None
    if not limit.relative:
        return f"{limit.what} is {widest:.3f}, over the limit of {limit.value:g}"
    group = contrasts[0].grouping.names[spreads[0].max(axis=1).argmax()]
    return f"{limit.what} of {group!r} is {1 - widest:.3f}, under the limit of {limit.value:g}"


def _interval_breach(limit: Limit, contrasts: list[Contrasts]) -> str | None:
    """Describe a breach by a whole interval, the only kind for a small group. The smallest go unnamed."""
    for one in contrasts:
        if (broken := one.pairs & limit.broken_by(limit.least(one))).any():
            named = (broken & one.shown & (one.differences < 0)).any(axis=1)
            named = named if named.any() else (broken & one.shown).any(axis=1)
            who = listed(one.grouping.names[named]) or f"a group of under {FEWEST_SHOWN} people"
            return f"the whole interval of {limit.what} breaks the limit of {limit.value:g} for {who}"
    return None


def _why_unchecked(limit: Limit, contrasts: list[Contrasts], section: Section, min_rows: int) -> str | None:
    """Return the reason why a limit cannot be checked, or None if it can."""
    grouping = section.grouping
    if section.cases.guessed:
        return "nobody said which scores are selected. Pass threshold="
    if grouping.compared.sum() < 2:
        return f"it takes two groups of {FEWEST_SHOWN} people"
    for name, one in zip(limit.rates, contrasts, strict=True):
        if (lacking := (one.pairs & ~one.shown).sum(axis=1) * grouping.compared).any():
            few = grouping.compared & (section.contrasts[name].own.people[:, 0] < FEWEST_SHOWN)
            if few.any():
                rate = name.replace("_", " ")
                return f"the {rate} of {listed(grouping.names[few])} rests on too few people"
            return _too_few_alike(grouping.names[lacking == lacking.max()])
        unadjusted = section.contrasts[name]
        unexplained = unadjusted.shown & ~one.shown & limit.broken_by(limit.least(unadjusted))
        if unexplained.any():  # a small group that only the controls could excuse
            return _too_few_alike(grouping.names[unexplained.any(axis=1)])
        if limit.relative and not one.other.rates.any():
            return "no compared group ever gets the better decision"
        large_with_undecided = (grouping.rows + grouping.undecided >= min_rows) & (grouping.undecided > 0)
        counted = grouping.compared | large_with_undecided
        pairs = one.pairs & counted[:, None]
        if any(limit.broken_by(limit.measured(one.with_undecided(end)))[pairs].any() for end in (0, 1)):
            group = np.where(counted & grouping.known, grouping.undecided_share, 0).argmax()
            return (
                f"{grouping.undecided_share[group]:.1%} of {grouping.names[group]!r} have no decision, and "
                "the missing decisions could break it"
            )
    return None


def _too_few_alike(groups: np.ndarray) -> str:
    return f"too few of {listed(groups)} are like the people of some other group"
