"""Critic and offset: find the shortcut, let an offset explain it, and train the network on what is left."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from enum import IntEnum
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._torch.seeding import aside
from hgr_plugins._torch.training import average_into, descend_and_log
from hgr_plugins._utils.settings import check_choice, check_count
from hgr_plugins.generalization._learner import Batch, Learner, Minibatches
from hgr_plugins.generalization._offset._cleaning import Cleaning
from hgr_plugins.generalization._offset._critic import pick
from hgr_plugins.generalization._offset._probe import Finding, Probe
from hgr_plugins.generalization._offset._reservoir import (
    AUDIT_ONE_IN,
    Reservoir,
    in_batches,
    input_keys,
    source_keys,
)
from hgr_plugins.generalization._offset._search import search_sample, warn_of_doubts, warn_of_early_checkpoint
from hgr_plugins.generalization._offset._shortcut import Shortcut
from hgr_plugins.generalization._offset._view import FlatView

_MAX_AUDIT_NUMBERS = 2**27
_AUDIT_INTERVAL = 3  # rows trained on for each row audited, so that audits add about a tenth to the time
_RELEASE_ODDS = 2.0
_RELEASE_ODDS_OF_A_CUE = 10.0  # the probe seldom takes style for a cue, as the critic does


class _Phase(IntEnum):
    """Checkpoints hold these numbers."""

    SEARCHING = 0
    OFFSET = 1
    RELEASED = 2
    NO_SHORTCUT = 3
    NOT_SEARCHED = 4


_OUTCOMES = {"found": _Phase.OFFSET, "not searched": _Phase.NOT_SEARCHED}


class OffsetLearner(Learner):
    """Learn to predict the class without anything whose relation to it changes between the domains.

    The first ``search_rows`` rows are searched for such a shortcut, and without a ``probe`` **predictions are
    constant until then**. If there is one, the network trains on its logits plus the shortcut's own
    prediction, so it gains nothing from the shortcut. Otherwise it trains as ERM. Predictions come from
    averaged weights.

    Parameters
    ----------
    featurizer, classifier : torch.nn.Module
        ``classifier(featurizer(x))`` gives ``n_classes`` logits. Both are trained in place.
    input_shape : tuple of int
        One input's shape. The critic reads (channels, height, width) as an image, and flattens any other.
    n_classes, n_domains : int
        With one domain this is plain ERM, with a warning.
    lr, weight_decay : float
        Adam's, for the network.
    search_rows : int
        Rows drawn, over all domains, before the search. It comes sooner if the data set has been seen whole,
        or if the eighth that is kept for audits would hold more than 2²⁷ numbers and no probe sees a sign of
        a shortcut. Without a probe, early searches start at step 1,000. A shortcut that they find is used,
        also to predict, until the full search. Training resumed from a checkpoint keeps that shortcut.
    critic_width : int
        The critic's hidden units.
    average_steps : int
        The horizon of the weights' moving average; 1 turns it off.
    keep_offset : bool
        Keep the offset on even when the network alone is much more accurate than the shortcut.
    probe : {"inputs", "featurizer"} or None
        Where a shortcut is close to linear: in the inputs, or in a frozen copy of a pretrained featuriser.
        :func:`~hgr_plugins.shortcuts.find_shortcut` searches there, which takes about a thousand rows and
        allows augmentation. From 256 rows on, a linear head predicts until the network is better.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, chapter 4.
    - Clark, Yatskar and Zettlemoyer (2019). Don't Take the Easy Way Out: Ensemble Based Methods for Avoiding
      Known Dataset Biases.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> def batch(agreement):  # column 0 is the signal, and column 1 a cue
    ...     y = torch.randint(2, (256,))
    ...     cue = torch.where(torch.rand(256) < agreement, y, 1 - y)
    ...     return torch.stack([2 * y + torch.randn(256), 2.0 * cue], 1) - 1, y
    >>> from hgr_plugins.generalization import OffsetLearner
    >>> layers = torch.nn.Identity(), torch.nn.Linear(2, 2)
    >>> sizes = {"input_shape": (2,), "n_classes": 2, "n_domains": 2}
    >>> learner = OffsetLearner(*layers, **sizes, lr=0.05, search_rows=4000)
    >>> for _ in range(100):
    ...     losses = learner.update([batch(0.95), batch(0.7)])  # an (x, y) batch from each domain
    >>> x, y = batch(0.05)  # a domain where the cue is reversed
    >>> learner.phase, bool((learner.eval()(x).argmax(1) == y).float().mean() > 0.7)
    ('offset', True)
    """

    _saved = ("optimizer", "phase_code", "_steps", "_search_draws")
    prior: Tensor
    probe: Probe | None

    def __init__(
        self,
        featurizer: nn.Module,
        classifier: nn.Module,
        *,
        input_shape: Sequence[int],
        n_classes: int,
        n_domains: int,
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        search_rows: int = 32_768,
        critic_width: int = 16,
        average_steps: int = 100,
        keep_offset: bool = False,
        probe: str | None = None,
    ) -> None:
        super().__init__(featurizer, classifier, n_classes, n_domains, lr, weight_decay)
        self.input_shape = tuple(check_count(size, "Each size in input_shape", 1) for size in input_shape)
        self.average_steps = check_count(average_steps, "average_steps", 1)
        if keep_offset not in (True, False):
            raise ValueError(f"keep_offset must be true or false; got {keep_offset!r}.")
        self.keep_offset = keep_offset
        width = check_count(critic_width, "critic_width", 2)
        with aside():
            self.shortcut = Shortcut(self.input_shape, n_classes, n_domains, width)
        self.averaged = deepcopy(self.network).requires_grad_(False).eval()
        self.audited = deepcopy(self.averaged)
        self.cleaning = Cleaning(n_classes, n_domains)
        views = {"inputs": FlatView(math.prod(self.input_shape)), "featurizer": featurizer}
        self.probe = None
        if probe is not None:
            self.probe = Probe(views[check_choice(probe, "probe", views)], n_classes, n_domains)
        # The critic takes over where the probe finds nothing, if it can read the probe's rows.
        self._has_critic = probe is None or (probe == "inputs" and isinstance(self.shortcut.view, FlatView))
        self.register_buffer("prior", torch.zeros(n_classes))
        self.phase_code = int(_Phase.SEARCHING if n_domains > 1 else _Phase.NOT_SEARCHED)
        self.to(next(self.network.parameters()).device)

        most, n_rows = (
            _MAX_AUDIT_NUMBERS // math.prod(self.input_shape),
            check_count(search_rows, "search_rows", 1),
        )
        n_rows = n_rows if probe else min(n_rows, AUDIT_ONE_IN * most)
        self._sample = Reservoir(n_rows, self.shortcut.view, max(most, 1))
        self._audit_rows: Batch | None = None
        self._steps = self._since_audit = self._search_draws = 0
        self._loss, self._best = math.log(n_classes), math.inf

    @property
    def phase(self) -> str:
        """One of "searching", "not_searched", "no_shortcut", "offset" and "released"."""
        return self._phase.name.lower()

    @property
    def _phase(self) -> _Phase:
        return _Phase(self.phase_code)

    def train(self, mode: bool = True) -> "OffsetLearner":
        super().train(mode)
        self.averaged.eval()
        self.audited.eval()
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_has_critic" not in state:  # format version 1
            state = state | {"probe": None, "_has_critic": True, "_search_draws": 0}
        super().__setstate__(state)

    def _save_to_state_dict(self, *arguments: Any) -> None:
        if self._phase is _Phase.SEARCHING:
            warn_of_early_checkpoint(self.probe)
        super()._save_to_state_dict(*arguments)

    def _logits(self, x: Tensor) -> Tensor:
        if self.n_domains == 1:
            return self.network(x)
        if self.probe and self.probe.leads:
            return self.probe(self.probe.view(x))
        if self._phase is _Phase.SEARCHING:
            return self.prior.repeat(len(x), 1)
        if self._phase is _Phase.OFFSET:
            return self.cleaning(self.audited(x), self._offsets(self._view(x))) + self.prior
        return self.averaged(x)

    def _view(self, x: Tensor) -> Tensor:
        probed = self.probe and (self.probe.has_cue or self._phase is _Phase.SEARCHING)
        return (self.probe if self.probe and probed else self.shortcut).view(x)

    def _offsets(self, views: Tensor) -> Tensor:
        return self.probe.offsets(views) if self.probe and self.probe.has_cue else self.shortcut(views)

    def _checked(self, minibatches: Minibatches) -> Batch:
        rows = super()._checked(minibatches)
        if rows.x.shape[1:] != self.input_shape:
            raise ValueError(
                f"minibatches has inputs of shape {tuple(rows.x.shape[1:])}; "
                f"input_shape is {self.input_shape}."
            )
        return rows

    def _step(self, rows: Batch) -> dict[str, float]:
        phase = self._phase
        if phase in (_Phase.SEARCHING, _Phase.OFFSET):
            self._step_without_audit_rows(rows)
        else:
            self._descend(rows)
            if self.probe and self.probe.leads:
                self.probe.challenge(self._loss)
        states = {
            "offset": phase is _Phase.OFFSET,
            "searched": phase not in (_Phase.SEARCHING, _Phase.NOT_SEARCHED),
            "released": phase is _Phase.RELEASED,
        }
        return {"loss": self._loss} | {name: float(holds) for name, holds in states.items()}

    def _step_without_audit_rows(self, rows: Batch) -> None:
        x, sample, probe = rows.x.detach(), self._sample, self.probe
        views = kept = self._view(x)
        if probe and (probe.augmented or self._phase is _Phase.SEARCHING):
            kept = probe.marked(x, views)
        keys = (
            source_keys(x, probe.recognise(rows._replace(x=kept)))
            if probe and probe.augmented
            else input_keys(x)
        )
        # A loaded checkpoint holds no rows, so they are gathered then too.
        gathers = self._audit_rows is None or self.shortcut.provisional
        free = sample.add(rows, kept, keys) if gathers else sample.not_audited(keys)
        if self._phase is _Phase.SEARCHING:
            if self._has_critic:  # a pretrained network waits, since its head predicts meanwhile
                self._descend(rows.take(free))
            self._search()
            return
        with torch.no_grad():
            offset = pick(self._offsets(views), rows.d)
        self._descend(rows.take(free), offset[free])
        if self.shortcut.provisional and sample.complete:
            self._search()
        elif self._audit_rows is not None:
            self._since_audit += len(rows.y)
            if self._since_audit >= _AUDIT_INTERVAL * len(self._audit_rows.y):
                self._audit(self._audit_rows)
        elif sample.drawn >= self._search_draws if self._search_draws else sample.complete:
            self._resume_audits()

    def _search(self) -> None:
        critic = self.shortcut if self._has_critic else None
        if finding := search_sample(self._sample, self.probe, critic, self.prior.device):
            self._act_on(finding)

    def _descend(self, rows: Batch, offset: Tensor | float = 0) -> None:
        if len(rows.y) < 2:  # the rest are audit rows, and batch normalisation needs two
            return
        loss = F.cross_entropy(self.network(rows.x) + offset, rows.y)
        self._loss = descend_and_log(self.optimizer, loss)["loss"]
        self._steps += 1
        average_into(self.averaged, self.network, 1 / min(self.average_steps, 1 + self._steps // 10))

    def _act_on(self, finding: Finding) -> None:
        warn_of_doubts(finding, self.n_classes, self.n_domains)
        self._search_draws, self._audit_rows, self._best = self._sample.drawn, None, math.inf
        self.phase_code = int(_OUTCOMES.get(finding.status, _Phase.NO_SHORTCUT))
        if self._phase is not _Phase.OFFSET:
            return
        if self.probe and self.probe.augmented:
            self._restart()
        # The offset holds each domain's class shares, so the network learns none.
        self.prior.copy_((finding.fitting.y.bincount(minlength=self.n_classes) + 1).log().log_softmax(0))
        self._audit_rows = finding.audit
        self._audit(finding.audit)

    def _restart(self) -> None:
        """Forget the audit rows, which were not recognised until now. ``audited`` has the first weights."""
        for one in (self.network, self.averaged):
            average_into(one, self.audited, 1)
        self.optimizer.state.clear()
        self._steps = 0

    def _resume_audits(self) -> None:
        rows = self._sample.collect(self.prior.device)[1]
        if len(rows.y) < 2:
            return
        self._audit_rows = rows
        if not (self.probe and self.probe.leads):
            with torch.no_grad():
                offset = pick(self._offsets(self._apply_to(self._view, rows)), rows.d.to(self.prior.device))
                logits = self._apply_to(self._logits, rows) - self.prior + offset
            self._best = F.cross_entropy(logits, rows.y.to(logits.device)).item()
        self._audit(rows)

    def _apply_to(self, module: Callable[[Tensor], Tensor], rows: Batch) -> Tensor:
        return in_batches(module, rows.x, self.prior.device)

    @torch.no_grad()
    def _audit(self, rows: Batch) -> None:
        """Clean the averaged network on rows that it never trained on, and adopt it if it is the best."""
        self._since_audit, probe = 0, self.probe
        logits, views = self._apply_to(self.averaged, rows), self._apply_to(self._view, rows)
        y, d, offsets = rows.y.to(logits.device), rows.d.to(logits.device), self._offsets(views)
        cleaning = Cleaning(self.n_classes, self.n_domains).fit(logits, offsets, y)
        logits, offset = cleaning(logits, offsets), pick(offsets, d)
        ratio = _RELEASE_ODDS_OF_A_CUE if probe and probe.has_cue else _RELEASE_ODDS
        may_release = not (self.keep_offset or self.shortcut.provisional)  # a full search may read it better
        if may_release and _odds(logits + self.prior, y) > ratio * _odds(offset, y):
            self.phase_code = int(_Phase.RELEASED)
            self._audit_rows = None
            return
        losses = F.cross_entropy(logits + offset, y, reduction="none")
        if probe and probe.leads:
            probe.compare(F.cross_entropy(probe(views) - self.prior + offset, y, reduction="none") - losses)
        if not (probe and probe.leads) and (loss := losses.mean().item()) < self._best:
            self._best, self.cleaning = loss, cleaning
            self.audited.load_state_dict(self.averaged.state_dict())


def _odds(logits: Tensor, y: Tensor) -> float:
    """Return the odds of a right prediction."""
    right = int((logits.argmax(1) == y).sum())
    return (right + 1) / (len(y) - right + 1)
