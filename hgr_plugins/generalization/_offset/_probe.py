"""Linear models on a frozen view of the inputs: they find a cue in few rows, and give the network a start."""

import math
from collections.abc import Collection
from typing import NamedTuple

import torch
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from hgr_plugins._torch.state import Resizable
from hgr_plugins.generalization._head import SolvedHead
from hgr_plugins.generalization._learner import Batch
from hgr_plugins.generalization._offset._reservoir import VALIDATION_ONE_IN, Reservoir, in_batches
from hgr_plugins.generalization._offset._sources import Fingerprints, without_looks
from hgr_plugins.generalization._offset._states import LogitSource
from hgr_plugins.generalization._offset._validation import is_even
from hgr_plugins.shortcuts import CueModel, LinearFit, fit_linear
from hgr_plugins.transfer import MAX_SIDE, Summary, are_counts, cell_numbers, domain_head, unit_roots

_FIRST_LOOK = 256  # fewer rows hold too few counter-examples, and any model of them rests on the shortcut
_GROWTH = 4
_START_RIDGE = 0.01  # of the mean variance, for when there are hardly more rows than features
_DRAWS_A_SOURCE = 2.5
_BLUR = 0.15  # of the sources' variance; augmentation can hide a cue until many draws are averaged
_AUGMENTED = 0.85  # sources for each distinct input
_STATUSES = ("found", "none", "unclear", "style", "not searched")


class Finding(NamedTuple):
    status: str | None  # None while the search goes on
    fitting: Batch  # of views
    validation: Batch
    records: Tensor  # validation rows with the same number may be copies


