"""HGR objectives on tensors. This needs the ``torch`` extra."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        "This part of hgr-plugins needs PyTorch. In the clone, run: pip install '.[torch]'"
    ) from error
