"""The soft-HGR maximum over fixed bases, which is a ridge regression.

The best critic is found outside the graph. It is a maximum, so holding it fixed leaves the gradient exact.
Wigglier functions have smaller amplitudes and the ridge falls as 1/n, so larger batches resolve finer detail.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from hgr_plugins._torch.tensors import standardise
from hgr_plugins._utils import Floats
from hgr_plugins.fairness import Criterion
from hgr_plugins.neural._variables import BatchVariable

# The bases were chosen on Communities and Crime (docs/results/neural.md). They set the penalty's values.
# Halved or doubled, they moved a network's scores by a point at most.
_PRIOR_ROWS = 4  # the ridge, as a number of rows
_MIN_RIDGE = 1e-5  # for each feature; below it a single-precision Gram matrix may not factorise
_NARROW, _MAX_DIRECTIONS = 8, 32  # the most columns that get waves of their own; the most oblique waves
_MAX_FUNCTIONS = 10_000  # columns of a basis
_INTERACTION = 0.1  # damps products with a continuous condition, which in a small batch mostly fit noise


@cache
def _waves(width: int) -> tuple[Floats, Floats]:
    """Return frequency vectors in columns, and amplitudes. Wide inputs have only the oblique waves."""
    axes = np.kron([1.0, 2.0, 3.0], np.eye(width)) if width <= _NARROW else np.empty((width, 0))
    oblique = np.random.RandomState(0).normal(size=(width, min(8 * (width - 1), _MAX_DIRECTIONS)))
    oblique *= np.geomspace(1, 3, oblique.shape[1]) / np.linalg.norm(oblique, axis=0)
    frequencies = np.hstack([axes, oblique])
    return frequencies, np.tile(1 / np.linalg.norm(frequencies, axis=0), 2)


def smooth_basis(z: Tensor) -> Tensor:
    """Return centred functions of standardised columns: themselves, and sines and cosines of them."""
    frequencies, amplitudes = (z.new_tensor(part) for part in _waves(z.shape[1]))
    angles = z @ frequencies
    parts = [z, torch.cat([angles.cos(), angles.sin()], 1) * amplitudes]
    basis = torch.cat(parts if z.shape[1] <= _NARROW else [*parts, z.cos()], 1)
    return basis - basis.mean(0)


def _normal_scores(values: Tensor) -> Tensor:
    """Replace each value by the normal quantile of its rank in its column. Ties share their mean rank."""
    columns = values.T.contiguous()
    ordered = columns.sort().values
    twice_rank = torch.searchsorted(ordered, columns) + torch.searchsorted(ordered, columns, right=True)
    return torch.special.ndtri(twice_rank.T.to(values) / (2 * len(values)))


def products(first: Tensor, second: Tensor) -> Tensor:
    """Multiply every column of one matrix by every column of another."""
    if (count := first.shape[1] * second.shape[1]) > _MAX_FUNCTIONS:
        raise ValueError(
            f"u, d and y together need {count} functions, and the limit is {_MAX_FUNCTIONS}. "
            "Penalise fewer columns, merge rare categories, or use critic='neural'."
        )
    return (first[:, :, None] * second[:, None, :]).flatten(1)


def _with_constant(basis: Tensor) -> Tensor:
    return torch.nn.functional.pad(basis, (1, 0), value=1)


def fixed_basis(variable: BatchVariable, device: torch.device, amplitude: float = 1) -> Tensor:
    """Return centred functions of an attribute or a target. They depend on its ranks alone."""
    basis = None if variable.numbers is None else amplitude * smooth_basis(_normal_scores(variable.numbers))
    if variable.indicators is not None:
        groups = variable.indicators * variable.indicators.mean(0).rsqrt()
        basis = groups if basis is None else products(groups, _with_constant(basis))
        basis = basis - basis.mean(0)
    assert basis is not None
    return basis.to(device)


def _gram_root(features: Tensor, ridge: float, n_rows: int) -> Tensor:
    """Return the Cholesky factor of the ridged Gram matrix of the columns."""
    gram = features.T @ features
    gram.diagonal().add_(ridge * n_rows)
    factor, failed = torch.linalg.cholesky_ex(gram)  # the plain form waits for the device, in order to raise
    return factor.masked_fill(failed > 0, torch.nan)


def _ridge(features: Tensor, prior_rows: float) -> float:
    return max(prior_rows / len(features), _MIN_RIDGE * features.shape[1])


def _whiten(basis: Tensor) -> Tensor:
    factor = _gram_root(basis, _ridge(basis, _PRIOR_ROWS), len(basis))
    return torch.linalg.solve_triangular(factor.T, basis, upper=True, left=False) * math.sqrt(len(basis))


@torch.no_grad()
def regress(features: Tensor, targets: Tensor, ridge: float) -> Tensor:
    """Return the weights of a ridge regression without an intercept. No gradient flows through them."""
    n_rows, width = features.shape
    if width > n_rows:  # the dual form, so that the cost is never cubic in the width
        return features.T @ torch.cholesky_solve(targets, _gram_root(features.T, ridge, n_rows))
    return torch.cholesky_solve(features.T @ targets, _gram_root(features, ridge, n_rows))


def _explained(features: Tensor, targets: Tensor, ridge: float) -> Tensor:
    """Return half the variance of whitened targets that the features explain: the soft-HGR maximum."""
    weights = regress(features, targets, ridge)
    fitted = features @ weights
    return (fitted * (targets - fitted / 2)).sum() / len(targets) - ridge / 2 * weights.square().sum()


def contrasts(d: BatchVariable, given: BatchVariable | None, device: torch.device) -> Tensor:
    """Return whitened functions of ``d``, or of ``d`` and ``given`` less what ``given`` alone explains."""
    basis = fixed_basis(d, device)
    if given is not None:
        condition = _with_constant(fixed_basis(given, device))
        basis = products(basis, _with_constant(fixed_basis(given, device, _INTERACTION)))
        basis = basis - condition @ regress(condition, basis, _ridge(condition, 0))
    return _whiten(basis)


def closed_form(criterion: Criterion, u: Tensor, d: BatchVariable, y: BatchVariable | None) -> Tensor:
    """Return half the sum of squared correlations, or for a conditional criterion the gain in it."""
    features = smooth_basis(standardise(u))
    prior_rows = _PRIOR_ROWS + u.shape[1]
    if criterion.given != "decision":
        return _explained(features, contrasts(d, y, u.device), _ridge(features, prior_rows))
    assert y is not None
    targets = contrasts(y, None, u.device)
    joint = torch.cat([features, products(fixed_basis(d, u.device), _with_constant(features))], 1)
    joint, ridge = joint - joint.mean(0), _ridge(joint, prior_rows)
    return (_explained(joint, targets, ridge) - _explained(features, targets, ridge)).clamp(min=0)
