"""What the learners share: a network, its optimiser, and the checks on each step's batches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._input.columns import as_array
from hgr_plugins._torch.batches import as_batch_for
from hgr_plugins._torch.state import Stateful
from hgr_plugins._torch.training import descend_and_log
from hgr_plugins._utils import check_count, check_non_negative, warn

Minibatches = Sequence[tuple[Tensor, Tensor]]


class Batch(NamedTuple):
    """Inputs, with the class and the domain of each."""

    x: Tensor
    y: Tensor
    d: Tensor

    def take(self, index: Tensor | slice) -> "Batch":
        return Batch(*(part[index] for part in self))

    def to(self, device: torch.device | str) -> "Batch":
        return Batch(*(part.to(device) for part in self))

    @staticmethod
    def join(pieces: Sequence["Batch"]) -> "Batch":
        return Batch(*(torch.cat(parts) for parts in zip(*pieces, strict=True)))


class BaseLearner(Stateful):
    """Takes a batch from each domain in ``update``, checks it, and predicts in ``forward``."""

    def __init__(self, n_classes: int, n_domains: int) -> None:
        super().__init__()
        self.n_classes = check_count(n_classes, "n_classes", 2)
        self.n_domains = check_count(n_domains, "n_domains", 1)

    def update(self, minibatches: Minibatches) -> dict[str, float]:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits. Call ``eval()`` first; then a row's logits depend on no other row."""
        return self._logits(x if isinstance(x, Tensor) else as_batch_for(as_array(x), self))

    def _logits(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _as_tensors(self, pair: Any, name: str) -> tuple[Tensor, Tensor]:
        try:
            x, y = (one if isinstance(one, Tensor) else as_array(one) for one in pair)
            x = x if isinstance(x, Tensor) else as_batch_for(x, self)
            return x, (y if isinstance(y, Tensor) else torch.tensor(np.array(y))).to(x.device)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} must be a pair (x, y) of tensors or arrays of numbers: {error}"
            ) from error

    def _checked(self, minibatches: Minibatches) -> Batch:
        """Check the domains' batches, and join them into one."""
        if len(minibatches) != self.n_domains:
            raise ValueError(
                f"minibatches has {len(minibatches)} batches, but n_domains is {self.n_domains}."
            )
        minibatches = [self._as_tensors(pair, f"minibatches[{d}]") for d, pair in enumerate(minibatches)]
        for d, (x, y) in enumerate(minibatches):
            if y.shape != (len(x),) or y.is_floating_point():
                raise ValueError(
                    f"minibatches[{d}] needs one integer class for each of its {len(x)} rows; "
                    f"y is {y.dtype} with shape {tuple(y.shape)}."
                )
        batches = [Batch(x, y.long(), torch.full_like(y.long(), d)) for d, (x, y) in enumerate(minibatches)]
        rows = Batch.join(batches)
        if not len(rows.y):
            raise ValueError("minibatches has no rows.")
        # One read of the device, before a bad batch can reach batch normalisation's statistics.
        in_range = ((rows.y >= 0) & (rows.y < self.n_classes)).all()
        classes_fit, finite = torch.stack([in_range, rows.x.sum(dtype=torch.float32).isfinite()]).tolist()
        if not classes_fit:
            raise ValueError(
                f"minibatches has classes from {rows.y.min()} to {rows.y.max()}; "
                f"they must lie between 0 and {self.n_classes - 1}."
            )
        if not finite:
            raise FloatingPointError("minibatches has NaN or infinite inputs, so the loss is not finite.")
        return rows


class Learner(BaseLearner):
    """Trains ``classifier(featurizer(x))`` by Adam. Subclasses say what to do with several domains."""

    _needs_domains = True
    _saved: tuple[str, ...] = ("optimizer",)

    def __init__(
        self,
        featurizer: nn.Module,
        classifier: nn.Module,
        n_classes: int,
        n_domains: int,
        lr: float,
        weight_decay: float,
    ) -> None:
        super().__init__(n_classes, n_domains)
        self.network = nn.Sequential(featurizer, classifier)
        self.optimizer = torch.optim.Adam(
            self.network.parameters(),
            lr=check_non_negative(lr, "lr"),
            weight_decay=check_non_negative(weight_decay, "weight_decay"),
        )
        if n_domains == 1 and self._needs_domains:
            warn(
                "With one training domain the cross-domain penalty is inactive, so this trains as ERM.",
                UserWarning,
            )

    def update(self, minibatches: Minibatches) -> dict[str, float]:
        """Take one step on an ``(x, y)`` batch from each domain, always in the same order.

        ``y`` holds class numbers from 0. Returns the step's losses, and raises ``FloatingPointError`` rather
        than step on one that is not finite.
        """
        rows = self._checked(minibatches)
        if self.n_domains == 1 and self._needs_domains:
            return descend_and_log(self.optimizer, F.cross_entropy(self.network(rows.x), rows.y))
        return self._step(rows)

    def _logits(self, x: Tensor) -> Tensor:
        return self.network(x)

    def _step(self, rows: Batch) -> dict[str, float]:
        raise NotImplementedError
