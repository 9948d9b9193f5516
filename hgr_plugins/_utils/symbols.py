"""Name each distinct row of a table by a number, so that a model can look it up without holding it."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_number

from hgr_plugins._utils.repeats import row_hashes


def symbol_hashes(X: pd.DataFrame) -> np.ndarray:
    """Return each row's number. Dtypes and the spelling of a missing value do not matter."""
    columns = []
    for _, column in X.items():
        codes, values = pd.factorize(column)
        spelt = np.array([*map(_spelt, values.tolist()), "missing"], dtype=object)
        columns.append(pd.util.hash_array(spelt)[codes])
    return row_hashes(pd.DataFrame(np.transpose(columns)))


def _spelt(value: Any) -> str:
    if is_number(value):
        return f"number {int(value) if float(value).is_integer() else float(value)}"
    return f"text {value}"
