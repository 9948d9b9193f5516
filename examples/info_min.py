"""InfoMin (Tian et al., 2020): two views should share what they know of the label, and nothing else.

The views are the top and bottom halves of a digit, and both were taken under the same random light. Each
encoder learns the label. The penalty removes what the two codes have in common, given the label.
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

WIDTH, HELD_OUT = 8, 400


def main(arguments: list[str] | None = None) -> pd.Series:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strength", type=float, default=0.5)
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args(arguments)

    torch.manual_seed(0)
    images, y = (torch.tensor(part) for part in load_digits(return_X_y=True))

    def views(rows: torch.Tensor) -> tuple[tuple[torch.Tensor, ...], torch.Tensor]:
        light = torch.randn(len(rows), 1)
        return (images[rows].float() / 16 + light).chunk(2, 1), light[:, 0]

    encoders = nn.ModuleList(nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, WIDTH)) for _ in "ab")
    head = nn.Linear(WIDTH, 10)
    optimizer = torch.optim.Adam([*encoders.parameters(), *head.parameters()], 0.01)
    penalty = HGRPenalty("separation", d_type="continuous", y_type="categorical")
    for step in range(options.steps):
        rows = torch.randint(HELD_OUT, len(y), (512,))
        top, bottom = (encode(view) for encode, view in zip(encoders, views(rows)[0], strict=True))
        loss = F.cross_entropy(head(top), y[rows]) + F.cross_entropy(head(bottom), y[rows])
        # One random direction of the other code a step is much cheaper than all of it.
        direction = torch.randn(WIDTH)
        shared = sum(penalty(a, b.detach() @ direction, y[rows]) for a, b in ((top, bottom), (bottom, top)))
        optimizer.zero_grad()
        # The penalty grows from zero: at the start the light is all that the codes hold.
        (loss + options.strength * step / options.steps * shared).backward()
        optimizer.step()

    rows = torch.arange(HELD_OUT).repeat_interleave(5)
    halves, light = views(rows)
    codes = torch.stack([encode(view) for encode, view in zip(encoders, halves, strict=True)], 1).detach()
    by_class = pd.DataFrame(codes.flatten(1).numpy()).groupby(y[rows].numpy())
    beyond_label = by_class.transform(lambda column: column - column.mean())
    scores = pd.Series(
        {
            "accuracy": (head(codes).sum(1).argmax(1) == y[rows]).float().mean().item(),
            "light_r2": cross_val_score(SVR(), scale(beyond_label), light).mean(),
        }
    )
    print(scores.round(3).to_string())
    return scores


if __name__ == "__main__":
    main()
