"""The training rows, numbered by class and by group."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing, check_random_state

from hgr_plugins._input.labels import number_classes
from hgr_plugins._input.repeats import Repeats, squared_weights
from hgr_plugins._input.sample import Sample
from hgr_plugins._input.variable import Grouping
from hgr_plugins._utils import Codes, Floats, count_table
from hgr_plugins.fairness._membership import read_membership

_MAX_TABLE_ENTRIES = 2000  # classes² × groups
# A class copied this many times as often as another is oversampled. A rule of thumb; 1.5 does alike.
_OVERSAMPLED = 1.25
_BY_ROW = ("weights", "y", "groups", "fine_groups", "shares", "subjects")


@dataclass(frozen=True)
class CodedSample:
    """Classes and groups are numbered in order of first appearance. A continuous y has one class."""

    weights: Floats
    y: Codes
    labels: np.ndarray  # the user's label for each class number
    groups: Codes  # this and the next four are a ``Membership``
    group_table: pd.DataFrame
    fine_groups: Codes
    shares: Floats | None = None
    unmixing: Floats | None = None
    all_group_rows: Floats | None = None  # where these rows are only some of those that were given
    subjects: Codes | None = None  # unless every row is a subject of its own
    by_class: bool = False  # whether rates are compared within each class

    @classmethod
    def of(
        cls, sample: Sample, n_bins: int, group_probabilities: Any = None, *, classes: bool = True
    ) -> "CodedSample":
        """Number the rows. Warn when they give nothing to constrain."""
        codes, labels = np.zeros(len(sample.y), np.intp), np.zeros(1)
        if classes:
            codes, labels = number_classes(sample.y)
        coded = cls(sample.weights, codes, labels, *read_membership(sample, n_bins, group_probabilities))
        if coded.n_classes**2 * coded.n_groups > _MAX_TABLE_ENTRIES:
            raise ValueError(
                f"y has {len(labels)} classes and sensitive_features {coded.n_groups} group(s), but "
                f"classes² × groups must not exceed {_MAX_TABLE_ENTRIES}. Merge rare classes or groups."
            )
        return coded

    def without_copies(self, repeats: Repeats) -> "CodedSample":
        """Return the original rows, each with its subject and the mean weight of its copies."""
        weights = np.bincount(repeats.originals, self.weights, len(self.y)) / repeats.counts
        kept = replace(self, weights=weights, subjects=repeats.subjects)._rows(repeats.is_original)
        return replace(kept, subjects=None) if repeats.subjects.max() + 1 == len(kept.y) else kept

    def subset(self, rows: np.ndarray) -> "CodedSample":
        """Return some rows, with the sizes of the whole groups."""
        return self if rows.all() else replace(self._rows(rows), all_group_rows=self.group_rows)

    def without_rows(self) -> "CodedSample":
        return replace(self._rows(np.zeros(len(self.y), bool)), all_group_rows=self.group_rows)

    def _rows(self, rows: np.ndarray) -> "CodedSample":
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        return replace(self, **{name: values[rows] for name, values in by_row.items() if values is not None})

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    @property
    def n_groups(self) -> int:
        return len(self.group_table)

    @property
    def class_shares(self) -> Floats:
        return np.bincount(self.y, self.weights, self.n_classes) / self.weights.sum()

    @cached_property
    def counts_rows(self) -> bool:
        """Whether a table of the weights counts independent rows, and so equals that of their squares."""
        return self.subjects is None and self.shares is None and bool((self.weights == 1).all())

    @cached_property
    def squares(self) -> Floats:
        """The squared weights, from which sampling errors follow. A subject's rows count as one."""
        return squared_weights(self.weights, self.subjects, self.cells if self.by_class else self.groups)

    @property
    def known(self) -> np.ndarray:
        """Mark the rows whose group is known, or has probabilities."""
        if self.shares is None:
            return np.ones(len(self.y), dtype=bool)
        return np.count_nonzero(self.shares, axis=1) > 0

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
        """Add up the rows' weights, or with the power 2 their ``squares``, by ``[*codes, class, group]``."""
        codes, shape = (*codes, self.y), (*shape, self.n_classes)
        weights = self.weights if power == 1 else self.squares
        if self.shares is None:
            return count_table((*codes, self.groups), (*shape, self.n_groups), weights)
        entries = weights, np.ravel_multi_index(codes, shape), np.arange(len(weights) + 1)
        by_row = sparse.csc_array(entries, (np.prod(shape), len(weights)))
        return (by_row @ self.shares**power).reshape(*shape, -1)

    def table(self, decisions: Codes, power: int = 1) -> Floats:
        """Count the rows by ``[decision, class, group]``."""
        return self.without_negatives(self.count((decisions,), (self.n_classes,), power))

    def tables(self, decisions: Codes) -> tuple[Floats, Floats]:
        """Return that table, and the same of the ``squares``."""
        table = self.table(decisions)
        return table, table if self.counts_rows else self.table(decisions, 2)

    def without_negatives(self, tables: Floats) -> Floats:
        """Raise to zero the counts that unmixing makes negative. Each group's total of a decision stays."""
        if self.unmixing is None:
            return tables
        clipped, totals = tables.clip(min=0), tables.sum(axis=-2, keepdims=True).clip(min=0)
        return clipped * totals / np.maximum(clipped.sum(axis=-2, keepdims=True), np.finfo(float).tiny)

    def fine_table(self, decisions: Codes) -> Floats:
        """Count the same, with continuous attributes cut finely."""
        if self.fine_groups.max() < self.n_groups:
            return self.table(decisions)
        shape = (self.n_classes, self.n_classes, self.fine_groups.max() + 1)
        return count_table((decisions, self.y, self.fine_groups), shape, self.weights * self.known)


