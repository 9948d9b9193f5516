"""Draw random numbers without moving the global generators."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Draw from a seed, on the CPU and on ``device``, and then put the global generators back."""
    on_gpu = device is not None and device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


@contextmanager
def aside() -> Iterator[None]:
    """Draw random numbers on the CPU without moving the global generator, so that runs pair with ERM's."""
    with torch.random.fork_rng(devices=[]):
        yield
