"""The training loss of Algorithm 4, with its critic solved in closed form."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._input.columns import check_lengths
from hgr_plugins._torch.state import State, Stateful
from hgr_plugins._torch.tensors import as_cpu_matrix, as_features, check_finite
from hgr_plugins._utils import check_choice, check_count, check_non_negative
from hgr_plugins.neural import regress, unchecked_soft_hgr
from hgr_plugins.outliers._clusters import find_centres, nearest

_RIDGE = 0.1  # of the features' mean variance; a rule of thumb, which moves the AUROC by 0.2 points


class _ClusterCritic:
    """The soft-HGR between features and their clusters, by the best linear critic. It is zero until a fit."""

    _PARTS = ("centres", "weights", "of_clusters")

    def __init__(self, *parts: Tensor) -> None:
        self.parts = parts

    def fit(self, rows: Tensor, n_clusters: int, seed: int) -> None:
        centres = find_centres(rows, n_clusters, seed)
        members = F.one_hot(nearest(rows, centres), len(centres)).to(rows)
        of_clusters = members.mean(0).clamp(min=1 / len(rows)).rsqrt().diag()  # whitens the indicators
        centred, variance = rows - rows.mean(0), float(rows.var(0, correction=0).mean())
        self.parts = centres, regress(centred, members @ of_clusters, _RIDGE * variance or 1), of_clusters

    def __call__(self, features: Tensor) -> Tensor:
        if not self.parts or not len(features):
            return features.sum() * 0
        centres, weights, of_clusters = (part.to(features) for part in self.parts)
        return unchecked_soft_hgr(features @ weights, of_clusters[nearest(features, centres)]) / len(centres)

    def state_dict(self) -> State:
        return dict(zip(self._PARTS, self.parts, strict=False))

    def load_state_dict(self, state: State) -> None:
        self.parts = tuple(state[name] for name in self._PARTS)


class ClusterLoss(Stateful):
    """Cross-entropy, less ``strength`` × the soft-HGR between the inliers' features and their clusters.

    Call it as ``loss(logits, features, y)``, with shapes (rows, classes), (rows, features) and (rows,). A
    negative ``y`` marks a known outlier. It has no parameters to train.

    In training mode it gathers the inliers' features, and clusters them again whenever it has
    ``recluster_rows`` of them. The soft-HGR is zero until then, and is a mean over its modes.

    Parameters
    ----------
    n_clusters : int, default=50
        The number of k-means clusters of the inliers' features.
    strength : float, default=1.0
        The weight of a reward that is at most ½. It is not on the scale of the fairness penalties'.
    outlier_term : {"exposure", "thesis"}, default="exposure"
        The first pulls the outliers' probabilities to uniform (Hendrycks et al., 2019). The second adds their
        soft-HGR, as in (6.1); that has no lower bound, and can ruin the features.
    exposure : float, default=0.5
        The weight of the first.
    recluster_rows : int, default=4096
        How many inliers are gathered before each clustering.
    random_state : int, default=0
        Seeds the clustering.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, equation 6.1.
    - Hendrycks, Mazeika and Dietterich (2019). Deep Anomaly Detection with Outlier Exposure.

    Examples
    --------
    >>> import torch
    >>> from hgr_plugins.outliers import ClusterLoss
    >>> logits, features, y = torch.zeros(4, 2), torch.eye(4), torch.tensor([0, 1, 0, -1])
    >>> round(ClusterLoss()(logits, features, y).item(), 2)  # log 2, and half as much for the outlier
    1.04
    """

    _saved = ("_critic",)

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
        self.outlier_term = check_choice(outlier_term, "outlier_term", ("exposure", "thesis"))
        self.n_clusters = check_count(n_clusters, "n_clusters", 1)
        self.strength = check_non_negative(strength, "strength")
        self.exposure = check_non_negative(exposure, "exposure")
        self.recluster_rows = check_count(recluster_rows, "recluster_rows", 1)
        self.random_state = check_count(random_state, "random_state", 0)
        self._gathered: list[Tensor] = []
        self._critic = _ClusterCritic()

    def forward(self, logits: Tensor, features: Tensor, y: Tensor) -> Tensor:
        """Return the loss of one batch."""
        if getattr(features, "ndim", 2) != 2:
            raise ValueError(f"features must be pooled to (rows, features); got {tuple(features.shape)}.")
        logits, features = as_features(logits, "logits"), as_features(features, "features")
        labels = as_cpu_matrix(y, "y").squeeze(1)
        check_lengths(logits=logits, features=features, y=labels)
        if labels.ndim != 1 or labels.is_floating_point() or labels.max() >= logits.shape[1]:
            raise ValueError(f"y must hold one integer a row, below the {logits.shape[1]} classes of logits.")
        inlier = labels >= 0
        total = F.cross_entropy(logits[inlier], labels[inlier].long().to(logits.device), reduction="sum")
        return total / max(int(inlier.sum()), 1) + self._regulariser(logits, features, inlier)

    def _regulariser(self, logits: Tensor, features: Tensor, inlier: Tensor) -> Tensor:
        """Return all of the loss but the cross-entropy. ``inlier`` is on the CPU."""
        with torch.autocast(features.device.type, enabled=False):
            if self.strength and self.training and torch.is_grad_enabled():
                self._gather(features[inlier].detach())
            total = -self.strength * self._critic(features[inlier])
            if inlier.all():
                return total
            if self.outlier_term == "thesis":
                return total + self.strength * self._critic(features[~inlier])
            return total - self.exposure * logits[~inlier].log_softmax(1).mean()

    def _gather(self, features: Tensor) -> None:
        """Keep the features until there are enough, and then fit the critic to them."""
        self._gathered.append(features)
        if sum(map(len, self._gathered)) < self.recluster_rows:
            return
        rows, self._gathered = torch.cat(self._gathered), []
        self._critic.fit(check_finite(rows, "The network's output"), self.n_clusters, self.random_state)
