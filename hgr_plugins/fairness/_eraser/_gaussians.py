"""A Gaussian for each group: to infer a row's group, and to move the groups onto one another."""

from typing import NamedTuple

import numpy as np

from hgr_plugins._utils import Codes, Floats

# Rules of thumb. Held-out rows choose among the shares. None moved an attacker's AUC by over 1.3 points.
_FLOOR = 1e-8  # of the mean variance, added to keep covariances invertible
_OWN_SHARES = (0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.95)  # of a group's covariance; the rest is the pooled one
_CLEAR = 2.0  # standard errors, by which a difference is beyond chance
_ITERATIONS = 4  # towards the barycentre


class Moments(NamedTuple):
    sizes: np.ndarray
    means: Floats
    covariances: Floats
    pooled: Floats

    @classmethod
    def of(cls, x: Floats, groups: Codes, n_groups: int) -> "Moments":
        """A group without rows gets zeros."""
        sizes, width = np.bincount(groups, minlength=n_groups), x.shape[1]
        means, covariances = np.zeros((n_groups, width)), np.zeros((n_groups, width, width))
        for group in np.flatnonzero(sizes):
            rest = x[groups == group]
            means[group] = rest.mean(axis=0)
            rest -= means[group]
            covariances[group] = rest.T @ rest / len(rest)
        covariances += _FLOOR * (x.var(axis=0).mean() or 1) * np.eye(width)
        return cls(sizes, means, covariances, np.average(covariances, axis=0, weights=sizes))

    @property
    def means_differ(self) -> bool:
        """Whether they do beyond chance, by Hotelling's statistic. The rows are centred."""
        squares = self.sizes @ (self.means * np.linalg.solve(self.pooled, self.means.T).T).sum(axis=1)
        freedom = self.means.size - len(self.pooled)
        return bool(squares > freedom + 2 * _CLEAR * np.sqrt(2 * freedom))


class Discriminant:
    """Quadratic discriminant analysis, with covariances between each group's own and the pooled one."""

    def __init__(self, moments: Moments) -> None:
        whitening = _power(moments.pooled, -0.5)
        self.ratios, axes = np.linalg.eigh(whitening @ moments.covariances @ whitening)
        self.means, self.maps = moments.means, whitening @ axes

    def log_densities(self, x: Floats, group: int, own_shares: Floats) -> Floats:
        """Return (rows, shares), up to a constant."""
        variances = 1 + np.outer(self.ratios[group] - 1, own_shares)
        squares = ((x - self.means[group]) @ self.maps[group]) ** 2
        return -(squares @ (1 / variances) + np.log(variances).sum(axis=0)) / 2

    def infer(self, x: Floats, own_share: float) -> Codes:
        """All groups are equally likely beforehand, or a small one would never be inferred."""
        shares = np.array([own_share])
        return np.hstack([self.log_densities(x, g, shares) for g in range(len(self.means))]).argmax(axis=1)


def own_share(x: Floats, groups: Codes) -> float:
    """Return how far held-out rows bear out the groups' own covariances: 0 if no more than by chance."""
    lengths = np.einsum("ij,ij->i", x, x).astype(np.float32)
    half = np.unique(lengths, return_inverse=True)[1] % 2  # in any order of the rows, and alike for copies
    shares, gains = np.array([0, *_OWN_SHARES]), np.zeros((len(x), len(_OWN_SHARES)))
    for held in (half == 0, half == 1) if half.any() else ():
        model = Discriminant(Moments.of(x[~held], groups[~held], groups.max() + 1))
        for group in np.unique(groups[held]):
            rows = held & (groups == group)
            densities = model.log_densities(x[rows], group, shares)
            gains[rows] = densities[:, 1:] - densities[:, :1]
    # Each pair of rows meets twice, so the halves count as one.
    sure = gains.mean(axis=0) - _CLEAR * gains.std(axis=0) * np.sqrt(2 / len(x))
    return _OWN_SHARES[sure.argmax()] if sure.max() > 1e-6 else 0


def transport_maps(moments: Moments) -> Floats:
    """Return each group's least linear change that gives it the covariance of the groups' barycentre."""
    trust = (moments.sizes / (moments.sizes + len(moments.pooled)))[:, None, None]
    covariances, centre = trust * moments.covariances + (1 - trust) * moments.pooled, moments.pooled
    for _ in range(_ITERATIONS):  # the fixed point of Álvarez-Esteban et al. (2016)
        mean = np.average(_optimal_map(centre, covariances), axis=0, weights=moments.sizes)
        centre = mean @ centre @ mean
    return _optimal_map(covariances, centre)


def _optimal_map(source: Floats, target: Floats) -> Floats:
    """Return the optimal transport between centred Gaussians of these covariances, which is a matrix."""
    root, inverse = _power(source, 0.5), _power(source, -0.5)
    return inverse @ _power(root @ target @ root, 0.5) @ inverse


def _power(matrices: Floats, exponent: float) -> Floats:
    """Raise symmetric matrices to a power, through their eigenvalues."""
    values, axes = np.linalg.eigh(matrices)
    values = np.maximum(values, 1e-15 * values[..., -1:])
    return axes * values[..., None, :] ** exponent @ np.swapaxes(axes, -1, -2)
