"""What the packages that need torch share: batches, the training loop and state. None of it is public."""

try:
    import torch
except ImportError as error:
    raise ImportError(
        "This part of hgr-plugins needs PyTorch. In the clone, run: pip install '.[torch]'"
    ) from error
