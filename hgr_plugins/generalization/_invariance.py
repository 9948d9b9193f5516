"""The objectives that train a network to do alike in every environment."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins.core._environments import scale_derivatives
from hgr_plugins.core._inputs import check_non_negative
from hgr_plugins.neural import HGRPenalty
from hgr_plugins.neural._training import GroupDRO, group_means

_STRENGTHS = {"irm": 10.0, "group_dro": 1.0, "hgr": 1.0}


def irm_penalty(logits: Tensor, y: Tensor, environments: Tensor, n_environments: int) -> Tensor:
    """Return IRMv1's mean squared derivative (Arjovsky et al., 2019), without a small batch's bias."""
    g = scale_derivatives(logits, logits.softmax(1), y)
    members = F.one_hot(environments, n_environments).to(g)
    counts = members.sum(0)
    return (((g @ members).square() - g.square() @ members) / (counts * (counts - 1)).clamp(min=1)).mean()


class InvariantObjective:
    """Maps a batch's logits, classes and environments to a loss and a penalty."""

    def __init__(self, learner: str, strength: float | None, n_environments: int, n_classes: int) -> None:
        if learner not in _STRENGTHS:
            raise ValueError(f"learner must be one of {tuple(_STRENGTHS)}; got {learner!r}.")
        self.strength = _STRENGTHS[learner] if strength is None else check_non_negative(strength, "strength")
        self.learner, self.n_environments, self.n_classes = learner, n_environments, n_classes
        self.dro = GroupDRO(n_environments * n_classes, self.strength)
        self.hgr: Callable[..., Tensor] = HGRPenalty("separation", d_type="categorical", y_type="categorical")

    def groups(self, y: Tensor, environments: Tensor) -> Tensor:
        """Return the groups that count equally: for group DRO, each class of each environment."""
        return environments * self.n_classes + y if self.learner == "group_dro" else environments

    def __call__(self, logits: Tensor, y: Tensor, environments: Tensor) -> tuple[Tensor, Tensor]:
        losses = F.cross_entropy(logits, y, reduction="none")
        if self.learner == "group_dro":
            return self.dro(losses, self.groups(y, environments)), torch.zeros_like(losses[0])
        loss = group_means(losses, environments, self.n_environments).mean()
        if self.learner == "irm":
            return loss, irm_penalty(logits, y, environments, self.n_environments)
        return loss, self.hgr(logits.softmax(1), environments, y)
