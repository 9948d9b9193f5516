"""The soft-HGR objective (2.17). Its maximum over f and g is half the sum of the squared correlations."""

from torch import Tensor


def soft_hgr(f: Tensor, g: Tensor) -> Tensor:
    """Return E[fᵀg] − ½ tr(cov f cov g) for two (rows, modes) tensors, which are centred here."""
    f, g = f - f.mean(0), g - g.mean(0)
    return (f * g).sum(1).mean() - ((f.T @ f) * (g.T @ g)).sum() / (2 * len(f) ** 2)


def conditional_soft_hgr(critic: Tensor, d: Tensor, shares: Tensor) -> Tensor:
    """Return the soft-HGR between X and a discrete D, given Y.

    ``shares`` holds P(d′ | y) and ``critic`` holds ℓ(x, y, d′), which must have mean zero under those
    shares; both are (rows, values of D). The best critic is P(d′ | x, y) / P(d′ | y) − 1.
    """
    return critic.gather(1, d[:, None]).mean() - (shares * critic**2).sum(1).mean() / 2
