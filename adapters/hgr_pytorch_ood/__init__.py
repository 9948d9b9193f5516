"""A detector and a loss for pytorch-ood (Kirchheim et al., 2022). This needs the ``ood`` extra."""

try:
    import pytorch_ood
except ImportError as error:
    raise ImportError("hgr_pytorch_ood needs pytorch-ood. In the clone, run: pip install '.[ood]'") from error

from hgr_pytorch_ood._components import HGRDetector, HGRLoss

__all__ = ["HGRDetector", "HGRLoss"]
