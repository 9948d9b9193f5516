"""Say where a policy cannot be met, or where its rule may disappoint."""

from dataclasses import replace

import numpy as np

from hgr_plugins._utils.types import Floats
from hgr_plugins._utils.warn import warn
from hgr_plugins.fairness._baseline import constant_errors, warn_if_no_better
from hgr_plugins.fairness._comparisons import Partition
from hgr_plugins.fairness._frontier import LEVEL, Frontier
from hgr_plugins.fairness._membership import NOT_BY_CHANCE
from hgr_plugins.fairness._multipliers import (
    COLLAPSED,
    RATE_TOLERANCE,
    share_not_commonest,
    unconstrained_rule,
)
from hgr_plugins.fairness._policy import as_spread
from hgr_plugins.fairness._thresholds import Sweep

_UNSTEADY = 0.15  # of the rows, whose decision out of fold is not that of the models in use
_MISCALIBRATED = 0.01  # of the rows
_DEAR = 0.5  # of the lead over a constant rule, left by the confidence


def checked_rule(frontier: Frontier) -> Floats:
    """Return the policy's rule, with a warning for each way in which it may disappoint."""
    policy = frontier.policy
    if policy.is_firm and not frontier.is_met:
        raise ValueError(_why_not(frontier))
    matrix = frontier.matrix()
    if policy.confidence:
        _warn_of_confidence(frontier, matrix)
    elif policy.strength is None:
        for name in policy.bounds:
            _warn_of_spread(frontier, matrix, name)
    if policy.costs:
        _warn_if_uncalibrated(frontier)
    _warn_of_accuracy(frontier, matrix)
    return matrix


def smallest_group(parts: list[Partition]) -> str:
    rows, group = min(
        (part.rows[i], part.grouping.quoted(i))
        for part in parts
        for i in map(int, np.flatnonzero(part.bounded))
    )
    return f"The smallest group has {rows:.0f} row(s): {group}."


def warn_if_too_fine(name: str, value: float, margin: float, parts: list[Partition]) -> None:
    if as_spread(name, value) < margin:
        what, way = ("ratio", "smaller") if name == "min_ratio" else ("gap", "larger")
        warn(
            f"{name}={value:g} is finer than the data can show: the sampling error of the {what} is "
            f"±{margin:.3f} at 95%, so the {what} on new rows may be that much {way}. {smallest_group(parts)}"
        )


def warn_of_miss(name: str, value: float, about: str, reached: float, in_use: float, margin: float) -> None:
    """Warn if the counted spread exceeds a bound, or that of the models in use does beyond sampling error."""
    what, change = ("ratio", "raise") if name == "min_ratio" else ("gap", "lower")
    if reached > as_spread(name, value) + 1e-9:
        warn(
            f"No rule was found that meets {name}={value:g} for {about}. This one has the smallest gap "
            f"found, {reached:.3f}."
        )
    elif in_use > as_spread(name, value) + margin:
        warn(
            f"X has so few distinct rows that the rule misses {name}={value:g}: its {what} on the training "
            f"rows is {as_spread(name, in_use):.3f}. Add features, or {change} {name}."
        )


def _warn_of_spread(frontier: Frontier, matrix: Floats, name: str) -> None:
    policy, cohort = frontier.policy, frontier.cohort
    comparison, value = policy.comparison(cohort, name), policy.bounds[name]
    table, squares = frontier.tables(frontier.decisions(matrix))
    reached = float(comparison.spread(table))
    in_use = float(comparison.spread(cohort.table((frontier.in_use @ matrix).argmax(axis=1))))
    margin = comparison.uncertainty(table, squares, LEVEL)[2]
    warn_of_miss(name, value, policy.criterion.name, reached, in_use, margin)
    warn_if_too_fine(name, value, margin, policy.partitions(cohort))


def _warn_if_uncalibrated(frontier: Frontier) -> None:
    """Costs place the threshold by the probabilities, and those of a frozen model are taken as they are."""
    cohort, decisions = frontier.cohort, frontier.decisions()
    classes = frontier.posteriors.reshape(len(decisions), cohort.n_classes, -1).sum(axis=2)
    errors = (np.eye(cohort.n_classes)[cohort.y] - classes) * (cohort.weights / cohort.weights.sum())[:, None]
    by_decision = np.eye(cohort.n_classes)[decisions].T
    bias, noise = np.abs(by_decision @ errors), np.sqrt(by_decision @ errors**2)
    if (bias > _MISCALIBRATED + NOT_BY_CHANCE * noise).any():
        warn(
            "costs need calibrated probabilities, and the estimator's are not: it expects a class in "
            f"{bias.max():.0%} of all rows more or fewer than have it. The bound holds, but at more than the "
            "least cost. Calibrate the estimator, as CalibratedClassifierCV does."
        )


