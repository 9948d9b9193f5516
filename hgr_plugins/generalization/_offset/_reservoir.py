"""Gather rows from the batches: most to fit the critic, and validation rows that nothing is fitted to.

Batches come without row numbers, so a hash of its contents recognises an input when it comes again.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from hgr_plugins._stored import Stored
from hgr_plugins.generalization._learner import Batch

_DRAWS_PER_ROW = 3  # by then 94% of a data set has been drawn
_PRIME = 2**31 - 1
# The rest are rules of thumb. docs/generalization.md quotes the first two. The first matters: at 16, a search
# of 8,192 draws lost 55 points. Halved or doubled, the others moved accuracy by under half a point.
VALIDATION_ONE_IN = 8
_FEW_INPUTS = 256  # with no more distinct inputs than this, the draws are split rather than the inputs
_SHARED = 0.02  # the share of inputs seen in two domains that marks a table of categories
_REPEATED = 0.01  # the share of draws that may repeat under augmentation, as a blank image does
_BATCH = 64  # rows; it only affects speed and memory


class Reservoir(Stored):
    """Keeps the features of the rows for fitting, and the validation rows whole, all on the CPU."""

    def __init__(
        self,
        n_rows: int,
        extractor: Callable[[Tensor], Tensor],
        most_validation_rows: int,
        most_batches: float,
    ) -> None:
        self.n_rows, self.extractor, self.most_validation_rows = n_rows, extractor, most_validation_rows
        self.most_batches, self.drawn = most_batches, 0
        self.first_domain: dict[int, int] = {}
        self.shared: set[int] = set()
        self.withheld: set[int] = set()
        self.fitting: list[Batch] = []
        self.validation: list[Batch] = []
        self.validation_keys: list[int] = []
        self.stream: list[Batch] = []

    @property
    def n_inputs(self) -> int:
        return len(self.first_domain)

    @property
    def categorical(self) -> bool:
        return len(self.shared) > _SHARED * self.n_inputs

    @property
    def may_be_augmented(self) -> bool:
        """An augmented input never comes twice."""
        return self.drawn - self.n_inputs < _REPEATED * self.drawn

    @property
    def full(self) -> bool:
        """Whether there is no room for more validation rows."""
        return len(self.validation_keys) >= self.most_validation_rows

    @property
    def complete(self) -> bool:
        """Whether the data set has been seen whole, or a limit on rows or batches has been reached."""
        exhausted = not self.shared and self.drawn >= _DRAWS_PER_ROW * self.n_inputs
        return exhausted or self.drawn >= self.n_rows or len(self.fitting) >= self.most_batches

    @property
    def _few_inputs(self) -> bool:
        return bool(self.shared) and self.n_inputs <= _FEW_INPUTS

    def add(self, rows: Batch, features: Tensor, keys: list[int]) -> Tensor:
        """Store what is new in a batch, and mark the rows that may be trained on."""
        new, validated, room = [], [], not self.full
        for key, d in zip(keys, rows.d.tolist(), strict=True):
            unseen = key not in self.first_domain
            # An input met in two domains belongs to several rows, as in a table of categories.
            # How often it comes with each class is then information, so every draw of it is kept.
            if self.first_domain.setdefault(key, d) != d:
                self.shared.add(key)
            new.append(unseen or key in self.shared)
            validated.append(key % VALIDATION_ONE_IN == 0)
            if new[-1] and validated[-1]:
                self.withheld.add(key)
                if room:
                    self.validation_keys.append(key)
        self.drawn += len(new)
        is_new, is_validation = torch.tensor(new), torch.tensor(validated)
        self.fitting.append(rows._replace(x=features).take(is_new & ~is_validation).to("cpu"))
        self.validation.append(rows.take(is_new & is_validation & room).to("cpu"))
        if self.n_inputs <= _FEW_INPUTS:
            self.stream.append(rows.to("cpu"))
        return ~is_validation

    def gathered(self) -> tuple[Batch, Batch]:
        return Batch.join(self.fitting), Batch.join(self.validation)

    def collect(self, device: torch.device) -> tuple[Batch, Batch, Tensor]:
        """Hand over the rows for fitting, the validation rows, and an id that copies among those share."""
        if self._few_inputs:
            # Too few distinct inputs to spare any, or to memorise any: split the draws instead.
            rows = Batch.join(self.stream)
            is_validation = torch.arange(len(rows.y)) % VALIDATION_ONE_IN == 0
            fitting, validation = rows.take(~is_validation).to(device), rows.take(is_validation)
            fitting = fitting._replace(x=self.extractor(fitting.x.detach()))
            copy_ids = torch.arange(len(validation.y))
            self.withheld = set()
        else:
            fitting, validation = self.gathered()
            copy_ids = torch.tensor(self.validation_keys).unique(return_inverse=True)[1]
        self.fitting, self.validation, self.stream = [], [], []
        return fitting.to(device), validation, copy_ids.to(device)

    def not_withheld(self, keys: list[int]) -> Tensor:
        return torch.tensor([key not in self.withheld for key in keys])


def in_batches(module: Callable[[Tensor], Tensor], x: Tensor, device: torch.device) -> Tensor:
    return torch.cat([module(part.to(device)) for part in x.detach().split(_BATCH)])


def original_keys(x: Tensor, originals: Tensor) -> list[int]:
    """Give all copies of a validation row one key. Other draws, numbered −1, get keys of training rows."""
    pairs = zip(input_keys(x), originals.tolist(), strict=True)
    return [key | 1 if original < 0 else VALIDATION_ONE_IN * original for key, original in pairs]


def input_keys(x: Tensor) -> list[int]:
    """Hash each row. Integer sums are exact, so a key depends on neither the batch nor the device."""
    bits = x.detach().flatten(1).float().contiguous().view(torch.int32)
    total = (bits * _hash_weights(bits.shape[1], x.device)).sum(1)
    # A float's low bits are often all zero, and so are the sum's. Its residue's are not.
    return (total ^ (total % _PRIME)).tolist()


@cache
def _hash_weights(size: int, device: torch.device) -> Tensor:
    return torch.randint(_PRIME, (size,), generator=torch.Generator().manual_seed(0)).to(device)
