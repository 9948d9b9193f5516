"""Gather rows from the stream of batches: most to fit the critic, and audit rows that nothing is fitted to.

Batches come without row numbers, so a hash of its contents recognises an input when it comes again.
"""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from hgr_plugins.generalization._learner import Batch

AUDIT_ONE_IN = 8
_DRAWS_A_ROW = 3  # by then 94% of a data set has been drawn
_FEW_INPUTS = 256
_SHARED = 0.02  # of the inputs; a few are shared by accident
_REPEATED = 0.01  # of the draws; a blank image repeats under any augmentation
_PRIME = 2**31 - 1
_BATCH = 64


class Reservoir:
    """Keeps the views of the rows for fitting, and the audit rows whole, all on the CPU."""

    most_audited: float = math.inf  # format version 1 has none
    most_batches: float = math.inf  # nor has version 2

    def __init__(
        self, n_rows: int, view: Callable[[Tensor], Tensor], most_audited: int, most_batches: float
    ) -> None:
        self.n_rows, self.view, self.most_audited = n_rows, view, most_audited
        self.most_batches, self.drawn = most_batches, 0
        self.first_domain: dict[int, int] = {}
        self.shared: set[int] = set()
        self.withheld: set[int] = set()
        self.fitting: list[Batch] = []
        self.audit: list[Batch] = []
        self.audit_keys: list[int] = []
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
        """Whether there is no room for more audit rows."""
        return len(self.audit_keys) >= self.most_audited

    @property
    def complete(self) -> bool:
        exhausted = not self.shared and self.drawn >= _DRAWS_A_ROW * self.n_inputs
        return exhausted or self.drawn >= self.n_rows or len(self.fitting) >= self.most_batches

    @property
    def _few_inputs(self) -> bool:
        return bool(self.shared) and self.n_inputs <= _FEW_INPUTS

    def add(self, rows: Batch, views: Tensor, keys: list[int]) -> Tensor:
        """Store what is new in a batch, and mark the rows that may be trained on."""
        new, audited, room = [], [], not self.full
        for key, d in zip(keys, rows.d.tolist(), strict=True):
            unseen = key not in self.first_domain
            # An input met in two domains belongs to several records, as in a table of categories.
            # How often it comes with each class is then information, so every draw of it is kept.
            if self.first_domain.setdefault(key, d) != d:
                self.shared.add(key)
            new.append(unseen or key in self.shared)
            audited.append(key % AUDIT_ONE_IN == 0)
            if new[-1] and audited[-1]:
                self.withheld.add(key)
                self.audit_keys += [key] * room
        self.drawn += len(new)
        is_new, is_audited = torch.tensor(new), torch.tensor(audited)
        self.fitting.append(rows._replace(x=views).take(is_new & ~is_audited).to("cpu"))
        self.audit.append(rows.take(is_new & is_audited & room).to("cpu"))
        if self.n_inputs <= _FEW_INPUTS:
            self.stream.append(rows.to("cpu"))
        return ~is_audited

    def gathered(self) -> tuple[Batch, Batch]:
        return Batch.join(self.fitting), Batch.join(self.audit)

    def collect(self, device: torch.device) -> tuple[Batch, Batch, Tensor]:
        """Hand over the rows for fitting, the audit rows, and a number for each audit row's record."""
        if self._few_inputs:
            # Too few distinct inputs to spare any, or to memorise any: split the draws instead.
            rows = Batch.join(self.stream)
            is_audited = torch.arange(len(rows.y)) % AUDIT_ONE_IN == 0
            fitting, audit = rows.take(~is_audited).to(device), rows.take(is_audited)
            fitting = fitting._replace(x=self.view(fitting.x.detach()))
            records = torch.arange(len(audit.y))
            self.withheld = set()
        else:
            fitting, audit = self.gathered()
            records = torch.tensor(self.audit_keys).unique(return_inverse=True)[1]
        self.fitting, self.audit, self.stream = [], [], []
        return fitting.to(device), audit, records.to(device)

    def not_audited(self, keys: list[int]) -> Tensor:
        return torch.tensor([key not in self.withheld for key in keys])


def in_batches(module: Callable[[Tensor], Tensor], x: Tensor, device: torch.device) -> Tensor:
    return torch.cat([module(part.to(device)) for part in x.detach().split(_BATCH)])


def source_keys(x: Tensor, sources: Tensor) -> list[int]:
    """Give all draws of an audited source one key, and the others, numbered −1, keys that are not audited."""
    pairs = zip(input_keys(x), sources.tolist(), strict=True)
    return [key | 1 if source < 0 else AUDIT_ONE_IN * source for key, source in pairs]


def input_keys(x: Tensor) -> list[int]:
    """Hash each row. Integer sums are exact, so a key depends on neither the batch nor the device."""
    bits = x.detach().flatten(1).float().contiguous().view(torch.int32)
    total = (bits * _weights(bits.shape[1], x.device)).sum(1)
    # A float's low bits are often all zero, and so are the sum's. Its residue's are not.
    return (total ^ (total % _PRIME)).tolist()


@cache
def _weights(size: int, device: torch.device) -> Tensor:
    return torch.randint(_PRIME, (size,), generator=torch.Generator().manual_seed(0)).to(device)
