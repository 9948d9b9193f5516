"""Read a table and the roles of its columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import as_array, as_columns, is_fractional, is_numeric, is_text
from hgr_plugins._input.identifiers import is_identifier
from hgr_plugins._input.kinds import MAX_GUESSED_CATEGORIES, guess_kind, is_continuous
from hgr_plugins._input.recodings import recoded_columns
from hgr_plugins._input.repeats import find_subjects, group_codes
from hgr_plugins._input.spellings import merge_spellings
from hgr_plugins._input.variable import DEFAULT_BINS, MAX_GROUPS
from hgr_plugins._utils import Codes, Floats, first_rows, joint_codes
from hgr_plugins.audit._table._columns import check_size, find_columns, listed, placeholders
from hgr_plugins.audit._table._frequencies import expand_counts, refuse_counts
from hgr_plugins.audit._table._leaks import leaking_columns
from hgr_plugins.audit._table._outcomes import EMPTY, YES, Outcome, read_outcomes, read_score

_OUTCOMES = ("decision", "score", "label")


@dataclass(frozen=True)
class AuditSample:
    """A row for each case. A role that no column has is absent from ``roles``, and None here."""

    source: pd.DataFrame  # as it was given, for the steps that the page's code repeats
    table: pd.DataFrame  # with one spelling of each value
    origins: Codes  # the position of each row in the source
    weights: Floats  # how many people each row stands for
    subjects: Codes | None  # whose each row is, where rows repeat
    roles: dict[str, Any]  # the column of the label, the decision, the score, the count and the subject
    label: Outcome | None
    decision: Outcome | None
    score: Floats | None
    attributes: list[Any]
    given: list[Any]
    categorical: list[Any]
    keep: list[Any]
    others: list[Any]  # the columns without a role
    identifiers: list[Any]  # among those
    notes: list[str]

    def of_rows(self, kept: np.ndarray) -> "AuditSample":
        """Return the sample of the rows that a mask marks."""
        if kept.all():
            return self
        parts: dict[str, Any] = {"table": self.table[kept].reset_index(drop=True)}
        for name in ("origins", "weights", "subjects", "score", "label", "decision"):
            if isinstance(part := getattr(self, name), Outcome):
                parts[name] = part._replace(codes=part.codes[kept])
            elif part is not None:
                parts[name] = part[kept]
        return replace(self, **parts)

    @cached_property
    def recodings(self) -> list[Any]:
        """The columns that are the decision or the score in another form, such as the score's bands."""
        audited = [self.roles[role] for role in ("decision", "score") if role in self.roles]
        # Whatever the other columns are, a count's copies of one row agree in all of them.
        rows = first_rows(self.origins) if "count" in self.roles else slice(None)
        table = self.table.iloc[rows]
        others = table[[name for name in self.others if name not in self.identifiers + self.keep]]
        found = [name for one in audited for name in recoded_columns(others, table[[one]])]
        # A score may be computed from one continuous column, which is then a feature and no recoding.
        return [name for name in others if name in found and not is_continuous(others[name])]

    @cached_property
    def usable(self) -> list[Any]:
        return [name for name in self.others if name not in self.identifiers + self.recodings]

    @cached_property
    def leaks(self) -> list[Any]:
        """The columns that seem to have been recorded after the outcome."""
        if self.label is None:
            return []
        rows = np.flatnonzero(self.label.codes != EMPTY)
        if self.subjects is not None:
            rows = rows[first_rows(self.subjects[rows])]
        columns = [name for name in self.usable if name not in self.keep]
        return leaking_columns(self.table[columns].iloc[rows], self.label.codes[rows] == YES)

    def leak_notes(self) -> list[str]:
        note = (
            f"No new model reads {listed(self.leaks, most=None)}. They give the label away, or may have been "
            "recorded after the outcome. If one was known at the time, name it in keep=."
        )
        return [note] if self.leaks else []

    def column_notes(self) -> Iterator[str]:
        """Say what was assumed about the columns, and which option would settle it."""
        for name in self.attributes:
            if is_continuous(self.table[name]) and not is_fractional(self.table[name]):
                yield (
                    f"{name!r} is taken as continuous, and cut into at most {DEFAULT_BINS} ranges. If its "
                    f"numbers are codes, pass categorical={name!r}."
                )
        for name in self.usable:
            if name not in self.categorical and _is_text_with_many_numbers(self.table[name]):
                yield (
                    f"{name!r} holds numbers and also text, and is read as categories. If it is continuous, "
                    f"make all of it numbers. If not, pass categorical={name!r}."
                )
        if self.recodings:
            yield f"Left out as the decision or the score in another form: {listed(self.recodings)}."
        yield from self.leak_notes()

    def features(self, attribute: Any) -> list[Any]:
        """Return the columns for a model that must not read this attribute, in any coding."""
        usable = self.table[[name for name in self.usable if name not in self.leaks]]
        known = self.table[attribute].notna()
        copies = recoded_columns(usable[known], self.table.loc[known, [attribute]])
        return [name for name in usable if name not in copies]


