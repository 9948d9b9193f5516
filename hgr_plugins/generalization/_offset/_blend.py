"""Weigh the probe's head against the network, on rows that neither was fitted to."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

# On logits of unit spread. The ridge shares the weight between two that do about as well, and on real domains
# such a mixture does better in a new domain than either. The least weight keeps the logits from vanishing.
_RIDGE, _LEAST = 1.0, 0.01


def blend(logits: Tensor, offset: Tensor, y: Tensor) -> Tensor:
    """Return the weights of several models' logits, (rows, classes, models), that minimise the log loss."""
    logits = logits.double().cpu()
    spreads = (logits - logits.mean(0)).diff(dim=1).abs().mean((0, 1)).numpy()
    spreads[spreads == 0] = 1
    scaled, offsets, own = (
        logits.numpy() / spreads,
        offset.cpu().numpy(),
        (np.arange(len(y)), y.cpu().numpy()),
    )

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(scaled @ weights + offsets, axis=1)
        gradient = np.tensordot(np.exp(logs), scaled, 2) - scaled[own].sum(axis=0)
        return _RIDGE / 2 * weights @ weights - logs[own].sum(), gradient + _RIDGE * weights

    best = minimize(loss, np.ones(len(spreads)), jac=True, bounds=[(_LEAST, None)] * len(spreads), tol=1e-5)
    return torch.from_numpy(best.x / spreads).to(offset)
