"""Learners that penalise what the featuriser's output U has to do with the domain."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._torch.seeding import restoring_random_state
from hgr_plugins._torch.training import descend, descend_and_log
from hgr_plugins._utils import check_choice, check_count, check_non_negative
from hgr_plugins.fairness import SUFFICIENCY
from hgr_plugins.generalization._invariance import gain_of_own_heads
from hgr_plugins.generalization._learner import Batch, Learner
from hgr_plugins.neural import CRITIC_RATE, GroupHeads, HGRPenalty, SoftHGRCritic


class _Penalised(Learner):
    """Steps on the cross-entropy plus ``strength`` × a penalty on the features."""

    strength: float

    def _step(self, rows: Batch) -> dict[str, float]:
        featurizer, classifier = self.network
        features = featurizer(rows.x)
        nll, penalty = F.cross_entropy(classifier(features), rows.y), self._penalty(features, rows)
        return descend_and_log(self.optimizer, nll + self.strength * penalty, nll=nll, penalty=penalty)

    def _penalty(self, features: Tensor, rows: Batch) -> Tensor:
        raise NotImplementedError


class SeparationLearner(_Penalised):
    """Cross-entropy plus ``strength`` × the dependence of the features on the domain, given the class.

    The penalty is :class:`~hgr_plugins.neural.HGRPenalty` for separation, which is solved on each batch in
    closed form. The other arguments are those of :class:`OffsetLearner`. It suits domains that differ in
    style. A shortcut whose rate differs little between the domains costs it little, and stays. The default
    ``strength`` is the largest tried that kept ERM's validation accuracy on real domains, within a point.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> def batch(style):  # column 0 is the signal, and column 1 shows the domain
    ...     y = torch.randint(2, (256,))
    ...     return torch.randn(256, 2) + torch.stack([2.0 * y, torch.full((256,), style)], 1), y
    >>> from hgr_plugins.generalization import SeparationLearner
    >>> layers = torch.nn.Linear(2, 1), torch.nn.Linear(1, 2)
    >>> learner = SeparationLearner(*layers, n_classes=2, n_domains=2, lr=0.05, strength=1)
    >>> for _ in range(60):
    ...     losses = learner.update([batch(-1.0), batch(1.0)])
    >>> signal, style = layers[0].weight[0].abs().tolist()
    >>> style < 0.1 * signal
    True
    """

    def __init__(
        self,
        featurizer: nn.Module,
        classifier: nn.Module,
        *,
        n_classes: int,
        n_domains: int,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        strength: float = 0.03,
    ) -> None:
        super().__init__(featurizer, classifier, n_classes, n_domains, lr, weight_decay)
        self.strength = check_non_negative(strength, "strength")
        self.dependence = HGRPenalty("separation", d_type="categorical", y_type="categorical")

    def _penalty(self, features: Tensor, rows: Batch) -> Tensor:
        return self.dependence(features, rows.d, rows.y)


class _WithCritics(_Penalised):
    """Fits ``critics`` to the fixed features before each step."""

    _critic_class: type[nn.Module]
    _saved = ("optimizer", "critic_optimizer")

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
        check_count(n_features, "n_features", 1)
        with restoring_random_state():
            self.critics = self._critic_class(SUFFICIENCY, n_features, n_domains, n_classes)
        self.critics.to(next(self.network.parameters()))
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), CRITIC_RATE)

    def _penalty(self, features: Tensor, rows: Batch) -> Tensor:
        d, y = F.one_hot(rows.d, self.n_domains).to(features), F.one_hot(rows.y, self.n_classes).to(features)
        for _ in range(self.critic_steps):
            descend(self.critic_optimizer, -self.critics(features.detach(), d, y)[0])
        return self.critics(features, d, y)[1]


class SoftHGRLearner(_WithCritics):
    """Cross-entropy plus ``strength`` × (S(U; D × Y) − S(U; Y) − S(U; D)), with S the soft-HGR.

    ``n_features`` is the width of the featuriser's output U. Three pairs of neural critics take
    ``critic_steps`` steps on each batch. The other arguments are those of :class:`OffsetLearner`.
    The penalty can be negative, and a large ``strength`` makes training swing.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, equation 4.27.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> from hgr_plugins.generalization import SoftHGRLearner
    >>> x, layers = torch.randn(256, 2), (torch.nn.Identity(), torch.nn.Linear(2, 2))
    >>> learner = SoftHGRLearner(*layers, n_features=2, n_classes=2, n_domains=2)
    >>> for _ in range(60):  # column 0 means the opposite in the second domain
    ...     losses = learner.update([(x, x[:, 0] > 0), (x, x[:, 0] < 0)])
    >>> list(losses), losses["penalty"] > 0.05  # the critics have found that
    (['loss', 'nll', 'penalty'], True)
    """

    _critic_class = SoftHGRCritic


class MIBoundLearner(_WithCritics):
    """Cross-entropy plus ``strength`` × an upper bound on I(Y; D | U).

    Each domain has a linear head of its own. By default, ``heads="solved"``, that is a correction of the
    logits which is fitted in closed form, and the penalty is what it gains on the other rows. The other
    arguments are those of :class:`SoftHGRLearner`, whose ``strength`` is on another scale.

    With ``heads="trained"``, as in the thesis, the heads take ``critic_steps`` steps on each batch. The bound
    is then the mean log-likelihood of y under its own domain's head less that under a random domain's, in
    nats. **The featuriser can outrun such heads, and fall below chance.**

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, Algorithm 5.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> def batch(agreement):  # column 0 is the signal, and column 1 a cue
    ...     y = torch.randint(2, (256,))
    ...     cue = torch.where(torch.rand(256) < agreement, y, 1 - y)
    ...     return torch.stack([2 * y + torch.randn(256), 2.0 * cue], 1) - 1, y
    >>> from hgr_plugins.generalization import MIBoundLearner
    >>> layers = torch.nn.Identity(), torch.nn.Linear(2, 2)
    >>> learner = MIBoundLearner(*layers, n_features=2, n_classes=2, n_domains=2)
    >>> for _ in range(60):
    ...     losses = learner.update([batch(0.9), batch(0.1)])  # an (x, y) batch from each domain
    >>> list(losses), losses["penalty"] > 0.05  # the logits hold the cue, and the heads have found it
    (['loss', 'nll', 'penalty'], True)
    """

    _critic_class = GroupHeads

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
        heads: str = "solved",
    ) -> None:
        sizes = {"n_features": n_features, "n_classes": n_classes, "n_domains": n_domains}
        steps: dict[str, Any] = {"lr": lr, "weight_decay": weight_decay, "critic_steps": critic_steps}
        super().__init__(featurizer, classifier, strength=strength, **sizes, **steps)
        self.heads = check_choice(heads, "heads", ("trained", "solved"))

    def _penalty(self, features: Tensor, rows: Batch) -> Tensor:
        if self.heads == "trained":
            return super()._penalty(features, rows)
        return gain_of_own_heads(self.network[1](features), rows.y, rows.d, self.n_domains)
