"""EIIL on a stream of batches."""

import copy

import torch
from torch import nn
from torch.nn import functional as F

from hgr_plugins._torch.training import descend_and_log
from hgr_plugins._utils import check_count, warn
from hgr_plugins.fairness import scale_derivatives
from hgr_plugins.generalization._invariance import InvariantObjective
from hgr_plugins.generalization._learner import Batch, Learner

_PATIENCE = 20  # batches in a row with an empty environment; a rule of thumb that only decides a warning


class EIILLearner(Learner):
    """EIIL on batches: it ignores the domains, and a frozen reference model assigns the environments.

    A copy of the network first trains by ERM for ``reference_steps``. The network itself is untrained until
    then, so that selection by training accuracy cannot pick the reference. ``learner`` and ``strength`` are
    those of :class:`EIILClassifier`, and the other arguments those of :class:`OffsetLearner`.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> x = torch.randn(1000, 2)
    >>> y = (x[:, 0] > 0) ^ (torch.rand(1000) < 0.1)  # column 0 misleads in a tenth of the rows
    >>> from hgr_plugins.generalization import EIILLearner
    >>> layers = torch.nn.Identity(), torch.nn.Linear(2, 2)
    >>> learner = EIILLearner(*layers, n_classes=2, lr=0.05, reference_steps=30)
    >>> for _ in range(40):
    ...     losses = learner.update([(x, y)])
    >>> round(losses["minority"], 1)  # the share of rows on which the reference errs
    0.1
    """

    _needs_domains = False
    _saved = ("optimizer", "reference_optimizer", "objective", "steps")

    def __init__(
        self,
        featurizer: nn.Module,
        classifier: nn.Module,
        *,
        n_classes: int,
        n_domains: int = 1,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        learner: str = "irm",
        strength: float | None = None,
        reference_steps: int = 100,
    ) -> None:
        super().__init__(featurizer, classifier, n_classes, n_domains, lr, weight_decay)
        self.objective = InvariantObjective(learner, strength, 2, n_classes)
        self.reference_steps = check_count(reference_steps, "reference_steps", 1)
        self.reference = copy.deepcopy(self.network)
        self.reference_optimizer = torch.optim.Adam(
            self.reference.parameters(), lr, weight_decay=weight_decay
        )
        self.steps = self._one_sided = 0

    def _step(self, rows: Batch) -> dict[str, float]:
        if self.steps < self.reference_steps:
            loss = F.cross_entropy(self.reference(rows.x), rows.y)
            report = descend_and_log(self.reference_optimizer, loss)
            report |= {"penalty": 0.0, "minority": 0.0}  # DomainBed's log needs the same names in every step
        else:
            self.reference.eval()
            with torch.no_grad():
                logits = self.reference(rows.x)
            environments = (scale_derivatives(logits, logits.softmax(1), rows.y) > 0).long()
            loss, penalty = self.objective(self.network(rows.x), rows.y, environments)
            total, minority = loss + self.objective.strength * penalty, environments.float().mean()
            report = descend_and_log(self.optimizer, total, penalty=penalty, minority=minority)
            self._warn_if_one_sided(report["minority"])
        self.steps += 1
        return report

    def _warn_if_one_sided(self, minority: float) -> None:
        self._one_sided = self._one_sided + 1 if minority in (0, 1) else 0
        if self._one_sided == _PATIENCE:
            warn(
                f"One inferred environment was empty in {_PATIENCE} batches in a row, so this trains as ERM. "
                "The reference model is too good: lower reference_steps.",
                UserWarning,
            )
