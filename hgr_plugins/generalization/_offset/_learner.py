"""Find the shortcut, let an offset explain it, and train the network on what is left."""

import math
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._torch.seeding import restoring_random_state
from hgr_plugins._torch.training import average_into, descend_and_log
from hgr_plugins._utils import check_choice, check_count
from hgr_plugins.generalization._head import SolvedHead
from hgr_plugins.generalization._learner import Batch, Learner, Minibatches
from hgr_plugins.generalization._offset._cleaning import Cleaning
from hgr_plugins.generalization._offset._critic import pick
from hgr_plugins.generalization._offset._extractors import FlatInputs
from hgr_plugins.generalization._offset._probe import Finding, Probe
from hgr_plugins.generalization._offset._report import ShortcutReport
from hgr_plugins.generalization._offset._reservoir import (
    VALIDATION_ONE_IN,
    Reservoir,
    in_batches,
    input_keys,
    original_keys,
)
from hgr_plugins.generalization._offset._search import search_sample, warn_if_too_few_rows
from hgr_plugins.generalization._offset._shortcut import Shortcut
from hgr_plugins.generalization._offset._states import LogitSource, Phase
from hgr_plugins.generalization._offset._validation import (
    NETWORK_ALONE,
    Validation,
    is_equally_accurate,
    side_by_side,
)

_MAX_VALIDATION_NUMBERS = 2**27  # 512 MB in single precision
# Training rows between two validations, for each validation row. Validation then adds a tenth to the time.
_VALIDATION_INTERVAL = 3
_BLEND_INTERVAL = 4000  # the same in rows, at least, where there is no cue and validation only sets the blend
_LATEST_SEARCH = 1000  # steps; the smallest batches that DomainBed draws bring half of search_rows by then
_AVERAGE_STEPS = 100  # a rule of thumb; average_steps overrides it
# The average spans at most the steps so far divided by these, which are rules of thumb too. A new network's
# first weights are useless, but a pretrained one's are not. Halved or doubled, the last moved accuracy by up
# to 7 points; the first, and the intervals above, by about 2.
_HORIZON_FROM_SCRATCH, _HORIZON_IN_FINE_TUNING = 10, 2
_PHASES = {"found": Phase.OFFSET, "not searched": Phase.NOT_SEARCHED}


