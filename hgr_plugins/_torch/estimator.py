"""What the neural estimators share: reading their data, and training a module with a penalty."""

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn
from torch.utils.data import Dataset

from hgr_plugins._input.cleaning import record_cleaning
from hgr_plugins._input.labels import ScoresAnyLabels
from hgr_plugins._input.sample import Sample
from hgr_plugins._stored import Stored
from hgr_plugins._torch.batches import InputEncoder, as_inputs
from hgr_plugins._torch.calling import outputs
from hgr_plugins._torch.seeding import SeededLayers, seeded
from hgr_plugins._torch.training import train
from hgr_plugins._utils import Floats, check_count

# The default weight decay: AdamW's own for a user's module, and else a rule of thumb for small tables. Halved
# or doubled, that rule moved scores by up to 2.3 points.
_MODULE_DECAY, _MAX_DECAY, _DECAY_ROWS = 0.01, 3, 4000


def perceptron(n_inputs: int, hidden_layer_sizes: Sequence[int], n_outputs: int) -> nn.Sequential:
    if not isinstance(hidden_layer_sizes, list | tuple):
        raise ValueError(f"hidden_layer_sizes must be a tuple such as (80,); got {hidden_layer_sizes!r}.")
    layers: list[nn.Module] = []
    with SeededLayers():
        for size in hidden_layer_sizes:
            layers += [nn.Linear(n_inputs, check_count(size, "hidden_layer_sizes", 1)), nn.ReLU()]
            n_inputs = size
        return nn.Sequential(*layers, nn.Linear(n_inputs, n_outputs))


@dataclass(eq=False, repr=False)
class BaseNetwork(Stored, BaseEstimator):
    """Subclasses build a module and its objective inside ``_seeded``, then ``_train`` and ``_set_fitted``."""

    module: nn.Module | None = field(default=None, init=False)  # a parameter only where a subclass says so
    _: KW_ONLY
    hidden_layer_sizes: Sequence[int] = (80,)
    epochs: int | None = None
    batch_size: int = 256
    lr: float = 0.003
    weight_decay: float | None = None
    device: str | torch.device | None = None
    verbose: bool = False
    random_state: Any = 0

    _ramp = 0.0  # the share of the steps over which the penalty rises to full strength

    def _own_module(self) -> bool:
        return self.module is not None

    def _as_inputs(self, X: Any) -> Any:
        return as_inputs(X, self._own_module())

    def _seed(self) -> int:
        random = np.random.RandomState() if self.random_state is None else self.random_state
        return int(check_random_state(random).randint(2**31 - 1))

    def _seeded(self, seed: int, device: torch.device) -> AbstractContextManager[None]:
        users_code = self._own_module() or callable(getattr(self, "penalty", None))
        return seeded(seed, device, use_global=users_code)

    def _device(self, default: torch.device | str = "cpu") -> torch.device:
        try:
            return torch.empty(0, device=default if self.device is None else self.device).device
        except (RuntimeError, AssertionError, TypeError) as error:
            raise ValueError(f"device={self.device!r} cannot be used here: {error}") from error

    def _module_device(self) -> torch.device:
        """Check ``module``, and return the device to train on."""
        if self.module is None:
            return self._device()
        if not (isinstance(self.module, nn.Module) and list(self.module.parameters())):
            raise ValueError(f"module must be a torch.nn.Module with parameters; got {self.module!r}.")
        return self._device(next(self.module.parameters()).device)

    def _new_module(self, inputs: Any, width: int) -> nn.Module:
        """Return a copy of ``module``, or else a perceptron with ``width`` outputs."""
        if self.module is None:
            return perceptron(inputs.shape[1], self.hidden_layer_sizes, width).to(self._module_device())
        return copy.deepcopy(self.module).to(self._module_device())

    def _train(
        self, module: nn.Module, objective: Callable[..., Any], weights: Tensor, strength: float, **more: Any
    ) -> pd.DataFrame:
        decay = self.weight_decay
        if decay is None:
            decay = _MODULE_DECAY if self._own_module() else min(_MAX_DECAY, _DECAY_ROWS / len(weights))
        settings = {name: getattr(self, name) for name in ("epochs", "batch_size", "lr", "verbose")} | more
        return train(
            module, objective, weights, strength=strength, ramp=self._ramp, weight_decay=decay, **settings
        )

    def _set_fitted(
        self, sample: Sample, encoder: InputEncoder, module: nn.Module, history: pd.DataFrame
    ) -> None:
        """Set the fitted attributes, once nothing more can fail."""
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if not isinstance(sample.X, Dataset):
            validate_data(self, sample.X, skip_check_array=True)
        record_cleaning(self, encoder.cleaner, sample)
        if not self._own_module() and next(module.parameters()).is_cpu:
            module.double()  # in single precision, a row's result changes with the size of its batch
        self._encoder, self.module_, self.history_ = encoder, module, history

    def _read(self, X: Any) -> Any:
        """Check new rows against the columns that ``fit`` saw."""
        check_is_fitted(self, "module_")
        X = self._encoder.cleaner.restore_hidden_columns(
            self._as_inputs(X), getattr(self, "feature_names_in_", None)
        )
        if isinstance(X, Tensor) and X.ndim == 2 and self._encoder.scaler is not None:
            X = as_inputs(X, own_module=False)
        if not isinstance(X, Dataset):
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def _apply(self, inputs: Any) -> Tensor:
        return outputs(self.module_, inputs, self.batch_size if self._own_module() else 8192)

    def _output(self, X: Any) -> Tensor:
        """Return the fitted module's output for new rows."""
        X = self._read(X)
        return self._apply(self._encoder(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


class PredictingNetwork(BaseNetwork):
    """A network whose fitted ``_target`` turns its output into predictions."""

    _target: Any

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's prediction. This is deterministic, and needs X alone."""
        output = self._output(X)
        return self._target.predictions(output)


class ClassifyingNetwork(ScoresAnyLabels, ClassifierMixin, PredictingNetwork):
    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self._target.labels)

    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each of ``classes_``."""
        output = self._output(X)
        return self._target.probabilities(output)
