"""Check and standardise tensors. Reading a value waits for the device, so a loop reads all of its at once."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._input.columns import as_array

ADVICE = "Lower the learning rate or rescale the inputs."


def as_matrix(values: Any, name: str, *, check_values: bool = True) -> Tensor:
    """Return finite values with one row for each row of the batch."""
    try:
        plain = values if isinstance(values, Tensor) else as_array(values)
        # torch cannot share a read-only or reversed array, and would take a Series by its labels.
        tensor = torch.as_tensor(
            plain if isinstance(plain, Tensor | list | tuple) else np.require(plain, None, ["C", "W", "E"])
        )
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{name} must be a tensor of numbers; give categories as codes. {error}") from error
    if not tensor.ndim or not tensor.numel() or tensor.is_complex():
        raise ValueError(
            f"{name} needs real numbers for one row or more; got {tensor.dtype}, shape {tuple(tensor.shape)}."
        )
    if check_values and tensor.is_floating_point() and not tensor.detach().abs().max().isfinite():
        raise ValueError(f"{name} has {(~tensor.isfinite()).sum()} NaN or infinite value(s).")
    return tensor.reshape(len(tensor), -1)


def as_features(values: Any, name: str, *, check_values: bool = True) -> Tensor:
    """Return a matrix that gradients can flow through, in single precision or better."""
    matrix = as_matrix(values, name, check_values=check_values)
    if not matrix.is_floating_point():
        raise ValueError(f"{name} must have a floating-point dtype; got {matrix.dtype}.")
    return matrix.to(torch.promote_types(matrix.dtype, torch.float32))


def as_cpu_matrix(values: Any, name: str) -> Tensor:
    """Return labels or attributes on the CPU, where their categories can be counted without waiting."""
    return as_matrix(values.detach().cpu() if isinstance(values, Tensor) else values, name)


def check_finite(values: Tensor, name: str) -> Tensor:
    if not values.isfinite().all():
        raise FloatingPointError(f"{name} is not finite: training has diverged and stopped. {ADVICE}")
    return values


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


def group_means(values: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    """Return each group's mean, and zero for a group without rows."""
    members = nn.functional.one_hot(groups, n_groups).to(values)
    return values @ members / members.sum(0).clamp(min=1)
