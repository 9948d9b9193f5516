"""Linear models on frozen features: they find a cue in few rows, and give the network a start."""

import math
from collections.abc import Collection
from typing import NamedTuple

import torch
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from hgr_plugins._torch.state import Resizable
from hgr_plugins.generalization._head import SolvedHead
from hgr_plugins.generalization._learner import Batch
from hgr_plugins.generalization._offset._augmentation import Fingerprints, normalised_grey
from hgr_plugins.generalization._offset._reservoir import VALIDATION_ONE_IN, Reservoir, in_batches
from hgr_plugins.generalization._offset._states import LogitSource
from hgr_plugins.generalization._offset._validation import is_equally_accurate
from hgr_plugins.shortcuts import CueModel, LinearFit, fit_linear
from hgr_plugins.transfer import MAX_SIDE, Summary, cell_numbers, domain_head, looks_like_counts, unit_roots

# All are rules of thumb. Halved or doubled, they moved at most three of 12 cases: augmented digits by up to
# 10 points, where another seed moves them by 8. These two set when the early searches run.
_FIRST_SEARCH = 256  # draws; fewer hold too few counter-examples, so any model of them rests on the shortcut
_GROWTH = 4  # each search waits for this many times as many rows as the last one had
# These apply only under augmentation. The last two can end the search before search_rows are drawn.
_AUGMENTED = 0.85  # the inputs count as augmented with fewer originals than this for each draw
_DRAWS_PER_ORIGINAL = 2.5  # enough to conclude that there is no cue
_BLUR = 0.15  # a cue is inferred once augmentation adds under this share to the variance of the mean features
_START_RIDGE = 0.01  # of the mean variance; it matters only with hardly more rows than features
_STATUSES = ("found", "none", "unclear", "style", "not searched")


class Finding(NamedTuple):
    status: str | None  # None while the search goes on
    fitting: Batch  # its x holds features, whereas that of the validation rows holds inputs
    validation: Batch
    copy_ids: Tensor  # validation rows with the same number may be copies