def read_audit_sample(
    table: Any,
    attribute: Any,
    roles: dict[str, Any],
    *,
    positive: Any = None,
    label_positive: Any = None,
    given: Any = (),
    categorical: Any = (),
    ignore: Any = (),
    keep: Any = (),
) -> AuditSample:
    """Check the table once. ``roles`` names each role's column, or None."""
    source = _checked_frame(table)
    roles = {role: find_columns(source, [name], role)[0] for role, name in roles.items() if name is not None}
    attributes, given = find_columns(source, attribute, "attribute"), find_columns(source, given, "given")
    _check_roles(attribute, attributes, given, roles)
    named, notes = [*attributes, *roles.values()], list(source.attrs.get("hgr_notes", []))
    unused = [name for name in find_columns(source, ignore, "ignore") if name not in named + given]
    categorical = [name for name in find_columns(source, categorical, "categorical") if name not in unused]
    table = _readable_columns(source.drop(columns=unused), named + given, notes)
    for name in attributes:
        table[name] = _clean_attribute(table[name], notes)
    outcomes = list(dict.fromkeys(roles[role] for role in _OUTCOMES if role in roles))
    table = merge_spellings(table.drop(columns=outcomes))[0].join(table[outcomes])
    others = [name for name in table if name not in named]
    if "count" not in roles and roles.keys() & {"decision", "score"}:
        refuse_counts(table, attributes, outcomes, [name for name in others if name not in categorical])
    groups, y = [group_codes(table[[name]]) for name in attributes], joint_codes(table[outcomes[-1]])
    identifiers = [name for name in others if any(is_identifier(table[name], one, y) for one in groups)]
    table = table.astype(dict.fromkeys(categorical, "category"))

    if "count" in roles:
        origins, weights = expand_counts(table[roles["count"]])
        check_size(len(origins), table.shape[1])
        table = table.iloc[origins].reset_index(drop=True)
        subjects: Codes | None = np.arange(len(table))  # these are different people, however alike their rows
    else:
        subjects = _subject_codes(table, roles, attributes, identifiers, notes)
        origins, weights = np.arange(len(table)), np.ones(len(table))
    evidence = table[[*outcomes, *(name for name in others if name not in identifiers)]]
    for name in [name for name in attributes + given if _holds_codes(table[name], evidence, subjects)]:
        table[name] = table[name].astype("category")
        categorical.append(name)
    read = read_outcomes(table, roles, positive, label_positive, notes)
    return AuditSample(
        source=source,
        table=table,
        origins=origins,
        weights=weights,
        subjects=subjects,
        roles=roles,
        label=read.get("label"),
        decision=read.get("decision"),
        score=read_score(table[roles["score"]]) if "score" in roles else None,
        attributes=attributes,
        given=given,
        categorical=categorical,
        keep=find_columns(source, keep, "keep"),
        others=others,
        identifiers=identifiers,
        notes=notes,
    )


