"""A detector's rate of false alarms in each group."""

from typing import Any

import pandas as pd
from scipy.stats import binomtest

from hgr_plugins._input.sample import read_sample
from hgr_plugins._utils import check_level


def false_alarm_report(
    detector: Any, X: Any, *, sensitive_features: Any, confidence_level: float = 0.95
) -> pd.DataFrame:
    """Return each group's ``rows``, ``alarms`` and ``rate``, with Wilson's interval from ``low`` to ``high``.

    Parameters
    ----------
    detector : fitted outlier detector
        Any whose ``predict`` gives −1 for an outlier.
    X : inliers that it was not fitted on
        The rows whose false alarms are counted.
    sensitive_features : one or several discrete columns
        Several are crossed.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.covariance import EllipticEnvelope
    >>> from hgr_plugins.outliers import false_alarm_report
    >>> detector = EllipticEnvelope(random_state=0).fit(np.random.default_rng(0).normal(size=(200, 1)))
    >>> X, group = np.array([[0], [0], [0], [5]]), ["a", "a", "b", "b"]
    >>> false_alarm_report(detector, X, sensitive_features=group)["rate"].to_dict()
    {'a': 0.0, 'b': 0.5}
    """
    arguments = {"X": X, "sensitive_features": sensitive_features}
    attribute = read_sample(arguments, "categorical", read_X=lambda X: X).attribute
    assert attribute
    attribute.unbinned_groups()  # refuses continuous columns, and too many groups
    flagged = pd.Series(detector.predict(X) == -1)
    report = flagged.groupby([column for column, _ in attribute.columns()], observed=True).agg(
        rows="size", alarms="sum", rate="mean"
    )
    report[["low", "high"]] = [
        tuple(binomtest(alarms, rows).proportion_ci(check_level(confidence_level), "wilson"))
        for alarms, rows in zip(report["alarms"], report["rows"], strict=True)
    ]
    return report
