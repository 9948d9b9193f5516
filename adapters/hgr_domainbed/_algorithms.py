"""DomainBed algorithms that hand the host's own featuriser and classifier to our learners."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from domainbed import algorithms, hparams_registry, networks
from torch import Tensor, nn

from hgr_domainbed._findings import Announcer
from hgr_domainbed._host_run import host_flags, run_folder
from hgr_domainbed._hparams import settings
from hgr_domainbed._registration import add_classes
from hgr_plugins._utils.settings import check_count, check_non_negative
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

# By the size of an image, as the host chooses its featuriser: flat inputs, and those of pretrained networks.
_PROBES = {(): "inputs", (224, 224): "featurizer"}


class _Adapter(algorithms.Algorithm):
    _NAME: str

    def __init__(
        self, input_shape: Sequence[int], num_classes: int, num_domains: int, hparams: Mapping[str, Any]
    ) -> None:
        super().__init__(input_shape, num_classes, num_domains, hparams)
        of_host = {
            key for name in algorithms.ALGORITHMS for key in hparams_registry.default_hparams(name, "")
        }
        chosen = settings(self._NAME, hparams, of_host)
        self.input_shape = tuple(input_shape)
        self.learner = self._build(chosen, num_classes, num_domains)

    def update(self, minibatches: Minibatches, unlabeled: Any = None) -> dict[str, float]:
        return self.learner.update(minibatches)

    def predict(self, x: Tensor) -> Tensor:
        return self.network(x)

    def __getattr__(self, name: str) -> Any:
        """Until it is given another, such as a wrapper, ``network`` is the module that predicts."""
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


class HGRSufficiency(_Adapter):
    """HGR-sufficiency by an offset, or with ``hgr_objective="soft_hgr"`` by the thesis's penalty.

    It seeks logits given which the class is independent of the domain: see ``OffsetLearner`` and
    ``SoftHGRLearner``. Run it with the host's ``train --algorithm HGRSufficiency``.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, chapter 4.
    - Gulrajani and Lopez-Paz (2021). In Search of Lost Domain Generalization.

    Examples
    --------
    >>> import torch
    >>> from hgr_domainbed import HGRSufficiency
    >>> from domainbed.hparams_registry import default_hparams
    >>> model = HGRSufficiency((5,), 2, 2, default_hparams("HGRSufficiency", "Debug28"))
    >>> x, y = torch.randn(2, 8, 5), torch.randint(2, (2, 8))
    >>> list(model.update(list(zip(x, y))))  # an (x, y) batch from each domain
    HGRSufficiency: has not searched for a shortcut yet, and gathers rows for that.
    ['loss', 'offset', 'searched', 'released']
    >>> model.predict(x[0]).shape
    torch.Size([8, 2])
    """

    _NAME = "HGRSufficiency"
    _announce: Announcer | None = None

    def update(self, minibatches: Minibatches, unlabeled: Any = None) -> dict[str, float]:
        losses = super().update(minibatches)
        if isinstance(self.learner, OffsetLearner):
            self._announce = self._announce or Announcer(self.hparams)
            self._announce(self.learner)
        return losses

    def _make_learner(self, hparams: Mapping[str, Any], **common: Any) -> Learner:
        if hparams["hgr_objective"] == "offset":
            names = ("search_rows", "critic_width", "average_steps", "keep_offset")
            own = {name: hparams[f"hgr_{name}"] for name in names}
            if own["average_steps"] == "auto":
                own["average_steps"] = None
            probe = _PROBES.get(self.input_shape[1:])
            if probe is None and run_folder() and (steps := host_flags().steps):
                # A short run searches by its middle, since the model after the search is the better one.
                half = max(steps // 2, 1) * hparams["batch_size"] * common["n_domains"]
                own["search_rows"] = min(check_count(own["search_rows"], "search_rows", 1), half)
            return OffsetLearner(input_shape=self.input_shape, probe=probe, **own, **common)
        if hparams["hgr_objective"] == "soft_hgr":
            return SoftHGRLearner(
                n_features=self.featurizer.n_outputs,
                strength=check_non_negative(hparams["hgr_lambda"], "hgr_lambda"),
                critic_steps=hparams["hgr_critic_steps"],
                **common,
            )
        raise ValueError(f"hgr_objective must be 'offset' or 'soft_hgr'; got {hparams['hgr_objective']!r}.")


class HGRSeparation(_Adapter):
    """Features that are independent of the domain given the class: CDANN's aim, without its adversary.

    The loss is the cross-entropy plus ``hgr_lambda`` × the closed-form penalty: see ``SeparationLearner``.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, chapter 4.
    - Gulrajani and Lopez-Paz (2021). In Search of Lost Domain Generalization.

    Examples
    --------
    >>> import torch
    >>> from hgr_domainbed import HGRSeparation
    >>> from domainbed.hparams_registry import default_hparams
    >>> model = HGRSeparation((5,), 2, 2, default_hparams("HGRSeparation", "Debug28"))
    >>> x, y = torch.randn(2, 8, 5), torch.randint(2, (2, 8))
    >>> list(model.update(list(zip(x, y))))  # an (x, y) batch from each domain
    ['loss', 'nll', 'penalty']
    >>> model.predict(x[0]).shape
    torch.Size([8, 2])
    """

    _NAME = "HGRSeparation"

    def _make_learner(self, hparams: Mapping[str, Any], **common: Any) -> Learner:
        return SeparationLearner(strength=check_non_negative(hparams["hgr_lambda"], "hgr_lambda"), **common)


class MISufficiency(_Adapter):
    """Sufficiency by the thesis's upper bound on the conditional mutual information.

    The loss is the cross-entropy plus ``mi_lambda`` × a bound on I(Y; D | U): see ``MIBoundLearner``. Its
    ``heads`` are ``mi_heads``, and only trained ones take ``mi_critic_steps``.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, Algorithm 5.
    - Gulrajani and Lopez-Paz (2021). In Search of Lost Domain Generalization.

    Examples
    --------
    >>> import torch
    >>> from hgr_domainbed import MISufficiency
    >>> from domainbed.hparams_registry import default_hparams
    >>> model = MISufficiency((5,), 2, 2, default_hparams("MISufficiency", "Debug28"))
    >>> x, y = torch.randn(2, 8, 5), torch.randint(2, (2, 8))
    >>> list(model.update(list(zip(x, y))))  # an (x, y) batch from each domain
    ['loss', 'nll', 'penalty']
    >>> model.predict(x[0]).shape
    torch.Size([8, 2])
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


