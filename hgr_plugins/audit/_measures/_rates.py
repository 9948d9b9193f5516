"""Each group's rates: for one decision, at every threshold of a score, and within its ranges."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._utils import Codes, Floats, count_table, quantile_bins
from hgr_plugins.audit._table._cases import Cases
from hgr_plugins.audit._table._columns import FEWEST_SHOWN
from hgr_plugins.audit._table._groupings import AuditGrouping
from hgr_plugins.audit._table._outcomes import EMPTY, YES
from hgr_plugins.fairness import INDEPENDENCE, SEPARATION, SUFFICIENCY, Criterion, rate_limits

# These only shape the curves, and templates/method.html quotes them.
_MOST_THRESHOLDS = 1000
_CALIBRATION_BINS, _CALIBRATION_TAIL = 10, 0.025  # deciles, with 95% intervals
FEWEST_FOR_A_POINT = 30  # people; a rule of thumb

_DECISION, _LABEL = np.indices((2, EMPTY + 1))
_SELECTED, _POSITIVE, _LABELLED = _DECISION == YES, _LABEL == YES, _LABEL != EMPTY


class Rate(NamedTuple):
    """The share of some cases among others. Both are marked in a table by ``[decision, label]``."""

    counted: np.ndarray
    among: np.ndarray
    criterion: Criterion  # without which it cannot be measured

    def of(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        """Mark the cases that it is taken over, and those that it counts."""
        return self.among[cases.decided, cases.labels], self.counted[cases.decided, cases.labels]


RATES = {
    "selection_rate": Rate(_SELECTED, np.ones_like(_SELECTED), INDEPENDENCE),
    "true_positive_rate": Rate(_SELECTED, _POSITIVE, SEPARATION),
    "false_positive_rate": Rate(_SELECTED, _LABELLED & ~_POSITIVE, SEPARATION),
    "false_negative_rate": Rate(~_SELECTED, _POSITIVE, SEPARATION),
    "precision": Rate(_POSITIVE, _LABELLED & _SELECTED, SUFFICIENCY),
    "false_omission_rate": Rate(_POSITIVE, _LABELLED & ~_SELECTED, SUFFICIENCY),
    "base_rate": Rate(_POSITIVE, _LABELLED, SUFFICIENCY),
    "error_rate": Rate(_SELECTED != _POSITIVE, _LABELLED, SEPARATION),
}


def compared_rates(criterion: Criterion, adverse: bool) -> list[str]:
    """Return the rates that a criterion compares. The first error is the one that harms a person."""
    errors = ["false_negative_rate", "false_positive_rate"]
    errors = errors[::-1] if adverse else errors
    by_condition = {"class": errors, "positive": errors[:1], "decision": ["precision", "false_omission_rate"]}
    return by_condition[criterion.given] if criterion.given else ["selection_rate"]


def measure_rate(rate: Rate, grouping: AuditGrouping, cases: Cases, counts: Floats) -> tuple[Floats, Floats]:
    """Return each group's rate, which is 0 over no rows, and the people that it is taken over."""
    return _shares(rate, counts)[0], cases.people(grouping.codes, len(grouping.names), rate.of(cases)[0])


def shown_limits(rates: Floats, people: Floats, tail: float) -> Floats:
    """Stack the lower limits, the rates and the upper limits, with NaN for too few people."""
    return np.where(people >= FEWEST_SHOWN, rate_limits(rates, people, tail), np.nan)


def threshold_table(grouping: AuditGrouping, cases: Cases) -> pd.DataFrame:
    """Return the compared groups' rates, and the gaps, when scores from each threshold up are selected."""
    assert cases.score is not None
    bins = pd.factorize(quantile_bins(cases.score, _MOST_THRESHOLDS), sort=True)[0]
    thresholds = pd.Series(cases.score).groupby(bins).min().to_numpy()
    at_least = case_counts(bins, len(thresholds), grouping, cases)[::-1].cumsum(axis=0)[::-1]
    counts = np.stack([at_least[0] - at_least, at_least], axis=1)[..., grouping.compared]
    people_per_row = grouping.people[grouping.compared] / grouping.rows[grouping.compared]
    rates = {}
    for name, rate in list(RATES.items())[:-2]:  # the last two belong to no criterion's gap
        if rate.criterion in cases.criteria:
            # Towards either end hardly anyone gets one of the decisions, and a rate among those is noise.
            fewest = FEWEST_FOR_A_POINT if rate.criterion is SUFFICIENCY else FEWEST_SHOWN
            shares, rows = _shares(rate, counts)
            rates[name] = np.where(rows * people_per_row >= fewest, shares, np.nan).ravel()
    index = pd.MultiIndex.from_product([thresholds, grouping.names[grouping.compared]])
    table = pd.DataFrame(rates, index.set_names(["threshold", "group"]))
    by_threshold = table.groupby("threshold")
    spread = (by_threshold.max() - by_threshold.min()).where(by_threshold.count() > 1)
    gaps = spread.T.groupby(lambda name: f"{RATES[name].criterion.name}_gap").max().T
    return table.join(gaps).reset_index().assign(attribute=grouping.name)


def calibration_table(grouping: AuditGrouping, cases: Cases) -> pd.DataFrame:
    """Return the share of positive labels in each compared group and range of the score."""
    assert cases.score is not None
    n_cells = len(grouping.names) * _CALIBRATION_BINS
    cells = grouping.codes * _CALIBRATION_BINS + quantile_bins(cases.score, _CALIBRATION_BINS, cases.weights)
    rows = (cases.labels != EMPTY) & grouping.compared[grouping.codes]
    people = cases.people(cells, n_cells, rows)
    shown = np.flatnonzero(people >= FEWEST_SHOWN)
    sizes, scores, positives = (
        np.bincount(cells, cases.weights * rows * values, n_cells)[shown]
        for values in (1, cases.score, cases.labels)
    )
    low, rate, high = rate_limits(np.minimum(positives / sizes, 1), people[shown], _CALIBRATION_TAIL)
    head = {"attribute": grouping.name, "group": grouping.names[shown // _CALIBRATION_BINS]}
    figures = {"rows": sizes.round().astype(int), "mean_score": scores / sizes}
    return pd.DataFrame(head | figures | {"base_rate": rate, "base_rate_low": low, "base_rate_high": high})


def case_counts(codes: Codes, n_codes: int, grouping: AuditGrouping, cases: Cases) -> Floats:
    """Count the cases by ``[code, label, group]``."""
    shape = (n_codes, EMPTY + 1, len(grouping.names))
    return count_table((codes, cases.labels, grouping.codes), shape, cases.weights)


def _shares(rate: Rate, counts: Floats) -> tuple[Floats, Floats]:
    """Return a rate and the rows that it is taken over, from counts by ``[..., decision, label, group]``."""
    part, whole = (counts[..., cells, :].sum(axis=-2) for cells in (rate.counted & rate.among, rate.among))
    return part / np.where(whole > 0, whole, 1), whole
