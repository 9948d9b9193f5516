"""A linear model on a frozen view, to find a shortcut in few rows and predict until the network is better."""

import math
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._torch.state import Resizable
from hgr_plugins.generalization._learner import Batch
from hgr_plugins.generalization._offset._reservoir import AUDIT_ONE_IN, Reservoir, in_batches
from hgr_plugins.generalization._offset._sources import Fingerprints
from hgr_plugins.shortcuts import fit_linear

FIRST_LOOK = 256  # fewer rows hold too few counter-examples, and any model of them rests on the shortcut
_GROWTH = 4
_DRAWS_A_SOURCE = 2.5
_AUGMENTED = 0.85  # sources for each distinct input
_WINS = 10
_CLEAR_LEAD = 2.0  # standard errors


class Finding(NamedTuple):
    status: str
    fitting: Batch  # of views
    audit: Batch
    records: Tensor  # audit rows with the same number may be copies


class Probe(Resizable):
    """Holds the view, a head on it, and the cue that the head does without."""

    head: Tensor
    reader: Tensor
    rates: Tensor
    bar: Tensor
    _saved = ("leads", "n_sources", "_wins")

    def __init__(self, view: nn.Module, n_classes: int, n_domains: int) -> None:
        super().__init__(**{name: torch.empty(0) for name in ("head", "reader", "rates", "bar")})
        self.view = deepcopy(view).requires_grad_(False)
        self.view.train(False)
        self.sizes = n_domains, n_classes
        self.fingerprints = Fingerprints(n_classes, n_domains)
        self.leads = self.n_sources = self._wins = 0
        self.next_look = FIRST_LOOK

    @property
    def has_cue(self) -> bool:
        return bool(len(self.reader))

    @property
    def augmented(self) -> bool:
        return bool(len(self.fingerprints.known))

    def train(self, mode: bool = True) -> "Probe":
        return self

    def forward(self, views: Tensor) -> Tensor:
        return _linear(views, self.head)

    def offsets(self, views: Tensor) -> Tensor:
        """Return each domain's logits from the cue alone, as (rows, domains, classes)."""
        return (_linear(views, self.reader)[:, None, :, None] + self.rates).logsumexp(2).log_softmax(2)

    def look(self, sample: Reservoir, device: torch.device) -> Finding | None:
        """Fit to what has been gathered, now and then, and give a verdict once that is all there will be."""
        if not sample.complete and sample.drawn < self.next_look:
            return None
        fitting, audit = sample.gathered()
        draws = Batch.join([audit._replace(x=in_batches(self.view, audit.x, device).cpu()), fitting])
        means, first = self.fingerprints.group(draws._replace(x=draws.x.float()))
        self.fingerprints.to(self.head)
        count, held = len(first), first < len(audit.y)
        if augmented := count < _AUGMENTED * sample.n_inputs:
            held[math.ceil(count / AUDIT_ONE_IN) :] = False  # each draw had its own chance of being held
        self.next_look = max(_GROWTH * count, 2 * sample.drawn)
        if not (sample.complete or (augmented and sample.drawn >= _DRAWS_A_SOURCE * count)):
            if count > max(0.8 * FIRST_LOOK, 1.2 * self.n_sources):
                self._fit(means, held, cautious=True)
            return None
        self.leads = 0
        finding = Finding(self._fit(means, held, cautious=False), *sample.collect(device))
        if not augmented:
            return finding
        means, records = means.to(device), torch.arange(int(held.sum()))
        self.fingerprints.remember(means.take(held))
        sample.withheld = set((AUDIT_ONE_IN * records).tolist())
        return Finding(finding.status, means.take(~held), audit.take(first[held]), records.to(device))

    def compare(self, excess: Tensor) -> None:
        """Give way if the head's losses on the audit rows clearly exceed the network's."""
        self.leads = int(not excess.mean() > _CLEAR_LEAD * excess.std() / math.sqrt(len(excess)))

    def challenge(self, loss: float) -> None:
        """Without audit rows, give way once the network's losses stay below the head's held-out one."""
        self._wins = self._wins + 1 if loss < self.bar else 0
        self.leads = int(self._wins < _WINS)

    def _fit(self, sources: Batch, held: Tensor, cautious: bool) -> str:
        x, y, d = (part.numpy() for part in sources)
        if not (fit := fit_linear(x, y, d, held.numpy(), self.sizes, cautious)):
            return "not searched"
        self.head, self.bar = self.head.new_tensor(fit.head), self.bar.new_tensor(fit.loss)
        self.leads, self.n_sources = 1, len(y)
        if fit.status == "found" and not cautious:
            self.reader, self.rates = self.reader.new_tensor(fit.reader), self.rates.new_tensor(fit.offsets)
        return fit.status


def _linear(views: Tensor, weights: Tensor) -> Tensor:
    return F.linear(views.to(weights), weights[:, :-1], weights[:, -1])
