"""Clean a network of the cue, and weigh it against the probe's head, on rows that neither was fitted to."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats.contingency import chi2_contingency, crosstab
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins.generalization._learner import Batch
from hgr_plugins.generalization._offset._cleaning import Cleaning
from hgr_plugins.generalization._offset._critic import pick

# On logits of unit spread. The ridge shares the weight between two that do about as well, and on real domains
# such a mixture does better in a new domain than either. The least weight keeps the logits from vanishing.
# Halved or doubled, they moved accuracy by half a point.
_RIDGE, _LEAST = 1.0, 0.01
# A rule of thumb, which keep_offset overrides. At 4 a weak cue stayed out: 19 points more where it reverses.
_RELEASE_ODDS = 2.0
_LEVEL = 0.05  # conventional
NETWORK_ALONE = (0.0, 1.0)  # as the weights of the head and the network


class Validation(NamedTuple):
    """The cleaning and the blend that the validation rows choose, and their logits on those rows."""

    y: Tensor
    offset: Tensor  # each row's, for its own domain
    cleaning: Cleaning
    members: Tensor  # the logits of the head and of the cleaned network: (rows, classes, 2)
    weights: Tensor  # of the two

    @classmethod
    def of(cls, head: Tensor | None, network: Tensor, offsets: Tensor, y: Tensor, d: Tensor) -> "Validation":
        """``head`` and ``network`` are logits, and ``offsets`` has the shape (rows, domains, classes)."""
        cleaning = Cleaning(offsets.shape[2], offsets.shape[1]).fit(network, offsets, y)
        offset = pick(offsets, d)
        members = side_by_side(head, cleaning(network, offsets))
        weights = network.new_tensor(NETWORK_ALONE) if head is None else _blend_weights(members, offset, y)
        return cls(y, offset, cleaning, members, weights)

    @property
    def logits(self) -> Tensor:
        return self.members @ self.weights

    @property
    def loss(self) -> float:
        return self._losses(self.logits).mean().item()

    def beats_head(self) -> bool:
        """Whether the blend's loss is below the head's by two standard errors."""
        lead = self._losses(self.members[..., 0]) - self._losses(self.logits)
        return bool(lead.mean() > 2 * lead.std() / math.sqrt(len(lead)))

    def outdoes_offset(self, prior: Tensor) -> bool:
        """Whether the blend has twice the odds of being right that the cue has."""
        return self._odds(self.logits + prior) > _RELEASE_ODDS * self._odds(self.offset)

    def _losses(self, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits + self.offset, self.y, reduction="none")

    def _odds(self, logits: Tensor) -> float:
        right = int((logits.argmax(1) == self.y).sum())
        return (right + 1) / (len(self.y) - right + 1)


def is_equally_accurate(logits: Tensor, rows: Batch) -> bool:
    """Whether the logits are right as often in every domain. Those that rest on a shortcut are not."""
    right = logits.argmax(1).cpu() == rows.y.cpu()
    return bool(chi2_contingency(crosstab(rows.d.cpu().numpy(), right.numpy()).count).pvalue > _LEVEL)


def side_by_side(head: Tensor | None, network: Tensor) -> Tensor:
    return torch.stack([torch.zeros_like(network) if head is None else head, network], 2)


def _blend_weights(logits: Tensor, offset: Tensor, y: Tensor) -> Tensor:
    """Return the weights of several models' logits, (rows, classes, models), that minimise the log loss."""
    logits = logits.double().cpu()
    spreads = (logits - logits.mean(0)).diff(dim=1).abs().mean((0, 1)).numpy()
    spreads[spreads == 0] = 1
    scaled, offsets = logits.numpy() / spreads, offset.cpu().numpy()
    own = np.arange(len(y)), y.cpu().numpy()  # the index of each row's own class

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(scaled @ weights + offsets, axis=1)
        gradient = np.tensordot(np.exp(logs), scaled, 2) - scaled[own].sum(axis=0)
        return _RIDGE / 2 * weights @ weights - logs[own].sum(), gradient + _RIDGE * weights

    best = minimize(loss, np.ones(len(spreads)), jac=True, bounds=[(_LEAST, None)] * len(spreads), tol=1e-5)
    return torch.from_numpy(best.x / spreads).to(offset)
