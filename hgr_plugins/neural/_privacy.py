"""Transformers that keep what a task needs and drop the rest."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence

from hgr_plugins._input.columns import check_same_order, is_fractional
from hgr_plugins._input.kinds import KINDS, guess_kind
from hgr_plugins._input.sample import Sample, read_fit
from hgr_plugins._torch.batches import CleanInputs, InputEncoder, take
from hgr_plugins._torch.estimator import BaseNetwork, perceptron
from hgr_plugins._torch.seeding import generator
from hgr_plugins._torch.target_types import ClassTarget, ContinuousTarget, refuse_lone_classes
from hgr_plugins._utils import Floats, Kinds, check_choice, check_count, check_non_negative, warn
from hgr_plugins.exceptions import UnsuitableDataWarning
from hgr_plugins.fairness import INDEPENDENCE, audit_representation
from hgr_plugins.neural._penalties import PenaltyLike, is_users_own, make_penalty
from hgr_plugins.neural._variables import AttributeTensor

_EMBEDDING_WIDTH = 32  # this many columns of fractions look like an embedding; it only decides a warning


@dataclass(eq=False, repr=False)
class _Representation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseNetwork):
    """An encoder that is trained on a decoder's loss plus the penalty that a subclass gives."""

    n_components: int = 2
    _: KW_ONLY
    strength: float
    y_type: str | None = None
    batch_size: int = 512

    def transform(self, X: Any) -> Floats:
        """Return the representation U. This is deterministic, and needs neither y nor the attribute."""
        return self._output(X)[:, : self._n_features_out].numpy().copy()

    def audit(
        self,
        X: Any,
        y: Any = None,
        *,
        sensitive_features: Any,
        sensitive_type: Kinds = None,
        subjects: Any = None,
    ) -> pd.Series:
        """Attack the representation of held-out rows: see ``audit_representation``."""
        check_same_order(X=X, y=y, sensitive_features=sensitive_features, subjects=subjects)
        return audit_representation(
            self.transform(X),
            y,
            sensitive_features=sensitive_features,
            sensitive_type=sensitive_type or getattr(self, "sensitive_type", None),
            y_type=self.y_type,
            random_state=self._seed(),
            subjects=subjects,
        )

    def _fit(self, sample: Sample, outputs_per_component: int) -> None:
        """Train the encoder beside a decoder of y, or of X if there is no y. The decoder is not kept."""
        strength = check_non_negative(self.strength, "strength")
        width = check_count(self.n_components, "n_components", 1)
        encoder = InputEncoder(CleanInputs.of(sample, drop_attribute=True), sample.weights, own_module=False)
        inputs, target, seed, device = encoder(sample.X), self._target(sample), self._seed(), self._device()
        y = target.encode(sample.y) if target else None
        variance = inputs.square().mean().item() or 1
        encode = self._penalised_encoding(sample, seed)
        with self._seeded(seed, device):
            module = perceptron(inputs.shape[1], self.hidden_layer_sizes, outputs_per_component * width)
            decoder = perceptron(width, self.hidden_layer_sizes, target.width if target else inputs.shape[1])
            both = nn.ModuleList([module, decoder]).to(device)

            def objective(batch: Tensor) -> tuple[Tensor, Tensor]:
                x = take(inputs, batch, module)
                u, penalty = encode(module(x), batch)
                if target is None or y is None:
                    return (decoder(u) - x).square().mean() / variance, penalty
                return target.losses(decoder(u), y[batch]).mean(), penalty

            history = self._train(both, objective, torch.tensor(sample.weights), strength)
        self._set_fitted(sample, encoder, module, history)
        self._n_features_out = width

    def _target(self, sample: Sample) -> ClassTarget | ContinuousTarget | None:
        if self.y_type is not None:
            check_choice(self.y_type, "y_type", KINDS)
        if sample.y is None:
            return None
        if (self.y_type or guess_kind(sample.y, [sample.X], label=True)) == "continuous":
            return ContinuousTarget.of(sample.y, sample.weights, rescale=True)
        refuse_lone_classes(sample.y)
        return ClassTarget(sample.y.astype(object).unique())

    def _penalised_encoding(self, sample: Sample, seed: int) -> Any:
        """Return a function from the encoder's output and the batch's rows to U and its penalty."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class PrivacyFunnel(_Representation):
    """A representation U that keeps y or X, and says little about an attribute D.

    This is no guarantee, and not differential privacy. Measure what is left with ``audit``.

    It minimises a decoder's loss on U plus ``strength`` × ``HGRPenalty()(U, D)``.

    Parameters
    ----------
    n_components : int, default=2
        The width of U. A narrow one is far easier to clean, but of an embedding it keeps only y. To keep the
        rest, use :class:`~hgr_plugins.fairness.ConceptEraser`.
    keep : {"auto", "y", "X"}, default="auto"
        What a decoder must recover from U. ``"auto"`` keeps y if ``fit`` is given one.
    strength : float, default=10.0
        The penalty's weight against the decoder's loss. It is not on the scale of the bottleneck's.
    y_type : {"categorical", "continuous"}, optional
        Overrides the guess that fractions, or more than 30 distinct numbers, are continuous.
    random_state, penalty, sensitive_type, hidden_layer_sizes, epochs, batch_size, lr, weight_decay, device
        As in ``NeuralFairClassifier``, and so is ``verbose``.

    References
    ----------
    - Makhdoumi et al. (2014). From the Information Bottleneck to the Privacy Funnel.
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, equations 5.5 and
      5.6.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> group = random.integers(2, size=1000)
    >>> X = random.normal(size=(1000, 2)) + np.outer(group, [0, 2])  # the second column is a proxy
    >>> y = X[:, 0] + group > 0.5
    >>> from hgr_plugins.neural import PrivacyFunnel
    >>> U = PrivacyFunnel(1, epochs=60, lr=0.02).fit(X, y, sensitive_features=group).transform(X)
    >>> U.shape, bool(abs(np.corrcoef(U[:, 0], group)[0, 1]) < 0.1)
    ((1000, 1), True)
    """

    __metadata_request__fit = {"sensitive_features": True}

    keep: str = "auto"
    strength: float = 10.0
    penalty: PenaltyLike = "hgr"
    sensitive_type: Kinds = None

    def fit(self, X: Any, y: Any = None, sensitive_features: Any = None) -> "PrivacyFunnel":
        """Train the encoder. X is any table; rows are matched by position."""
        check_choice(self.keep, "keep", ("auto", "y", "X"))
        if self.keep == "y" and y is None:
            raise ValueError("keep='y' requires y to be passed, but the target y is None.")
        y = None if self.keep == "X" else y
        sample = read_fit(
            X, y, sensitive_features, None, self.sensitive_type, needs_y=False, read_X=self._as_inputs
        )
        if sample.y is None and self.n_components == 2 and _is_embedding(sample.X):
            warn(
                "X looks like an embedding, and without y, 2 components keep almost nothing of one. Use "
                "hgr_plugins.fairness.ConceptEraser, which keeps its width, or pass y or raise n_components.",
                UnsuitableDataWarning,
            )
        self._fit(sample, outputs_per_component=1)
        return self

    def _penalised_encoding(self, sample: Sample, seed: int) -> Any:
        if (d := AttributeTensor.of(sample, sort=is_users_own(self.penalty))) is None:
            sample.warn_unconstrained()
        penalty = make_penalty(self.penalty, INDEPENDENCE, d and d.kinds, "categorical", seed)
        return lambda u, batch: (
            u,
            penalty(u, d.values[batch], None) if d and self.strength else u.new_zeros(()),
        )


def _is_embedding(X: pd.DataFrame) -> bool:
    return sum(is_fractional(column) for _, column in X.items()) >= _EMBEDDING_WIDTH


@dataclass(eq=False, repr=False, kw_only=True)
class InformationBottleneck(_Representation):
    """A representation that keeps what predicts y and as little else of X as it can. It needs no attribute.

    The deep variational information bottleneck (Alemi et al., 2017): U is Gaussian in training, and
    ``transform`` returns its mean. The penalty, its divergence from a standard normal, bounds I(X; U) in nats
    for the noisy U alone. ``strength`` is its weight; the other arguments are as in :class:`PrivacyFunnel`.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.neural import InformationBottleneck
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> U = InformationBottleneck(1, epochs=60, lr=0.02).fit(X, X[:, 0]).transform(X)
    >>> np.abs(np.corrcoef(U.T, X.T)[0, 1:]).round().tolist()  # it keeps the one column that matters
    [1.0, 0.0, 0.0]
    """

    strength: float = 0.01

    def fit(self, X: Any, y: Any) -> "InformationBottleneck":
        """Train the encoder."""
        self._fit(read_fit(X, y, read_X=self._as_inputs), outputs_per_component=2)
        return self

    def _penalised_encoding(self, sample: Sample, seed: int) -> Any:
        def encode(output: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
            mean, spread = output.chunk(2, 1)
            posterior = Normal(mean, nn.functional.softplus(spread) + 1e-4, validate_args=False)
            divergence = kl_divergence(posterior, Normal(0.0, 1.0))
            noise = torch.randn(mean.shape, generator=generator(), dtype=mean.dtype).to(mean.device)
            return mean + noise * posterior.scale, divergence.sum(1).mean()

        return encode

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
