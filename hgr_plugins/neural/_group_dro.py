"""Group DRO, which weighs the groups' losses and needs no penalty."""

import torch
from torch import Tensor

from hgr_plugins._torch.tensors import group_means

_DRO_STEP = 0.01  # the step of the groups' weights at strength 1; halved, it cost EIIL 6 points


class GroupDRO:
    """The worst group's loss, tracked by exponentiated gradient ascent (Sagawa et al., 2020)."""

    def __init__(self, n_groups: int, strength: float) -> None:
        self.step, self.log_shares = _DRO_STEP * strength, torch.zeros(n_groups)

    def __call__(self, losses: Tensor, groups: Tensor) -> Tensor:
        means = group_means(losses, groups, len(self.log_shares))
        self.log_shares = self.log_shares.to(losses) + self.step * means.detach()
        return means @ self.log_shares.softmax(0)
