"""The two rival penalties that smooth with a Gaussian kernel."""

from functools import reduce

import torch
from torch import Tensor

from hgr_plugins._torch.tensors import standardise
from hgr_plugins.fairness import Criterion
from hgr_plugins.neural._closed_form import contrasts, products
from hgr_plugins.neural._variables import BatchVariable

# The χ² grid: its half-width in standard deviations, its points on an axis, and its axes for a variable.
# Halved or doubled, the half-width moved a network's scores by up to 12 points, and the others moved nothing.
_REACH, _MAX_POINTS, _MAX_AXES = 2.5, 50, 2
_MAX_MMD_ROWS = 20_000  # the kernel matrix has the square of this many entries


def mmd(criterion: Criterion, u: Tensor, d: BatchVariable, y: BatchVariable | None) -> Tensor:
    """Return the squared MMD between each group and the whole batch, averaged over the rows' groups.

    With ``y`` the groups are compared within classes. For a continuous ``d`` this is the HSIC.
    """
    if len(u) > _MAX_MMD_ROWS:
        raise ValueError(f"u has {len(u)} rows, and the MMD's limit is {_MAX_MMD_ROWS} a batch.")
    z = standardise(u) / u.shape[1] ** 0.5
    norms = z.square().sum(1)
    kernel = torch.addmm(-norms[:, None] - norms, z, z.T, alpha=2).exp()
    groups = contrasts(d, y, u.device) / len(u)
    return (groups * (kernel @ groups)).sum()


def chi_squared(criterion: Criterion, u: Tensor, d: BatchVariable, y: BatchVariable | None) -> Tensor:
    """Return the χ² divergence of a kernel density estimate on a grid (Mary et al., 2019).

    A grid cannot span many axes, so a ``u`` of more than two columns is summed column by column.
    """
    variables = {"d": d} if y is None else {"d": d, "y": y}
    widths = {name: 0 if one.numbers is None else one.numbers.shape[1] for name, one in variables.items()}
    for name, width in widths.items():
        if width > _MAX_AXES:
            raise ValueError(f"{name} has {width} continuous columns; 'chi2' takes at most {_MAX_AXES}.")
    jointly = u.shape[1] <= _MAX_AXES
    n_axes = sum(widths.values()) + (u.shape[1] if jointly else 1)
    bandwidth = (len(u) * (n_axes + 2) / 4) ** (-1 / (n_axes + 4))  # Silverman's rule
    grid = torch.linspace(-_REACH, _REACH, min(_MAX_POINTS, int(2 * _REACH / bandwidth))).to(u)

    # The kernel is a product over axes, so it is evaluated along each and not at every point of the mesh.
    def along_axes(values: Tensor) -> Tensor:
        # Far tails are floored, since subnormal numbers slow a processor many times over.
        return ((standardise(values)[..., None] - grid).square() / (-2 * bandwidth**2)).clamp(min=-20).exp()

    def cells(one: BatchVariable | None) -> Tensor:
        if one is None:
            return u.new_ones(len(u), 1)
        axes = [] if one.numbers is None else along_axes(one.numbers.to(u)).unbind(1)
        return reduce(products, axes if one.indicators is None else [one.indicators.to(u), *axes])

    of_u = reduce(products, along_axes(u).unbind(1))[:, None] if jointly else along_axes(u)
    of_d = cells(d)
    table = torch.einsum("nju,nc->juc", of_u, products(of_d, cells(y))).unflatten(2, (of_d.shape[1], -1))
    if criterion.given == "decision":
        table = table.transpose(1, 3)  # the last axis is the condition
    table = table / table.sum((1, 2, 3), keepdim=True) + 1e-10
    expected = table.sum(1, keepdim=True) * table.sum(2, keepdim=True) / table.sum((1, 2), keepdim=True)
    return ((table - expected).square() / expected).sum()
