"""Draw random numbers without moving the global generators."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

_global_lock = threading.RLock()
_generator: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


@contextmanager
def seeded(seed: int, device: torch.device | None = None, *, use_global: bool = False) -> Iterator[None]:
    """Give this thread a ``generator()`` of its own.

    A user's code, such as dropout, knows only the global generators. With ``use_global`` those are seeded
    instead, and restored afterwards, so threads must take turns.
    """
    token = _generator.set(None if use_global else torch.Generator().manual_seed(seed))
    try:
        with _global_generators(seed, device) if use_global else nullcontext():
            yield
    finally:
        _generator.reset(token)


def generator() -> torch.Generator | None:
    """Return what to draw from, on the CPU. None stands for the global generator."""
    return _generator.get()


class SeededLayers(TorchFunctionMode):
    """Inside, new layers draw their weights from ``generator()``. Their constructors take none."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        own = {"generator": generator()} if func in (nn.init.kaiming_uniform_, nn.init.uniform_) else {}
        return func(*args, **(kwargs or {}) | own)


@contextmanager
def _global_generators(seed: int, device: torch.device | None) -> Iterator[None]:
    on_gpu = device is not None and device.type == "cuda"
    with _global_lock, torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def restoring_random_state() -> Iterator[None]:
    """Restore the CPU's global generator afterwards, so that a run draws the same batches as ERM's does."""
    with _global_lock, torch.random.fork_rng(devices=[]):
        yield
