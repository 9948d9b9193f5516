"""The thesis's two penalties on I(Y; D | U), where U is the featuriser's output."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins.core._inputs import check_count, check_non_negative
from hgr_plugins.generalization._base import Learner, Rows, aside, descend
from hgr_plugins.neural._soft_hgr import soft_hgr

_CRITIC_RATE = 0.01
_WIDTH, _MAX_MODES = 32, 10


class _Penalised(Learner):
    """Alternates between fitting ``critics`` to fixed features and a step on the penalised loss."""

    def __init__(
        self,
        featurizer: nn.Module,
        classifier: nn.Module,
        *,
        n_features: int,
        n_classes: int,
        n_domains: int,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        strength: float = 1.0,
        critic_steps: int = 1,
    ) -> None:
        super().__init__(featurizer, classifier, n_classes, n_domains, lr, weight_decay)
        self.strength = check_non_negative(strength, "strength")
        self.critic_steps = check_count(critic_steps, "critic_steps", 1)
        with aside():
            self.critics = self._make_critics(check_count(n_features, "n_features", 1))
        self.critics.to(next(self.network.parameters()))
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), _CRITIC_RATE)

    def _step(self, rows: Rows) -> dict[str, float]:
        featurizer, classifier = self.network
        features = featurizer(rows.x)
        for _ in range(self.critic_steps):
            descend(self.critic_optimizer, self._critic_loss(rows._replace(x=features.detach())))
        nll, penalty = F.cross_entropy(classifier(features), rows.y), self._penalty(rows._replace(x=features))
        loss = descend(self.optimizer, nll + self.strength * penalty)
        return {"loss": loss, "nll": nll.item(), "penalty": penalty.item()}

    def _make_critics(self, n_features: int) -> nn.Module:
        raise NotImplementedError

    def _critic_loss(self, rows: Rows) -> Tensor:
        raise NotImplementedError

    def _penalty(self, rows: Rows) -> Tensor:
        raise NotImplementedError


class _Pair(nn.Module):
    """The functions f and g of one soft-HGR term, between features and a discrete variable."""

    def __init__(self, n_features: int, n_values: int) -> None:
        super().__init__()
        n_modes = min(max(n_values - 1, 1), _MAX_MODES)
        self.f = nn.Sequential(nn.Linear(n_features, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, n_modes))
        self.g = nn.Embedding(n_values, n_modes)

    def forward(self, features: Tensor, values: Tensor) -> Tensor:
        return soft_hgr(self.f(features), self.g(values))


class SoftHGRLearner(_Penalised):
    """Cross-entropy plus ``strength`` × (S(U; D × Y) − S(U; Y) − S(U; D)), with S the soft-HGR (4.27).

    ``n_features`` is the width of the featuriser's output U. Three pairs of neural critics take
    ``critic_steps`` steps on each batch. The other arguments are those of :class:`OffsetLearner`.
    The penalty can be negative, and a large ``strength`` makes training swing.
    """

    critics: nn.ModuleList

    def _make_critics(self, n_features: int) -> nn.Module:
        sizes = (self.n_domains * self.n_classes, self.n_classes, self.n_domains)
        return nn.ModuleList(_Pair(n_features, size) for size in sizes)

    def _terms(self, rows: Rows) -> list[Tensor]:
        variables = (rows.d * self.n_classes + rows.y, rows.y, rows.d)
        return [pair(rows.x, values) for pair, values in zip(self.critics, variables, strict=True)]

    def _critic_loss(self, rows: Rows) -> Tensor:
        return -torch.stack(self._terms(rows)).sum()

    def _penalty(self, rows: Rows) -> Tensor:
        joint, of_class, of_domain = self._terms(rows)
        return joint - of_class - of_domain


class MIBoundLearner(_Penalised):
    """Cross-entropy plus ``strength`` × an upper bound on I(Y; D | U): the thesis's Algorithm 5.

    Each domain has a linear classifier of its own. The bound (B.18) is how much likelier a row's class is
    under its own domain's classifier than under a random domain's; the mean over domains is taken exactly.
    The arguments are those of :class:`SoftHGRLearner`.
    """

    def _make_critics(self, n_features: int) -> nn.Module:
        heads = nn.Linear(n_features, self.n_domains * self.n_classes)
        for part in heads.parameters():
            nn.init.zeros_(part)  # the domains' classifiers start alike, so the bound starts at zero
        return nn.Sequential(heads, nn.Unflatten(1, (self.n_domains, self.n_classes)), nn.LogSoftmax(2))

    def _log_likelihoods(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """Return the mean under each row's own domain's classifier, and under a random domain's."""
        each = self.critics(rows.x)[torch.arange(len(rows.y)), :, rows.y]
        domains = F.one_hot(rows.d, self.n_domains).to(each.dtype)
        return (each * domains).sum(1).mean(), each.mean(0) @ domains.mean(0)

    def _critic_loss(self, rows: Rows) -> Tensor:
        return -self._log_likelihoods(rows)[0]

    def _penalty(self, rows: Rows) -> Tensor:
        own, random = self._log_likelihoods(rows)
        return own - random