class Probe(Resizable):
    """Holds the extractor, a head on it, and the cue that the head does without."""

    rates: Tensor  # log P(cue, class | domain) up to a constant: (domains, values, classes)
    _saved = ("n_originals",)

    def __init__(self, extractor: nn.Module, n_classes: int, n_domains: int, predicts: bool) -> None:
        """``predicts`` says whether the features are good enough to predict from and to recognise copies."""
        super().__init__(rates=torch.empty(0))
        self.extractor = extractor.requires_grad_(False)
        self.extractor.train(False)
        self.sizes, self.predicts = (n_domains, n_classes), predicts
        self.head, self.reader = SolvedHead(), SolvedHead()
        self.head_for_validation = SolvedHead()  # the same head, from the other rows alone
        self.fingerprints = Fingerprints(n_classes, n_domains)
        self.n_originals, self.next_search = 0, _FIRST_SEARCH
        self.has_style = False
        self.interim_predictor: LogitSource | None = None  # keeps a suspected cue out until the next search

    @property
    def has_cue(self) -> bool:
        return self.reader.fitted

    @property
    def augmented(self) -> bool:
        return bool(len(self.fingerprints.known))

    def train(self, mode: bool = True) -> "Probe":
        return self

    def offsets(self, features: Tensor) -> Tensor:
        """Return each domain's logits from the cue alone, as (rows, domains, classes)."""
        return (self.reader(features)[:, None, :, None] + self.rates).logsumexp(2).log_softmax(2)

    def cues(self, features: Tensor) -> Tensor:
        """Return the value of the cue that each row shows."""
        return (self.reader(features) + self.rates.logsumexp((0, 2))).argmax(1)

    def with_invariants(self, x: Tensor, features: Tensor) -> Tensor:
        """For images, stack the features with others that mirroring and changes of colour leave alone."""
        if x.ndim != 4 or not self.predicts:
            return features
        grey = normalised_grey(x)
        return torch.stack([features, self.extractor(grey) + self.extractor(grey.flip(3))], 1)

    def recognise(self, stacked: Batch) -> Tensor:
        """Return the number of the validation row of which each draw is a copy, or −1."""
        return self.fingerprints.recognise(_unstack(stacked)[1])

    def search_if_due(self, sample: Reservoir, device: torch.device, leave_to_critic: bool) -> Finding | None:
        """Fit to what has been gathered, now and then, and give a status once more draws would not help.

        With ``leave_to_critic``, the status is "style" or "not searched", and no head is kept.
        """
        if not sample.complete and sample.drawn < self.next_search:
            return None
        fitting, validation = sample.gathered()
        n_validation = len(validation.y)
        stacked = in_batches(lambda x: self.with_invariants(x, self.extractor(x)), validation.x, device)
        draws, invariant = _unstack(Batch.join([validation._replace(x=stacked.cpu()), fitting]))

        # The rows that are searched: the draws, or under augmentation the mean of each original's draws.
        rows, held, augmented = draws, torch.arange(len(draws.y)) < n_validation, False
        if self.predicts and not leave_to_critic and sample.may_be_augmented:
            originals = self.fingerprints.group(invariant)
            self.fingerprints.to(self.rates)
            augmented = len(originals.first) < _AUGMENTED * len(draws.y)
        if augmented:
            rows, held = originals.means(draws), originals.first < n_validation
            # Each draw had its own chance to be held out, so too many originals would be.
            held[math.ceil(len(held) / VALIDATION_ONE_IN) :] = False
        self.n_originals = len(held)
        self.next_search = max(_GROWTH * len(held), 2 * sample.drawn) if augmented else _GROWTH * sample.drawn

        final = () if leave_to_critic else _final_statuses(sample, draws.x, rows.x, augmented)
        status = self._fit(rows, held, final)
        if status == "found" and augmented and validation.x.ndim == 4:
            self._damp(rows, held, originals.damping(draws.x))
        if not (status or sample.complete):
            return Finding(None, fitting, validation, torch.arange(n_validation))
        if not status:
            status = "style" if self.has_style else "not searched"
            self.forget_head()

        fitting, validated, copy_ids = sample.collect(device)
        if not augmented:
            return Finding(status, _unstack(fitting)[0], validated, copy_ids)
        copy_ids = torch.arange(int(held.sum()))
        self.fingerprints.remember(originals.means(invariant).take(held).to(device))
        sample.withheld = set((VALIDATION_ONE_IN * copy_ids).tolist())
        validation = validation.take(originals.first[held])
        return Finding(status, rows.take(~held).to(device), validation, copy_ids.to(device))

    def forget_head(self) -> None:
        for head in (self.head, self.head_for_validation):
            head.set(torch.empty(0))

    def start(self, classifier: nn.Module, features: Tensor) -> None:
        """Make a linear classifier give the head's logits on these features, as nearly as it can."""
        if not (isinstance(classifier, nn.Linear) and classifier.bias is not None and self.head.fitted):
            return
        x, logits = (part.cpu().double().numpy() for part in (features, self.head(features)))
        fit = Ridge(_START_RIDGE * len(x) * x.var(axis=0).mean() or 1).fit(x, logits)
        classifier.load_state_dict({"weight": torch.tensor(fit.coef_), "bias": torch.tensor(fit.intercept_)})

    def _search(self, rows: Batch, held: Tensor, final: Collection[str]) -> LinearFit:
        x, y, d = (part.numpy() for part in rows)
        return fit_linear(x, y, d, held.numpy(), self.sizes, final)

    def _fit(self, rows: Batch, held: Tensor, final: Collection[str]) -> str | None:
        """Fit the head, and return the search's status if it is among the ``final`` ones."""
        status, self.has_style, cue = self._search(rows, held, final)
        # A cue may not be linear in features that do not predict, so there the critic decides if it can.
        trusts_search = self.predicts or self.has_style
        status = "unclear" if status == "found" and not trusts_search else status
        self.forget_head()
        if not (cue and trusts_search):
            self._fit_for_new_domains(rows, held)
        if cue:
            self._adopt(cue, found=status == "found" and status in final)
        if trusts_search or not self.head_for_validation.fitted or held.sum() < 2:
            self.interim_predictor = LogitSource.HEAD if cue else None
        elif is_equally_accurate(self.head(rows.x), rows):
            self.interim_predictor = LogitSource.HEAD
        else:  # the head rests on a cue that no linear search shows, so the network is cleaned of the head
            self.interim_predictor = LogitSource.VALIDATED
        return status if status in final else None

    def _adopt(self, cue: CueModel, found: bool) -> None:
        """Take the head that does without a cue. Unless the cue is only suspected, take its offsets too."""
        self.head.set(cue.head)
        if found:  # that head has left out the validation rows
            self.head_for_validation.set(cue.head)
            self.reader.set(cue.reader)
            self.rates = self.rates.new_tensor(cue.offsets)

    def _fit_for_new_domains(self, rows: Batch, held: Tensor) -> None:
        """Fit ``domain_head`` twice: without the ``held`` rows for validation, and then with them."""
        if held.all() or rows.x.shape[1] > MAX_SIDE:
            return
        (n_domains, n_classes), x, rooted = self.sizes, rows.x.double().numpy(), looks_like_counts(rows.x)
        x, cells = unit_roots(x) if rooted else x, cell_numbers(rows.y, rows.d, n_domains).numpy()
        summary = Summary.of(x[:0], cells[:0], n_classes * n_domains)
        for head, part in ((self.head_for_validation, ~held.numpy()), (self.head, held.numpy())):
            summary += Summary.of(x[part], cells[part], n_classes * n_domains)
            head.set(domain_head(summary, n_domains), rooted)

    def _damp(self, rows: Batch, held: Tensor, damping: Tensor) -> None:
        """Fit again with the augmented directions shrunk, and keep that fit if it still finds the cue."""
        status, _, cue = self._search(rows._replace(x=rows.x @ damping), held, _STATUSES)
        if status == "found" and cue:
            for weights in (cue.head, cue.reader):
                weights[:, :-1] = weights[:, :-1] @ damping.numpy()
            self._adopt(cue, found=True)


def _final_statuses(sample: Reservoir, draws: Tensor, means: Tensor, augmented: bool) -> Collection[str]:
    """Return the outcomes that would end the search now. It takes fewer draws to test than to infer a cue."""
    rate = sample.drawn / len(means)
    enough = augmented and rate >= _DRAWS_PER_ORIGINAL
    if sample.complete or (enough and draws.var(0).sum() < (1 + _BLUR * rate) * means.var(0).sum()):
        return _STATUSES
    return ["none", "style"] if sample.full or enough else []


def _unstack(rows: Batch) -> list[Batch]:
    """Undo ``with_invariants``. For anything but images, the two kinds of feature are the same."""
    stacked = rows.x.float() if rows.x.ndim == 3 else rows.x.float()[:, None]
    return [rows._replace(x=stacked[:, part]) for part in (0, -1)]
