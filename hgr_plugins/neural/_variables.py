"""A batch's tensors, checked, with the categorical columns told from the continuous ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins.core._inputs import KINDS, MAX_GUESSED_CATEGORIES
from hgr_plugins.fairness._sample import MAX_GROUPS

ColumnKinds = str | Sequence[str] | None


def as_matrix(values: Any, name: str) -> Tensor:
    """Return finite values with one row for each row of the batch."""
    try:
        tensor = torch.as_tensor(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name} must be a tensor of numbers; give categories as codes. {error}") from error
    if not tensor.ndim or not tensor.numel() or tensor.is_complex():
        raise ValueError(
            f"{name} needs real numbers for one row or more; got {tensor.dtype}, shape {tuple(tensor.shape)}."
        )
    if tensor.is_floating_point() and not tensor.detach().abs().max().isfinite():
        raise ValueError(f"{name} has {(~tensor.isfinite()).sum()} NaN or infinite value(s).")
    return tensor.reshape(len(tensor), -1)


def as_features(values: Any, name: str) -> Tensor:
    """Return a matrix that gradients can flow through, in single precision or better."""
    matrix = as_matrix(values, name)
    if not matrix.is_floating_point():
        raise ValueError(f"{name} must have a floating-point dtype; got {matrix.dtype}.")
    return matrix.to(torch.promote_types(matrix.dtype, torch.float32))


def standardise(values: Tensor) -> Tensor:
    """Give each column mean 0 and variance 1. A constant column becomes zero, and so does its gradient."""
    shifted = values - values[0].detach()  # exactly zero where constant, which subtracting the mean is not
    size = shifted.detach().abs().amax(0)
    scaled = shifted / size.masked_fill(size == 0, torch.inf)
    return F.batch_norm(scaled, None, None, training=True, eps=1e-12)


def row_codes(columns: Tensor) -> Tensor:
    """Number the distinct rows from zero."""
    codes = columns[:, 0].unique(return_inverse=True)[1]
    for column in columns.T[1:]:
        codes = (codes * len(codes) + column.unique(return_inverse=True)[1]).unique(return_inverse=True)[1]
    return codes


class Variable(NamedTuple):
    """An attribute or a target. Either part can be absent."""

    categories: Tensor | None  # the categorical columns, as given
    indicators: Tensor | None  # one column for each combination of them in this batch
    numbers: Tensor | None  # the continuous columns

    @classmethod
    def read(cls, matrix: Tensor, name: str, kinds: Sequence[str], like: Tensor) -> "Variable":
        """Split a matrix by the kinds of its columns, in the dtype and on the device of ``like``."""
        categories = indicators = numbers = None
        if columns := [j for j, kind in enumerate(kinds) if kind == "categorical"]:
            categories = matrix[:, columns].to(like.device)
            codes = row_codes(categories)
            check_category_count(int(codes.max()) + 1, name)
            indicators = F.one_hot(codes).to(like)
        if columns := [j for j, kind in enumerate(kinds) if kind == "continuous"]:
            numbers = matrix[:, columns].to(torch.promote_types(matrix.dtype, torch.int32))
            # Shift first, so that large values such as timestamps stay distinct in single precision.
            numbers = (numbers - numbers[0]).to(like)
        return cls(categories, indicators, numbers)


def check_category_count(count: int, name: str) -> None:
    if count > MAX_GROUPS:
        raise ValueError(
            f"{name} has {count} categories, and the limit is {MAX_GROUPS}. "
            f"Check that it is not an identifier, or pass {name}_type='continuous'."
        )


def column_kinds(matrix: Tensor, kinds: ColumnKinds, keyword: str) -> list[str]:
    """Return each column's kind, by the user's word or else by a guess from this batch."""
    if kinds is None:
        return ["categorical" if _looks_categorical(column) else "continuous" for column in matrix.T]
    stated = [kinds] * matrix.shape[1] if isinstance(kinds, str) else list(kinds)
    if len(stated) != matrix.shape[1]:
        raise ValueError(f"{keyword} lists {len(stated)} kinds for {matrix.shape[1]} columns.")
    return stated


def check_kinds(kinds: ColumnKinds, keyword: str) -> ColumnKinds:
    listed = kinds if isinstance(kinds, list | tuple) else [kinds]
    if kinds is not None and any(kind not in KINDS for kind in listed):
        raise ValueError(f"{keyword} must be one of {KINDS}, or a list of them; got {kinds!r}.")
    return kinds


def _looks_categorical(column: Tensor) -> bool:
    whole = not (column.is_floating_point() and column.frac().any())
    return whole and len(column.unique()) <= most_categories(len(column))


def most_categories(n_rows: int) -> int:
    """Return how many distinct numbers still pass for categories. Ten ages in ten rows do not."""
    return min(MAX_GUESSED_CATEGORIES, max(4, n_rows // 2))
