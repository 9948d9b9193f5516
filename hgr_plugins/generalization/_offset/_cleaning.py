"""Regress the offset out of a network's logits, within each class."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# The domains' offsets are nearly collinear, and their small differences are mostly noise.
_RIDGE = 1e-3  # a rule of thumb; halved or doubled, it moved accuracy by a tenth of a point


class Cleaning(nn.Module):
    """Subtracts from the logits whatever the offsets predict of them among rows of one class."""

    slope: Tensor
    centre: Tensor

    def __init__(self, n_classes: int, n_domains: int) -> None:
        super().__init__()
        self.register_buffer("slope", torch.zeros(n_domains * n_classes, n_classes))
        self.register_buffer("centre", torch.zeros(n_domains * n_classes))

    def forward(self, logits: Tensor, offsets: Tensor) -> Tensor:
        return logits - (_regressors(offsets) - self.centre) @ self.slope

    def fit(self, logits: Tensor, offsets: Tensor, y: Tensor) -> "Cleaning":
        regressors = _regressors(offsets)
        classes = F.one_hot(y, logits.shape[1]).to(regressors.dtype)
        within = regressors - classes @ (classes.T @ regressors / classes.sum(0).clamp(min=1)[:, None])
        gram = within.T @ within
        # Scaled by the whole variance, since a shortcut that never errs has none within a class.
        ridge = _RIDGE * (len(y) * regressors.var(0).sum()).clamp(min=1)
        gram.diagonal().add_(ridge)
        # Laid out as a reloaded buffer is, so that a checkpoint rounds as its model did.
        self.slope = torch.linalg.solve(gram, within.T @ logits.to(within.dtype)).contiguous()
        self.centre = regressors.mean(0)
        return self


def _regressors(offsets: Tensor) -> Tensor:
    """Centre each domain's offsets over the classes, and put them all in one row."""
    return (offsets - offsets.mean(2, keepdim=True)).flatten(1)
