"""The one reader of X, y, the attribute and the weights."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial, singledispatch
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from hgr_plugins._input.columns import (
    as_array,
    as_column,
    as_columns,
    check_lengths,
    check_same_order,
    check_weights,
)
from hgr_plugins._input.encoding import as_table
from hgr_plugins._input.repeats import read_subjects
from hgr_plugins._input.spellings import Spellings, merge_spellings
from hgr_plugins._input.variable import DEFAULT_BINS, MAX_GROUPS, Grouping, Variable, refuse_continuous
from hgr_plugins._utils import Codes, Floats, Kinds, warn
from hgr_plugins.exceptions import OneGroupWarning

# The part of a sample that an argument fills, where a function has its own name for it.
_ROLES = {"U": "X", "proba": "X", "y_true": "y"}
_ROLES |= dict.fromkeys(["environments", "domains", "cues", "groups"], "sensitive_features")


@dataclass(frozen=True)
class Sample:
    """The rows of positive weight, checked and of one length. A part that was not given is None."""

    X: Any
    y: pd.Series
    attribute: Variable | None
    weights: Floats
    y_pred: pd.Series
    kept: np.ndarray  # a mask of the given rows, which marks these
    known: np.ndarray  # a mask of these rows, which marks those that ``attribute`` covers
    subjects: Codes | None  # as the user gave them
    spellings: dict[str, Spellings]  # those that were merged, by argument

    def attribute_table(self) -> pd.DataFrame | None:
        """Return the attributes of all rows, with missing values where they are unknown."""
        if self.attribute is None:
            return None
        return self.attribute.frame.set_axis(np.flatnonzero(self.known)).reindex(range(len(self.known)))

    def groups(self, n_bins: int = DEFAULT_BINS) -> Grouping:
        """Return the groups. Without an attribute, all rows are in one."""
        if self.attribute is None:
            return Grouping(np.zeros(len(self.weights), np.intp), pd.DataFrame({"group": [0]}))
        return self.attribute.groups(n_bins, self.weights[self.known])

    def warn_unconstrained(self) -> None:
        cause = "was not passed to fit" if self.attribute is None else "has only one group"
        warn(f"sensitive_features {cause}, so the fit is unconstrained.", OneGroupWarning)


def read_sample(
    arguments: Mapping[str, Any],
    sensitive_type: Kinds = None,
    *,
    optional: Collection[str] = (),
    partly_known: bool = False,
    read_X: Callable[[Any], Any] = as_table,
) -> Sample:
    """Check the arguments that hold a value for each row, which are matched by position.

    ``arguments`` has them by the caller's own names, which errors repeat. Only the weights, the subjects and
    those listed as ``optional`` may be None. ``read_X`` turns X into the form that the caller works on.
    An attribute that may be ``partly_known`` keeps only its complete rows.
    """
    readers: dict[str, Callable[[Any, str], Any]] = {
        "X": lambda X, _: read_X(X),
        "y": as_column,
        "y_pred": as_column,
        "sensitive_features": partial(as_columns, allow_missing=partly_known),
        "subjects": lambda subjects, _: read_subjects(subjects),
    }
    names = {_ROLES.get(name, name): name for name in arguments}
    parts = {
        role: read(arguments[names[role]], names[role])
        for role, read in readers.items()
        if role in names and not (arguments[names[role]] is None and names[role] in (*optional, "subjects"))
    }
    n_rows = check_lengths(**{names[role]: part for role, part in parts.items()})
    weights = check_weights(arguments.get("sample_weight"), n_rows)
    check_same_order(**arguments)
    if not (kept := weights > 0).all():
        parts, weights = {role: select_rows(part, kept) for role, part in parts.items()}, weights[kept]
    spellings = {}
    if labels := [role for role in ("y", "y_pred") if role in parts and parts[role].dtype.kind in "OU"]:
        # The true and the predicted labels must come to the same spelling.
        together = pd.concat([parts[role] for role in labels], keys=labels)
        together, spellings["y"] = merge_spellings(together.to_frame())
        if spellings["y"]:
            parts |= {role: together.iloc[:, 0][role].rename(parts[role].name) for role in labels}
    attribute, subjects = None, parts.get("subjects")
    known = np.ones(len(weights), dtype=bool)
    if "sensitive_features" in parts:
        frame, name = parts["sensitive_features"], names["sensitive_features"]
        if not (known := frame.notna().all(axis=1).to_numpy()).all():
            if not known.any():
                raise ValueError(f"{name} is missing in every row, so there are no groups to learn.")
            frame = frame[known].reset_index(drop=True).infer_objects()
        frame, spellings[name] = merge_spellings(frame)
        evidence = [parts[role] for role in ("X", "y", "y_pred") if role in parts]
        if not known.all():
            evidence = [select_rows(part, known) for part in evidence]
        people = None if subjects is None else subjects[known]
        attribute = Variable.read(
            frame, name, sensitive_type, "sensitive_type", evidence, subjects=people, is_attribute=True
        )
    X, y, y_pred = (parts.get(role) for role in ("X", "y", "y_pred"))
    merged = {name: found for name, found in spellings.items() if found}
    return Sample(X, y, attribute, weights, y_pred, kept, known, subjects, merged)


def read_fit(
    X: Any,
    y: Any,
    sensitive_features: Any = None,
    sample_weight: Any = None,
    sensitive_type: Kinds = None,
    *,
    subjects: Any = None,
    needs_y: bool = True,
    partly_known: bool = False,
    attribute_name: str = "sensitive_features",
    read_X: Callable[[Any], Any] = as_table,
) -> Sample:
    """Read the arguments of an estimator's ``fit``."""
    if y is None and needs_y:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    arguments = {"X": X, "y": y, attribute_name: sensitive_features, "sample_weight": sample_weight}
    sample = read_sample(
        arguments | {"subjects": subjects},
        sensitive_type,
        optional=["y", attribute_name],
        partly_known=partly_known,
        read_X=read_X,
    )
    if np.ndim(target := np.asarray(as_array(y))) == 2:
        column_or_1d(target, warn=True)  # scikit-learn's warning about y as a table
    return sample


def discrete_groups(sample: Sample) -> Grouping:
    """Return the domains, cues or groups. There may be hundreds, if they average two rows or more."""
    if (attribute := sample.attribute) is None:
        return sample.groups()
    refuse_continuous(attribute.frame, attribute.name, "Bin it first.")
    grouping = attribute.groups(DEFAULT_BINS, sample.weights, most=np.inf)
    if (count := len(grouping.table)) > max(MAX_GROUPS, len(sample.weights) / 2):
        raise ValueError(f"{attribute.name} has {count} values in {len(sample.y)} rows. Is it an identifier?")
    return grouping


@singledispatch
def select_rows(values: Any, kept: np.ndarray) -> Any:
    """Return the rows that a mask marks. ``_torch`` adds data sets to this."""
    return values[kept]
