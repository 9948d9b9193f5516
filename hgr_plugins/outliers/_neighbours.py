"""The outlier score for embeddings that come without classes."""

from typing import NamedTuple

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins.outliers._clusters import ClusterDistance

_NEIGHBOURS, _BLOCK = 10, 1024
_SHRINKAGE = 2  # the directions of large variance also tell which rows are neighbours
_LEAST_WIDTH, _SCALE_RATIO = 100, 10


def is_embedding(inputs: Tensor, scaler: StandardScaler) -> bool:
    """Tell a network's features from a table: many columns, of many values each, on about one scale."""
    if inputs.shape[1] < _LEAST_WIDTH:
        return False
    low, high = np.quantile(scaler.scale_, [0.25, 0.9])
    return bool(high < _SCALE_RATIO * low) and np.median([len(one.unique()) for one in inputs[:1000].T]) > 10


class NeighbourAngle(NamedTuple):
    """One less the mean cosine to the nearest training rows, in the metric that whitens their clusters.

    Angles are taken about the user's own origin, so the scaler's work is undone.
    """

    scale: Tensor
    mean: Tensor
    clusters: ClusterDistance
    known: Tensor

    @classmethod
    def fit(cls, inputs: Tensor, scaler: StandardScaler, n_clusters: int, seed: int) -> "NeighbourAngle":
        scale, mean = torch.tensor(scaler.scale_), torch.tensor(scaler.mean_)
        clusters = ClusterDistance.fit(F.normalize(inputs * scale + mean), n_clusters, seed, _SHRINKAGE)
        empty = cls(scale, mean, clusters, inputs[:0])
        return empty._replace(known=empty._directions(inputs))

    def __call__(self, inputs: Tensor) -> Tensor:
        count, blocks = min(_NEIGHBOURS, len(self.known)), self._directions(inputs).split(_BLOCK)
        return 1 - torch.cat([(block @ self.known.T).topk(count).values.mean(1) for block in blocks])

    def _directions(self, inputs: Tensor) -> Tensor:
        return F.normalize(self.clusters.whiten(inputs * self.scale + self.mean))
