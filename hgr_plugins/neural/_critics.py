"""Critics that are trained beside the network.

Each takes features u, and d and y as matrices of indicators or standardised numbers. It returns what the
critic maximises, and the penalty that the network minimises.
"""

import torch
from torch import Tensor, nn

from hgr_plugins.fairness import Criterion
from hgr_plugins.neural._soft_hgr import unchecked_soft_hgr

# Rules of thumb. A critic that is too small or too slow underestimates the dependence. Halved or doubled,
# they moved a network's gap on Adult by up to 1.4 points.
CRITIC_RATE = 0.01
_WIDTH, _MAX_MODES = 32, 10
_LIKELIHOOD_WEIGHT = 0.1  # see Adversary.forward


def _small_network(n_inputs: int, n_outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(n_inputs, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, n_outputs))


class SoftHGRCritic(nn.Module):
    """Networks f and g for each soft-HGR term of the criterion: the thesis's (4.19), (4.23) and (4.27)."""

    def __init__(self, criterion: Criterion, n_features: int, n_d: int, n_y: int) -> None:
        super().__init__()
        self.signs = criterion.terms
        widths = {"d": n_d, "y": n_y, "dy": n_d + n_y}
        n_modes = min(max(n_d, 2) * max(n_y, 2), _MAX_MODES)
        self.f = nn.ModuleDict({term: _small_network(n_features, n_modes) for term in self.signs})
        self.g = nn.ModuleDict({term: _small_network(widths[term], n_modes) for term in self.signs})

    def forward(self, u: Tensor, d: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        inputs = {"d": d, "y": y, "dy": torch.cat([d, y], 1)}
        terms = torch.stack([unchecked_soft_hgr(self.f[t](u), self.g[t](inputs[t])) for t in self.signs])
        return terms.sum(), terms @ terms.new_tensor(list(self.signs.values()))


class Adversary(nn.Module):
    """LAFTR's adversary (Madras et al., 2018), which guesses the group from u, or from u and the class.

    Its score in a class is the sum over groups of the mean probability given to the right one, less 1. For
    two groups that is the paper's group-normalised ℓ₁ objective, whose maximum bounds the gap.
    """

    def __init__(self, criterion: Criterion, n_features: int, n_d: int, n_y: int) -> None:
        super().__init__()
        self.guess = _small_network(n_features + n_y, n_d)

    def forward(self, u: Tensor, d: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        classes = y if y.shape[1] else u.new_ones(len(u), 1)
        sizes = classes @ (classes.T @ d)  # of each group, within each row's class
        logits = self.guess(torch.cat([u, y], 1)).masked_fill(sizes == 0, -torch.inf)
        own = d.argmax(1, keepdim=True)
        log_right, weights = logits.log_softmax(1).gather(1, own), 1 / sizes.gather(1, own)
        score = (log_right.exp() * weights).sum() - classes.amax(0).sum()
        # On the score alone the adversary saturates, and cannot recover when the network turns it round.
        return score + _LIKELIHOOD_WEIGHT * (log_right * weights).sum(), score


class GroupHeads(nn.Module):
    """The thesis's Algorithm 5: a linear model of y for each group, which bounds I(Y; D | U).

    The bound (B.18) is how much likelier a row's y is under its own group's model than under a random
    group's; the mean over groups is taken exactly. A continuous y is modelled as Gaussian with variance 1.
    """

    def __init__(
        self, criterion: Criterion, n_features: int, n_d: int, n_y: int, classes: bool = True
    ) -> None:
        super().__init__()
        self.classes = classes
        self.heads = nn.Linear(n_features, n_d * n_y)
        for part in self.heads.parameters():
            nn.init.zeros_(part)  # the groups' models start alike, so the bound starts at zero

    def forward(self, u: Tensor, d: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        outputs, y = self.heads(u).unflatten(1, (d.shape[1], -1)), y[:, None]
        each = (outputs.log_softmax(2) * y if self.classes else -(outputs - y).square() / 2).sum(2)
        own = (each * d).sum(1).mean()
        return own, own - each.mean(0) @ d.mean(0)
