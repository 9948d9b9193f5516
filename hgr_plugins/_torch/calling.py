"""Call a user's module without changing it."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from hgr_plugins._torch.batches import as_batch_for, take

_WITH_HEADS = ("torchvision.", "timm.")  # libraries whose models end in a classifier
_lock = threading.Lock()
_saved_modes: dict[int, list[bool]] = {}  # the training flag of each layer in use, once for each caller


@torch.no_grad()
def call_frozen(source: Any, batch: Any, layer: str) -> Any:
    """Return a source's features. A module runs in evaluation mode, on its device and in its dtype."""
    if not isinstance(source, nn.Module):
        output = source(batch)
        return getattr(output, "pooler_output", output)
    has_head = layer == "auto" and type(source).__module__.startswith(_WITH_HEADS)
    with _evaluating(source), last_linear(source) as last:
        if isinstance(batch, Mapping):
            output = source(**{key: as_batch_for(value, source) for key, value in batch.items()})
        else:
            output = source(as_batch_for(batch, source))
    if layer == "penultimate" and not last:
        raise ValueError("features='penultimate' needs an nn.Linear layer, and none ran.")
    if last and (layer == "penultimate" or (has_head and last[1] is output)):
        return last[0]
    return getattr(output, "pooler_output", output)


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    """Hold a module in evaluation mode until the last thread that is calling it has finished.

    A copy would not do: a compiled module, or one with a closure over its layers, calls the original's.
    """
    parts = list(module.modules())
    with _lock:
        for part in parts:
            modes = _saved_modes.setdefault(id(part), [])
            modes.append(modes[0] if modes else part.training)
    try:
        module.eval()
        yield
    finally:
        with _lock:
            for part in parts:
                mode = _saved_modes[id(part)].pop()
                if not _saved_modes[id(part)]:
                    part.training = mode
                    del _saved_modes[id(part)]


@contextmanager
def last_linear(module: nn.Module) -> Iterator[list[Tensor]]:
    """Give a list that holds the input and the output of the ``nn.Linear`` that ran last, if one has."""
    last: list[Tensor] = []
    thread = threading.get_ident()

    def record(_: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if threading.get_ident() == thread:  # other threads may be calling the same layers
            last[:] = inputs[0], output

    with ExitStack() as hooks:
        with _lock:
            for layer in module.modules():
                if isinstance(layer, nn.Linear):
                    hooks.enter_context(layer.register_forward_hook(record))
        yield last


@torch.no_grad()
def outputs(module: nn.Module, inputs: Any, batch_size: int, rows: Tensor | None = None) -> Tensor:
    """Return a module's output for encoded rows, on the CPU."""
    rows = torch.arange(len(inputs)) if rows is None else rows
    output = torch.cat([module(take(inputs, batch, module)).cpu() for batch in rows.split(batch_size)])
    if not output.isfinite().all():
        raise FloatingPointError("The network's output is not finite: X is too large, or training diverged.")
    return output.reshape(len(output), -1).double()
