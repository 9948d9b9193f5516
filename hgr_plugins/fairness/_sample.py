"""The labels, groups and weights of a training set, checked and numbered."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins.core._criteria import count_table
from hgr_plugins.core._inputs import (
    MAX_GUESSED_CATEGORIES,
    Codes,
    Floats,
    Kinds,
    as_columns,
    as_numbers,
    check_count,
    check_lengths,
    check_weights,
    continuous_columns,
    describe,
    is_fractional,
    is_ordered_quantity,
    joint_codes,
    quantile_bins,
    read_classes,
    read_target,
    refuse_continuous,
)

MAX_GROUPS = 100
MAX_TABLE_ENTRIES = 2000
_MAX_NUMBERED_CLASSES = 30
DEFAULT_BINS = 5
_AUDIT_BINS = 20


class FairnessWarning(UserWarning):
    """A fit or a metric has a defined result, but not the one that its caller is likely to expect."""


@dataclass
class Sample:
    """The rows of positive weight, with classes and groups numbered in order of first appearance."""

    kept: np.ndarray  # which of the user's rows these are
    weights: Floats
    y: Codes
    labels: np.ndarray  # the user's label for each class number
    groups: Codes
    group_table: pd.DataFrame  # the attributes' values or ranges for each group number
    fine_groups: Codes  # the groups again, with continuous attributes cut finely

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    @property
    def n_groups(self) -> int:
        return len(self.group_table)

    @property
    def cells(self) -> Codes:
        """The number of each row's (class, group) pair."""
        return self.y * self.n_groups + self.groups

    def table(self, decisions: Codes, weights: Floats | None = None, *, fine: bool = False) -> Floats:
        """Count the rows by ``[decision, class, group]``."""
        groups = self.fine_groups if fine else self.groups
        shape = (self.n_classes, self.n_classes, groups.max() + 1)
        return count_table((decisions, self.y, groups), shape, self.weights if weights is None else weights)


def read_sample(
    X: Any,
    y: Any,
    sensitive_features: Any,
    sample_weight: Any,
    sensitive_type: Kinds = None,
    n_bins: int = DEFAULT_BINS,
) -> Sample:
    """Check the arguments of a classifier's ``fit``. Warn when they give it nothing to constrain."""
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    labels = read_target(y)
    attributes = None if sensitive_features is None else as_columns(sensitive_features, "sensitive_features")
    check_lengths(X=range(X.shape[0]), y=labels, sensitive_features=attributes)
    weights = check_weights(sample_weight, len(labels))
    kept = weights > 0
    weights, labels = weights[kept], labels[kept]

    codes, classes = number_classes(labels)
    stated = pd.DataFrame({"group": np.zeros(len(codes), int)}) if attributes is None else attributes[kept]
    kinds = None if attributes is None else sensitive_type
    groups, group_table = read_groups(stated, kinds, n_bins, weights)
    fine_groups = groups
    if n_continuous := sum(continuous_columns(stated, kinds, "sensitive_type")):
        fine_bins = max(n_bins, round(_AUDIT_BINS ** (1 / n_continuous)))
        fine_groups = joint_codes(*_discretise(stated, kinds, fine_bins, weights))
    if len(classes) ** 2 * len(group_table) > MAX_TABLE_ENTRIES:
        raise ValueError(
            f"y has {len(classes)} classes and sensitive_features {len(group_table)} group(s), but "
            f"classes² × groups must not exceed {MAX_TABLE_ENTRIES}. Merge rare classes or groups."
        )
    if len(group_table) == 1:
        warn_unconstrained(given=attributes is not None, stacklevel=3)
    return Sample(kept, weights, codes, classes, groups, group_table, fine_groups)


def warn_unconstrained(*, given: bool, stacklevel: int) -> None:
    """Warn that a fit has no groups to compare. ``stacklevel`` counts from the caller."""
    cause = "has only one group" if given else "was not passed to fit"
    warnings.warn(
        f"sensitive_features {cause}, so the fit is unconstrained.", FairnessWarning, stacklevel + 1
    )


