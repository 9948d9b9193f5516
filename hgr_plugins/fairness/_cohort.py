"""A classifier's training rows, numbered by class and by group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hgr_plugins._utils.codes import count_table
from hgr_plugins._utils.grouping import Grouping
from hgr_plugins._utils.labels import number_classes
from hgr_plugins._utils.sample import Sample
from hgr_plugins._utils.types import Codes, Floats

_MAX_TABLE_ENTRIES = 2000
_FINE_BINS = 20


@dataclass(frozen=True)
class Cohort:
    """Classes and groups are numbered in order of first appearance."""

    weights: Floats
    y: Codes
    labels: np.ndarray  # the user's label for each class number
    groups: Codes
    group_table: pd.DataFrame  # the attributes' values or ranges for each group number
    fine_groups: Codes  # the groups again, with continuous attributes cut finely

    @classmethod
    def of(cls, sample: Sample, n_bins: int) -> "Cohort":
        """Number the rows. Warn when they give nothing to constrain."""
        codes, classes = number_classes(sample.y)
        groups, table = sample.groups(n_bins)
        fine_groups = groups
        if sample.attribute and (n_quantities := len(sample.attribute.quantities())):
            fine_bins = max(n_bins, round(_FINE_BINS ** (1 / n_quantities)))
            fine_groups = sample.attribute.groups(fine_bins, sample.weights, most=np.inf).codes
        if len(classes) ** 2 * len(table) > _MAX_TABLE_ENTRIES:
            raise ValueError(
                f"y has {len(classes)} classes and sensitive_features {len(table)} group(s), but "
                f"classes² × groups must not exceed {_MAX_TABLE_ENTRIES}. Merge rare classes or groups."
            )
        if len(table) == 1:
            sample.warn_unconstrained()
        return cls(sample.weights, codes, classes, groups, table, fine_groups)

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    @property
    def n_groups(self) -> int:
        return len(self.group_table)

    @property
    def grouping(self) -> Grouping:
        return Grouping(self.groups, self.group_table)

    @property
    def cells(self) -> Codes:
        """The number of each row's (class, group) pair."""
        return self.y * self.n_groups + self.groups

    def table(self, decisions: Codes, weights: Floats | None = None, *, fine: bool = False) -> Floats:
        """Count the rows by ``[decision, class, group]``."""
        groups = self.fine_groups if fine else self.groups
        shape = (self.n_classes, self.n_classes, groups.max() + 1)
        return count_table((decisions, self.y, groups), shape, self.weights if weights is None else weights)
