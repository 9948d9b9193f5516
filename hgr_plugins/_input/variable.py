"""A variable of one or more columns, each of a known kind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import (
    as_columns,
    as_numbers,
    check_lengths,
    check_same_order,
    describe_column,
    fill_with_median,
    is_fractional,
    is_numeric,
    is_time,
)
from hgr_plugins._input.kinds import MAX_GUESSED_CATEGORIES, guess_kind, stated_kinds
from hgr_plugins._input.repeats import Repeats, find_repeats, read_subjects
from hgr_plugins._input.spellings import merge_spellings
from hgr_plugins._utils import (
    Codes,
    Floats,
    Kinds,
    check_count,
    first_rows,
    joint_codes,
    quantile_bins,
    sorted_rows,
)

MAX_GROUPS = 100  # a size limit
DEFAULT_BINS = 5  # quintiles, by convention; the estimators' ``n_bins`` overrides it


class Grouping(NamedTuple):
    """Each row's group, numbered in order of first appearance, and the values or ranges of each group."""

    codes: Codes
    table: pd.DataFrame

    def sorted_table(self, with_rows: bool) -> pd.DataFrame:
        """Return the table in sorted order, optionally with a column that counts each group's ``rows``."""
        table = self.table.copy()
        if with_rows:
            table.insert(table.shape[1], "rows", np.bincount(self.codes), allow_duplicates=True)
        return table.iloc[sorted_rows(self.table)].reset_index(drop=True)

    def names(self) -> np.ndarray:
        """Return each group as text."""
        rows = self.table.itertuples(index=False)
        return np.array([", ".join(map(str, row)) for row in rows], dtype=object)

    def values(self) -> list[Any]:
        """Return each group as its attribute's own value, or where several are crossed as text."""
        return (self.table.iloc[:, 0] if self.table.shape[1] == 1 else self.names()).tolist()

    def describe_group(self, group: int) -> str:
        """Name one group in a message, with its attributes' names where they have any."""
        values = [(label, column.iloc[[group]].tolist()[0]) for label, column in self.table.items()]
        return ", ".join(
            f"{label}={value!r}" if isinstance(label, str) else repr(value) for label, value in values
        )


def as_ranges(column: pd.Series, n_bins: int, weights: Floats) -> pd.Series:
    """Return each row's range, as an ordered category."""
    values = as_numbers(column)
    bins = pd.factorize(quantile_bins(values, n_bins, weights), sort=True)[0]
    rows = pd.Series(values).groupby(bins).agg(["idxmin", "idxmax"]).to_numpy().ravel()
    ends = column.iloc[rows].astype(str).tolist() if is_time(column) else _format_ends(values[rows])
    ranges = [f"{low} to {high}" for low, high in zip(ends[::2], ends[1::2], strict=True)]
    return pd.Series(pd.Categorical.from_codes(bins, ranges, ordered=True), name=column.name)


def _format_ends(ends: Floats) -> list[str]:
    """Format the ranges' ends with three digits, or as many more as tell the ranges apart."""
    for digits in range(3, 18):
        texts = [
            np.format_float_positional(end, max(digits, len(f"{abs(end):.0f}")), fractional=False, trim="-")
            for end in ends
        ]
        if len(set(texts[::2])) == len(ends) // 2:
            break
    return texts


