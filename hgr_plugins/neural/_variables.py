"""A batch's attribute or target, with the categorical columns told from the continuous ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._input.columns import as_numbers
from hgr_plugins._input.kinds import KINDS, guess_kind, stated_kinds
from hgr_plugins._input.sample import Sample
from hgr_plugins._input.variable import MAX_GROUPS
from hgr_plugins._torch.tensors import row_codes

ColumnKinds = str | Sequence[str] | None

_MAX_CATEGORIES = {"d": MAX_GROUPS, "y": 1000}


class BatchVariable(NamedTuple):
    """Either part can be absent. Both are on the CPU, since no gradient flows to them."""

    categories: Tensor | None  # the categorical columns, as given
    indicators: Tensor | None  # one column for each combination of them in this batch
    numbers: Tensor | None  # the continuous columns

    @classmethod
    def read(cls, matrix: Tensor, name: str, kinds: Sequence[str], dtype: torch.dtype) -> "BatchVariable":
        """Split a matrix by the kinds of its columns."""
        categories = indicators = numbers = None
        if columns := [j for j, kind in enumerate(kinds) if kind == "categorical"]:
            categories = matrix[:, columns]
            codes = row_codes(categories)
            check_category_count(int(codes.max()) + 1, name)
            indicators = F.one_hot(codes).to(dtype)
        if columns := [j for j, kind in enumerate(kinds) if kind == "continuous"]:
            numbers = matrix[:, columns].to(torch.promote_types(matrix.dtype, torch.int32))
            # Shift first, so that large values such as timestamps stay distinct in single precision.
            numbers = (numbers - numbers[0]).to(dtype)
        return cls(categories, indicators, numbers)


class AttributeTensor(NamedTuple):
    """An estimator's attribute as a penalty takes it: its continuous columns, and one column of codes."""

    values: Tensor
    kinds: list[str]

    @classmethod
    def of(cls, sample: Sample, *, sort: bool) -> "AttributeTensor | None":
        """Return None where there is nothing to penalise. Without ``sort``, codes go by first appearance."""
        if sample.attribute is None or not sample.groups(2).codes.any():
            return None
        columns = [as_numbers(column) for column in sample.attribute.continuous_columns()]
        kinds = ["continuous"] * len(columns)
        if (codes := sample.attribute.categories(sort=sort)) is not None:
            columns, kinds = [*columns, codes.astype(float)], [*kinds, "categorical"]
        return cls(torch.tensor(np.column_stack(columns)).squeeze(1), kinds)


def check_category_count(count: int, name: str) -> None:
    if count > (limit := _MAX_CATEGORIES[name]):
        raise ValueError(
            f"{name} has {count} categories, and the limit is {limit}. "
            f"Check that it is not an identifier, or pass {name}_type='continuous'."
        )


def column_kinds(matrix: Tensor, kinds: ColumnKinds, name: str, u: Tensor) -> list[str]:
    """Return each column's kind, as the user stated it or else as guessed from this batch and its ``u``."""
    stated = stated_kinds(kinds, range(matrix.shape[1]), f"{name}_type")
    return [kind or guess_kind(matrix[:, j].double().numpy(), [u]) for j, kind in enumerate(stated)]


def check_kinds(kinds: ColumnKinds, keyword: str) -> ColumnKinds:
    listed = kinds if isinstance(kinds, list | tuple) else [kinds]
    if kinds is not None and any(kind not in KINDS for kind in listed):
        raise ValueError(f"{keyword} must be one of {KINDS}, or a list of them; got {kinds!r}.")
    return kinds