def _constant_losses(frontier: Frontier) -> Floats:
    costs = frontier.policy.costs
    return constant_errors(
        frontier.cohort.y, frontier.cohort.weights, None if costs is None else np.array(costs)
    )


def _warn_of_accuracy(frontier: Frontier, matrix: Floats) -> None:
    cohort, policy = frontier.cohort, frontier.policy
    if policy.selection_rate:
        return  # no constant rule could meet it
    decisions = (frontier.in_use @ matrix).argmax(axis=1)
    varied, free = (share_not_commonest(cohort.table(one)) for one in (decisions, frontier.decisions()))
    if varied <= COLLAPSED * free:
        remedy = " If small groups set the gap, see min_group_size and intersections." * (cohort.n_groups > 2)
        warn(
            f"At {policy.described()} the rule is {'nearly ' if varied else ''}constant: it gives one "
            f"class to {1 - varied:.1%} of the rows.{remedy}"
        )
    else:
        remedy = "Loosen that (see frontier_), or add features."
        losses = frontier.losses(decisions)
        warn_if_no_better(losses, _constant_losses(frontier), cohort.weights, policy.described(), remedy)


def _warn_of_confidence(frontier: Frontier, matrix: Floats) -> None:
    policy = frontier.policy
    if frontier.probe and frontier.deployed is None:
        rows, in_use = frontier.probe
        changed = np.mean((in_use @ matrix).argmax(axis=1) != frontier.decisions(matrix)[rows])
        if changed > _UNSTEADY:
            warn(
                f"confidence={policy.confidence:g} may not hold: the folds' models are tested one by one but "
                f"used together, which changes {changed:.0%} of the decisions on the training rows. Use a "
                "steadier estimator, or n_folds=1, which tests the very models that it uses."
            )
    plain = frontier.under(replace(policy, confidence=None))
    if plain.is_met and not policy.selection_rate:
        ours, theirs = (
            float(one.cohort.weights @ (_constant_losses(one) - one.losses(one.decisions(one.matrix()))))
            for one in (frontier, plain)
        )
        if ours < _DEAR * theirs and theirs > 0:
            warn(
                f"To show {policy.described()}, the rule keeps only {max(ours, 0) / theirs:.0%} of its "
                f"lead over a constant one. {_rows_needed(frontier, plain)}"
            )


def _rows_needed(frontier: Frontier, plain: Frontier) -> str:
    """Say how many rows would show the bounds for a rule that uses half of the first."""
    policy, cohort = frontier.policy, frontier.cohort
    half = as_spread(policy.varied, as_spread(policy.varied, policy.bounds[policy.varied]) / 2)
    tables, factors = plain.tables(plain.decisions(plain.matrix(half))), [1.0]
    for name, value in policy.bounds.items():
        comparison, allowed = policy.comparison(cohort, name), as_spread(name, value)
        if allowed == 0:
            return f"No number of rows can show {name}={value:g}."
        spread, limit = (
            comparison.spread(tables[0]),
            comparison.limits(*tables, policy.confidence or LEVEL)[1],
        )
        factors.append(((limit - spread) / max(allowed - spread, allowed / 4)) ** 2)
    rows = float(f"{max(factors) * cohort.group_rows.sum():.2g}")
    return (
        f"It would take about {rows:,.0f} rows of known group, and there are {cohort.group_rows.sum():,.0f}. "
        + smallest_group(policy.partitions(cohort))
    )


def _why_not(frontier: Frontier) -> str:
    """Name the cause, and the nearest request that can be met."""
    policy, name = frontier.policy, frontier.policy.varied
    cause = f"No rule was found that meets {policy.described()} for {policy.criterion.name}."
    if policy.confidence and (plain := frontier.under(replace(policy, confidence=None))).is_met:
        cause = f"These rows cannot show {policy.described()} for any rule that is not nearly constant. "
        cause += _rows_needed(frontier, plain)
    if frontier.tightest < 1:
        nearest = as_spread(name, np.ceil(frontier.tightest * 1000) / 1000)
        return f"{cause} The nearest request that can be met is {name}={nearest:g}."
    if len(policy.bounds) > 1:
        return _why_not(frontier.under(replace(policy, max_gap=None)))  # the ratio is out of reach by itself
    if policy.selection_rate and policy.positive is not None:
        scores = frontier.in_use @ unconstrained_rule(frontier.cohort, policy)
        sweep = Sweep(scores, policy.positive, frontier.cohort.weights / frontier.cohort.weights.sum())
        rate = sweep.outcomes(sweep.selecting(policy.selection_rate), scores).rates[0]
        if abs(rate - policy.selection_rate) > RATE_TOLERANCE:
            return f"{cause} Like rows get like decisions, so the nearest selection_rate is {rate:.3f}."
    return cause
