"""Clusters of any number of rows, and the distance to them."""

from typing import NamedTuple

import torch
from sklearn.cluster import KMeans
from torch import Tensor

from hgr_plugins._input.encoding import FEWEST_PEOPLE

_MIN_ROWS = 5  # to a cluster, on average; a rule of thumb that moved nothing on 1,000 rows


def find_centres(features: Tensor, n_clusters: int, seed: int) -> Tensor:
    """Return at most ``n_clusters`` centres: fewer where the rows are few, or repeat."""
    count = min(n_clusters, max(1, len(features) // _MIN_ROWS), len(features.unique(dim=0)))
    means = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(features.cpu().numpy())
    return torch.tensor(means.cluster_centers_).to(features)


def nearest(features: Tensor, centres: Tensor) -> Tensor:
    """Return the index of each row's nearest centre."""
    middle = centres.mean(0)  # distances by matrix products lose their digits far from the origin
    return torch.cdist(features.detach() - middle, centres - middle).argmin(1)


class ClusterDistance(NamedTuple):
    """The Mahalanobis distance to the nearest cluster, under one shrunk covariance for all clusters.

    The whitening is the identity less a term of low rank, so that features may far outnumber rows.
    """

    centres: Tensor
    axes: Tensor
    damping: Tensor

    @classmethod
    def fit(cls, features: Tensor, n_clusters: int, seed: int, shrinkage: float) -> "ClusterDistance":
        """Add ``shrinkage`` times the mean variance to every variance."""
        centres = find_centres(features, n_clusters, seed)
        # The centre of a few rows would give them away in a saved model.
        large = torch.bincount(nearest(features, centres), minlength=len(centres)) >= FEWEST_PEOPLE
        centres = centres[large] if large.any() else features.mean(0, keepdim=True)
        residuals = features - centres[nearest(features, centres)]
        _, singular, axes = torch.linalg.svd(residuals, full_matrices=False)
        floor = shrinkage * float(singular.square().sum()) / features.shape[1] or 1
        whitening = cls(centres, axes, 1 - (floor / (floor + singular.square())).sqrt())
        return whitening._replace(centres=whitening.whiten(centres))

    def whiten(self, features: Tensor) -> Tensor:
        return features - (features @ self.axes.T * self.damping) @ self.axes

    def __call__(self, features: Tensor) -> Tensor:
        whitened = self.whiten(features)
        return (whitened - self.centres[nearest(whitened, self.centres)]).norm(dim=1)
