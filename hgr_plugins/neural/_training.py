"""The one training loop, and group DRO."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pandas as pd
import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn
from tqdm.auto import trange

from hgr_plugins.core._inputs import check_count, check_non_negative

_MIN_EPOCHS, _MIN_STEPS = 20, 500
_DRO_STEP = 0.01
_ADVICE = "Lower the learning rate or rescale the inputs."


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


def check_finite(values: Tensor, name: str) -> Tensor:
    if not values.isfinite().all():
        raise FloatingPointError(f"{name} is not finite: training has diverged and stopped. {_ADVICE}")
    return values


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    """Take one step and return the loss, unless it is not finite."""
    value = check_finite(loss, "The loss").item()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return value


def _epoch_rows(weights: Tensor) -> Tensor:
    """Shuffle the rows, each repeated in proportion to its weight by systematic sampling."""
    n_rows = len(weights)
    points = (torch.arange(n_rows, dtype=weights.dtype) + torch.rand(()).clamp(1e-3, 0.999)) / n_rows
    rows = torch.searchsorted(weights.cumsum(0) / weights.sum(), points)
    return rows.clamp(max=n_rows - 1)[torch.randperm(n_rows)]


def train(
    module: nn.Module,
    objective: Callable[[Tensor], tuple[Tensor, Tensor]],
    weights: Tensor,
    *,
    strength: float,
    ramp: float,
    epochs: int | None,
    batch_size: int,
    lr: float,
    weight_decay: float,
    verbose: bool,
    validate: Callable[[], dict[str, float]] | None = None,
) -> pd.DataFrame:
    """Minimise loss + strength × penalty by AdamW with a cosine schedule. Return each epoch's means.

    ``objective`` maps the numbers of a batch's rows to its loss and its penalty. Batches are of near-equal
    size, because a short last one would give a noisy penalty. That comes in over the first ``ramp`` of steps.
    ``validate`` runs in evaluation mode after each epoch, and what it returns joins the history.
    """
    n_batches = math.ceil(len(weights) / check_count(batch_size, "batch_size", 1))
    default = max(_MIN_EPOCHS, math.ceil(_MIN_STEPS / n_batches))
    epochs = default if epochs is None else check_count(epochs, "epochs", 0)
    optimizer = torch.optim.AdamW(
        module.parameters(),
        check_non_negative(lr, "lr"),
        weight_decay=check_non_negative(weight_decay, "weight_decay"),
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * n_batches)
    steps: list[tuple[int, float, float]] = []
    checks = []
    with torch.enable_grad(), trange(epochs, disable=not verbose, unit="epoch") as bar:
        for epoch in bar:
            module.train()
            for rows in _epoch_rows(weights).tensor_split(n_batches):
                loss, penalty = objective(rows)
                share = min(1, len(steps) / (ramp * epochs * n_batches)) ** 2 if ramp else 1
                descend(optimizer, loss + share * strength * penalty)
                schedule.step()
                steps.append((epoch, loss.item(), penalty.item()))
            bar.set_postfix(loss=steps[-1][1], penalty=steps[-1][2], refresh=False)
            if validate:
                module.eval()
                checks.append(validate())
    module.eval().zero_grad()
    history = pd.DataFrame(steps, columns=["epoch", "loss", "penalty"]).groupby("epoch").mean()
    # The losses are scaled so that a constant prediction scores about 1.
    if steps and (last := history["loss"].iloc[-1]) > 2 * max(steps[0][1], 1):
        message = f"Training diverged: the loss rose from {steps[0][1]:.3g} to {last:.3g}. {_ADVICE}"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return history.join(pd.DataFrame(checks)) if checks else history


def balanced(weights: Tensor, groups: Tensor) -> Tensor:
    """Give every group the same total weight, so that every batch sees the rare ones."""
    return weights / torch.bincount(groups, weights)[groups]


def group_means(values: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    """Return each group's mean, and zero for a group without rows."""
    members = nn.functional.one_hot(groups, n_groups).to(values)
    return values @ members / members.sum(0).clamp(min=1)


class GroupDRO:
    """The worst group's loss, tracked by exponentiated gradient ascent (Sagawa et al., 2020)."""

    def __init__(self, n_groups: int, strength: float) -> None:
        self.step, self.log_shares = _DRO_STEP * strength, torch.zeros(n_groups)

    def __call__(self, losses: Tensor, groups: Tensor) -> Tensor:
        means = group_means(losses, groups, len(self.log_shares))
        self.log_shares = self.log_shares.to(losses) + self.step * means.detach()
        return means @ self.log_shares.softmax(0)
