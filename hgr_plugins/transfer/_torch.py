"""Run torch's models without changing them, and read torch's loaders."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import data

from hgr_plugins.core._layers import last_linear

_WITH_HEADS = ("torchvision.", "timm.")


@torch.no_grad()
def call_frozen(source: Any, batch: Any, layer: str) -> Any:
    """Return a source's features. A module runs in evaluation mode, on its device and in its dtype."""
    if not isinstance(source, nn.Module):
        output = source(batch)
        return getattr(output, "pooler_output", output)
    headed = layer == "auto" and type(source).__module__.startswith(_WITH_HEADS)
    modes = [(part, part.training) for part in source.modules()]
    try:
        source.eval()
        with last_linear(source) as last:
            if isinstance(batch, Mapping):
                output = source(**{key: _moved(value, source) for key, value in batch.items()})
            else:
                output = source(_moved(batch, source))
    finally:
        for part, training in modes:
            part.training = training
    if layer == "penultimate" and not last:
        raise ValueError("features='penultimate' needs an nn.Linear layer, and none ran.")
    if last and (layer == "penultimate" or (headed and last[1] is output)):
        return last[0]
    return getattr(output, "pooler_output", output)


def _moved(batch: Any, module: nn.Module) -> Tensor:
    x = batch if isinstance(batch, Tensor) else torch.tensor(np.array(batch, order="C"))
    tensors = chain(module.parameters(), module.buffers())
    like = next((tensor for tensor in tensors if tensor.is_floating_point()), x)
    return x.to(like.device, like.dtype if x.is_floating_point() else x.dtype)


def loaded_batches(X: Any, batch_size: int, in_order: bool) -> Iterator[Any] | None:
    """Return the batches of a Dataset or DataLoader, each with its labels or None. Other inputs give None."""
    if isinstance(X, data.Dataset):
        X = data.DataLoader(X, batch_size)
    if not isinstance(X, data.DataLoader):
        return None
    if X.drop_last:
        raise ValueError("X is a DataLoader with drop_last=True, which would lose rows.")
    shuffling = data.RandomSampler | data.SubsetRandomSampler | data.WeightedRandomSampler
    if in_order and isinstance(getattr(X.batch_sampler, "sampler", X.sampler), shuffling):
        raise ValueError(
            "X is a DataLoader that shuffles, so its rows cannot be matched with y or with predictions. "
            "Use shuffle=False, or fit on the loader's own labels."
        )
    return ((*batch, None)[:2] if isinstance(batch, list | tuple) else (batch, None) for batch in X)
