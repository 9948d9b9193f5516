"""The host's conventions: a negative label marks an outlier, and a higher score is more outlying."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from pytorch_ood import api
from torch import Tensor, nn

from hgr_plugins._input.columns import as_array, check_lengths
from hgr_plugins._torch.calling import call_frozen
from hgr_plugins.outliers import ClusterLoss, HGROutlierDetector
from hgr_plugins.transfer import checked_features

_TASKS = frozenset({api.Task.CLASSIFICATION})


class HGRLoss(ClusterLoss):
    """``ClusterLoss`` with the host's metadata. Call it as ``loss(logits, features, y)``.

    Examples
    --------
    >>> import torch
    >>> from hgr_pytorch_ood import HGRLoss
    >>> logits, features, y = torch.zeros(4, 2), torch.eye(4), torch.tensor([0, 1, 0, -1])
    >>> round(HGRLoss()(logits, features, y).item(), 2)  # log 2, and half as much for the outlier
    1.04
    """

    info = api.LossInfo(_TASKS, {api.Representation.LOGITS, api.Representation.FEATURES}, supervised=True)


class HGRDetector(api.FeaturesDetector):
    """``HGROutlierDetector`` on the features of a frozen encoder.

    Parameters
    ----------
    encoder : callable or None
        Gives pooled features. The methods that take features do not need it.
    head : torch.nn.Module, optional
        Your trained classifier on those features, which is scored as it is. Without it a new one is trained,
        and rows with a negative label serve as known outliers.
    **options
        For ``HGROutlierDetector``, such as ``score_type``.

    Attributes
    ----------
    estimator : HGROutlierDetector
        It also classifies features, and flags them at a false-alarm rate.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> from hgr_pytorch_ood import HGRDetector
    >>> y = torch.arange(400) % 2
    >>> loader = [(torch.randn(400, 2) + 4 * y[:, None], y)]
    >>> detector = HGRDetector(torch.nn.Identity(), n_clusters=4, epochs=5).fit(loader)
    >>> usual, distant = detector(torch.tensor([[4.0, 4.0], [-9.0, 9.0]]))  # a score for each row
    >>> bool(distant > usual)
    True
    """

    requires_fit = True
    info = api.DetectorInfo(_TASKS)

    def __init__(
        self, encoder: Callable[[Tensor], Tensor] | None, head: nn.Module | None = None, **options: Any
    ) -> None:
        self.encoder = encoder
        self.estimator = HGROutlierDetector(head, **{"epochs": None if head is None else 0, **options})

    def fit(self, data_loader: Iterable[tuple[Tensor, Tensor]]) -> "HGRDetector":
        """Fit on batches of inputs and labels."""
        batches = [(self._encode(x), y) for x, y in data_loader]
        if not batches:
            raise ValueError("data_loader is empty.")
        return self.fit_features(*(torch.cat(parts) for parts in zip(*batches, strict=True)))

    def fit_features(self, x: Tensor, y: Tensor) -> "HGRDetector":
        """Fit on features and labels."""
        check_lengths(x=x, y=y)
        features, labels = checked_features(x, "encoder"), np.asarray(as_array(y))
        if not (inlier := labels >= 0).any():
            raise ValueError("y holds no inliers: every label is negative.")
        self.estimator.fit(features[inlier], labels[inlier], None if inlier.all() else features[~inlier])
        return self

    def predict(self, x: Tensor) -> Tensor:
        """Return the outlier score of each input."""
        return self.predict_features(self._encode(x).to(x.device))

    def predict_features(self, x: Tensor) -> Tensor:
        """Return the outlier score of each row of features."""
        if not hasattr(self.estimator, "classes_"):
            raise api.RequiresFittingException
        scores = torch.tensor(-self.estimator.score_samples(checked_features(x, "encoder")))
        device = x.device if isinstance(x, Tensor) else scores.device
        return (scores.float() if device.type == "mps" else scores).to(device)  # MPS has no double precision

    def to(self, device: str | torch.device) -> "HGRDetector":
        """Move the encoder and the head. A head that is trained later is trained there too."""
        super().to(device)
        self.estimator.set_params(device=device)
        for head in (self.estimator.module, getattr(self.estimator, "module_", None)):
            if head is not None:
                # MPS has no double precision
                (head.float() if torch.device(device).type == "mps" else head).to(device)
        return self

    def _encode(self, x: Tensor) -> Tensor:
        if self.encoder is None:
            raise api.ModelNotSetException
        output = call_frozen(self.encoder, x.to(self.device or x.device), "output")
        return torch.tensor(checked_features(output, "encoder"))
