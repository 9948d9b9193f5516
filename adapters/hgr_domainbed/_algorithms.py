"""DomainBed algorithms that hand the host's own featuriser and classifier to our learners."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from domainbed import algorithms, hparams_registry, networks
from torch import Tensor, nn

from hgr_domainbed._examples import EXAMPLE
from hgr_domainbed._findings import PhaseReporter
from hgr_domainbed._host_run import host_flags, run_folder
from hgr_domainbed._hparams import with_defaults
from hgr_domainbed._registration import add_classes
from hgr_plugins._utils import check_count, check_non_negative, with_example
from hgr_plugins.generalization import (
    BaseLearner,
    EIILLearner,
    Learner,
    MCWLearner,
    MIBoundLearner,
    Minibatches,
    OffsetLearner,
    SeparationLearner,
    SoftHGRLearner,
)

# What ``OffsetLearner`` probes, by image size: flat inputs themselves, or the host's pretrained featuriser.
_PROBES = {(): "inputs", (224, 224): "featurizer"}


class _Adapter(algorithms.Algorithm):
    """Builds the host's networks, and leaves the training to a ``learner``."""

    _NAME: str  # under which its hyperparameters are listed, whatever a subclass is called

    def __init__(
        self, input_shape: Sequence[int], num_classes: int, num_domains: int, hparams: Mapping[str, Any]
    ) -> None:
        super().__init__(input_shape, num_classes, num_domains, hparams)
        host_names = {
            key for name in algorithms.ALGORITHMS for key in hparams_registry.default_hparams(name, "")
        }
        hparams = with_defaults(self._NAME, hparams, host_names)
        self.input_shape = tuple(input_shape)
        self.learner = self._build(hparams, num_classes, num_domains)

    def update(self, minibatches: Minibatches, unlabeled: Any = None) -> dict[str, float]:
        return self.learner.update(minibatches)

    def predict(self, x: Tensor) -> Tensor:
        return self.network(x)

    def __getattr__(self, name: str) -> Any:
        """Let ``network`` mean the learner, until the caller assigns another module, such as a wrapper."""
        # Registered under a second name, its weights would be missing from released checkpoints.
        return super().__getattr__("learner" if name == "network" and name not in self._modules else name)

    def _build(self, hparams: Mapping[str, Any], n_classes: int, n_domains: int) -> BaseLearner:
        self.featurizer = networks.Featurizer(self.input_shape, hparams)
        self.classifier = networks.Classifier(
            self.featurizer.n_outputs, n_classes, hparams["nonlinear_classifier"]
        )
        return self._make_learner(
            hparams,
            featurizer=self.featurizer,
            classifier=self.classifier,
            n_classes=n_classes,
            n_domains=n_domains,
            lr=hparams["lr"],
            weight_decay=hparams["weight_decay"],
        )

    def _make_learner(self, hparams: Mapping[str, Any], **common: Any) -> Learner:
        raise NotImplementedError


