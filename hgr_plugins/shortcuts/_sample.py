"""Labelled features, in the form that the search and the head work on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hgr_plugins._input.cleaning import TableCleaner
from hgr_plugins._input.features import feature_values, rescale
from hgr_plugins._input.labels import number_classes
from hgr_plugins._input.sample import Sample, discrete_groups
from hgr_plugins._utils import Codes, Floats, first_rows, joint_codes


@dataclass(frozen=True)
class FeatureSample:
    """Distinct rows, in an order and with codes that depend on neither the user's order nor spelling."""

    x: Floats  # (X − centre) / scale
    y: Codes
    groups: Codes  # the domains, or the given cues
    weights: Floats  # of mean one
    positions: Codes  # of each of the user's rows among these
    centre: Floats
    scale: Floats
    classes: np.ndarray
    group_names: np.ndarray
    columns: pd.Index
    subjects: Codes | None = None  # unless every row is a subject of its own

    @classmethod
    def of(cls, sample: Sample, cleaner: TableCleaner) -> "FeatureSample":
        """Fit the cleaner, which makes identifiers constant, and merge the copies of a row."""
        feature_values(sample.X)  # raises unless X holds finite numbers
        (labels, classes), grouping = number_classes(sample.y), discrete_groups(sample)
        table, repeats = cleaner.fit_transform(sample, drop_attribute=False)
        x, copies = feature_values(table), repeats.index_among_originals
        first = first_rows(copies)
        # Sorted along an arbitrary fixed direction, the rows lose the order in which they came.
        order = np.argsort(np.einsum("ij,j->i", x, np.cos(np.arange(x.shape[1])))[first], kind="stable")
        kept, positions = first[order], np.argsort(order)[copies]
        weights = np.bincount(positions, sample.weights / sample.weights.max()).astype(np.float64)
        weights /= weights.mean()
        x = x[kept].astype(np.float64, copy=False)
        centre, scale = rescale(x, weights)
        (labels, used), (codes, seen) = pd.factorize(labels[kept]), pd.factorize(grouping.codes[kept])
        table = grouping.table
        names = table.iloc[:, 0].to_numpy() if table.shape[1] == 1 else grouping.names()
        subjects = joint_codes(repeats.subjects[kept])
        shared = subjects if subjects.max() + 1 < len(kept) else None
        classes, names, columns = classes[used], names[seen], sample.X.columns
        return cls(x, labels, codes, weights, positions, centre, scale, classes, names, columns, shared)

    @classmethod
    def from_codes(cls, x: Floats, y: Codes, groups: Codes) -> "FeatureSample":
        """Take rows that are already checked and distinct."""
        x, weights = x.astype(np.float64), np.ones(len(y))
        (labels, classes), (codes, names) = pd.factorize(y), pd.factorize(groups)
        scaling, columns = rescale(x, weights), pd.RangeIndex(x.shape[1])
        return cls(x, labels, codes, weights, np.arange(len(y)), *scaling, classes, names, columns)

    def in_users_units(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        """Turn a linear map of ``x``, (features, outputs), into one of X, (outputs, features)."""
        coef = coef.T / self.scale
        return coef, intercept - coef @ self.centre
