"""The objectives that train a network to do alike in every environment."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._torch.state import State
from hgr_plugins._torch.tensors import group_means
from hgr_plugins._utils import check_choice, check_non_negative
from hgr_plugins.fairness import SEPARATION, scale_derivatives
from hgr_plugins.neural import GroupDRO, make_penalty

# Halved or doubled, the strengths moved accuracy under a reversed cue by up to 6 points, and the ridge by
# 1.5.
_STRENGTHS = {"irm": 10.0, "group_dro": 1.0, "hgr": 1.0}  # for IRM's, see docs/results/environments.md
_HEAD_RIDGE = 0.1  # for logits of total variance one; a rule of thumb


def irm_penalty(logits: Tensor, y: Tensor, environments: Tensor, n_environments: int) -> Tensor:
    """Return IRMv1's mean squared derivative (Arjovsky et al., 2019), without a small batch's bias."""
    g = scale_derivatives(logits, logits.softmax(1), y)
    members = F.one_hot(environments, n_environments).to(g)
    counts = members.sum(0)
    return (((g @ members).square() - g.square() @ members) / (counts * (counts - 1)).clamp(min=1)).mean()


def gain_of_own_heads(logits: Tensor, y: Tensor, domains: Tensor, n_domains: int) -> Tensor:
    """Return what a ridge regression of the errors on the logits explains if each domain has its own.

    With two classes, that is about the log-likelihood that one Newton step gains. No row predicts its own
    error, so the expected gain is zero where the logits mean the same in all domains.
    """
    logs, n = logits.float().log_softmax(1), len(y)
    errors = F.one_hot(y, logits.shape[1]).to(logs) - logs.exp()
    u = logs - logs.mean(0)
    u = F.pad(u * u.square().sum(1).mean().clamp(min=1e-12).rsqrt(), (0, 1), value=_HEAD_RIDGE**0.5)
    ridge = _HEAD_RIDGE * n * torch.eye(u.shape[1], device=u.device)
    hat = u @ torch.linalg.solve_ex(u.T @ u + ridge, u.T)[0]
    contrasts = F.one_hot(domains, n_domains).to(logs)
    contrasts = contrasts - contrasts.mean(0)
    pairs = hat * (errors @ errors.T) * (contrasts @ contrasts.T)
    size = errors.detach().square().sum().clamp(min=1e-3 * n)
    return n_domains * (pairs.sum() - pairs.diagonal().sum()) / (2 * size)


class InvariantObjective:
    """Maps a batch's logits, classes and environments to a loss and a penalty."""

    def __init__(self, learner: str, strength: float | None, n_environments: int, n_classes: int) -> None:
        check_choice(learner, "learner", _STRENGTHS)
        self.strength = _STRENGTHS[learner] if strength is None else check_non_negative(strength, "strength")
        self.learner, self.n_environments, self.n_classes = learner, n_environments, n_classes
        self.dro = GroupDRO(n_environments * n_classes, self.strength)
        self.hgr = make_penalty("hgr", SEPARATION, "categorical", "categorical")

    def state_dict(self) -> State:
        return {"log_shares": self.dro.log_shares}

    def load_state_dict(self, state: State) -> None:
        self.dro.log_shares = state["log_shares"]

    def groups(self, y: Tensor, environments: Tensor) -> Tensor:
        """Return the groups that count equally: for group DRO, each class of each environment."""
        return environments * self.n_classes + y if self.learner == "group_dro" else environments

    def __call__(self, logits: Tensor, y: Tensor, environments: Tensor) -> tuple[Tensor, Tensor]:
        classes, places = y.to(logits.device), environments.to(logits.device)
        losses = F.cross_entropy(logits, classes, reduction="none")
        if self.learner == "group_dro":
            return self.dro(losses, self.groups(classes, places)), torch.zeros_like(losses[0])
        loss = group_means(losses, places, self.n_environments).mean()
        if self.learner == "irm":
            return loss, irm_penalty(logits, classes, places, self.n_environments)
        return loss, self.hgr(logits.softmax(1), *torch.stack([environments, y]).cpu())