def number_classes(labels: pd.Series) -> tuple[Codes, np.ndarray]:
    """Return each row's class number and each number's label, in order of first appearance."""
    codes, distinct = pd.factorize(labels)
    refuse_quantity(labels, "y")
    classes = read_classes(pd.Series(distinct))
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {distinct.tolist()[0]!r}, among the rows of positive weight."
        )
    return codes, classes


def looks_like_quantity(labels: pd.Series) -> bool:
    """Tell whether labels or decisions are amounts or scores rather than classes."""
    return is_fractional(labels) or (is_ordered_quantity(labels) and labels.nunique() > _MAX_NUMBERED_CLASSES)


def refuse_quantity(labels: pd.Series, name: str) -> None:
    """Raise rather than make one class of each value of a quantity."""
    if looks_like_quantity(labels):
        raise ValueError(
            f"Unknown label type: {name} looks continuous ({labels.nunique()} distinct numbers), but must "
            "hold classes. Bin or threshold it; if these are classes, pass them as text or as a category."
        )


def read_groups(
    attributes: pd.DataFrame, kinds: Kinds, n_bins: int, weights: Floats
) -> tuple[Codes, pd.DataFrame]:
    """Number the intersections of the attributes, with continuous ones cut at their quantiles."""
    columns = _discretise(attributes, kinds, check_count(n_bins, "n_bins", 2), weights)
    groups = joint_codes(*columns)
    if groups.max() >= MAX_GROUPS:
        raise ValueError(
            f"sensitive_features defines {groups.max() + 1} groups, and the limit is {MAX_GROUPS}. "
            "Check that it is not an identifier, merge rare groups, or use sensitive_type='continuous'."
        )
    first_rows = np.unique(groups, return_index=True)[1]
    return groups, pd.concat([column.iloc[first_rows] for column in columns], axis=1).reset_index(drop=True)


def _discretise(attributes: pd.DataFrame, kinds: Kinds, n_bins: int, weights: Floats) -> list[pd.Series]:
    columns = []
    continuous = continuous_columns(attributes, kinds, "sensitive_type")
    refuse_identifiers(attributes, kinds)
    for (label, column), is_continuous in zip(attributes.items(), continuous, strict=True):
        if is_continuous:
            values = as_numbers(column)
            bins = joint_codes(quantile_bins(values, n_bins, weights))
            ends = pd.Series(values).groupby(bins).agg(["min", "max"])
            ranges = np.array([f"{low:.15g} to {high:.15g}" for low, high in ends.to_numpy()], dtype=object)
            column = pd.Series(ranges[bins], name=label)
        columns.append(column.reset_index(drop=True))
    return columns


def refuse_identifiers(attributes: pd.DataFrame, kinds: Kinds) -> None:
    """Raise if a column of text or whole numbers, of no stated kind, has a different value in every row."""
    for label, column in attributes.items():
        guessed = kinds is None or (isinstance(kinds, dict) and label not in kinds)
        if (
            not guessed
            or len(column) <= MAX_GUESSED_CATEGORIES
            or is_fractional(column)
            or not column.is_unique
        ):
            continue
        remedy = (
            " If it is a quantity, pass sensitive_type='continuous'." if is_ordered_quantity(column) else ""
        )
        raise ValueError(
            f"{describe('sensitive_features', label)} has a different value in every row, so it looks like a "
            f"plain index or an identifier, not a protected attribute.{remedy}"
        )


def discrete_groups(frame: pd.DataFrame, name: str) -> Codes:
    """Number the distinct rows of columns that are taken as they are, never binned."""
    refuse_continuous(frame, name, "Bin it first.")
    codes = joint_codes(*(column for _, column in frame.items()))
    if codes.max() >= MAX_GROUPS:
        raise ValueError(
            f"{name} has {codes.max() + 1} values, and the limit is {MAX_GROUPS}. Is it an identifier?"
        )
    return codes
