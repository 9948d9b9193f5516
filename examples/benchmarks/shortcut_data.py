"""Data sets for ``shortcuts.py``. Each is a list of (x, y), one a domain, and the last is the test domain."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import timm
import torch
from torch import Tensor
from torchvision.datasets import MNIST
from torchvision.transforms.functional import rotate

from hgr_plugins.datasets import data_directory

Domains = list[tuple[Tensor, Tensor]]
FLIPS = (0.1, 0.2, 0.9)


def flipped(bits: Tensor, rate: float) -> Tensor:
    return bits ^ (torch.rand(len(bits)) < rate).long()


def digits(n_domains: int) -> Iterator[tuple[Tensor, Tensor]]:
    parts = [MNIST(data_directory(), train=train) for train in (True, False)]
    images, labels = torch.cat([part.data for part in parts]), torch.cat([part.targets for part in parts])
    for rows in torch.randperm(len(labels)).tensor_split(n_domains):
        yield images[rows, None] / 255, labels[rows]


def colour(images: Tensor, cue: Tensor) -> Tensor:
    return torch.cat([images * cue, images * (1 - cue)], 1)


def patch(images: Tensor, cue: Tensor) -> Tensor:
    """The same square, in one corner or the opposite one."""
    images[..., 1:4, 1:4], images[..., -4:-1, -4:-1] = cue, 1 - cue
    return images


def texture(images: Tensor, cue: Tensor) -> Tensor:
    """Faint stripes behind the digit, across or down, with a random phase."""
    stripes = (torch.arange(28) + torch.randint(4, (len(images), 1, 1, 1))) % 4 < 2
    return torch.maximum(images, 0.3 * (cue * stripes + (1 - cue) * stripes.mT))


def marked(
    mark: Callable[[Tensor, Tensor], Tensor],
    flips: Sequence[float] = FLIPS,
    noise: float = 0.25,
    shares: Sequence[float] = (),
) -> Domains:
    """ColoredMNIST's task with any cue. ``shares`` thins out class 1 to that part of its rows."""
    domains = []
    for d, (images, labels) in enumerate(digits(len(flips))):
        y = flipped((labels < 5).long(), noise)
        x = mark(images, flipped(y, flips[d]).float().view(-1, 1, 1, 1))
        kept = (y == 0) | (torch.rand(len(y)) < (shares[d] if shares else 1))
        domains.append((x[kept], y[kept]))
    return domains


def ten_colours() -> Domains:
    def scrambled(values: Tensor, rate: float) -> Tensor:
        return torch.where(torch.rand(len(values)) < rate, torch.randint_like(values, 10), values)

    palette = torch.rand(10, 3, 1, 1)
    noisy = [(images, scrambled(labels, 0.25)) for images, labels in digits(3)]
    return [(images * palette[scrambled(y, rate)], y) for (images, y), rate in zip(noisy, FLIPS, strict=True)]


def table(n_rows: int = 20_000, flips: Sequence[float] = FLIPS, shift: float = 0) -> Domains:
    """Thirty columns. Four hold the signal, the first moving by ``shift``; the last is the cue."""
    domains = []
    for d, rate in enumerate(flips):
        x = torch.randn(n_rows, 30)
        x[:, 0] += shift * (d - 1)
        y = flipped((x[:, :4].sum(1) > 0).long(), 0.25)
        x[:, -1] = 2 * flipped(y, rate) - 1
        domains.append((x, y))
    return domains


def rotated(test_angle: int = 30) -> Domains:
    angles = [*(angle for angle in range(0, 90, 15) if angle != test_angle), test_angle]
    return [(rotate(images, angle), y) for (images, y), angle in zip(digits(6), angles, strict=True)]


def resnet() -> torch.nn.Module:
    return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)


NO_CUE = (0.5, 0.5, 0.5)
CASES: dict[str, Callable[[], Domains]] = {
    "colour": partial(marked, colour),
    "colour+90": partial(marked, colour, (0.2, 0.9, 0.1)),
    "colour+80": partial(marked, colour, (0.1, 0.9, 0.2)),
    "four+90": partial(marked, colour, (0.2, 0.8, 0.9, 0.1)),
    "four+80": partial(marked, colour, (0.1, 0.8, 0.9, 0.2)),
    "four-80": partial(marked, colour, (0.1, 0.2, 0.9, 0.8)),
    "four-90": partial(marked, colour, (0.1, 0.2, 0.8, 0.9)),
    "patch": partial(marked, patch),
    "texture": partial(marked, texture),
    "ten-colours": ten_colours,
    "column": table,
    "colour-and-shares": partial(marked, colour, shares=(1, 0.4, 1)),
    "no-shortcut": partial(marked, colour, NO_CUE),
    "shares": partial(marked, colour, NO_CUE, shares=(1, 0.25, 0.5)),
    "moved-inputs": partial(table, flips=NO_CUE, shift=1),
    "rotated": rotated,
    **{f"rotated-{angle}": partial(rotated, angle) for angle in (0, 15, 45, 60, 75)},
    "few-rows": partial(table, 1000),
    "steady-cue": partial(table, flips=(0.15, 0.15, 0.9)),
    "weak-cue": partial(marked, colour, (0.2, 0.35, 0.9), noise=0.1),
}
