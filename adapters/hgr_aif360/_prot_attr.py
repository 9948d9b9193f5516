"""``prot_attr``: find the protected attributes in the index of X, in its columns, or as given."""

from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from hgr_plugins._input.columns import as_array, as_columns, check_lengths, check_same_order
from hgr_plugins._input.kinds import MAX_GUESSED_CATEGORIES

_REMEDY = (
    "Put the attribute in the index of X (in a Pipeline, keep it with set_output(transform='pandas')), name "
    "a column or give an array as prot_attr, or pass sensitive_features to fit."
)


def protected_attributes(
    X: Any, inputs: Any, prot_attr: Any, sensitive_features: Any, allow_missing: bool
) -> pd.DataFrame:
    """Return the attributes, with the index of ``inputs``, which is X as the fit reads it."""
    table = inputs if isinstance(inputs, pd.DataFrame) else pd.DataFrame(index=range(check_lengths(X=inputs)))
    if sensitive_features is not None:
        return _read_values(X, table.index, "sensitive_features", sensitive_features, allow_missing)
    if prot_attr is None:
        levels = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
        for level in levels:
            if level.name is None and (level.is_unique or level.nunique() > MAX_GUESSED_CATEGORIES):
                raise ValueError(f"prot_attr is None, but X has a plain index, not an attribute. {_REMEDY}")
        return table.index.to_frame(index=False).set_axis(table.index)

    # A list is several attributes, unless it is itself one value for each row.
    several = isinstance(prot_attr, list | tuple) and (
        len(prot_attr) != len(table) or is_list_like(as_array(prot_attr[0]))
    )
    columns = []
    for item in prot_attr if several else [prot_attr]:
        if is_list_like(item := as_array(item)):
            column = _read_values(X, table.index, "prot_attr", item, allow_missing)
        elif item in table.index.names:
            column = table.index.get_level_values(item).to_series()
        elif item in table.columns:
            column = table[item]
        else:
            raise ValueError(f"prot_attr names {item!r}, which is no index level or column of X. {_REMEDY}")
        columns.append(column.reset_index(drop=True))
    if not columns:
        raise ValueError("prot_attr is empty.")
    return pd.concat(columns, axis=1).set_axis(table.index)


def _read_values(X: Any, index: pd.Index, name: str, values: Any, allow_missing: bool) -> pd.DataFrame:
    frame = as_columns(values, name, allow_missing=allow_missing)
    check_lengths(**{"X": index, name: frame})
    check_same_order(X=X, **{name: values})
    return frame.set_axis(index)
