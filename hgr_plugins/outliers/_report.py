"""Who bears a detector's false alarms."""

from typing import Any

import pandas as pd
from scipy.stats import binomtest

from hgr_plugins.core._inputs import as_columns, check_lengths, check_level
from hgr_plugins.fairness._sample import discrete_groups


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
    discrete_groups(groups, "sensitive_features")  # refuses quantities, and too many groups
    check_lengths(X=X, sensitive_features=groups)
    flagged = pd.Series(detector.predict(X) == -1)
    report = flagged.groupby([column for _, column in groups.items()], observed=True).agg(
        rows="size", alarms="sum", rate="mean"
    )
    report[["low", "high"]] = [
        tuple(binomtest(alarms, rows).proportion_ci(check_level(confidence_level), "wilson"))
        for alarms, rows in zip(report["alarms"], report["rows"], strict=True)
    ]
    return report