@dataclass(frozen=True)
class Variable:
    """The columns of one argument, and whether each is categorical or continuous."""

    name: str  # the argument that it came from
    frame: pd.DataFrame
    kinds: tuple[str, ...]

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        name: str,
        kinds: Kinds,
        keyword: str,
        evidence: Sequence[Any],
        *,
        subjects: Codes | None = None,
        is_attribute: bool = False,
    ) -> "Variable":
        """Settle each column's kind: by ``kinds``, the value of the argument ``keyword``, or by a guess.

        The guess looks at the ``evidence``, which is the other variables of the same rows.
        """
        stated, settled = stated_kinds(kinds, list(frame), keyword), []
        for (label, column), kind in zip(frame.items(), stated, strict=True):
            if kind is None and is_attribute:
                _refuse_identifier(column, describe_column(name, label), keyword)
            if kind == "continuous":
                try:
                    as_numbers(column)
                except (TypeError, ValueError) as error:
                    where = describe_column(keyword, label)
                    raise ValueError(f"{where} says 'continuous', but the values are not numbers.") from error
            settled.append(kind or guess_kind(column, evidence, subjects=subjects))
        return cls(name, frame, tuple(settled))

    def columns(self) -> list[tuple[pd.Series, bool]]:
        """Return each column, and whether it is continuous."""
        return [(self.frame.iloc[:, i], kind == "continuous") for i, kind in enumerate(self.kinds)]

    def complete_columns(self) -> Iterator[tuple[pd.Series, bool]]:
        """As ``columns``, but a continuous one with missing values is filled in and gets an indicator."""
        for column, continuous in self.columns():
            if continuous and column.hasnans:
                filled, missing = fill_with_median(column)
                yield filled, True
                yield missing, False
            else:
                yield column, continuous

    def continuous_columns(self) -> list[pd.Series]:
        return [column for column, continuous in self.columns() if continuous]

    def categories(self, *, sort: bool = False) -> Codes | None:
        """Number the combinations of the categorical columns, if there are any."""
        columns = [column for column, continuous in self.columns() if not continuous]
        if not columns:
            return None
        codes = joint_codes(*columns)
        if not sort:
            return codes
        values = pd.concat(columns, axis=1).iloc[first_rows(codes)]
        return np.argsort(sorted_rows(values.astype(object)))[codes]

    def groups(self, n_bins: int, weights: Floats, most: float = MAX_GROUPS) -> Grouping:
        """Cross all the columns, with the continuous ones cut at their quantiles."""
        check_count(n_bins, "n_bins", 2)
        columns = [
            as_ranges(one, n_bins, weights) if continuous else one for one, continuous in self.columns()
        ]
        codes = joint_codes(*columns)
        if codes.max() >= most:
            raise ValueError(
                f"{self.name} defines {codes.max() + 1} groups, and the limit is {most}. "
                "Check that it is not an identifier, merge rare groups, or use sensitive_type='continuous'."
            )
        first = first_rows(codes)
        return Grouping(codes, pd.concat([one.iloc[first].reset_index(drop=True) for one in columns], axis=1))

    def unbinned_groups(self) -> Codes:
        """Cross all the columns as they are, for a caller that has no way to bin them."""
        refuse_continuous(self.frame, self.name, "Bin it first.")
        codes = joint_codes(*(column for column, _ in self.columns()))
        if codes.max() >= MAX_GROUPS:
            raise ValueError(
                f"{self.name} has {codes.max() + 1} values, and the limit is {MAX_GROUPS}. "
                "Is it an identifier?"
            )
        return codes


def read_variables(
    x: tuple[Any, Kinds], y: tuple[Any, Kinds], given: tuple[Any, Kinds], subjects: Any = None
) -> tuple[list[Variable], Repeats]:
    """Read the arguments of a measure of dependence, each with its kinds. The third may be None.

    The variables hold no copies of rows. The repeats describe all the rows that were given.
    """
    stated = {"x": x, "y": y} | ({} if given[0] is None else {"given": given})
    frames = {
        name: merge_spellings(as_columns(values, name, allow_missing=True))[0]
        for name, (values, _) in stated.items()
    }
    people = read_subjects(subjects)
    check_lengths(**frames, subjects=people)
    check_same_order(x=x[0], y=y[0], given=given[0], subjects=subjects)
    variables = []
    for name, (_, kinds) in stated.items():
        others = [frame for other, frame in frames.items() if other != name]
        variables.append(Variable.read(frames[name], name, kinds, f"{name}_type", others, subjects=people))
    columns = [
        column if continuous else column.astype("category")
        for variable in variables
        for column, continuous in variable.columns()
    ]
    repeats = find_repeats(pd.concat(columns, axis=1, ignore_index=True), subjects=people)
    if not (kept := repeats.is_original).all():
        variables = [replace(one, frame=one.frame[kept].reset_index(drop=True)) for one in variables]
    return variables, repeats


def refuse_continuous(frame: pd.DataFrame, name: str, remedy: str) -> None:
    """Raise if a column holds many fractional values, which should not become a category each."""
    for label, column in frame.items():
        if is_fractional(column) and column.nunique() > MAX_GUESSED_CATEGORIES:
            raise ValueError(f"{describe_column(name, label)} is continuous, but must be discrete. {remedy}")


def _refuse_identifier(column: pd.Series, name: str, keyword: str) -> None:
    """Raise if an attribute has a different value in every row."""
    if len(column) > MAX_GUESSED_CATEGORIES and not is_fractional(column) and column.is_unique:
        remedy = f" If it is continuous, pass {keyword}='continuous'." if is_numeric(column) else ""
        raise ValueError(
            f"{name} has a different value in every row, so it looks like a plain index or an identifier, "
            f"not a protected attribute.{remedy}"
        )
