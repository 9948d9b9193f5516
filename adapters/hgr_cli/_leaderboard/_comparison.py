"""Compare methods on the same splits: which is the best, and which are beaten by it."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from hgr_cli._leaderboard._tasks import TEST_SHARE


def compare(scores: pd.DataFrame, eligible: pd.Series) -> pd.DataFrame:
    """Return each method's mean ``difference`` from the best, its 95% interval, and if it is ``unbeaten``.

    ``scores`` has a row for each method and a column for each split, and is NaN where a method did not run.
    The best has the highest mean among the ``eligible`` methods that ran on every split.

    Splits share rows, so the variance of a mean over J of them is (1/J + test rows/training rows) times their
    own (Nadeau and Bengio, 2003). The best was picked from these scores, so each interval holds against all
    of a method's rivals at once, by Bonferroni's inequality.
    """
    candidates = scores[eligible].dropna()
    best = candidates.mean(axis=1).idxmax() if len(candidates) else None
    differences = scores - (np.nan if best is None else scores.loc[best])
    splits, mean = differences.count(axis=1), differences.mean(axis=1)
    error = differences.std(axis=1) * np.sqrt(1 / splits + TEST_SHARE / (1 - TEST_SHARE))
    margin = error * stats.t.isf(0.025 / max((splits > 1).sum() - 1, 1), splits - 1)
    return pd.DataFrame(
        {"best": scores.index == best, "difference": mean, "low": mean - margin, "high": mean + margin}
    ).assign(unbeaten=eligible & (mean + margin >= 0))


def accuracy_at(rows: pd.DataFrame, gap: float) -> pd.Series | None:
    """Return each split's accuracy at the best mixture of two settings whose mean gap is within ``gap``.

    Deciding by one of two rules at random mixes their accuracies, and at worst their gaps.
    """
    by_split = rows.pivot(index=["method", "strength"], columns="seed", values=["accuracy", "gap"])
    accuracies, means = by_split["accuracy"].dropna(), by_split["gap"].dropna().mean(axis=1).to_numpy()
    mixtures = []
    for fair, other in product(np.flatnonzero(means <= gap), range(len(means))):
        share = (gap - means[fair]) / (means[other] - means[fair]) if means[other] > gap else 1
        mixtures.append((1 - share) * accuracies.iloc[fair] + share * accuracies.iloc[other])
    return max(mixtures, key=pd.Series.mean, default=None)
