"""Call a user's module without changing it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hgr_plugins._torch.batches import take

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


@contextmanager
def last_linear(module: nn.Module) -> Iterator[list[Tensor]]:
    """Give a list that holds the input and the output of the ``nn.Linear`` that ran last, if one has."""
    last: list[Tensor] = []

    def record(_: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        last[:] = inputs[0], output

    with ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(record))
        yield last


@torch.no_grad()
def outputs(module: nn.Module, inputs: Any, batch_size: int, rows: Tensor | None = None) -> Tensor:
    """Return a module's output for encoded rows, on the CPU."""
    like, rows = next(module.parameters()), torch.arange(len(inputs)) if rows is None else rows
    output = torch.cat([module(take(inputs, batch, like)).cpu() for batch in rows.split(batch_size)])
    if not output.isfinite().all():
        raise FloatingPointError("The network's output is not finite: X is too large, or training diverged.")
    return output.reshape(len(output), -1).double()