class OffsetLearner(Learner):
    """Learn to predict the class without anything whose relation to it changes between the domains.

    The first ``search_rows`` rows are searched for such a shortcut. If there is one, the network trains on
    its logits plus the shortcut's own prediction, so it gains nothing from the shortcut. Otherwise it trains
    as ERM. Predictions come from averaged weights. While a cue is suspected, they come from a linear head
    that does without it, or from the network with the suspected part of its logits regressed out.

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
        or if the eighth that is kept for validation would hold more than 2²⁷ numbers and no probe sees a
        sign of a shortcut. Without a probe, it comes by step 1,000.
    critic_width : int
        The critic's hidden units.
    average_steps : int, optional
        The horizon of the weights' moving average; 1 turns it off. The default is 100 steps, or with
        ``probe="featurizer"`` the whole run.
    keep_offset : bool
        Keep the critic's offset on even when the network alone is much more accurate than the shortcut.
    probe : {"inputs", "featurizer"} or None
        Where a linear model does well: on the inputs, or on a frozen copy of a pretrained featuriser. The
        search reads those features, and recognises augmented copies by them. A head on the inputs is blended
        with the network, and a head on the featuriser is where fine-tuning starts. Batch normalisation then
        keeps its pretrained statistics.

    Attributes
    ----------
    report : object or None
        With a shortcut: its ``rates`` in each class × domain cell, and the ``accuracy_with_cue`` and
        ``accuracy_without_cue`` on the ``validation_rows``. A checkpoint does not hold it.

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

    _saved = ("optimizer", "phase_code", "predictor_code", "_steps", "_search_draws")
    prior: Tensor
    blend: Tensor  # the weights of the probe's head and of the validated network
    report: ShortcutReport | None = None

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
        average_steps: int | None = None,
        keep_offset: bool = False,
        probe: str | None = None,
    ) -> None:
        super().__init__(featurizer, classifier, n_classes, n_domains, lr, weight_decay)
        self.input_shape = tuple(check_count(size, "Each size in input_shape", 1) for size in input_shape)
        self._fine_tunes = probe == "featurizer"
        self.average_steps = math.inf if self._fine_tunes else _AVERAGE_STEPS
        if average_steps is not None:
            self.average_steps = check_count(average_steps, "average_steps", 1)
        if keep_offset not in (True, False):
            raise ValueError(f"keep_offset must be true or false; got {keep_offset!r}.")
        self.keep_offset = keep_offset
        width = check_count(critic_width, "critic_width", 2)
        with restoring_random_state():
            self.shortcut = Shortcut(self.input_shape, n_classes, n_domains, width)
        self.averaged = deepcopy(self.network).requires_grad_(False).eval()
        self.validated = deepcopy(self.averaged)
        self.cleaning = Cleaning(n_classes, n_domains)
        choices = {"inputs": FlatInputs(math.prod(self.input_shape)), "featurizer": featurizer}
        extractor: nn.Module = self.shortcut.extractor
        if probe is not None:
            extractor = deepcopy(choices[check_choice(probe, "probe", choices)])
        self.probe = Probe(extractor, n_classes, n_domains, predicts=probe is not None)
        # The critic can search only if it reads what the probe has gathered.
        self._has_critic = probe is None or (
            probe == "inputs" and isinstance(self.shortcut.extractor, FlatInputs)
        )
        self.register_buffer("prior", torch.zeros(n_classes))
        self.register_buffer("blend", torch.tensor(NETWORK_ALONE))
        self.phase_code = int(Phase.SEARCHING if n_domains > 1 else Phase.NOT_SEARCHED)
        self.predictor_code = int(LogitSource.PRIOR)
        self.to(next(self.network.parameters()).device)
        if self._fine_tunes:
            self.train()

        most = max(_MAX_VALIDATION_NUMBERS // math.prod(self.input_shape), 1)
        n_rows, n_steps = check_count(search_rows, "search_rows", 1), math.inf
        if not probe:
            n_rows, n_steps = min(n_rows, VALIDATION_ONE_IN * most), _LATEST_SEARCH
        self._sample = Reservoir(n_rows, extractor, most, n_steps)
        self._validation_rows: Batch | None = None
        self._first_weights = deepcopy(self.network.state_dict()) if probe == "inputs" else {}
        self._steps = self._since_validation = self._search_draws = 0
        self._loss, self._best = math.log(n_classes), math.inf

    @property
    def phase(self) -> str:
        """One of "searching", "not_searched", "no_shortcut", "offset" and "released"."""
        return Phase(self.phase_code).name.lower()

    def train(self, mode: bool = True) -> "OffsetLearner":
        super().train(mode)
        self.averaged.eval()
        self.validated.eval()
        if self._fine_tunes:  # a batch's own statistics would move the features away from the head
            for layer in self.network.modules():
                if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                    layer.eval()
        return self

    def _logits(self, x: Tensor) -> Tensor:
        if self.n_domains == 1:
            return self.network(x)
        if self.predictor_code == LogitSource.PRIOR:
            return self.prior.repeat(len(x), 1)
        if self.predictor_code == LogitSource.AVERAGED:
            return self.averaged(x)
        features = self._features(x)
        if self.predictor_code == LogitSource.HEAD:
            return self.probe.head(features)
        logits = self.cleaning(self.validated(x), self._offsets(features))
        return side_by_side(self._head_logits(self.probe.head, features), logits) @ self.blend + self.prior

    @property
    def _has_head(self) -> bool:
        """Whether the probe's head is good enough to take part once the search is over."""
        return self.probe.head.fitted and self.probe.predicts

    @property
    def _head_stands_in(self) -> bool:
        """Whether the probe's head is regressed out of the network's logits, as no cue has been found yet."""
        return self.phase_code == Phase.SEARCHING and not self.probe.predicts

    def _head_logits(self, head: SolvedHead, features: Tensor) -> Tensor | None:
        return head(features) - self.prior if self._has_head else None

    @property
    def _cue_reader(self) -> Probe | Shortcut:
        """What reads the cue. It is the critic's shortcut only if the critic found one."""
        by_critic = self.phase_code == Phase.OFFSET and not self.probe.has_cue
        return self.shortcut if by_critic else self.probe

    def _features(self, x: Tensor) -> Tensor:
        return self._cue_reader.extractor(x)

    def _offsets(self, features: Tensor) -> Tensor:
        """Return each domain's logits from the cue, as (rows, domains, classes), or zeros without one."""
        if self.phase_code == Phase.OFFSET:
            return self._cue_reader.offsets(features)
        if self._head_stands_in:
            return self.probe.head_for_validation(features)[:, None].expand(-1, self.n_domains, -1)
        return self.prior.new_zeros(len(features), self.n_domains, self.n_classes)

    def _checked(self, minibatches: Minibatches) -> Batch:
        rows = super()._checked(minibatches)
        if rows.x.shape[1:] != self.input_shape:
            raise ValueError(
                f"minibatches has inputs of shape {tuple(rows.x.shape[1:])}; "
                f"input_shape is {self.input_shape}."
            )
        return rows

    def _step(self, rows: Batch) -> dict[str, float]:
        phase = self.phase_code
        if phase in (Phase.SEARCHING, Phase.OFFSET) or self.predictor_code == LogitSource.VALIDATED:
            self._step_without_validation_rows(rows)
        else:
            self._descend(rows)
            self.predictor_code = int(LogitSource.AVERAGED)
        states = {
            "offset": phase == Phase.OFFSET,
            "searched": phase not in (Phase.SEARCHING, Phase.NOT_SEARCHED),
            "released": phase == Phase.RELEASED,
        }
        return {"loss": self._loss} | {name: float(holds) for name, holds in states.items()}

    def _step_without_validation_rows(self, rows: Batch) -> None:
        """Hold out the batch's validation rows, train on the rest, and search or validate if that is due."""
        x, sample, probe = rows.x.detach(), self._sample, self.probe
        searching = self.phase_code == Phase.SEARCHING
        features = self._features(x)
        kept = probe.with_invariants(x, features) if searching or probe.augmented else features
        keys = original_keys(x, probe.recognise(rows._replace(x=kept))) if probe.augmented else input_keys(x)
        # A loaded checkpoint holds no rows, so they are gathered then too.
        gathering = searching or self._validation_rows is None
        trainable = sample.add(rows, kept, keys) if gathering else sample.not_withheld(keys)
        if not (searching and self._fine_tunes):  # a pretrained network waits for its head
            with torch.no_grad():
                has_offset = self.phase_code == Phase.OFFSET
                offset = pick(self._offsets(features), rows.d)[trainable] if has_offset else 0
            self._descend(rows.take(trainable), offset)
        if searching:
            self._search()
        elif self._validation_rows is None and (sample.complete or 0 < self._search_draws <= sample.drawn):
            self._resume_validation()
        if self._validation_rows is not None:
            self._since_validation += len(rows.y)
            least = 0 if self.phase_code == Phase.OFFSET else _BLEND_INTERVAL
            if self._since_validation >= max(_VALIDATION_INTERVAL * len(self._validation_rows.y), least):
                self._validate(self._validation_rows, self.averaged)

    def _descend(self, rows: Batch, offset: Tensor | float = 0) -> None:
        if len(rows.y) < 2:  # the rest are validation rows, and batch normalisation needs two
            return
        loss = F.cross_entropy(self.network(rows.x) + offset, rows.y)
        self._loss = descend_and_log(self.optimizer, loss)["loss"]
        self._steps += 1
        horizon = 1 + self._steps // (_HORIZON_IN_FINE_TUNING if self._fine_tunes else _HORIZON_FROM_SCRATCH)
        average_into(self.averaged, self.network, 1 / min(self.average_steps, horizon))

    def _search(self) -> None:
        critic = self.shortcut if self._has_critic else None
        finding = search_sample(self._sample, self.probe, critic, self.prior.device)
        if finding is None:
            # DomainBed scores the first step, which can learn a shortcut before any test could show it.
            if len(self._sample.fitting) == 2 and not self.probe.n_originals:
                self.predictor_code = int(LogitSource.AVERAGED)
            return
        if finding.status:
            self._end_search(finding)
        self._validation_rows, self._best = None, math.inf
        self.predictor_code = int(self._predictor_after(finding))
        if self.phase_code == Phase.OFFSET or self.predictor_code == LogitSource.VALIDATED:
            self._validation_rows = finding.validation
            self._validate(finding.validation, self.averaged)

    def _predictor_after(self, finding: Finding) -> LogitSource:
        """Choose what gives the logits after a search. docs/generalization.md has this as a table."""
        searching, has_head = self.phase_code == Phase.SEARCHING, self._has_head
        if searching and self.probe.interim_predictor is not None:
            return self.probe.interim_predictor
        if self.phase_code == Phase.OFFSET:
            return LogitSource.HEAD if has_head else LogitSource.VALIDATED
        if self._fine_tunes:
            return LogitSource.HEAD if searching and has_head else LogitSource.AVERAGED
        blends = has_head and self.phase_code != Phase.NOT_SEARCHED and len(finding.validation.y) > 1
        return LogitSource.VALIDATED if blends else LogitSource.AVERAGED

    def _end_search(self, finding: Finding) -> None:
        warn_if_too_few_rows(finding, self.n_classes, self.n_domains)
        self._search_draws, probe = self._sample.drawn, self.probe
        self.phase_code = int(_PHASES.get(str(finding.status), Phase.NO_SHORTCUT))
        if self._fine_tunes:
            probe.start(self.network[1], finding.fitting.x)
            average_into(self.averaged, self.network, 1)
        elif probe.augmented:
            self._restart()
        if self.phase_code == Phase.OFFSET:
            # The offset holds each domain's class shares, so the network learns none.
            self.prior.copy_((finding.fitting.y.bincount(minlength=self.n_classes) + 1).log().log_softmax(0))
            with torch.no_grad():
                self.report = ShortcutReport.of(finding.fitting, self._cue_reader.cues(finding.fitting.x))

    def _restart(self) -> None:
        """Start again, since the network has trained on unrecognised copies of the validation rows."""
        for one in (self.network, self.averaged):
            one.load_state_dict(self._first_weights)
        self.optimizer.state.clear()
        self._steps = 0

    def _resume_validation(self) -> None:
        """Take new validation rows after a checkpoint, which holds none, has been loaded."""
        rows = self._sample.collect(self.prior.device)[1]
        if len(rows.y) < 2:
            return
        self._validation_rows = rows
        self._validate(rows, self.validated)  # whose loss the network must beat

    @torch.no_grad()
    def _validate(self, rows: Batch, network: nn.Module) -> None:
        """Clean and blend a network on rows that it never trained on, and adopt it if it is the best."""
        self._since_validation, device = 0, self.prior.device
        logits, features = (in_batches(module, rows.x, device) for module in (network, self._features))
        head = self._head_logits(self.probe.head_for_validation, features)
        validation = Validation.of(
            head, logits, self._offsets(features), rows.y.to(device), rows.d.to(device)
        )
        if (
            self._cue_reader is self.shortcut
            and not self.keep_offset
            and validation.outdoes_offset(self.prior)
        ):
            self.phase_code, self.predictor_code = int(Phase.RELEASED), int(LogitSource.AVERAGED)
            self._validation_rows = self.report = None
        elif self._head_stands_in and not is_equally_accurate(validation.logits, rows):
            # The head has missed the network's cue.
            self.predictor_code, self._validation_rows = int(LogitSource.HEAD), None
        # The head is free of the cue by construction; the network only as far as validation can show.
        elif head is not None and self.predictor_code == LogitSource.HEAD and not validation.beats_head():
            self._report_on(head, validation)
        elif (loss := validation.loss) < self._best:
            self._best, self.cleaning, self.blend = loss, validation.cleaning, validation.weights
            self.validated.load_state_dict(network.state_dict())
            self.predictor_code = int(LogitSource.VALIDATED)
            self._report_on(validation.logits, validation)

    def _report_on(self, logits: Tensor, validation: Validation) -> None:
        if self.report:
            self.report = self.report.scored(logits + validation.offset, logits + self.prior, validation.y)