class Training(NamedTuple):
    """The rows of one fit, without copies."""

    X: Any  # clean, but not yet encoded
    y: pd.Series
    sample: CodedSample
    positions: Codes  # of these rows among those that the user gave
    repeats: Repeats  # of the rows of positive weight
    random: np.random.RandomState
    every_row: bool  # whether each row must be held out from some fit
    as_given: Any = None  # all of X, for a frozen model

    @classmethod
    def of(
        cls,
        given: Sample,
        coded: CodedSample,
        clean: Any,
        repeats: Repeats,
        random_state: Any,
        every_row: bool,
    ) -> "Training":
        """``coded`` numbers the rows that were ``given``, and ``clean`` is their X."""
        if coded.n_groups == 1 and not every_row:
            repeats = repeats._replace(originals=np.arange(len(coded.y)))  # copies are the user's weights
        rows, random = np.flatnonzero(repeats.is_original), check_random_state(random_state)
        y, positions = given.y.iloc[rows].reset_index(drop=True), np.flatnonzero(given.kept)[rows]
        training = cls(clean, y, coded.without_copies(repeats), positions, repeats, random, every_row)
        return training._replace(X=training.without_copies(clean))

    @property
    def n_copies(self) -> int:
        return len(self.repeats.originals) - len(self.y)

    def without_copies(self, X: Any) -> Any:
        return _safe_indexing(X, self.repeats.is_original) if self.n_copies else X

    def with_oversampling(self, weights: Floats | None) -> Floats | None:
        """Add to the learner's class weights those that the user has stated by copying a class's rows."""
        y = self.sample.y
        times = np.bincount(y, self.repeats.counts[self.repeats.is_original]) / np.bincount(y)
        if times.max() <= _OVERSAMPLED * times.min():
            return weights
        return times if weights is None else times * weights

    def for_all_rows(self, results: np.ndarray, kept: np.ndarray, of_others: Callable[[], Any]) -> np.ndarray:
        """Spread out-of-fold results over the rows as given. No model has seen those not ``kept``."""
        if kept.all():
            return results[self.repeats.index_among_originals]
        everything = of_others()
        everything[kept] = results[self.repeats.index_among_originals]
        return everything
