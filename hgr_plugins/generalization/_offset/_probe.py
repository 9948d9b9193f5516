"""A linear model on a frozen view, to find a shortcut in few rows and predict until the network is better."""

import math
from collections.abc import Collection
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._torch.state import Resizable
from hgr_plugins.generalization._learner import Batch
from hgr_plugins.generalization._offset._reservoir import AUDIT_ONE_IN, Reservoir, in_batches
from hgr_plugins.generalization._offset._sources import Fingerprints, without_looks
from hgr_plugins.shortcuts import fit_linear

FIRST_LOOK = 256  # fewer rows hold too few counter-examples, and any model of them rests on the shortcut
_GROWTH = 4
_DRAWS_A_SOURCE = 2.5
_BLUR = 0.15  # of the sources' variance; augmentation can hide a cue until many draws are averaged
_AUGMENTED = 0.85  # sources for each distinct input
_STATUSES = ("found", "none", "unclear", "style", "not searched")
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

    def marked(self, x: Tensor, views: Tensor) -> Tensor:
        """Beside the views of images, put features that mirroring and changes of colour leave alone."""
        if x.ndim != 4:
            return views
        grey = without_looks(x)
        return torch.stack([views, self.view(grey) + self.view(grey.flip(3))], 1)

    def recognise(self, marked: Batch) -> Tensor:
        """Return the number of each draw's audit source, or −1."""
        return self.fingerprints.recognise(_apart(marked)[1])

    def look(self, sample: Reservoir, device: torch.device) -> Finding | None:
        """Fit to what has been gathered, now and then, and give a verdict once more draws would not help."""
        if not sample.complete and sample.drawn < self.next_look:
            return None
        fitting, audit = sample.gathered()
        marked = in_batches(lambda x: self.marked(x, self.view(x)), audit.x, device).cpu()
        views, marks = _apart(Batch.join([audit._replace(x=marked), fitting]))
        sources = self.fingerprints.group(marks)
        self.fingerprints.to(self.head)
        means, count, held = sources.means(views), len(sources.first), sources.first < len(audit.y)
        if augmented := count < _AUGMENTED * len(views.y):
            held[math.ceil(count / AUDIT_ONE_IN) :] = False  # each draw had its own chance of being held
        self.next_look = max(_GROWTH * count, 2 * sample.drawn)
        final = _final_statuses(sample, views.x, means.x, augmented)
        grown = count > max(0.8 * FIRST_LOOK, 1.2 * self.n_sources)
        if not (final or grown) or not (status := self._fit(means, held, final)):
            return None
        if status == "found" and augmented and audit.x.ndim == 4:
            self._refit(means, held, sources.damping(views.x))
        finding = Finding(status, *sample.collect(device))
        if not augmented:
            return finding
        records = torch.arange(int(held.sum()))
        self.fingerprints.remember(sources.means(marks).take(held).to(device))
        sample.withheld = set((AUDIT_ONE_IN * records).tolist())
        audit = audit.take(sources.first[held])
        return Finding(status, means.take(~held).to(device), audit, records.to(device))

    def compare(self, excess: Tensor) -> None:
        """Give way if the head's losses on the audit rows clearly exceed the network's."""
        self.leads = int(not excess.mean() > _CLEAR_LEAD * excess.std() / math.sqrt(len(excess)))

    def challenge(self, loss: float) -> None:
        """Without audit rows, give way once the network's losses stay below the head's held-out one."""
        self._wins = self._wins + 1 if loss < self.bar else 0
        self.leads = int(self._wins < _WINS)

    def _fit(self, sources: Batch, held: Tensor, final: Collection[str]) -> str | None:
        """Fit the head, and return the search's status if it is among the ``final`` ones."""
        x, y, d = (part.numpy() for part in sources)
        fit = fit_linear(x, y, d, held.numpy(), self.sizes, final)
        self.leads, status = int(bool(fit)), fit.status if fit else "not searched"
        if fit:
            self.head, self.bar = self.head.new_tensor(fit.head), self.bar.new_tensor(fit.loss)
            self.n_sources = len(y)
        if status not in final:
            return None
        if fit and status == "found":
            self.reader, self.rates = self.reader.new_tensor(fit.reader), self.rates.new_tensor(fit.offsets)
        return status

    def _refit(self, sources: Batch, held: Tensor, damping: Tensor) -> None:
        """Fit again to damped views, unless that hides the cue, which is why the search does without it."""
        first = self.head, self.bar, self.leads
        if self._fit(sources._replace(x=sources.x @ damping), held, ["found"]):
            for weights in (self.head, self.reader):
                weights[:, :-1] = weights[:, :-1] @ damping.to(weights)
        else:
            self.head, self.bar, self.leads = first


def _final_statuses(sample: Reservoir, views: Tensor, means: Tensor, augmented: bool) -> Collection[str]:
    """Return the outcomes that would end the search now. It takes fewer draws to test than to infer a cue."""
    rate = sample.drawn / len(means)
    enough = augmented and rate >= _DRAWS_A_SOURCE
    if sample.complete or (enough and views.var(0).sum() < (1 + _BLUR * rate) * means.var(0).sum()):
        return _STATUSES
    return ["none"] if sample.full or enough else []


def _apart(marked: Batch) -> list[Batch]:
    """Return the views and the marks, which are the same for anything but images."""
    stacked = marked.x.float().reshape(len(marked.y), -1, marked.x.shape[-1])
    return [marked._replace(x=stacked[:, part]) for part in (0, -1)]


def _linear(views: Tensor, weights: Tensor) -> Tensor:
    return F.linear(views.to(weights), weights[:, :-1], weights[:, -1])