class Probe(Resizable):
    """Holds the view, a head on it, and the cue that the head does without."""

    rates: Tensor  # log P(cue, class | domain) up to a constant: (domains, values, classes)
    _saved = ("n_sources",)

    def __init__(self, view: nn.Module, n_classes: int, n_domains: int, predicts: bool) -> None:
        """``predicts`` says whether the view is good enough to predict from, and to recognise copies by."""
        super().__init__(rates=torch.empty(0))
        self.view = view.requires_grad_(False)
        self.view.train(False)
        self.sizes, self.predicts = (n_domains, n_classes), predicts
        self.head, self.reader = SolvedHead(), SolvedHead()
        self.head_for_validation = SolvedHead()  # the same head, from the other rows alone
        self.fingerprints = Fingerprints(n_classes, n_domains)
        self.n_sources, self.next_look = 0, _FIRST_LOOK
        self.has_style = False
        self.meanwhile: LogitSource | None = None  # what must predict until the next look, to keep a cue out

    @property
    def has_cue(self) -> bool:
        return self.reader.fitted

    @property
    def augmented(self) -> bool:
        return bool(len(self.fingerprints.known))

    def train(self, mode: bool = True) -> "Probe":
        return self

    def offsets(self, views: Tensor) -> Tensor:
        """Return each domain's logits from the cue alone, as (rows, domains, classes)."""
        return (self.reader(views)[:, None, :, None] + self.rates).logsumexp(2).log_softmax(2)

    def cues(self, views: Tensor) -> Tensor:
        """Return the value of the cue that each row shows."""
        return (self.reader(views) + self.rates.logsumexp((0, 2))).argmax(1)

    def marked(self, x: Tensor, views: Tensor) -> Tensor:
        """Beside the views of images, put features that mirroring and changes of colour leave alone."""
        if x.ndim != 4 or not self.predicts:
            return views
        grey = without_looks(x)
        return torch.stack([views, self.view(grey) + self.view(grey.flip(3))], 1)

    def recognise(self, marked: Batch) -> Tensor:
        """Return the number of each draw's validation source, or −1."""
        return self.fingerprints.recognise(_apart(marked)[1])

    def look(self, sample: Reservoir, device: torch.device, decides: bool) -> Finding | None:
        """Fit to what has been gathered, now and then, and give a status once more draws would not help.

        Unless it ``decides``, the status is "style" or "not searched", and it keeps no head.
        """
        if not sample.complete and sample.drawn < self.next_look:
            return None
        fitting, validation = sample.gathered()
        marked = in_batches(lambda x: self.marked(x, self.view(x)), validation.x, device).cpu()
        views, marks = _apart(Batch.join([validation._replace(x=marked), fitting]))
        means, held, augmented = views, torch.arange(len(views.y)) < len(validation.y), False
        if self.predicts and decides and sample.may_be_augmented:
            sources = self.fingerprints.group(marks)
            self.fingerprints.to(self.rates)
            if augmented := len(sources.first) < _AUGMENTED * len(views.y):
                means, held = sources.means(views), sources.first < len(validation.y)
                held[math.ceil(len(held) / VALIDATION_ONE_IN) :] = (
                    False  # each draw had its own chance of that
                )
        self.n_sources = len(held)
        self.next_look = max(_GROWTH * len(held), 2 * sample.drawn) if augmented else _GROWTH * sample.drawn
        status = self._fit(
            means, held, _final_statuses(sample, views.x, means.x, augmented) if decides else ()
        )
        if status == "found" and augmented and validation.x.ndim == 4:
            self._damp(means, held, sources.damping(views.x))
        if not (status or sample.complete):
            return Finding(None, fitting, validation, torch.arange(len(validation.y)))
        if not status:
            status = "style" if self.has_style else "not searched"
            self.forget_head()
        fitting, validated, records = sample.collect(device)
        if not augmented:
            return Finding(status, _apart(fitting)[0], validated, records)
        records = torch.arange(int(held.sum()))
        self.fingerprints.remember(sources.means(marks).take(held).to(device))
        sample.withheld = set((VALIDATION_ONE_IN * records).tolist())
        validation = validation.take(sources.first[held])
        return Finding(status, means.take(~held).to(device), validation, records.to(device))

    def forget_head(self) -> None:
        for head in (self.head, self.head_for_validation):
            head.set(torch.empty(0))

    def start(self, classifier: nn.Module, views: Tensor) -> None:
        """Make a linear classifier give the head's logits on these views, as nearly as it can."""
        if not (isinstance(classifier, nn.Linear) and classifier.bias is not None and self.head.fitted):
            return
        x, logits = (part.cpu().double().numpy() for part in (views, self.head(views)))
        fit = Ridge(_START_RIDGE * len(x) * x.var(axis=0).mean() or 1).fit(x, logits)
        classifier.load_state_dict({"weight": torch.tensor(fit.coef_), "bias": torch.tensor(fit.intercept_)})

    def _search(self, sources: Batch, held: Tensor, final: Collection[str]) -> LinearFit:
        x, y, d = (part.numpy() for part in sources)
        return fit_linear(x, y, d, held.numpy(), self.sizes, final)

    def _fit(self, sources: Batch, held: Tensor, final: Collection[str]) -> str | None:
        """Fit the head, and return the search's status if it is among the ``final`` ones."""
        status, self.has_style, cue = self._search(sources, held, final)
        # Where the view does not predict, a cue may not be linear in it, so the critic judges if it can.
        judges = self.predicts or self.has_style
        status = "unclear" if status == "found" and not judges else status
        self.forget_head()
        if not (cue and judges):
            self._fit_for_new_domains(sources, held)
        if cue:
            self._adopt(cue, found=status == "found" and status in final)
        if judges or not self.head_for_validation.fitted or held.sum() < 2:
            self.meanwhile = LogitSource.HEAD if cue else None
        elif is_even(self.head(sources.x), sources):
            self.meanwhile = LogitSource.HEAD
        else:  # the head rests on a cue that no linear search shows, so the network is cleaned of the head
            self.meanwhile = LogitSource.VALIDATED
        return status if status in final else None

    def _adopt(self, cue: CueModel, found: bool) -> None:
        self.head.set(cue.head)
        if found:  # that head has left out the validation rows
            self.head_for_validation.set(cue.head)
            self.reader.set(cue.reader)
            self.rates = self.rates.new_tensor(cue.offsets)

    def _fit_for_new_domains(self, sources: Batch, held: Tensor) -> None:
        if held.all() or sources.x.shape[1] > MAX_SIDE:
            return
        (n_domains, n_classes), x, rooted = self.sizes, sources.x.double().numpy(), are_counts(sources.x)
        x, cells = unit_roots(x) if rooted else x, cell_numbers(sources.y, sources.d, n_domains).numpy()
        summary = Summary.of(x[:0], cells[:0], n_classes * n_domains)
        for head, rows in ((self.head_for_validation, ~held.numpy()), (self.head, held.numpy())):
            summary += Summary.of(x[rows], cells[rows], n_classes * n_domains)
            head.set(domain_head(summary, n_domains), rooted)

    def _damp(self, sources: Batch, held: Tensor, damping: Tensor) -> None:
        """Fit again to damped views, unless that hides the cue, which is why the search does without it."""
        status, _, cue = self._search(sources._replace(x=sources.x @ damping), held, _STATUSES)
        if status == "found" and cue:
            for weights in (cue.head, cue.reader):
                weights[:, :-1] = weights[:, :-1] @ damping.numpy()
            self._adopt(cue, found=True)


def _final_statuses(sample: Reservoir, views: Tensor, means: Tensor, augmented: bool) -> Collection[str]:
    """Return the outcomes that would end the search now. It takes fewer draws to test than to infer a cue."""
    rate = sample.drawn / len(means)
    enough = augmented and rate >= _DRAWS_A_SOURCE
    if sample.complete or (enough and views.var(0).sum() < (1 + _BLUR * rate) * means.var(0).sum()):
        return _STATUSES
    return ["none", "style"] if sample.full or enough else []


def _apart(marked: Batch) -> list[Batch]:
    """Return the views and the marks, which are the same for anything but images."""
    stacked = marked.x.float() if marked.x.ndim == 3 else marked.x.float()[:, None]
    return [marked._replace(x=stacked[:, part]) for part in (0, -1)]
