"""Critic and offset: find the shortcut, let an offset explain it, and train the network on what is left."""

import math
from collections.abc import Sequence
from copy import deepcopy
from enum import IntEnum

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._torch.seeding import aside
from hgr_plugins._torch.training import average_into, descend_and_log
from hgr_plugins._utils.settings import check_count
from hgr_plugins._utils.warn import warn
from hgr_plugins.generalization._learner import Batch, Learner, Minibatches
from hgr_plugins.generalization._offset._cleaning import Cleaning
from hgr_plugins.generalization._offset._critic import pick
from hgr_plugins.generalization._offset._reservoir import AUDIT_ONE_IN, Reservoir
from hgr_plugins.generalization._offset._shortcut import Shortcut

_MAX_AUDIT_NUMBERS = 2**27
_AUDIT_INTERVAL = 3  # rows trained on for each row audited, so that audits add about a tenth to the time
_AUDIT_BATCH = 64
_ROWS_A_CELL = 20
_RELEASE_ODDS = 2.0


class _Phase(IntEnum):
    """Checkpoints hold these numbers."""

    SEARCHING = 0
    OFFSET = 1
    RELEASED = 2
    NO_SHORTCUT = 3


class OffsetLearner(Learner):
    """Learn to predict the class without anything whose relation to it changes between the domains.

    The first ``search_rows`` rows are searched for such a shortcut, and **predictions are constant until
    then**. If there is one, the network trains on its logits plus the shortcut's own prediction, so it gains
    nothing from the shortcut. Otherwise it trains as ERM. Predictions come from averaged weights.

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
        or if the eighth that is kept for audits would hold more than 2²⁷ numbers.
    critic_width : int
        The critic's hidden units.
    average_steps : int
        The horizon of the weights' moving average; 1 turns it off.
    keep_offset : bool
        Keep the offset on even when the network alone is much more accurate than the shortcut.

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

    _saved = ("optimizer", "phase_code", "_steps")
    prior: Tensor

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
        self.register_buffer("prior", torch.zeros(n_classes))
        self.phase_code = int(_Phase.SEARCHING if n_domains > 1 else _Phase.NO_SHORTCUT)
        self.to(next(self.network.parameters()).device)

        most = AUDIT_ONE_IN * _MAX_AUDIT_NUMBERS // math.prod(self.input_shape)
        self._sample = Reservoir(min(check_count(search_rows, "search_rows", 1), most), self.shortcut.view)
        self._audit_rows: Batch | None = None
        self._steps = self._since_audit = 0
        self._loss, self._best = math.log(n_classes), math.inf

    @property
    def phase(self) -> str:
        """``"searching"``, then ``"no_shortcut"`` or ``"offset"``, which can become ``"released"``."""
        return self._phase.name.lower()

    @property
    def _phase(self) -> _Phase:
        return _Phase(self.phase_code)

    def train(self, mode: bool = True) -> "OffsetLearner":
        super().train(mode)
        self.averaged.eval()
        self.audited.eval()
        return self

    def _logits(self, x: Tensor) -> Tensor:
        if self.n_domains == 1:
            return self.network(x)
        if self._phase is _Phase.SEARCHING:
            return self.prior.repeat(len(x), 1)
        if self._phase is _Phase.OFFSET:
            return self.cleaning(self.audited(x), self.shortcut(x)) + self.prior
        return self.averaged(x)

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
        if phase not in (_Phase.SEARCHING, _Phase.OFFSET):
            self._descend(rows)
        elif self._audit_rows is None:  # also after loading a checkpoint, which holds no rows
            self._descend(self._sample.add(rows))
            if self._sample.complete:
                self._search()
        else:
            self._descend(self._sample.without_audit(rows))
            self._since_audit += len(rows.y)
            if self._since_audit >= _AUDIT_INTERVAL * len(self._audit_rows.y):
                self._audit(self._audit_rows)
        return {"loss": self._loss, "offset": float(phase is _Phase.OFFSET)}

    def _descend(self, rows: Batch) -> None:
        if len(rows.y) < 2:  # the rest are audit rows, and batch normalisation needs two
            return
        logits = self.network(rows.x)
        if self._phase is _Phase.OFFSET:
            with torch.no_grad():
                offset = pick(self.shortcut(rows.x), rows.d)
            logits = logits + offset
        self._loss = descend_and_log(self.optimizer, F.cross_entropy(logits, rows.y))["loss"]
        self._steps += 1
        average_into(self.averaged, self.network, 1 / min(self.average_steps, 1 + self._steps // 10))

    def _search(self) -> None:
        fitting, audit, records = self._sample.collect(self.prior.device)
        if self._phase is _Phase.SEARCHING:
            self._warn_if_sparse(len(fitting.y))
            views = audit._replace(x=self._apply_to(self.shortcut.view, audit)).to(self.prior.device)
            with aside():
                if not self.shortcut.fit(fitting, views, records):
                    self.phase_code = int(_Phase.NO_SHORTCUT)
                    return
            self.phase_code = int(_Phase.OFFSET)
            # The offset holds each domain's class shares, so the network learns none.
            self.prior.copy_((fitting.y.bincount(minlength=self.n_classes) + 1).log().log_softmax(0))
        self._audit_rows = audit
        self._audit(audit)

    def _warn_if_sparse(self, n_rows: int) -> None:
        if (each := n_rows / (self.n_classes * self.n_domains)) < _ROWS_A_CELL:
            warn(
                f"The search for a shortcut has about {each:.0f} row(s) for each of {self.n_classes} classes "
                f"in each of {self.n_domains} domains, and needs at least {_ROWS_A_CELL}, so finding none "
                "means little. Merge classes, or raise search_rows (in DomainBed, hgr_search_rows) if there "
                "are more rows; the rows of large inputs are capped.",
                UserWarning,
            )

    def _apply_to(self, module: nn.Module, rows: Batch) -> Tensor:
        return torch.cat([module(x.to(self.prior.device)) for x in rows.x.detach().split(_AUDIT_BATCH)])

    @torch.no_grad()
    def _audit(self, rows: Batch) -> None:
        """Clean the averaged network on rows that it never trained on, and adopt it if it is the best."""
        self._since_audit = 0
        logits, offsets = self._apply_to(self.averaged, rows), self._apply_to(self.shortcut, rows)
        y, d = rows.y.to(logits.device), rows.d.to(logits.device)
        cleaning = Cleaning(self.n_classes, self.n_domains).fit(logits, offsets, y)
        logits, offset = cleaning(logits, offsets), pick(offsets, d)
        if not self.keep_offset and _odds(logits + self.prior, y) > _RELEASE_ODDS * _odds(offset, y):
            self.phase_code = int(_Phase.RELEASED)
            self._audit_rows = None
        elif (loss := F.cross_entropy(logits + offset, y).item()) < self._best:
            self._best, self.cleaning = loss, cleaning
            self.audited.load_state_dict(self.averaged.state_dict())


def _odds(logits: Tensor, y: Tensor) -> float:
    """Return the odds of a right prediction."""
    right = int((logits.argmax(1) == y).sum())
    return (right + 1) / (len(y) - right + 1)
