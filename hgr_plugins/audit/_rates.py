"""Each group's rates: for one decision, at every threshold of a score, and within its ranges."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import beta, norm

from hgr_plugins._utils.codes import count_table, quantile_bins
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.audit._divisions import Division
from hgr_plugins.audit._records import EMPTY, NO, YES
from hgr_plugins.fairness import INDEPENDENCE, SEPARATION, SUFFICIENCY, Criterion

_TAIL = 0.025
_MOST_THRESHOLDS = 1000
_CALIBRATION_BINS = 10
FEWEST_FOR_A_POINT = 30
# A rate is the share of one outcome in one of a criterion's strata.
_RATES = {
    "selection_rate": (INDEPENDENCE, 0, YES),
    "true_positive_rate": (SEPARATION, YES, YES),
    "false_positive_rate": (SEPARATION, NO, YES),
    "false_negative_rate": (SEPARATION, YES, NO),
    "precision": (SUFFICIENCY, YES, YES),
    "false_omission_rate": (SUFFICIENCY, NO, YES),
}


def group_table(
    division: Division, decided: Codes, labels: Codes, criteria: Sequence[Criterion]
) -> pd.DataFrame:
    """Return a row for each group. A rate that has no rows to be taken over is NaN."""
    counts = _counts(decided, 2, labels, division)
    fractions = _fractions(counts, criteria)
    rows = fractions["selection_rate"][1]
    if SUFFICIENCY in criteria:
        labelled = counts[:, :EMPTY].sum(axis=(0, 1))
        fractions["base_rate"] = counts[:, YES].sum(axis=0), labelled
    if SEPARATION in criteria:
        fractions["error_rate"] = counts[YES, NO] + counts[NO, YES], labelled
    worth = 1 / division.rows_a_subject
    fractions = {name: (part * worth, whole * worth) for name, (part, whole) in fractions.items()}
    columns = {"selection_rate": _exact_interval(*fractions["selection_rate"])}
    columns["impact_ratio"] = _ratio_interval(*fractions.pop("selection_rate"), division.compared)
    columns |= {name: _exact_interval(*fraction) for name, fraction in fractions.items()}
    head = {"attribute": division.name, "group": division.names, "rows": rows.astype(int)}
    values = {name: three[0] for name, three in columns.items()}
    ends = {
        f"{name}_{end}": three[i] for name, three in columns.items() for i, end in ((1, "low"), (2, "high"))
    }
    return pd.DataFrame(head | values | {"status": division.status} | ends)


def threshold_table(
    division: Division, score: Floats, labels: Codes, criteria: Sequence[Criterion]
) -> pd.DataFrame:
    """Return the compared groups' rates, and the gaps, when scores from each threshold up are selected."""
    bins = pd.factorize(quantile_bins(score, _MOST_THRESHOLDS), sort=True)[0]
    thresholds = pd.Series(score).groupby(bins).min().to_numpy()
    at_least = _counts(bins, len(thresholds), labels, division)[::-1].cumsum(axis=0)[::-1]
    counts = np.stack([at_least[0] - at_least, at_least], axis=1)[..., division.compared]
    rates = {}
    for name, (part, whole) in _fractions(counts, criteria).items():
        # Towards either end hardly anyone gets one of the decisions, and a rate among those is noise.
        fewest = FEWEST_FOR_A_POINT if _RATES[name][0] is SUFFICIENCY else 1
        rates[name] = _share(part, np.where(whole >= fewest, whole, 0))
    index = pd.MultiIndex.from_product([thresholds, division.names[division.compared]])
    table = pd.DataFrame(
        {name: rate.ravel() for name, rate in rates.items()}, index.set_names(["threshold", "group"])
    )
    by_threshold = table.groupby("threshold")
    spread = (by_threshold.max() - by_threshold.min()).where(by_threshold.count() > 1)
    gaps = spread.T.groupby(lambda name: f"{_RATES[name][0].name}_gap").max().T
    return table.join(gaps).reset_index().assign(attribute=division.name)


def calibration_table(division: Division, score: Floats, labels: Codes) -> pd.DataFrame:
    """Return the share of positive labels in each compared group and range of the score."""
    rows = pd.DataFrame({"group": division.codes, "score": score, "positive": labels})
    rows = rows.assign(bin=quantile_bins(score, _CALIBRATION_BINS))
    rows = rows[(labels != EMPTY) & division.compared[division.codes]]
    table = rows.groupby(["group", "bin"]).agg(
        rows=("score", "size"), mean_score=("score", "mean"), positive=("positive", "sum")
    )
    worth = 1 / division.rows_a_subject[table.index.get_level_values("group")]
    rate, low, high = _exact_interval(
        table.pop("positive").to_numpy() * worth, table["rows"].to_numpy() * worth
    )
    table = (
        table.assign(base_rate=rate, base_rate_low=low, base_rate_high=high).droplevel("bin").reset_index()
    )
    return table.assign(group=division.names[table["group"]], attribute=division.name)


def _counts(codes: Codes, n_codes: int, labels: Codes, division: Division) -> Floats:
    shape = (n_codes, EMPTY + 1, len(division.names))
    return count_table((codes, labels, division.codes), shape, np.ones(len(codes)))


def _fractions(counts: Floats, criteria: Sequence[Criterion]) -> dict[str, tuple[Floats, Floats]]:
    """Return each rate's numerator and denominator, from counts by ``[..., decision, label, group]``."""
    fractions = {}
    for name, (criterion, stratum, outcome) in _RATES.items():
        if criterion in criteria:
            table = criterion.stratify(counts[..., :EMPTY, :] if criterion.given else counts)[
                ..., stratum, :, :
            ]
            fractions[name] = table[..., outcome, :], table.sum(axis=-2)
    return fractions


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)


def _exact_interval(part: Floats, whole: Floats) -> Floats:
    """Return a rate, and the ends of Clopper and Pearson's interval."""
    low = np.where(part > 0, beta.ppf(_TAIL, part, whole - part + 1), 0)
    high = np.where(part < whole, beta.isf(_TAIL, part + 1, whole - part), 1)
    return np.where(whole > 0, [_share(part, whole), low, high], np.nan)


def _ratio_interval(selected: Floats, rows: Floats, compared: np.ndarray) -> Floats:
    """Return each rate over the highest compared one, with a normal interval for its logarithm."""
    rates = selected / rows
    best = np.where(compared, rates, -1).argmax()
    ratio = _share(rates, rates[best])
    # Half a row more keeps the interval finite where nobody is selected.
    logarithm, variance = np.log((selected + 0.5) / (rows + 0.5)), 1 / (selected + 0.5) - 1 / (rows + 1)
    margin = norm.isf(_TAIL) * np.sqrt(variance + variance[best]) * (np.arange(len(rows)) != best)
    low, high = np.exp(logarithm - logarithm[best] + [-margin, margin])
    return np.array([ratio, np.minimum(low, ratio), np.maximum(high, ratio)])
