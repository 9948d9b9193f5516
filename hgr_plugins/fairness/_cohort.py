"""The training rows, numbered by class and by group."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hgr_plugins._utils.codes import count_table
from hgr_plugins._utils.grouping import Grouping
from hgr_plugins._utils.labels import number_classes
from hgr_plugins._utils.sample import Sample
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._membership import read_membership

_MAX_TABLE_ENTRIES = 2000


@dataclass(frozen=True)
class Cohort:
    """Classes and groups are numbered in order of first appearance. For a quantity, there is one class."""

    weights: Floats
    y: Codes
    labels: np.ndarray  # the user's label for each class number
    groups: Codes  # this and the next three are a ``Membership``
    group_table: pd.DataFrame
    fine_groups: Codes
    shares: Floats | None = None
    all_group_rows: Floats | None = None  # where these rows are only some of those that were given

    @classmethod
    def of(
        cls, sample: Sample, n_bins: int, group_probabilities: Any = None, *, classes: bool = True
    ) -> "Cohort":
        """Number the rows. Warn when they give nothing to constrain."""
        codes, labels = (
            number_classes(sample.y) if classes else (np.zeros(len(sample.y), np.intp), np.zeros(1))
        )
        cohort = cls(sample.weights, codes, labels, *read_membership(sample, n_bins, group_probabilities))
        if cohort.n_classes**2 * cohort.n_groups > _MAX_TABLE_ENTRIES:
            raise ValueError(
                f"y has {len(labels)} classes and sensitive_features {cohort.n_groups} group(s), but "
                f"classes² × groups must not exceed {_MAX_TABLE_ENTRIES}. Merge rare classes or groups."
            )
        return cohort

    def subset(self, rows: np.ndarray) -> "Cohort":
        if rows.all():
            return self
        by_row = {name: getattr(self, name) for name in ("weights", "y", "groups", "fine_groups", "shares")}
        parts = {name: values[rows] for name, values in by_row.items() if values is not None}
        return replace(self, all_group_rows=self.group_rows, **parts)

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    @property
    def n_groups(self) -> int:
        return len(self.group_table)

    @property
    def known(self) -> np.ndarray:
        return np.ones(len(self.y), dtype=bool) if self.shares is None else self.shares.sum(axis=1) > 0

    @property
    def grouping(self) -> Grouping:
        return Grouping(self.groups[self.known], self.group_table)

    @property
    def group_rows(self) -> Floats:
        if self.all_group_rows is not None:
            return self.all_group_rows
        return np.bincount(self.groups).astype(float) if self.shares is None else self.shares.sum(axis=0)

    @property
    def cells(self) -> Codes:
        """The number of each row's (class, group) pair."""
        return self.y * self.n_groups + self.groups

    def count(self, codes: tuple[Codes, ...], shape: tuple[int, ...], power: int = 1) -> Floats:
        """Add up a power of the rows' weights by ``[*codes, class, group]``."""
        codes, shape, weights = (*codes, self.y), (*shape, self.n_classes), self.weights**power
        if self.shares is None:
            return count_table((*codes, self.groups), (*shape, self.n_groups), weights)
        entries = weights, np.ravel_multi_index(codes, shape), np.arange(len(weights) + 1)
        return (sparse.csc_array(entries, (np.prod(shape), len(weights))) @ self.shares**power).reshape(
            *shape, -1
        )

    def table(self, decisions: Codes, power: int = 1) -> Floats:
        """Count the rows by ``[decision, class, group]``."""
        return self.count((decisions,), (self.n_classes,), power)

    def fine_table(self, decisions: Codes) -> Floats:
        """Count the same, with continuous attributes cut finely."""
        if self.fine_groups.max() < self.n_groups:
            return self.table(decisions)
        shape = (self.n_classes, self.n_classes, self.fine_groups.max() + 1)
        return count_table((decisions, self.y, self.fine_groups), shape, self.weights * self.known)
