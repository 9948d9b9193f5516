"""The processor time of one call and its backward pass, for independence from a continuous attribute."""

import time
from collections.abc import Callable

import pandas as pd
import torch
from torch import Tensor

from hgr_plugins.neural import Penalty

SIZES = [(200, 1), (200, 50), (1024, 1), (4096, 1), (16_384, 1), (4096, 16), (4096, 64), (4096, 256)]
MAX_ROWS = {"mmd": 4096, "chi2 on the mesh": 4096}


def mesh_chi_squared(u: Tensor, d: Tensor) -> Tensor:
    """The same penalty with the kernel evaluated at every point of the mesh, as Mary et al. describe it."""
    bandwidth = len(u) ** (-1 / 6)
    axis = torch.linspace(-2.5, 2.5, min(50, int(5 / bandwidth)))
    mesh, total = torch.cartesian_prod(axis, axis), u.new_zeros(())
    for column in u.T:
        points = torch.stack([(one - one.mean()) / one.std() for one in (column, d)], 1)
        distances = (mesh[:, None] - points).square().sum(2) / (2 * bandwidth**2)
        density = (-distances.clamp(max=20)).exp().sum(1).view(len(axis), -1)
        joint = density / density.sum()
        total = total + (joint.square() / joint.sum(0) / joint.sum(1, keepdim=True)).sum() - 1
    return total


def milliseconds(penalty: Callable[[Tensor, Tensor], Tensor], u: Tensor, d: Tensor) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.3:
        start = time.process_time()
        penalty(u, d).backward()
        times.append(time.process_time() - start)
    return 1000 * pd.Series(times[1:]).median()


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser is slow to build
    rows = []
    for n_rows, width in SIZES:
        d = torch.randn(n_rows)
        u = (torch.randn(n_rows, width) + d[:, None]).requires_grad_()
        penalties: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
            name: Penalty(name) for name in ("hgr", "soft_hgr", "chi2", "mmd")
        }
        if width <= 50:
            penalties["chi2 on the mesh"] = mesh_chi_squared
        times = {
            name: milliseconds(penalty, u, d)
            for name, penalty in penalties.items()
            if n_rows <= MAX_ROWS.get(name, n_rows)
        }
        ours = times.pop("hgr")
        rows.append(
            {"rows": n_rows, "width": width, "hgr, ms": ours} | {k: v / ours for k, v in times.items()}
        )
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    main()
