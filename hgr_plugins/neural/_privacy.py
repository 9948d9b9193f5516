"""Transformers that keep what a task needs and drop the rest."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from torch import Tensor, nn

from hgr_plugins.core._inputs import KINDS, Floats, Kinds, check_count, check_non_negative
from hgr_plugins.fairness._audit import audit_representation
from hgr_plugins.fairness._sample import looks_like_quantity
from hgr_plugins.neural._base import BaseNetwork, PenaltyLike, make_penalty, perceptron
from hgr_plugins.neural._data import InputEncoder, Rows, as_inputs, take
from hgr_plugins.neural._targets import Classes, Quantity, refuse_lone_classes
from hgr_plugins.neural._training import check_finite, seeded


class _Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseNetwork):
    n_components: int
    strength: float
    hidden_layer_sizes: Sequence[int]
    y_type: str | None

    def transform(self, X: Any) -> Floats:
        """Return the representation U. This is deterministic, and needs neither y nor the attribute."""
        X = self._read(X)
        return self._apply(self._encoder(X))[:, : self._n_features_out].numpy().copy()

    def audit(self, X: Any, y: Any = None, *, sensitive_features: Any) -> pd.Series:
        """Attack the representation of held-out rows: see ``audit_representation``."""
        return audit_representation(
            self.transform(X),
            y,
            sensitive_features=sensitive_features,
            sensitive_type=getattr(self, "sensitive_type", None),
            y_type=self.y_type,
            random_state=self._seed(),
        )

    def _fit(self, X: Any, rows: Rows, outputs_each: int) -> None:
        """Train the encoder beside a decoder of y, or of X if there is no y. The decoder is not kept."""
        strength = check_non_negative(self.strength, "strength")
        width = check_count(self.n_components, "n_components", 1)
        encoder = InputEncoder(rows.X, rows.weights, own_module=False)
        inputs, target, seed, device = encoder(rows.X), self._target(rows), self._seed(), self._device()
        y = target.encode(rows.y) if target else None
        variance = inputs.square().mean().item() or 1
        release = self._release(rows, seed)
        with seeded(seed, device):
            module = perceptron(inputs.shape[1], self.hidden_layer_sizes, outputs_each * width)
            decoder = perceptron(width, self.hidden_layer_sizes, target.width if target else inputs.shape[1])
            both = nn.ModuleList([module, decoder]).to(device)

            def objective(batch: Tensor) -> tuple[Tensor, Tensor]:
                x = take(inputs, batch, next(module.parameters()))
                u, penalty = release(check_finite(module(x), "The network's output"), batch)
                if target is None or y is None:
                    return (decoder(u) - x).square().mean() / variance, penalty
                return target.losses(decoder(u), y[batch]).mean(), penalty

            history = self._train(both, objective, torch.tensor(rows.weights), strength)
        self._keep(X, encoder, module, history)
        self._n_features_out = width

    def _target(self, rows: Rows) -> Classes | Quantity | None:
        if self.y_type not in (None, *KINDS):
            raise ValueError(f"y_type must be one of {KINDS}; got {self.y_type!r}.")
        if rows.y is None:
            return None
        if self.y_type == "continuous" or (self.y_type is None and looks_like_quantity(rows.y)):
            return Quantity.of(rows.y, rows.weights, rescale=True)
        refuse_lone_classes(rows.y)
        return Classes(rows.y.astype(object).unique())

    def _release(self, rows: Rows, seed: int) -> Any:
        """Return a function from the encoder's output and the batch's rows to U and its penalty."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


