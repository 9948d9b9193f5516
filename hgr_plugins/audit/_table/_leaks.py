"""Find the columns that were recorded after the outcome, and give the label away to any new model."""

from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import as_numbers, is_time
from hgr_plugins._input.kinds import is_continuous
from hgr_plugins._utils import Codes, Floats, quantile_bins

# Rules of thumb that decide which columns new models leave out. Halved or doubled, _RESTATES and _EXPECTED
# changed that for planted leaks in tables of 150 rows, and the others changed nothing. ``keep`` overrides
# them.
_MOST_ROWS, _ROWS_PER_BIN, _MOST_BINS = 20_000, 10, 255
# Shares of the label's variance that one column explains. The best column of Adult explains 0.21.
_RESTATES, _SUSPECT = 0.8, 0.5
_EXPECTED = 20  # the fewest rows of the other class that chance must put among the filled-in ones
_EXCEPTIONS = 0.02  # the share of those that may still be there


def leaking_columns(table: pd.DataFrame, y: np.ndarray) -> list[Any]:
    """Return the columns that restate the boolean label, or that are filled in for one outcome only.

    One that restates it shows that the table was made afterwards. Then also return what is filled in only
    when that column says yes, what explains half of the label, and the dates.
    """
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
    table, y = table.iloc[rows], y[rows]
    if not np.ptp(y.astype(int)):
        return []
    guesses = {name: _held_out_means(_value_codes(column), y) for name, column in table.items()}
    explained = {name: 1 - np.mean((y - guess) ** 2) / y.var() for name, guess in guesses.items()}
    restated = [guesses[name] > 0.5 for name in table if explained[name] >= _RESTATES]
    return [
        name
        for name, column in table.items()
        if (restated and (explained[name] >= _SUSPECT or is_time(column)))
        or any(_marks_one_outcome(column, outcome) for outcome in (y, *restated))
    ]


def _value_codes(column: pd.Series) -> Codes:
    """Number the values, or the ranges of a continuous column. Missing values are 0."""
    if not is_continuous(column):
        return pd.factorize(column)[0] + 1
    codes, known = np.zeros(len(column), np.intp), column.notna().to_numpy()
    n_bins = int(np.clip(known.sum() // _ROWS_PER_BIN, 2, _MOST_BINS))
    codes[known] = 1 + quantile_bins(as_numbers(column)[known], n_bins)
    return codes


def _held_out_means(codes: Codes, y: np.ndarray) -> Floats:
    """Return the leave-one-out mean label at each row's code, smoothed by one row of the overall mean."""
    return (np.bincount(codes, y)[codes] - y + y.mean()) / np.bincount(codes)[codes]


def _marks_one_outcome(column: pd.Series, outcome: np.ndarray) -> bool:
    """Tell whether a column is empty, or has its usual value, in all but some rows of the rarer outcome."""
    codes = pd.factorize(column)[0] + 1
    for marked in (codes > 0, codes != np.bincount(codes).argmax()):
        for other in (outcome, ~outcome):
            by_chance = marked.sum() * other.mean()
            is_common = other.mean() > 0.4  # under a half, since the outcomes may be about equally common
            if is_common and by_chance >= _EXPECTED and other[marked].sum() <= _EXCEPTIONS * by_chance:
                return True
    return False
