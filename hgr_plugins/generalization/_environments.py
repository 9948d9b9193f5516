"""Infer environments from a reference model's logits."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._input.columns import as_array, as_column, check_lengths, check_same_order
from hgr_plugins._input.labels import read_classes
from hgr_plugins._torch.tensors import as_matrix
from hgr_plugins._torch.training import descend
from hgr_plugins._utils import Codes, check_choice, check_count
from hgr_plugins.fairness import exact_environments, scale_derivatives


def infer_environments(
    logits: Any, y: Any, *, method: str = "exact", steps: int = 10_000, random_state: int = 0
) -> Any:
    """Split rows into the two environments on which a reference model is least invariant, as EIIL does.

    It maximises the sum over environments of the squared derivative of their loss in a scale on the logits,
    which is IRM's penalty.

    Parameters
    ----------
    logits : array or tensor of shape (n,), (n, 1) or (n, k)
        A single column is the log-odds of the second of two classes.
    y : array or tensor of shape (n,)
        Column numbers from zero, or else k distinct labels, which name the columns in sorted order.
    method : {"exact", "gradient"}, default="exact"
        The second is the published one: ``steps`` steps of Adam from a start drawn by ``random_state``.

    Returns
    -------
    integer array, or a tensor on the device of ``logits`` if that is one
        1 where more confidence would raise the loss, which for two classes is where the model errs; else 0.

    References
    ----------
    - Creager, Jacobsen and Zemel (2021). Environment Inference for Invariant Learning.

    Examples
    --------
    >>> from hgr_plugins.generalization import infer_environments
    >>> infer_environments([2.0, -1.0, 3.0, -2.0], [1, 0, 0, 0]).tolist()  # the third row is misclassified
    [0, 0, 1, 0]
    """
    check_choice(method, "method", ("exact", "gradient"))
    check_same_order(logits=logits, y=y)
    if np.ndim(as_array(logits)) > 2:
        raise ValueError(f"logits must have shape (n,), (n, 1) or (n, k); got {np.shape(logits)}.")
    matrix = as_matrix(logits if isinstance(logits, Tensor) else np.array(as_array(logits)), "logits")
    matrix = matrix.detach().cpu().double()
    if matrix.shape[1] == 1:
        matrix = F.pad(matrix, (1, 0))
    codes = _logit_columns(y, matrix.shape[1])
    check_lengths(logits=matrix, y=codes)
    found = exact_environments(matrix.numpy(), codes)
    if method == "gradient":
        derivatives = scale_derivatives(matrix, matrix.softmax(1), codes)
        steps, seed = check_count(steps, "steps", 1), check_count(random_state, "random_state", 0)
        found = _split_by_gradient_ascent(derivatives, steps, seed)
    return torch.tensor(found, device=logits.device) if isinstance(logits, Tensor) else found


def _logit_columns(y: Any, width: int) -> Codes:
    labels = read_classes(as_column(y, "y"))
    if labels.dtype.kind in "biuf" and labels.min() >= 0 and labels.max() < width:
        return labels.astype(np.intp)
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) != width:
        raise ValueError(
            f"logits has {width} classes, so y must hold numbers from 0 to {width - 1}, or {width} distinct "
            f"labels; got {classes.tolist()!r:.80}."
        )
    return codes


@torch.enable_grad()
def _split_by_gradient_ascent(derivatives: Tensor, steps: int, seed: int) -> Codes:
    odds = torch.randn(len(derivatives), generator=torch.Generator().manual_seed(seed), requires_grad=True)
    optimizer = torch.optim.Adam([odds], 0.001)
    g = (derivatives / (derivatives.abs().mean() or 1)).float()
    for _ in range(steps):
        first = odds.sigmoid() @ g
        descend(optimizer, -(first.square() + (g.sum() - first).square()))
    chosen = odds > 0
    return (chosen if g[chosen].sum() >= g[~chosen].sum() else ~chosen).long().numpy()
