"""Fixed features of an input: enough to show a shortcut, and cheap enough to keep for many rows."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Rules of thumb. Checkpoints hold tensors of the sizes that the last two give. Halved or doubled, those moved
# accuracy by up to 2.4 points.
_MAX_SIDE = 64  # pixels; a larger image is shrunk, which hides finer cues
_FILTERS, _GRID = 32, 4


def make_extractor(shape: Sequence[int]) -> "RandomFilters | FlatInputs":
    return RandomFilters(shape[0]) if len(shape) == 3 else FlatInputs(math.prod(shape))


class FlatInputs(nn.Module):
    """The input's own numbers."""

    def __init__(self, n_outputs: int) -> None:
        super().__init__()
        self.n_outputs = n_outputs

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1).float()

    @staticmethod
    def scales(spreads: Tensor) -> Tensor:
        """Shrink the wide columns, but do not inflate those that hardly vary, such as an image's margins."""
        return spreads.clamp(min=spreads.median())


class RandomFilters(nn.Module):
    """The mean and the largest response to fixed random filters at two depths, and a coarse map of the image.

    The dependence that reveals a shortcut is too faint to train filters on. Random ones show colours,
    textures and marks, and little of an object's shape.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(n_in, _FILTERS, 3, 2, 1) for n_in in (channels, _FILTERS))
        self.n_outputs = 4 * _FILTERS + channels * _GRID**2
        self.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(next(self.parameters()).dtype, memory_format=torch.channels_last)
        if max(x.shape[2:]) > _MAX_SIDE:
            x = F.adaptive_avg_pool2d(x, (min(x.shape[2], _MAX_SIDE), min(x.shape[3], _MAX_SIDE)))
        parts = [F.adaptive_avg_pool2d(x, _GRID).flatten(1)]
        for layer in self.layers:
            x = layer(x).relu()
            parts += [x.mean((2, 3)), x.amax((2, 3))]
        return torch.cat(parts, 1)

    @staticmethod
    def scales(spreads: Tensor) -> Tensor:
        """Standardise: means, maxima and pixels have no common unit."""
        return spreads.clamp(min=spreads.median() / 10)
