"""Say where a policy cannot be met, or where the best rule that meets it is of little use."""

from dataclasses import replace

import numpy as np

from hgr_plugins._utils.types import Floats
from hgr_plugins._utils.warn import warn
from hgr_plugins.exceptions import ConstantModelWarning, UnmetBoundWarning, UnsuitableDataWarning
from hgr_plugins.fairness._metrics._constant_model import warn_if_no_better
from hgr_plugins.fairness._policy._comparisons import Partition
from hgr_plugins.fairness._policy._costs import balanced_weights, costs_of_weights
from hgr_plugins.fairness._policy._policy import DEFAULT_MAX_GAP, as_disparity
from hgr_plugins.fairness._rules._frontier import Frontier
from hgr_plugins.fairness._rules._measures import LEVEL
from hgr_plugins.fairness._rules._search import (
    COLLAPSED,
    RATE_TOLERANCE,
    share_not_commonest,
    unconstrained_rule,
)
from hgr_plugins.fairness._rules._thresholds import Sweep

_DEAR = 0.5  # of the lead over a constant rule, left by the confidence


def checked_rule(frontier: Frontier) -> Floats:
    """Return the policy's rule, or raise if there is none."""
    policy = frontier.policy
    if policy.confidence and not frontier.missing_at_random:
        raise ValueError(
            "confidence cannot be given, because sensitive_features is not missing at random: the rows "
            "without it differ from the rest, so no bound can be shown for everyone. Fit on the rows where "
            "it is known, for a bound on people like them, or leave confidence out."
        )
    if not frontier.is_met:
        if not policy.gives_nearest:
            raise ValueError(_why_not(frontier))
        warn(f"{_why_not(frontier)} This model has that gap.", UnmetBoundWarning)
    if not policy.selection_rate:  # which no constant rule could meet
        _warn_if_useless(frontier)
        if policy.confidence and frontier.has_rows:
            _warn_if_confidence_is_dear(frontier)
    return frontier.matrix()


def _losses(frontier: Frontier) -> tuple[Floats, Floats, Floats, Floats]:
    """For each decision and class: the rule's loss, that of the best constant, the weight and its square.

    A default rule trades accuracy for recall, so it is judged by balanced accuracy.
    """
    (weights, squares), policy = frontier.counts(frontier.matrix()).outcomes, frontier.policy
    totals, costs = weights.sum(axis=0), policy.cost_table(len(weights))
    if policy.objective != "costs":
        rows = totals**2 / np.maximum(squares.sum(axis=0), np.finfo(float).tiny)
        class_weights = balanced_weights(totals, rows)
        costs = costs_of_weights(class_weights * totals.sum() / (class_weights @ totals))
    constant = np.broadcast_to(costs[:, (totals @ costs).argmin()], costs.shape)
    return costs.T.ravel(), constant.ravel(), weights.ravel(), squares.ravel()


def _warn_if_useless(frontier: Frontier) -> None:
    policy = frontier.policy
    rules = frontier.matrix(), unconstrained_rule(frontier.sample, policy)
    varied, free = (share_not_commonest(frontier.counts(one).outcomes[0][..., None]) for one in rules)
    remedy = "Loosen that (see frontier_), or add features."
    if frontier.monotone:
        remedy += " The adjustment can read only the columns that the learner does not hold monotone."
    if varied <= COLLAPSED * free:
        warn(
            f"At {policy.described()} the rule is {'nearly ' if varied else ''}constant: it gives one "
            f"class to {1 - varied:.1%} of the rows. {remedy}",
            ConstantModelWarning,
        )
    else:
        losses, constant, weights, squares = _losses(frontier)
        warn_if_no_better(losses, constant, weights, policy.described(), remedy, squares)


def _warn_if_confidence_is_dear(frontier: Frontier) -> None:
    policy = frontier.policy
    if (plain := frontier.under(replace(policy, confidence=None))).is_met:
        ours, theirs = (
            float(weights @ (constant - losses))
            for losses, constant, weights, _ in map(_losses, (frontier, plain))
        )
        if ours < _DEAR * theirs and theirs > 0:
            warn(
                f"To show {policy.described()}, the rule keeps only {max(ours, 0) / theirs:.0%} of its "
                f"lead over a constant one. {_rows_needed(frontier, plain)}",
                UnsuitableDataWarning,
            )


def _smallest_group(parts: list[Partition]) -> str:
    rows, group = min(
        (part.rows[i], part.grouping.quoted(i))
        for part in parts
        for i in map(int, np.flatnonzero(part.bounded))
    )
    return f"The smallest group has {rows:.0f} row(s): {group}."


def _rows_needed(frontier: Frontier, plain: Frontier) -> str:
    """Say how many rows would show the bounds for a rule that uses half of the first."""
    policy, sample = frontier.policy, frontier.sample
    half = as_disparity(policy.varied, as_disparity(policy.varied, policy.bounds[policy.varied]) / 2)
    tables, factors = plain.counts(plain.matrix(half))[:2], [1.0]
    for name, value in policy.bounds.items():
        comparison, allowed = policy.comparison(sample, name), as_disparity(name, value)
        if allowed == 0:
            return f"No number of rows can show {name}={value:g}."
        spread, limit = (
            comparison.spread(tables[0]),
            comparison.limits(*tables, policy.confidence or LEVEL)[1],
        )
        factors.append(((limit - spread) / max(allowed - spread, allowed / 4)) ** 2)
    rows = float(f"{max(factors) * sample.group_rows.sum():.2g}")
    return (
        f"It would take about {rows:,.0f} rows of known group, and there are {sample.group_rows.sum():,.0f}. "
        + _smallest_group(policy.partitions(sample))
    )


def _why_not(frontier: Frontier) -> str:
    """Name the cause, and the nearest request that can be met."""
    policy, name = frontier.policy, frontier.policy.varied
    cause = f"No rule was found that meets {policy.described()} for {policy.criterion.name}."
    if (
        policy.confidence
        and frontier.has_rows
        and (plain := frontier.under(replace(policy, confidence=None))).is_met
    ):
        cause = f"These rows cannot show {policy.described()} for any rule that is not nearly constant. "
        cause += _rows_needed(frontier, plain)
    if policy.is_default and frontier.tightest <= DEFAULT_MAX_GAP:
        return f"{cause} The default bound also keeps four fifths, and max_gap={DEFAULT_MAX_GAP} does not."
    if frontier.tightest < 1:
        nearest = as_disparity(name, np.ceil(frontier.tightest * 1000) / 1000)
        return f"{cause} The nearest request that can be met is {name}={nearest:g}."
    if len(policy.bounds) > 1:
        return _why_not(frontier.under(replace(policy, max_gap=None)))  # the ratio is out of reach by itself
    if policy.selection_rate and policy.positive is not None:
        scores = frontier.in_use @ unconstrained_rule(frontier.sample, policy)
        sweep = Sweep(scores, policy.positive, frontier.sample.weights / frontier.sample.weights.sum())
        rate = sweep.outcomes(sweep.selecting(policy.selection_rate)).rates[0]
        if abs(rate - policy.selection_rate) > RATE_TOLERANCE:
            return f"{cause} Like rows get like decisions, so the nearest selection_rate is {rate:.3f}."
    return cause