class PrivacyFunnel(_Encoder):
    """A representation U that keeps y (5.6) or X (5.5), and says little about an attribute.

    This is no guarantee, and not differential privacy. Measure what is left with ``audit``.

    Parameters
    ----------
    n_components : int, default=2
        The width of U. A narrow one is far easier to clean.
    keep : {"auto", "y", "X"}, default="auto"
        What a decoder must recover from U. ``"auto"`` keeps y if ``fit`` is given one.
    strength : float, default=10.0
        The penalty's weight against the decoder's loss.
    y_type : {"categorical", "continuous"}, optional
        Overrides the guess that fractions, or more than 30 distinct numbers, are a quantity.
    random_state, penalty, sensitive_type, hidden_layer_sizes, epochs, batch_size, lr, weight_decay, device
        As in ``NeuralFairClassifier``, and so is ``verbose``.
    """

    __metadata_request__fit = {"sensitive_features": True}

    def __init__(
        self,
        n_components: int = 2,
        *,
        keep: str = "auto",
        strength: float = 10.0,
        random_state: Any = 0,
        penalty: PenaltyLike = "hgr",
        sensitive_type: Kinds = None,
        y_type: str | None = None,
        hidden_layer_sizes: Sequence[int] = (80,),
        epochs: int | None = None,
        batch_size: int = 512,
        lr: float = 0.003,
        weight_decay: float | None = None,
        device: str | torch.device | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.keep = keep
        self.strength = strength
        self.random_state = random_state
        self.penalty = penalty
        self.sensitive_type = sensitive_type
        self.y_type = y_type
        self.hidden_layer_sizes = hidden_layer_sizes
        self.epochs = epochs
        self.batch_size = batch_size
        self.lr = lr
        self.weight_decay = weight_decay
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sensitive_features: Any = None) -> "PrivacyFunnel":
        """Train the encoder. X is any table; rows are matched by position."""
        if self.keep not in ("auto", "y", "X"):
            raise ValueError(f"keep must be 'auto', 'y' or 'X'; got {self.keep!r}.")
        if self.keep == "y" and y is None:
            raise ValueError("keep='y' requires y to be passed, but the target y is None.")
        X = as_inputs(X, own_module=False)
        rows = Rows.read(X, None if self.keep == "X" else y, sensitive_features, None, self.sensitive_type)
        rows.warn_if_unconstrained()
        self._fit(X, rows, outputs_each=1)
        return self

    def _release(self, rows: Rows, seed: int) -> Any:
        penalty = make_penalty(self.penalty, "independence", rows, "categorical", seed)
        d = rows.d if self.strength else None
        return lambda u, batch: (u, u.new_zeros(()) if d is None else penalty(u, d[batch], None))


class InformationBottleneck(_Encoder):
    """A representation that keeps what predicts y and as little else of X as it can. It needs no attribute.

    The variational form of Alemi et al. (2017): U is Gaussian in training, and ``transform`` returns its
    mean. The penalty, its divergence from a standard normal, bounds I(X; U) in nats for the noisy U alone.
    ``strength`` is that bound's weight; the other arguments are those of :class:`PrivacyFunnel`.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        strength: float = 0.01,
        random_state: Any = 0,
        y_type: str | None = None,
        hidden_layer_sizes: Sequence[int] = (80,),
        epochs: int | None = None,
        batch_size: int = 512,
        lr: float = 0.003,
        weight_decay: float | None = None,
        device: str | torch.device | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.strength = strength
        self.random_state = random_state
        self.y_type = y_type
        self.hidden_layer_sizes = hidden_layer_sizes
        self.epochs = epochs
        self.batch_size = batch_size
        self.lr = lr
        self.weight_decay = weight_decay
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> "InformationBottleneck":
        """Train the encoder."""
        if y is None:
            raise ValueError("This transformer requires y to be passed, but the target y is None.")
        X = as_inputs(X, own_module=False)
        self._fit(X, Rows.read(X, y, None, None, None), outputs_each=2)
        return self

    def _release(self, rows: Rows, seed: int) -> Any:
        def release(output: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
            mean, spread = output.chunk(2, 1)
            posterior = torch.distributions.Normal(mean, nn.functional.softplus(spread) + 1e-4)
            divergence = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0.0, 1.0))
            return posterior.rsample(), divergence.sum(1).mean()

        return release

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
