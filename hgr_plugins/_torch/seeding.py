"""Draw random numbers without moving the global generators."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

_global_turn = threading.RLock()
_own: ContextVar[torch.Generator | None] = ContextVar("own", default=None)


@contextmanager
def seeded(seed: int, device: torch.device | None = None, *, foreign: bool = False) -> Iterator[None]:
    """Give this thread a ``generator()`` of its own.

    ``foreign`` code, such as the dropout in a user's module, knows only the global generators. They are then
    seeded instead, and put back afterwards, so threads must take turns.
    """
    token = _own.set(None if foreign else torch.Generator().manual_seed(seed))
    try:
        with _global_generators(seed, device) if foreign else nullcontext():
            yield
    finally:
        _own.reset(token)


def generator() -> torch.Generator | None:
    """Return what to draw from, on the CPU. None stands for the global generator."""
    return _own.get()


class SeededLayers(TorchFunctionMode):
    """Inside, new layers draw their weights from ``generator()``. Their constructors take none."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        own = {"generator": generator()} if func in (nn.init.kaiming_uniform_, nn.init.uniform_) else {}
        return func(*args, **(kwargs or {}) | own)


@contextmanager
def _global_generators(seed: int, device: torch.device | None) -> Iterator[None]:
    on_gpu = device is not None and device.type == "cuda"
    with _global_turn, torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def aside() -> Iterator[None]:
    """Draw random numbers on the CPU without moving the global generator, so that runs pair with ERM's."""
    with _global_turn, torch.random.fork_rng(devices=[]):
        yield
