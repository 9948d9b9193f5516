"""A small critic that finds what relates to the label differently from one domain to the next."""

import math
from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._torch.tensors import check_finite
from hgr_plugins._torch.training import descend
from hgr_plugins.generalization._learner import Batch
from hgr_plugins.neural import conditional_soft_hgr

# Rules of thumb. Halved or doubled, _SPARSITY moved accuracy by up to 5.5 points and the others by 2.4, where
# another seed moves it by up to 6. The validation rows must still confirm a cue.
_STEPS, _CHECK_EVERY, _BATCH, _RATE = 600, 50, 256, 0.01
_WEIGHT_DECAY = 0.003
_SPARSITY, _GUIDANCE = 0.003, 0.05  # the weights of the two terms of Critic._prior


class Critic(nn.Module):
    """ℓ(x, y, d) = q(d | x, y) / P(d | y) − 1, where log q = a(x, d) + b(y, d) + c(x, y, d) up to a constant.

    Inputs that differ between domains go into a, and class shares into b. The interaction c is needed only
    where Y depends on D given X, which is what sufficiency forbids. ``interacts=False`` leaves it out.
    """

    shares: Tensor

    def __init__(
        self, n_inputs: int, n_classes: int, n_domains: int, width: int, interacts: bool = True
    ) -> None:
        super().__init__()
        self.interacts = interacts
        self.hidden = nn.Linear(n_inputs, width)
        self.guide = nn.Linear(width, n_classes)
        self.a = nn.Linear(width, n_domains)
        self.b = nn.Parameter(torch.zeros(n_classes, n_domains))
        self.c = nn.Linear(width, n_classes * n_domains, bias=False)
        for head in (self.a, self.c):
            nn.init.zeros_(head.weight)
        self.register_buffer("shares", torch.full((n_classes, n_domains), 1 / n_domains))

    def features(self, x: Tensor) -> Tensor:
        return self.hidden(x).relu()

    def interaction(self, features: Tensor) -> Tensor:
        """Return c as (rows, classes, domains), centred over both."""
        c = self.c(features).unflatten(1, self.b.shape)
        c = c - c.mean(1, keepdim=True)
        return c - c.mean(2, keepdim=True)

    def posterior(self, rows: Batch) -> Tensor:
        features = self.features(rows.x)
        scores = self.shares[rows.y].log() + self.a(features) + self.b[rows.y]
        if self.interacts:
            scores = scores + pick(self.interaction(features), rows.y)
        return scores.softmax(1)

    def forward(self, rows: Batch) -> Tensor:
        """Return the soft-HGR between X and D given Y that this critic reaches."""
        shares = self.shares[rows.y]
        return conditional_soft_hgr(self.posterior(rows) / shares - 1, rows.d, shares)

    def fit(self, fitting: Batch, validation: Batch) -> "Critic":
        counts = torch.ones_like(self.shares)  # so that a class absent from a domain has a share above zero
        counts.index_put_((fitting.y, fitting.d), counts.new_ones(()), accumulate=True)
        self.shares.copy_(counts / counts.sum(1, keepdim=True))
        fit_in_memory(self, lambda rows: -self(rows), fitting, validation, self._prior, _WEIGHT_DECAY)
        return self

    def _prior(self, rows: Batch) -> Tensor:
        """Favour few inputs, and those that predict the class: nothing else is a shortcut."""
        guidance = F.cross_entropy(self.guide(self.features(rows.x)), rows.y)
        return _SPARSITY * self.hidden.weight.norm(dim=0).sum() + _GUIDANCE * guidance


def pick(table: Tensor, index: Tensor) -> Tensor:
    """Return ``table[i, index[i]]`` for each row i."""
    return table[torch.arange(len(index), device=index.device), index]


def fit_in_memory(
    module: nn.Module,
    loss: Callable[[Batch], Tensor],
    fitting: Batch,
    validation: Batch,
    prior: Callable[[Batch], Tensor | float] = lambda rows: 0.0,
    weight_decay: float = 0.0,
) -> None:
    """Minimise a loss plus a prior in memory, and keep the weights with the least validation loss."""
    weights = [one for one in module.parameters() if one.ndim > 1]
    biases = [one for one in module.parameters() if one.ndim <= 1]
    optimizer = torch.optim.Adam(weights, _RATE, weight_decay=weight_decay)
    optimizer.add_param_group({"params": biases, "weight_decay": 0})
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    best, kept = math.inf, module.state_dict()
    for step in range(1, _STEPS + 1):
        rows = fitting.take(torch.randint(len(fitting.y), (_BATCH,)))
        descend(optimizer, loss(rows) + prior(rows))
        schedule.step()
        if step % _CHECK_EVERY == 0:
            with torch.no_grad():
                if (score := check_finite(loss(validation), "The critic's loss").item()) < best:
                    best, kept = score, deepcopy(module.state_dict())
    module.load_state_dict(kept)
    module.zero_grad()
