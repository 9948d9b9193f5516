"""The label and the weight of each class × group cell, and how other rows find their cell."""

from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import as_column, as_columns, as_numbers, check_lengths, check_same_order
from hgr_plugins._input.sample import Sample
from hgr_plugins._input.spellings import respell, usual_spellings
from hgr_plugins._stored import Stored
from hgr_plugins._utils.codes import sorted_rows
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._coded_sample import CodedSample


class CellWeights(Stored):
    """``cells`` has a row for each class and group: the attributes' values, and then the class."""

    def __init__(self, given: Sample, coded: CodedSample, labels: Codes, weights: Floats) -> None:
        """``coded`` numbers the rows that were ``given``."""
        groups = coded.group_table.iloc[np.tile(np.arange(coded.n_groups), 2)].reset_index(drop=True)
        self.cells = pd.concat([groups, pd.Series(coded.labels.repeat(coded.n_groups), name="class")], axis=1)
        self.labels, self.weights = coded.labels[labels], weights
        self.upper_ends = {}  # of the ranges of each continuous attribute, by its position
        for position, (column, continuous) in enumerate(given.attribute.columns() if given.attribute else []):
            if continuous:
                ranges = coded.group_table.iloc[coded.groups, position].cat.codes.to_numpy()
                self.upper_ends[position] = (
                    pd.Series(as_numbers(column)).groupby(ranges).max().to_numpy()[:-1]
                )

    def table(self) -> pd.DataFrame:
        found = pd.concat([self.cells, pd.DataFrame({"label": self.labels, "weight": self.weights})], axis=1)
        return found.iloc[sorted_rows(self.cells)].reset_index(drop=True)

    def of_rows(self, y: Any, sensitive_features: Any) -> tuple[np.ndarray, Floats]:
        attributes, classes = as_columns(sensitive_features, "sensitive_features"), as_column(y, "y")
        check_lengths(y=classes, sensitive_features=attributes)
        check_same_order(y=y, sensitive_features=sensitive_features)
        names = list(self.cells)[:-1]
        if attributes.shape[1] != len(names):
            raise ValueError(
                f"sensitive_features has {attributes.shape[1]} column(s), but the fit had {names}."
            )
        if set(attributes) == set(names):
            attributes = attributes[names]
        columns = [*(column for _, column in attributes.items()), classes]
        keys = pd.MultiIndex.from_arrays([self._as_in_fit(*one) for one in enumerate(columns)])
        cells = pd.MultiIndex.from_frame(self.cells.astype(object)).get_indexer(keys)
        if (cells < 0).any():
            raise ValueError(
                f"{(cells < 0).sum()} row(s) have a group or a class that the fit did not see, such as "
                f"{keys[cells.argmin()]}. Fit on a sample that holds every group."
            )
        return self.labels[cells], self.weights[cells]

    def _as_in_fit(self, position: int, column: pd.Series) -> Any:
        """Return a column's values in the spelling of the fit, or the ranges that they fall in."""
        known = self.cells.iloc[:, position]
        if position in self.upper_ends:
            return known.cat.categories[np.searchsorted(self.upper_ends[position], as_numbers(column))]
        return respell(column, usual_spellings(known))[0].astype(object)
