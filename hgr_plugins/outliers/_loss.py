"""The training loss of Algorithm 4, with its critic solved in closed form."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins.core._inputs import check_count, check_lengths, check_non_negative
from hgr_plugins.neural._closed_form import regress
from hgr_plugins.neural._soft_hgr import unchecked_soft_hgr
from hgr_plugins.neural._variables import as_features, as_matrix
from hgr_plugins.outliers._clusters import find_centres, nearest

_RIDGE = 0.1  # of the features' mean variance


class ClusterLoss(nn.Module):
    """Cross-entropy, less ``strength`` × the soft-HGR between the inliers' features and their clusters.

    Call it as ``loss(logits, features, y)``, where a negative ``y`` marks a known outlier. It has no
    parameters to train. In training mode it gathers the inliers' features, and clusters them anew each time
    it has ``recluster_rows``; the soft-HGR counts from the first such time, and is a mean over its modes.

    Parameters
    ----------
    n_clusters : int, default=50
    strength : float, default=1.0
    outlier_term : {"exposure", "thesis"}, default="exposure"
        The first pulls the outliers' probabilities to uniform (Hendrycks et al., 2019). The second adds their
        soft-HGR, as in (6.1); that has no lower bound, and can ruin the features.
    exposure : float, default=0.5
        The weight of the first.
    recluster_rows : int, default=4096
    random_state : int, default=0
    """

    def __init__(
        self,
        n_clusters: int = 50,
        *,
        strength: float = 1.0,
        outlier_term: str = "exposure",
        exposure: float = 0.5,
        recluster_rows: int = 4096,
        random_state: int = 0,
    ) -> None:
        super().__init__()
        if outlier_term not in ("exposure", "thesis"):
            raise ValueError(f"outlier_term must be 'exposure' or 'thesis'; got {outlier_term!r}.")
        self.outlier_term = outlier_term
        self.n_clusters = check_count(n_clusters, "n_clusters", 1)
        self.strength = check_non_negative(strength, "strength")
        self.exposure = check_non_negative(exposure, "exposure")
        self.recluster_rows = check_count(recluster_rows, "recluster_rows", 1)
        self.random_state = check_count(random_state, "random_state", 0)
        self._gathered: list[Tensor] = []
        self._critic: tuple[Tensor, Tensor, Tensor] | None = None

    def forward(self, logits: Tensor, features: Tensor, y: Tensor) -> Tensor:
        """Return the loss of one batch."""
        if getattr(features, "ndim", 2) != 2:
            raise ValueError(f"features must be pooled to (rows, features); got {tuple(features.shape)}.")
        logits, features = as_features(logits, "logits"), as_features(features, "features")
        labels = as_matrix(y, "y").to(logits.device).squeeze(1)
        check_lengths(logits=logits, features=features, y=labels)
        if labels.ndim != 1 or labels.is_floating_point() or labels.max() >= logits.shape[1]:
            raise ValueError(f"y must hold one integer a row, below the {logits.shape[1]} classes of logits.")
        inlier = labels >= 0
        total = F.cross_entropy(logits[inlier], labels[inlier].long(), reduction="sum")
        return total / inlier.sum().clamp(min=1) + self._regulariser(logits, features, inlier)

    def _regulariser(self, logits: Tensor, features: Tensor, inlier: Tensor) -> Tensor:
        """Return all of the loss but the cross-entropy."""
        with torch.autocast(features.device.type, enabled=False):
            if self.strength and self.training and torch.is_grad_enabled():
                self._gather(features[inlier].detach())
            total = -self.strength * self._soft_hgr(features[inlier])
            if inlier.all():
                return total
            if self.outlier_term == "thesis":
                return total + self.strength * self._soft_hgr(features[~inlier])
            return total - self.exposure * logits[~inlier].log_softmax(1).mean()

    def _gather(self, features: Tensor) -> None:
        self._gathered.append(features)
        if sum(map(len, self._gathered)) < self.recluster_rows:
            return
        rows, self._gathered = torch.cat(self._gathered), []
        centres = find_centres(rows, self.n_clusters, self.random_state)
        members = F.one_hot(nearest(rows, centres), len(centres)).to(rows)
        of_clusters = members.mean(0).clamp(min=1 / len(rows)).rsqrt().diag()  # whitens the indicators
        centred, variance = rows - rows.mean(0), float(rows.var(0, correction=0).mean())
        weights = regress(centred, members @ of_clusters, _RIDGE * variance or 1)
        self._critic = centres, weights, of_clusters

    def _soft_hgr(self, features: Tensor) -> Tensor:
        if self._critic is None or not len(features):
            return features.sum() * 0
        centres, weights, of_clusters = (part.to(features) for part in self._critic)
        return unchecked_soft_hgr(features @ weights, of_clusters[nearest(features, centres)]) / len(centres)