@with_example(
    EXAMPLE,
    output="HGRSufficiency: has not searched for a shortcut yet, and gathers rows for that.\n"
    "['loss', 'offset', 'searched', 'released']",
)
class HGRSufficiency(_Adapter):
    """HGR-sufficiency by an offset, or with ``hgr_objective="soft_hgr"`` by the thesis's penalty.

    It seeks logits given which the class is independent of the domain: see ``OffsetLearner`` and
    ``SoftHGRLearner``. Run it with the host's ``train --algorithm HGRSufficiency``.
    """

    _NAME = "HGRSufficiency"
    _report_phase: PhaseReporter | None = None

    def update(self, minibatches: Minibatches, unlabeled: Any = None) -> dict[str, float]:
        losses = super().update(minibatches)
        if isinstance(self.learner, OffsetLearner):
            self._report_phase = self._report_phase or PhaseReporter(self.hparams)
            self._report_phase(self.learner)
        return losses

    def _make_learner(self, hparams: Mapping[str, Any], **common: Any) -> Learner:
        if hparams["hgr_objective"] == "offset":
            names = ("search_rows", "critic_width", "average_steps", "keep_offset")
            options = {name: hparams[f"hgr_{name}"] for name in names}
            if options["average_steps"] == "auto":
                options["average_steps"] = None
            probe = _PROBES.get(self.input_shape[1:])
            if probe is None and run_folder() and (steps := host_flags().steps):
                # A short run searches by its middle, since the model after the search is the better one.
                half = max(steps // 2, 1) * hparams["batch_size"] * common["n_domains"]
                options["search_rows"] = min(check_count(options["search_rows"], "search_rows", 1), half)
            return OffsetLearner(input_shape=self.input_shape, probe=probe, **options, **common)
        if hparams["hgr_objective"] == "soft_hgr":
            return SoftHGRLearner(
                n_features=self.featurizer.n_outputs,
                strength=check_non_negative(hparams["hgr_lambda"], "hgr_lambda"),
                critic_steps=hparams["hgr_critic_steps"],
                **common,
            )
        raise ValueError(f"hgr_objective must be 'offset' or 'soft_hgr'; got {hparams['hgr_objective']!r}.")


@with_example(EXAMPLE, output="['loss', 'nll', 'penalty']")
class HGRSeparation(_Adapter):
    """Features that are independent of the domain given the class: CDANN's aim, without its adversary.

    The loss is the cross-entropy plus ``hgr_lambda`` × the closed-form penalty: see ``SeparationLearner``.
    """

    _NAME = "HGRSeparation"

    def _make_learner(self, hparams: Mapping[str, Any], **common: Any) -> Learner:
        return SeparationLearner(strength=check_non_negative(hparams["hgr_lambda"], "hgr_lambda"), **common)


@with_example(EXAMPLE, output="['loss', 'nll', 'penalty']")
class MISufficiency(_Adapter):
    """Sufficiency by the thesis's upper bound on the conditional mutual information.

    The loss is the cross-entropy plus ``mi_lambda`` × a bound on I(Y; D | U): see ``MIBoundLearner``. Its
    ``heads`` are ``mi_heads``, and only trained ones take ``mi_critic_steps``.
    """

    _NAME = "MISufficiency"

    def _make_learner(self, hparams: Mapping[str, Any], **common: Any) -> Learner:
        heads = hparams["mi_heads"]
        return MIBoundLearner(
            n_features=self.featurizer.n_outputs,
            strength=check_non_negative(hparams["mi_lambda"], "mi_lambda"),
            critic_steps=hparams["mi_critic_steps"],
            heads="solved" if heads == "auto" else heads,  # checkpoints of format version 2 hold "auto"
            **common,
        )


@with_example(EXAMPLE, output="['loss', 'penalty', 'minority']")
class EIIL(_Adapter):
    """Invariant learning across environments that a reference model infers (Creager et al., 2021).

    The loss is the mean cross-entropy of the two environments plus ``eiil_lambda`` × IRM's penalty: see
    ``EIILLearner``. The domain labels are ignored.
    """

    _NAME = "EIIL"

    def _make_learner(self, hparams: Mapping[str, Any], **common: Any) -> Learner:
        return EIILLearner(
            learner=hparams["eiil_learner"],
            strength=check_non_negative(hparams["eiil_lambda"], "eiil_lambda"),
            reference_steps=hparams["eiil_reference_steps"],
            **common,
        )


@with_example(EXAMPLE, output="['distinct_rows']")
class MCW(_Adapter):
    """Maximal correlation weighting for a new domain, on frozen features: see ``MCWLearner``.

    Images of 224 pixels go through the host's pretrained network. The host has none for other inputs, so
    those are their own features. No hyperparameter but the choice of that network has an effect.
    """

    _NAME = "MCW"

    def _build(self, hparams: Mapping[str, Any], n_classes: int, n_domains: int) -> BaseLearner:
        pretrained = _PROBES.get(self.input_shape[1:]) == "featurizer"
        self.featurizer = networks.Featurizer(self.input_shape, hparams) if pretrained else nn.Flatten()
        return MCWLearner(self.featurizer, n_classes=n_classes, n_domains=n_domains)

    def train(self, mode: bool = True) -> "MCW":
        return self  # the featuriser stays frozen


def attach(host: ModuleType) -> None:
    add_classes(host, host.ALGORITHMS, HGRSufficiency, HGRSeparation, MISufficiency, EIIL, MCW)


attach(algorithms)