def _checked_frame(table: Any) -> pd.DataFrame:
    if not isinstance(table := as_array(table), pd.DataFrame):
        raise ValueError(f"table must be a DataFrame; got a {type(table).__name__}.")
    check_size(*table.shape)
    if table.columns.nlevels > 1:
        raise ValueError("table has several levels of column names. Give each column one name.")
    if table.columns.has_duplicates:
        raise ValueError(f"Several columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    return table.reset_index(drop=True)


def _check_roles(attribute: Any, attributes: list[Any], given: list[Any], roles: dict[str, Any]) -> None:
    """Raise if an attribute, the count or the subject has a second role."""
    if not attributes or set(attributes) & {*roles.values(), *given}:
        raise ValueError(f"attribute={attribute!r} must name one or more columns that have no other role.")
    if {"count", "subject"} <= roles.keys():
        raise ValueError("count= is for rows of several people, subject= for several rows of one: pass one.")
    for role in roles.keys() & {"count", "subject"}:
        if [*roles.values(), *given].count(roles[role]) > 1:
            raise ValueError(f"{role}={roles[role]!r} must name a column that has no other role.")


def _readable_columns(table: pd.DataFrame, named: list[Any], notes: list[str]) -> pd.DataFrame:
    """Convert to pandas' own types. A bad column is an error if it is ``named``, and else only a note."""
    columns = {}
    for name, column in table.items():
        if name not in named and column.dtype.kind == "f" and (infinite := column.abs() == np.inf).any():
            column = column.mask(infinite.fillna(False))
            notes.append(f"In {name!r}, {infinite.sum():,} infinite value(s) count as empty.")
        try:
            column = as_columns(column.to_frame(), "The table", allow_missing=True).iloc[:, 0]
            if column.dtype == object:
                column.unique()  # raises for lists and other values that cannot be compared
            columns[name] = column
        except (TypeError, ValueError) as error:
            if name in named:
                raise ValueError(f"{name!r} cannot be read: {error}") from error
            notes.append(f"{name!r} holds lists or the like, and is left out.")
    return pd.DataFrame(columns, copy=False)


def _clean_attribute(column: pd.Series, notes: list[str]) -> pd.Series:
    """Give each of an attribute's values one spelling, and empty the cells that say unknown."""
    if not is_text(column):
        return column
    name = column.name
    if unknown := placeholders(column.dropna().unique().tolist()):
        column = column.mask(column.isin(unknown)).infer_objects()
        notes.append(f"In {name!r}, {listed(unknown)} counts as unknown.")
    merged, changes = merge_spellings(column.to_frame())
    if changes:
        notes.append(f"In {name!r}, {listed(changes)} counts as {listed(dict.fromkeys(changes.values()))}.")
    return merged[name]


def _subject_codes(
    table: pd.DataFrame,
    roles: dict[str, Any],
    attributes: list[Any],
    identifiers: list[Any],
    notes: list[str],
) -> Codes | None:
    """Number each row's person, by the named column or by finding repeats. None means no row repeats."""
    if "subject" in roles:
        codes = pd.factorize(table[roles["subject"]])[0]
        subjects = joint_codes(np.where(codes < 0, -1 - np.arange(len(codes)), codes))
    else:
        keys = [name for name in identifiers if table[name].is_unique]  # which would tell copies apart
        subjects = find_subjects(table.drop(columns=[*attributes, *keys]), table[attributes]).subjects
    if subjects.max() + 1 == len(table):
        return subjects if "subject" in roles else None
    about = "" if "subject" in roles else "about "
    notes.append(
        f"The {len(table):,} rows are copies or repeated rows of {about}{subjects.max() + 1:,} people. "
        "The rates count every row, and the intervals and tests count each person once."
    )
    return subjects


def _is_text_with_many_numbers(column: pd.Series) -> bool:
    if is_numeric(column) or column.dtype == "category":
        return False
    values = pd.Series(column.dropna().unique()).astype(str)
    is_number = values.str.fullmatch(r"\s*[-+]?(0|[1-9]\d*)(\.\d+)?\s*")
    return bool(is_number.sum() > max(MAX_GUESSED_CATEGORIES, len(values) / 4))


def _holds_codes(column: pd.Series, evidence: pd.DataFrame, subjects: Codes | None) -> bool:
    """Tell whether many whole numbers are categories: most rows share one, or the other columns show it."""
    if not is_continuous(column) or is_fractional(column):
        return False
    sizes = column.value_counts()
    if len(sizes) <= MAX_GROUPS and 2 * sizes.iloc[0] > sizes.sum():
        return True
    others = evidence.drop(columns=column.name, errors="ignore")
    return guess_kind(column, [others], subjects=subjects) == "categorical"
