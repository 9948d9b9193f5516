"""What a rule does on the out-of-fold rows, worked out from counts alone, so that a saved model can tell."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

from hgr_plugins._utils import Codes, Floats, count_table, sorted_rows
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._metrics._rates import group_rates, rate_variance, table_hgr
from hgr_plugins.fairness._policy._policy import Policy, is_zero_or_one

LEVEL = 0.95
Z = float(norm.isf((1 - LEVEL) / 2))
_FIRST_MEASURES = ["gap", "gap_low", "gap_high", "accuracy", "accuracy_low", "accuracy_high", "hgr"]
MEASURES = [*_FIRST_MEASURES, "balanced_accuracy", "recall"]  # the columns that every frontier has


class Counts(NamedTuple):
    """The tables are by ``[decision, class, group]``."""

    table: Floats
    squares: Floats  # of the weights
    fine: Floats  # with continuous attributes cut finely
    outcomes: Floats  # the weights and their squares by ``[decision, class]``, also where no group is known
    softness: float  # of the rule's probabilities

    @classmethod
    def of(cls, decisions: Codes, sample: CodedSample, softness: float = 0.0) -> "Counts":
        cells, shape = (decisions, sample.y), (sample.n_classes, sample.n_classes)
        outcomes = np.array([count_table(cells, shape, one) for one in (sample.weights, sample.squares)])
        return cls(*sample.tables(decisions), sample.fine_table(decisions), outcomes, softness)


def gap_interval(counts: Counts, sample: CodedSample, policy: Policy) -> tuple[float, float, float]:
    """Return the gap between the groups that hold the stated bound, and an interval that covers all."""
    comparison = policy.comparison(sample)
    gap = comparison.large_spread(counts.table, counts.squares)
    low, high, _ = comparison.uncertainty(counts.table, counts.squares, LEVEL)
    return gap, float(min(low, gap)), float(high)


def measure(counts: Counts, sample: CodedSample, policy: Policy) -> dict[str, float]:
    """Return one row of ``frontier_``."""
    (table, squares, fine), outcomes = counts[:3], counts.outcomes[0] / counts.outcomes[0].sum()
    accuracy, gaps = np.trace(outcomes), policy.comparison(sample)
    margin = Z * np.sqrt(rate_variance(accuracy, *counts.outcomes.sum(axis=(1, 2))))
    # Finer bins show more, but only where all groups are compared as they are.
    as_they_are = policy.intersections and gaps.groups[0].shape[1] == sample.n_groups
    views = replace(gaps, groups=[np.eye(fine.shape[-1])]).views(fine) if as_they_are else gaps.views(table)
    values = [
        *gap_interval(counts, sample, policy),
        *np.clip([accuracy, accuracy - margin, accuracy + margin], 0, 1),
        max(table_hgr(view, policy.criterion) for view in views),
    ]
    measures = dict(zip(_FIRST_MEASURES, values, strict=True))
    if policy.min_ratio:
        ratios = policy.comparison(sample, "min_ratio")
        high, low = 1 - ratios.limits(table, squares, LEVEL)
        ratio = 1 - ratios.large_spread(table, squares)
        measures |= {"ratio": ratio, "ratio_low": low, "ratio_high": max(high, ratio)}
    if policy.costs and policy.objective == "costs":
        measures["cost"] = np.sum(outcomes.T * policy.costs)
    if policy.positive is not None:
        measures["selection_rate"] = outcomes[policy.positive].sum()
    shares = outcomes.sum(axis=0)
    recalls = outcomes.diagonal() / np.where(shares > 0, shares, np.inf)
    positive = policy.positive
    if positive is None:
        positive = int(sample.labels.argmax() if is_zero_or_one(sample.labels.tolist()) else shares.argmin())
    return measures | {"balanced_accuracy": recalls[shares > 0].mean(), "recall": recalls[positive]}


def list_rates(counts: Counts, sample: CodedSample, policy: Policy) -> pd.DataFrame:
    """List each group's rates of the favourable class, by default the last, and the bound that it got."""
    positive = np.argsort(sample.labels)[-1] if policy.positive is None else policy.positive
    listed = []
    for part, bounds in zip(policy.partitions(sample), _bounds(counts, sample, policy), strict=True):
        table = counts.table @ part.members
        selected, true, both = table[positive].sum(0), table[:, positive].sum(0), table[positive, positive]
        everyone = table.sum(axis=(0, 1))
        with np.errstate(invalid="ignore"):
            rates = {
                "selection_rate": selected / everyone,
                "true_positive_rate": both / true,
                "false_positive_rate": (selected - both) / (everyone - true),
                "precision": both / selected,
            }
        groups = {"attribute": part.attribute, "group": part.grouping.names()}
        sizes = {"rows": part.rows.round().astype(int), "bounded": part.bounded}
        frame = pd.DataFrame(groups | sizes | rates).assign(bound=float(policy.varied != "min_ratio"))
        frame.loc[part.bounded, "bound"] = bounds
        listed.append(frame.iloc[sorted_rows(part.grouping.table)])
    return pd.concat(listed, ignore_index=True).assign(pos_label=sample.labels[positive])


def _bounds(counts: Counts, sample: CodedSample, policy: Policy) -> list[Floats]:
    """For each partition's bounded groups, return the bound between that group and a large one."""
    bounds = []
    for view, allowed in policy.comparison(sample, policy.varied).allowances(counts.table, counts.squares):
        if policy.varied == "min_ratio" and policy.min_ratio:
            pooled = group_rates(view.sum(axis=-1, keepdims=True), policy.criterion)[0]
            bounds.append(policy.min_ratio - (allowed / np.maximum(pooled, 1e-12))[:, -1].max(axis=0))
        else:
            bounds.append((1 if policy.max_gap is None else policy.max_gap) + allowed.max(axis=(0, 1)))
    return [one.clip(0, 1) for one in bounds]
