"""Penalties, fair networks and private representations. This needs the ``torch`` extra."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        "This part of hgr-plugins needs PyTorch. In the clone, run: pip install '.[torch]'"
    ) from error

from hgr_plugins.neural._estimators import NeuralFairClassifier, NeuralFairRegressor
from hgr_plugins.neural._penalties import HGRPenalty, Penalty
from hgr_plugins.neural._privacy import InformationBottleneck, PrivacyFunnel
from hgr_plugins.neural._soft_hgr import soft_hgr

__all__ = [
    "HGRPenalty",
    "InformationBottleneck",
    "NeuralFairClassifier",
    "NeuralFairRegressor",
    "Penalty",
    "PrivacyFunnel",
    "soft_hgr",
]