class EIIL(_Adapter):
    """Invariant learning across environments that a reference model infers. The domain labels are ignored.

    The loss is the mean cross-entropy of the two environments plus ``eiil_lambda`` × IRM's penalty: see
    ``EIILLearner``.

    References
    ----------
    - Creager, Jacobsen and Zemel (2021). Environment Inference for Invariant Learning.
    - Gulrajani and Lopez-Paz (2021). In Search of Lost Domain Generalization.

    Examples
    --------
    >>> import torch
    >>> from hgr_domainbed import EIIL
    >>> from domainbed.hparams_registry import default_hparams
    >>> model = EIIL((5,), 2, 2, default_hparams("EIIL", "Debug28"))
    >>> x, y = torch.randn(2, 8, 5), torch.randint(2, (2, 8))
    >>> list(model.update(list(zip(x, y))))  # an (x, y) batch from each domain
    ['loss', 'penalty', 'minority']
    >>> model.predict(x[0]).shape
    torch.Size([8, 2])
    """

    _NAME = "EIIL"

    def _make_learner(self, hparams: Mapping[str, Any], **common: Any) -> Learner:
        return EIILLearner(
            learner=hparams["eiil_learner"],
            strength=check_non_negative(hparams["eiil_lambda"], "eiil_lambda"),
            reference_steps=hparams["eiil_reference_steps"],
            **common,
        )


class MCW(_Adapter):
    """Maximal correlation weighting for a new domain, on frozen features: see ``MCWLearner``.

    Images of 224 pixels go through the host's pretrained network. The host has none for other inputs, so
    those are their own features. No hyperparameter but the choice of that network has an effect.

    References
    ----------
    - Lee, Sattigeri and Wornell (2019). Learning New Tricks From Old Dogs: Multi-Source Transfer Learning
      From Pre-Trained Networks.
    - Gulrajani and Lopez-Paz (2021). In Search of Lost Domain Generalization.

    Examples
    --------
    >>> import torch
    >>> from hgr_domainbed import MCW
    >>> from domainbed.hparams_registry import default_hparams
    >>> model = MCW((5,), 2, 2, default_hparams("MCW", "Debug28"))
    >>> x, y = torch.randn(2, 8, 5), torch.randint(2, (2, 8))
    >>> model.update(list(zip(x, y)))  # an (x, y) batch from each domain
    {'distinct_rows': 16.0}
    >>> model.predict(x[0]).shape
    torch.Size([8, 2])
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
