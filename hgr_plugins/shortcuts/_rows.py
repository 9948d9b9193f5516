"""Labelled features, in the form that the search and the head work on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._utils.codes import joint_codes
from hgr_plugins._utils.features import feature_values, rescale
from hgr_plugins._utils.grouping import Grouping
from hgr_plugins._utils.labels import number_classes
from hgr_plugins._utils.sample import Sample, read_fit
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.variable import DEFAULT_BINS, MAX_GROUPS, refuse_continuous


@dataclass(frozen=True)
class FeatureRows:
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

    @classmethod
    def read(cls, X: Any, y: Any, groups: Any, name: str, sample_weight: Any = None) -> "FeatureRows":
        sample = read_fit(X, y, groups, sample_weight, "categorical", attribute_name=name)
        x, (labels, classes), grouping = feature_values(sample.X), number_classes(sample.y), discrete(sample)
        copies = _copies(sample.X, x, labels, grouping.codes)
        first = np.unique(copies, return_index=True)[1]
        order = np.argsort(np.einsum("ij,j->i", x, np.cos(np.arange(x.shape[1])))[first], kind="stable")
        kept, positions = first[order], np.argsort(order)[copies]
        weights = np.bincount(positions, sample.weights / sample.weights.max()).astype(np.float64)
        weights /= weights.mean()
        x = x[kept].astype(np.float64, copy=False)
        centre, scale = rescale(x, weights)
        (labels, used), (codes, seen) = pd.factorize(labels[kept]), pd.factorize(grouping.codes[kept])
        table = grouping.table
        names = table.iloc[:, 0].to_numpy() if table.shape[1] == 1 else grouping.names()
        return cls(
            x, labels, codes, weights, positions, centre, scale, classes[used], names[seen], sample.X.columns
        )

    @classmethod
    def from_codes(cls, x: Floats, y: Codes, groups: Codes) -> "FeatureRows":
        """Take rows that are already checked and distinct."""
        x, weights = x.astype(np.float64), np.ones(len(y))
        (labels, classes), (codes, names) = pd.factorize(y), pd.factorize(groups)
        scaling, columns = rescale(x, weights), pd.RangeIndex(x.shape[1])
        return cls(x, labels, codes, weights, np.arange(len(y)), *scaling, classes, names, columns)

    def in_users_units(self, coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
        """Turn a linear map of ``x``, (features, outputs), into one of X, (outputs, features)."""
        coef = coef.T / self.scale
        return coef, intercept - coef @ self.centre


def discrete(sample: Sample) -> Grouping:
    """Return the domains, cues or groups. There may be hundreds, if they have rows to share."""
    if (attribute := sample.attribute) is None:
        return sample.groups()
    refuse_continuous(attribute.frame, attribute.name, "Bin it first.")
    grouping = attribute.groups(DEFAULT_BINS, sample.weights, most=np.inf)
    if (count := len(grouping.table)) > max(MAX_GROUPS, len(sample.weights) / 2):
        raise ValueError(f"{attribute.name} has {count} values in {len(sample.y)} rows. Is it an identifier?")
    return grouping


def _copies(frame: pd.DataFrame, x: np.ndarray, y: Codes, groups: Codes) -> Codes:
    """Give the copies of a row one number, so that they are neither new evidence nor in two folds."""
    rows = joint_codes(pd.util.hash_pandas_object(frame, index=False).to_numpy())
    some = x[np.unique(rows, return_index=True)[1][:1000]]
    # On a grid of few values, different cases have equal rows by chance.
    measured = sum(len(np.unique(column)) > len(some) / 2 for column in some.T) > 1
    return joint_codes(rows, y, groups) if measured and len(some) > 4 else np.arange(len(x))
