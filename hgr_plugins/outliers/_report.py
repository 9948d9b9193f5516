"""Who bears a detector's false alarms."""

from typing import Any

import pandas as pd
from scipy.stats import binomtest

from hgr_plugins.core._inputs import as_columns, check_lengths, check_level, refuse_continuous
from hgr_plugins.fairness._sample import MAX_GROUPS


def false_alarm_report(
    detector: Any, X: Any, *, sensitive_features: Any, confidence_level: float = 0.95
) -> pd.DataFrame:
    """Return each group's ``rows``, ``alarms`` and ``rate``, with Wilson's interval from ``low`` to ``high``.

    Parameters
    ----------
    detector : fitted outlier detector
        Any whose ``predict`` gives −1 for an outlier.
    X : inliers that it was not fitted on
    sensitive_features : one or several discrete columns
        Several are crossed.
    """
    groups = as_columns(sensitive_features, "sensitive_features")
    refuse_continuous(groups, "sensitive_features", "Bin it first.")
    check_lengths(X=X, sensitive_features=groups)
    if (count := len(groups.drop_duplicates())) > MAX_GROUPS:
        raise ValueError(
            f"sensitive_features defines {count} groups, and the limit is {MAX_GROUPS}. Is it an identifier?"
        )
    flagged = pd.Series(detector.predict(X) == -1)
    report = flagged.groupby([column for _, column in groups.items()], observed=True).agg(
        rows="size", alarms="sum", rate="mean"
    )
    report[["low", "high"]] = [
        tuple(binomtest(alarms, rows).proportion_ci(check_level(confidence_level), "wilson"))
        for alarms, rows in zip(report["alarms"], report["rows"], strict=True)
    ]
    return report
