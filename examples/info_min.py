"""InfoMin (Tian et al., 2020): two views should share what they know of the label, and nothing else.

The views are the top and bottom halves of a digit, and both were taken under the same random light. Each
encoder learns the label. The penalty removes what its code says of the other view, given the label. That
view enters by its leading principal component, which is much cheaper than all its pixels.
"""

import argparse

import pandas as pd
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVR
from torch import nn
from torch.nn import functional as F

from hgr_plugins.neural import HGRPenalty

WIDTH, HELD_OUT = 16, 400


def main(arguments: list[str] | None = None) -> pd.Series:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strength", type=float, default=0.3)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)

    torch.manual_seed(options.seed)
    images, y = (torch.tensor(part) for part in load_digits(return_X_y=True))

    def views(rows: torch.Tensor) -> tuple[tuple[torch.Tensor, ...], torch.Tensor]:
        light = torch.randn(len(rows), 1)
        return (images[rows].float() / 16 + light).chunk(2, 1), light[:, 0]

    axes = [torch.pca_lowrank(view)[2][:, 0] for view in views(torch.arange(HELD_OUT, len(y)))[0]]
    encoders = nn.ModuleList(nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, WIDTH)) for _ in "ab")
    head = nn.Linear(WIDTH, 10)
    optimizer = torch.optim.Adam([*encoders.parameters(), *head.parameters()], 0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.steps)
    penalty = HGRPenalty("separation", d_type="continuous", y_type="categorical")
    for step in range(options.steps):
        rows = torch.randint(HELD_OUT, len(y), (256,))
        halves = views(rows)[0]
        top, bottom = (encode(view) for encode, view in zip(encoders, halves, strict=True))
        loss = F.cross_entropy(head(top), y[rows]) + F.cross_entropy(head(bottom), y[rows])
        of_top, of_bottom = (view @ axis for view, axis in zip(halves, axes, strict=True))
        shared = penalty(top, of_bottom, y[rows]) + penalty(bottom, of_top, y[rows])
        optimizer.zero_grad()
        # The penalty grows from zero: at the start the light is all that the codes hold.
        (loss + options.strength * min(3 * step / options.steps, 1) * shared).backward()
        optimizer.step()
        schedule.step()

    rows = torch.arange(HELD_OUT).repeat_interleave(5)
    halves, light = views(rows)
    codes = torch.stack([encode(view) for encode, view in zip(encoders, halves, strict=True)], 1).detach()
    by_class = pd.DataFrame(codes.flatten(1).numpy()).groupby(y[rows].numpy())
    beyond_label = by_class.transform(lambda column: column - column.mean())
    scores = pd.Series(
        {
            "accuracy": (head(codes).sum(1).argmax(1) == y[rows]).float().mean().item(),
            "light_r2": cross_val_score(SVR(), scale(beyond_label.astype(float)), light).mean(),
        }
    )
    print(scores.round(3).to_string())
    return scores


if __name__ == "__main__":
    main()
