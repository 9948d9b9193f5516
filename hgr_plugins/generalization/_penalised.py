"""The thesis's two penalties on I(Y; D | U), where U is the featuriser's output."""

import torch
from torch import nn
from torch.nn import functional as F

from hgr_plugins.core._inputs import check_count, check_non_negative
from hgr_plugins.generalization._base import Learner, Rows, aside
from hgr_plugins.neural._critics import CRITIC_RATE, GroupHeads, SoftHGRCritic
from hgr_plugins.neural._training import descend


class _Penalised(Learner):
    """Alternates between fitting ``critics`` to fixed features and a step on the penalised loss."""

    _critic_class: type[nn.Module]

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
            self.critics = self._critic_class(
                "sufficiency", check_count(n_features, "n_features", 1), n_domains, n_classes
            )
        self.critics.to(next(self.network.parameters()))
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), CRITIC_RATE)

    def _step(self, rows: Rows) -> dict[str, float]:
        featurizer, classifier = self.network
        features = featurizer(rows.x)
        d, y = F.one_hot(rows.d, self.n_domains).to(features), F.one_hot(rows.y, self.n_classes).to(features)
        for _ in range(self.critic_steps):
            descend(self.critic_optimizer, -self.critics(features.detach(), d, y)[0])
        nll, penalty = F.cross_entropy(classifier(features), rows.y), self.critics(features, d, y)[1]
        loss = descend(self.optimizer, nll + self.strength * penalty)
        return {"loss": loss, "nll": nll.item(), "penalty": penalty.item()}


class SoftHGRLearner(_Penalised):
    """Cross-entropy plus ``strength`` × (S(U; D × Y) − S(U; Y) − S(U; D)), with S the soft-HGR (4.27).

    ``n_features`` is the width of the featuriser's output U. Three pairs of neural critics take
    ``critic_steps`` steps on each batch. The other arguments are those of :class:`OffsetLearner`.
    The penalty can be negative, and a large ``strength`` makes training swing.
    """

    _critic_class = SoftHGRCritic


class MIBoundLearner(_Penalised):
    """Cross-entropy plus ``strength`` × an upper bound on I(Y; D | U): the thesis's Algorithm 5.

    Each domain has a linear classifier of its own. The arguments are those of :class:`SoftHGRLearner`.
    """

    _critic_class = GroupHeads
