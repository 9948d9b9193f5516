"""Say where a policy cannot be met, or where the best rule that meets it is of little use."""

from dataclasses import replace

import numpy as np

from hgr_plugins._utils import Floats, warn
from hgr_plugins.exceptions import ConstantModelWarning, UnsuitableDataWarning
from hgr_plugins.fairness._metrics._constant_model import LOOSEN_THE_BOUND, warn_if_no_better
from hgr_plugins.fairness._policy._costs import balanced_weights, costs_of_weights
from hgr_plugins.fairness._policy._policy import DEFAULT_MAX_GAP, Policy, as_disparity
from hgr_plugins.fairness._rules._frontier import Frontier
from hgr_plugins.fairness._rules._measures import LEVEL, Counts
from hgr_plugins.fairness._rules._search import COLLAPSED, RATE_TOLERANCE, minority_share, unconstrained_rule
from hgr_plugins.fairness._rules._thresholds import ThresholdScan

_LEAST_KEPT = 0.5  # warn if a confidence leaves less of the lead over a constant rule; a rule of thumb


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
        frontier.refuse(_why_not(frontier))
    if not policy.selection_rate:  # which no constant rule could meet
        _warn_if_useless(frontier)
        if policy.confidence and frontier.has_rows:
            _warn_if_confidence_is_costly(frontier)
    return frontier.matrix()


def _losses(counts: Counts, policy: Policy) -> tuple[Floats, Floats, Floats, Floats]:
    """For each decision and class: the rule's loss, that of the best constant, the weight and its square.

    A default rule trades accuracy for recall, so it is judged by balanced accuracy.
    """
    weights, squares = counts.outcomes
    totals, costs = weights.sum(axis=0), policy.cost_table(len(weights))
    if policy.objective != "costs":
        rows = totals**2 / np.maximum(squares.sum(axis=0), np.finfo(float).tiny)
        class_weights = balanced_weights(totals, rows)
        costs = costs_of_weights(class_weights * totals.sum() / (class_weights @ totals))
    constant = np.broadcast_to(costs[:, (totals @ costs).argmin()], costs.shape)
    return costs.T.ravel(), constant.ravel(), weights.ravel(), squares.ravel()


def _warn_if_useless(frontier: Frontier) -> None:
    """Warn if the rule is nearly constant, or no better than a constant one."""
    policy = frontier.policy
    rules = frontier.matrix(), unconstrained_rule(frontier.sample, policy)
    varied, free = (minority_share(frontier.counts(one).outcomes[0][..., None]) for one in rules)
    remedy = LOOSEN_THE_BOUND
    if frontier.monotone:
        remedy += " The adjustment can read only the columns that the learner does not hold monotone."
    if varied <= COLLAPSED * free:
        warn(
            f"At {policy.described()} the rule is {'nearly ' if varied else ''}constant: it gives one "
            f"class to {1 - varied:.1%} of the rows. {remedy}",
            ConstantModelWarning,
        )
    else:
        warn_if_no_better_than_constant(frontier.counts(rules[0]), policy, remedy)


def warn_if_no_better_than_constant(counts: Counts, policy: Policy, remedy: str) -> None:
    losses, constant, weights, squares = _losses(counts, policy)
    warn_if_no_better(losses, constant, weights, policy.described(), remedy, squares)


def _lead(frontier: Frontier) -> float:
    """Return how much less the rule loses than the best constant one."""
    losses, constant, weights, _ = _losses(frontier.counts(frontier.matrix()), frontier.policy)
    return float(weights @ (constant - losses))


def _warn_if_confidence_is_costly(frontier: Frontier) -> None:
    plain = frontier.under(replace(frontier.policy, confidence=None))
    ours, theirs = _lead(frontier), (_lead(plain) if plain.is_met else 0)
    if theirs > 0 and ours < _LEAST_KEPT * theirs:
        warn(
            f"To show {frontier.policy.described()}, the rule keeps only {max(ours, 0) / theirs:.0%} of its "
            f"lead over a constant one. {_rows_needed(frontier, plain)}",
            UnsuitableDataWarning,
        )


def _rows_needed(frontier: Frontier, plain: Frontier) -> str:
    """Say how many rows the confidence would need, for the ``plain`` rule at half of the first bound."""
    policy, sample = frontier.policy, frontier.sample
    half = as_disparity(policy.varied, as_disparity(policy.varied, policy.bounds[policy.varied]) / 2)
    tables, factors = plain.counts(plain.matrix(half))[:2], [1.0]
    for name, value in policy.bounds.items():
        comparison, allowed = policy.comparison(sample, name), as_disparity(name, value)
        if allowed == 0:
            return f"No number of rows can show {name}={value:g}."
        spread = comparison.spread(tables[0])
        limit = comparison.limits(*tables, policy.confidence or LEVEL)[1]
        factors.append(((limit - spread) / max(allowed - spread, allowed / 4)) ** 2)
    rows = float(f"{max(factors) * sample.group_rows.sum():.2g}")
    smallest, name = min(
        (part.rows[i], part.grouping.describe_group(i))
        for part in policy.partitions(sample)
        for i in np.flatnonzero(part.bounded).tolist()
    )
    return (
        f"It would take about {rows:,.0f} rows of known group, and there are {sample.group_rows.sum():,.0f}. "
        f"The smallest group has {smallest:.0f} row(s): {name}."
    )


def _why_not(frontier: Frontier) -> str:
    """Name the cause, and the nearest request that can be met."""
    policy, name = frontier.policy, frontier.policy.varied
    cause = f"No rule was found that meets {policy.described()} for {policy.criterion.name}."
    if policy.confidence and frontier.has_rows:
        plain = frontier.under(replace(policy, confidence=None))
        if plain.is_met:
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
        scan = ThresholdScan(scores, policy.positive, frontier.sample.weights / frontier.sample.weights.sum())
        rate = scan.outcomes(scan.selecting(policy.selection_rate)).rates[0]
        if abs(rate - policy.selection_rate) > RATE_TOLERANCE:
            return f"{cause} Equal rows get equal decisions, so the nearest selection_rate is {rate:.3f}."
    return cause
