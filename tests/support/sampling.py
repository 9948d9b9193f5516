"""Tolerances that follow from sampling error."""

import numpy as np
import pandas as pd

ERROR = 0.015  # two standard errors of a gap in selection rates, on 20,000 rows


def gap_tolerance(decided, groups, fitted_on):
    """Return two standard errors of the gap between two groups' rates of these decisions on new rows.

    The fit's own rows add to the error. ``fitted_on`` is their number, as a share of the new rows.
    """
    by_group = pd.Series(np.asarray(decided, float)).groupby(np.asarray(groups))
    return 2 * np.sqrt((by_group.var() / by_group.size()).sum() * (1 + 1 / fitted_on))
