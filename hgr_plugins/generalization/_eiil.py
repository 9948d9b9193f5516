"""EIIL on a stream of batches."""

import copy
import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins.core._environments import scale_derivatives
from hgr_plugins.core._inputs import check_count
from hgr_plugins.generalization._base import Learner, Rows
from hgr_plugins.generalization._invariance import InvariantObjective
from hgr_plugins.neural._training import descend

_PATIENCE = 20  # batches in a row with an empty environment, before a warning


class EIILLearner(Learner):
    """Ignores the domains, and learns across environments that a frozen reference model assigns.

    A copy of the network first trains by ERM for ``reference_steps``. The network itself is untrained until
    then, so that selection by training accuracy cannot pick the reference. ``learner`` and ``strength`` are
    those of :class:`EIILClassifier`, and the other arguments those of :class:`OffsetLearner`.
    """

    _needs_domains = False
    steps: Tensor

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
        self.register_buffer("steps", torch.tensor(0))
        self._one_sided = 0

    def _step(self, rows: Rows) -> dict[str, float]:
        # DomainBed's log needs the same names in every step.
        report = dict.fromkeys(("loss", "penalty", "minority"), 0.0)
        if self.steps < self.reference_steps:
            report["loss"] = descend(
                self.reference_optimizer, F.cross_entropy(self.reference(rows.x), rows.y)
            )
        else:
            environments = self._assign(rows)
            loss, penalty = self.objective(self.network(rows.x), rows.y, environments)
            report["loss"] = descend(self.optimizer, loss + self.objective.strength * penalty)
            report |= {"penalty": penalty.item(), "minority": environments.float().mean().item()}
        self.steps += 1
        return report

    @torch.no_grad()
    def _assign(self, rows: Rows) -> Tensor:
        self.reference.eval()
        logits = self.reference(rows.x)
        environments = (scale_derivatives(logits, logits.softmax(1), rows.y) > 0).long()
        self._one_sided = self._one_sided + 1 if environments.min() == environments.max() else 0
        if self._one_sided == _PATIENCE:
            message = (
                f"One inferred environment was empty in {_PATIENCE} batches in a row, so this trains as ERM."
            )
            warnings.warn(f"{message} The reference model is too good: lower reference_steps.", stacklevel=2)
        return environments
