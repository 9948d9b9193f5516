"""The one training loop."""

import math
from collections.abc import Callable

import pandas as pd
import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.swa_utils import get_ema_multi_avg_fn
from tqdm.auto import trange

from hgr_plugins._torch.seeding import generator
from hgr_plugins._torch.tensors import ADVICE, check_finite
from hgr_plugins._utils import check_count, check_non_negative, warn

# The default length of training, a rule of thumb. Halved or doubled, it moved scores by under 2 points.
_MIN_EPOCHS, _MIN_STEPS = 20, 500
_STEPS_PER_READ = 50  # reading the losses waits for the device; this only affects speed


def descend(optimizer: Optimizer, loss: Tensor) -> None:
    """Take one step. The caller must find out, sooner or later, whether the loss was finite."""
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def descend_and_log(optimizer: Optimizer, loss: Tensor, **more: Tensor) -> dict[str, float]:
    """Take one step unless the loss is not finite. Return the loss and more, from one read of the device."""
    optimizer.zero_grad()
    loss.backward()
    values = check_finite(torch.stack([loss, *more.values()]).detach().cpu(), "The loss")
    optimizer.step()
    return dict(zip(["loss", *more], values.tolist(), strict=True))


def _epoch_rows(weights: Tensor) -> Tensor:
    """Shuffle the rows, each repeated in proportion to its weight by systematic sampling."""
    n_rows = len(weights)
    start = torch.rand((), generator=generator()).clamp(1e-3, 0.999)
    points = (torch.arange(n_rows, dtype=weights.dtype) + start) / n_rows
    rows = torch.searchsorted(weights.cumsum(0) / weights.sum(), points)
    return rows.clamp(max=n_rows - 1)[torch.randperm(n_rows, generator=generator())]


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
    size, because a short last one would give a noisy penalty. Its weight rises over the first share
    ``ramp`` of the steps. ``validate`` runs in evaluation mode after each epoch, and adds to the history.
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
            batches = _epoch_rows(weights).tensor_split(n_batches)
            for start in range(0, n_batches, _STEPS_PER_READ):
                log = []
                for done, rows in enumerate(batches[start : start + _STEPS_PER_READ], len(steps)):
                    loss, penalty = objective(rows)
                    share = min(1, done / (ramp * epochs * n_batches)) ** 2 if ramp else 1
                    descend(optimizer, loss + share * strength * penalty)
                    schedule.step()
                    log.append(torch.stack([loss, penalty.reshape(()).to(loss.device)]).detach())
                values = check_finite(torch.stack(log).cpu(), "The loss")
                steps += [(epoch, *pair) for pair in values.tolist()]
            bar.set_postfix(loss=steps[-1][1], penalty=steps[-1][2], refresh=False)
            if validate:
                module.eval()
                checks.append(validate())
    module.eval().zero_grad()
    history = pd.DataFrame(steps, columns=["epoch", "loss", "penalty"]).groupby("epoch").mean()
    # The losses are scaled so that a constant prediction scores about 1.
    if steps and (last := history["loss"].iloc[-1]) > 2 * max(steps[0][1], 1):
        message = f"Training diverged: the loss rose from {steps[0][1]:.3g} to {last:.3g}. {ADVICE}"
        warn(message, ConvergenceWarning)
    return history.join(pd.DataFrame(checks)) if checks else history


def balanced(weights: Tensor, groups: Tensor) -> Tensor:
    """Give every group the same total weight, so that every batch sees the rare ones."""
    return weights / torch.bincount(groups, weights)[groups]


def average_into(averaged: nn.Module, module: nn.Module, weight: float) -> None:
    """Move a copy's weights and statistics a share of the way to the module's.

    This is the update inside torch's ``AveragedModel``, without its counter that is read from the device.
    """
    old, new = ([*one.parameters(), *one.buffers()] for one in (averaged, module))
    means, latest = [], []
    for mean, now in zip(old, new, strict=True):
        if mean.is_floating_point():
            means.append(mean)
            latest.append(now)
        else:
            mean.copy_(now)
    get_ema_multi_avg_fn(1 - weight)(means, latest, None)
