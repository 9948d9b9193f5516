"""The soft-HGR objective (2.17). Its maximum over f and g is half the sum of the squared correlations."""

import numpy as np
import torch
from torch import Tensor

from hgr_plugins._torch.tensors import as_features


def soft_hgr(f: Tensor, g: Tensor) -> Tensor:
    """Return E[fᵀg] − ½ tr(cov f cov g) for the features of two views, each of shape (rows, modes).

    Maximise it to learn the views' most correlated features. It centres them, and needs no whitening.

    References
    ----------
    - Wang et al. (2019). An Efficient Approach to Informative Feature Extraction from Multimodal Data.

    Examples
    --------
    >>> import torch
    >>> from hgr_plugins.neural import soft_hgr
    >>> f = torch.tensor([[1.0], [-1.0]])  # one mode of unit variance, which the two views share
    >>> soft_hgr(f, f).item()
    0.5
    """
    first, second = as_features(f, "f"), as_features(g, "g")
    if first.shape != second.shape:
        raise ValueError(
            f"f and g must have the same shape; got {tuple(np.shape(f))} and {tuple(np.shape(g))}."
        )
    dtype = f.dtype if isinstance(f, Tensor) else first.dtype
    with torch.autocast(first.device.type, enabled=False):
        return unchecked_soft_hgr(first, second.to(first)).to(dtype)


def unchecked_soft_hgr(f: Tensor, g: Tensor) -> Tensor:
    f, g = f - f.mean(0), g - g.mean(0)
    return (f * g).sum(1).mean() - ((f.T @ f) * (g.T @ g)).sum() / (2 * len(f) ** 2)


def conditional_soft_hgr(critic: Tensor, d: Tensor, shares: Tensor) -> Tensor:
    """Return the soft-HGR between X and a discrete D, given Y.

    ``shares`` holds P(d′ | y) and ``critic`` holds ℓ(x, y, d′), which must have mean zero under those
    shares; both are (rows, values of D). The best critic is P(d′ | x, y) / P(d′ | y) − 1.
    """
    return critic.gather(1, d[:, None]).mean() - (shares * critic**2).sum(1).mean() / 2
