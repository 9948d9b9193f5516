"""The outlier score that goes by an embedding's nearest training rows."""

from typing import NamedTuple

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._input.encoding import FEWEST_PEOPLE
from hgr_plugins.outliers._clusters import ClusterDistance

_BLOCK = 1024  # rows that are compared at a time, to limit memory
# These were set by trial on the embeddings of docs/results/transfer.md. The shrinkage is high, because the
# directions of large variance also tell which rows are neighbours. Halved or doubled, they moved the AUROC by
# up to 1.3 points.
_NEIGHBOURS, _SHRINKAGE = 10, 2
# With half the width, the score is also used on 8 × 8 digits, whose AUROC then rose by up to 7 points.
_LEAST_WIDTH, _SCALE_RATIO = 100, 10  # rules of thumb that decide whether this score is used at all


def _is_embedding(rows: Tensor) -> bool:
    """Tell a network's features from a table: many columns, of many values each, on about one scale."""
    varying = rows[:, (rows != rows[0]).any(0)]
    if rows.shape[1] < _LEAST_WIDTH or not varying.numel():
        return False
    low, high = np.quantile(varying.std(0), [0.25, 0.9])
    return bool(high < _SCALE_RATIO * low) and np.median([len(one.unique()) for one in rows[:1000].T]) > 10


class NeighbourAngle(NamedTuple):
    """One less the mean cosine to the nearest training rows, in the metric that whitens their clusters.

    Angles are taken about the user's own origin, so the scaler's work is undone. No row is kept: the rows
    are averaged in fives, and the product with such a mean is the mean cosine to its rows.
    """

    scale: Tensor
    mean: Tensor
    clusters: ClusterDistance
    known: Tensor
    n_nearest: int = _NEIGHBOURS  # of ``known``, which in format version 2 holds the rows and not their means

    @classmethod
    def fit(
        cls, inputs: Tensor, scaler: StandardScaler | None, n_clusters: int, seed: int
    ) -> "NeighbourAngle | None":
        """Return None unless the inputs are an embedding."""
        scale, mean = map(torch.tensor, (scaler.scale_, scaler.mean_) if scaler else (1.0, 0.0))
        if not _is_embedding(rows := inputs * scale + mean):
            return None
        clusters = ClusterDistance.fit(F.normalize(rows), n_clusters, seed, _SHRINKAGE)
        empty = cls(scale, mean, clusters, inputs[:0])
        means = _local_means(empty._directions(inputs))
        return empty._replace(known=means, n_nearest=_NEIGHBOURS // FEWEST_PEOPLE)

    def __call__(self, inputs: Tensor) -> Tensor:
        count, blocks = min(self.n_nearest, len(self.known)), self._directions(inputs).split(_BLOCK)
        return 1 - torch.cat([(block @ self.known.T).topk(count).values.mean(1) for block in blocks])

    def _directions(self, inputs: Tensor) -> Tensor:
        """Return the rows in the user's units, whitened and of length one."""
        return F.normalize(self.clusters.whiten(inputs * self.scale + self.mean))


def _local_means(directions: Tensor) -> Tensor:
    """Average each row in turn with its nearest unused neighbours. The last mean takes the remainder."""
    unused, means, single = torch.ones(len(directions), dtype=torch.bool), [], directions.float()
    for block in torch.arange(len(directions)).split(_BLOCK):
        for row, cosines in zip(block, single[block] @ single.T, strict=True):
            if unused[row] and unused.sum() >= 2 * FEWEST_PEOPLE:
                members = cosines.where(unused, -torch.inf).topk(FEWEST_PEOPLE).indices
                unused[members] = False
                means.append(directions[members].mean(0))
    return torch.stack([*means, directions[unused].mean(0)])
