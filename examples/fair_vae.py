"""A fair variational autoencoder (after Louizos et al., 2016) on Adult, in a plain PyTorch loop.

The decoder is told each row's sex, so the code has no need to carry it, and a penalty removes what is left.
"""

import argparse

import pandas as pd
import torch
from sklearn.preprocessing import scale
from torch import nn
from torch.distributions import Normal, kl_divergence

from hgr_plugins.datasets import load_adult
from hgr_plugins.fairness import audit_representation
from hgr_plugins.neural import Penalty

WIDTH, HELD_OUT = 4, 6000


def main(arguments: list[str] | None = None) -> pd.Series:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--penalty", choices=["hgr", "mmd"], default="hgr")
    parser.add_argument("--strength", type=float, default=100)
    parser.add_argument("--steps", type=int, default=1500)
    options = parser.parse_args(arguments)

    table, income = load_adult()
    d = torch.tensor((table.pop("sex") == "Male").to_numpy(), dtype=torch.float32)
    numeric = table.select_dtypes("number").columns
    table[numeric] = scale(table[numeric])
    x = torch.tensor(pd.get_dummies(table).to_numpy("float32"))

    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Linear(x.shape[1], 80), nn.ReLU(), nn.Linear(80, 2 * WIDTH))
    decoder = nn.Sequential(nn.Linear(WIDTH + 1, 80), nn.ReLU(), nn.Linear(80, x.shape[1]))
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 0.003)
    penalty = Penalty(options.penalty, "independence")
    for _ in range(options.steps):
        rows = torch.randint(HELD_OUT, len(x), (512,))
        mean, log_spread = encoder(x[rows]).chunk(2, 1)
        code = Normal(mean, log_spread.exp())
        rebuilt = Normal(decoder(torch.cat([code.rsample(), d[rows, None]], 1)), 0.5)
        loss = kl_divergence(code, Normal(0.0, 1.0)).sum(1).mean() - rebuilt.log_prob(x[rows]).sum(1).mean()
        optimizer.zero_grad()
        (loss + options.strength * penalty(mean, d[rows])).backward()
        optimizer.step()

    codes = encoder(x[:HELD_OUT])[:, :WIDTH].detach().numpy()
    scores = audit_representation(codes, income[:HELD_OUT], sensitive_features=d[:HELD_OUT].numpy())
    print(scores.round(3).to_string())
    return scores


if __name__ == "__main__":
    main()
