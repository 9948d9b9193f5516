"""Fair networks as scikit-learn estimators."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from torch import Tensor, nn

from hgr_plugins._input.columns import as_numbers
from hgr_plugins._input.labels import ScoresAnyLabels
from hgr_plugins._input.sample import Sample, read_fit
from hgr_plugins._torch.batches import CleanInputs, InputEncoder, take
from hgr_plugins._torch.calling import last_linear
from hgr_plugins._torch.estimator import ClassifyingNetwork, PredictingNetwork
from hgr_plugins._torch.target_types import ClassTarget, ContinuousTarget
from hgr_plugins._torch.tensors import row_codes
from hgr_plugins._torch.training import balanced
from hgr_plugins._utils import Floats, Kinds, check_choice, check_non_negative, joint_codes, warn
from hgr_plugins.exceptions import ConstantModelWarning
from hgr_plugins.fairness import constant_errors, read_criterion, warn_if_no_better
from hgr_plugins.neural._few_shot import clipped_steps, infer_attribute
from hgr_plugins.neural._group_dro import GroupDRO
from hgr_plugins.neural._penalties import PenaltyLike, is_users_own, make_penalty, needs_groups
from hgr_plugins.neural._sweep import SweepsStrengths
from hgr_plugins.neural._variables import AttributeTensor

_Self = TypeVar("_Self", bound="_FairNetwork")


@dataclass(eq=False, repr=False)
class _FairNetwork(SweepsStrengths, PredictingNetwork):
    """What the classifier and the regressor share. ``NeuralFairClassifier`` describes the parameters."""

    __metadata_request__fit = {"sensitive_features": True}
    _trains_with_penalty = True  # lets the adapters recognise these without importing torch
    # A penalty cannot tell a prediction from its negative, so at full strength from the start it can trap a
    # network that begins with the wrong sign.
    _ramp = 0.25

    module: nn.Module | None = None
    _: KW_ONLY
    criterion: str = "independence"
    strength: float = 1.0
    penalty: PenaltyLike = "hgr"
    penalize: str = "output"
    sensitive_type: Kinds = None
    drop_prot_attr: bool = True

    def fit(
        self: _Self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: ArrayLike | None = None
    ) -> _Self:
        """Train a new network. Rows are matched by position, and drawn in proportion to their weights."""
        strength = check_non_negative(self.strength, "strength")
        device = self._module_device()
        sample = read_fit(
            X, y, sensitive_features, sample_weight, self.sensitive_type, read_X=self._as_inputs
        )
        d, target = AttributeTensor.of(sample, sort=is_users_own(self.penalty)), self._make_target(sample)
        if d is None:
            sample.warn_unconstrained()
        clean = CleanInputs.of(sample, drop_attribute=self.drop_prot_attr)
        encoder = InputEncoder(clean, sample.weights, self._own_module())
        inputs, seed = encoder(sample.X), self._seed()
        with self._seeded(seed, device):
            module = self._new_module(inputs, target.width)
            objective, weights = self._objective(module, inputs, sample, d, target, strength, seed)
            history = self._train(module, objective, weights, strength)
        self._set_fitted(sample, encoder, module, history)
        self._target = target
        if d and strength:
            self._warn_if_useless(target.predictions(self._apply(inputs)), sample)
        return self

    def adapt(
        self: _Self,
        X: Any,
        y: Any,
        sensitive_features: Any,
        *,
        training_data: tuple[Any, Any] | None = None,
        steps: int = 20,
        lr: float = 0.03,
    ) -> _Self:
        """Return a copy made fairer from a few rows that have the attribute. This one is unchanged.

        It uses this estimator's criterion, penalty and strength. Given ``training_data``, a pair ``(X, y)``
        without the attribute, it infers the attribute there and trains on. Otherwise it takes ``steps`` steps
        of length at most ``lr`` on the few rows, as in the thesis.
        """
        strength = check_non_negative(self.strength, "strength")
        few = read_fit(X, y, sensitive_features, None, self.sensitive_type, read_X=self._read)
        if (d := AttributeTensor.of(few, sort=is_users_own(self.penalty))) is None:
            raise ValueError(
                "sensitive_features must take more than one value among the rows given to adapt."
            )
        other, seed, inputs = copy.deepcopy(self), self._seed(), self._encoder(few.X)
        module = other.module_
        if training_data is None:
            objective = self._objective(module, inputs, few, d, self._target, strength, seed)[0]

            def total() -> Tensor:
                loss, penalty = objective(torch.arange(len(inputs)))
                return loss + strength * penalty

            clipped_steps(module, total, steps, lr)
            return other
        if not isinstance(training_data, tuple | list) or len(training_data) != 2:
            raise ValueError("training_data must be a pair (X, y).")
        sample = read_fit(*training_data, read_X=self._read)
        many = self._encoder(sample.X)
        d = infer_attribute(inputs, d, many, as_groups=needs_groups(self.penalty))
        with self._seeded(seed, next(module.parameters()).device):
            objective, weights = self._objective(module, many, sample, d, self._target, strength, seed)
            other.history_ = self._train(module, objective, weights, strength)
        return other

    def _objective(
        self,
        module: nn.Module,
        inputs: Any,
        sample: Sample,
        d: AttributeTensor | None,
        target: ClassTarget | ContinuousTarget,
        strength: float,
        seed: int,
    ) -> tuple[Callable[[Tensor], tuple[Tensor, Tensor]], Tensor]:
        """Return a batch's loss and penalty as a function of its rows, and the weights to draw them by."""
        y, weights = target.encode(sample.y), torch.tensor(sample.weights)
        criterion = read_criterion(self.criterion)
        on_features = check_choice(self.penalize, "penalize", ("output", "features")) == "features"
        penalty, dro, sort = None, None, is_users_own(self.penalty)
        if self.penalty != "group_dro":
            penalty = make_penalty(self.penalty, criterion, d and d.kinds, target.kind, seed)
        elif d is not None and strength:
            if "continuous" in d.kinds:
                raise ValueError("sensitive_features is continuous, but 'group_dro' needs groups. Bin it.")
            cells = row_codes(torch.stack([d.values, y] if target.kind == "categorical" else [d.values], 1))
            dro, weights = GroupDRO(int(cells.max()) + 1, strength), balanced(weights, cells)

        def objective(batch: Tensor) -> tuple[Tensor, Tensor]:
            x = take(inputs, batch, module)
            output, features = _output_and_features(module, x) if on_features else (module(x), None)
            output = target.shaped(output.reshape(len(batch), -1))
            losses = target.losses(output, y[batch])
            if penalty is None or d is None or not strength:
                return dro(losses, cells[batch]) if dro else losses.mean(), output.new_zeros(())
            output, labels = target.in_sorted_order(output, y[batch]) if sort else (output, y[batch])
            u = target.scores(output) if features is None else features
            return losses.mean(), penalty(u, d.values[batch], labels)

        return objective, weights

    def _warn_if_useless(self, predicted: np.ndarray, sample: Sample) -> None:
        remedy = "Lower strength, or train longer."
        if len(np.unique(predicted)) == 1:
            warn(f"The network predicts the same for every training row. {remedy}", ConstantModelWarning)
        else:
            warn_if_no_better(
                *self._errors(predicted, sample), sample.weights, f"strength={self.strength:g}", remedy
            )

    def _errors(self, predicted: np.ndarray, sample: Sample) -> tuple[Floats, Floats]:
        """Return each row's error, and that of the best constant."""
        raise NotImplementedError

    def _make_target(self, sample: Sample) -> Any:
        raise NotImplementedError


def _output_and_features(module: nn.Module, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return a module's output, and the input of its last linear layer."""
    with last_linear(module) as last:
        output = module(x)
    if not last or (output.requires_grad and not last[0].requires_grad):
        raise ValueError("penalize='features' needs a module with trainable layers before a last nn.Linear.")
    return output, last[0]


class NeuralFairClassifier(ClassifyingNetwork, _FairNetwork):
    """A network trained on cross-entropy plus ``strength`` × a penalty, such as :class:`HGRPenalty`.

    Parameters
    ----------
    module : torch.nn.Module, optional
        Maps a batch to a logit for each class of ``classes_``, or to one value. It is copied, never
        changed. By default, a ReLU network of ``hidden_layer_sizes`` on the standardised table.
    criterion : {"independence", "separation", "sufficiency"}, default="independence"
        What the penalty makes independent of the attribute, as in ``FairClassifier``.
    strength : float, default=1.0
        The penalty's weight against the cross-entropy, or the squared error over the variance of y. For
        ``"group_dro"`` it is a hundred times the step of the groups' weights. It is not on the scale of
        ``FairClassifier``'s ``strength``, and differs from one ``penalty`` to the next.
    random_state : int, RandomState or None, default=0
        Seeds the first weights and the order of the batches.
    penalty : str or callable, default="hgr"
        A method of :class:`Penalty`, ``"group_dro"``, or your own ``penalty(u, d, y)``. That gets the
        classes and the groups numbered in sorted order; for two classes, ``u`` is the second one's
        probability.
    penalize : {"output", "features"}, default="output"
        The predictions, or the input of the module's last linear layer.
    sensitive_type : {"categorical", "continuous"}, or a list or dict of them by column, optional
        As in ``FairClassifier``.
    epochs : int, optional
        By default 20, or as many as make 500 steps. With 0, a trained ``module`` is taken as it is.
    batch_size, lr, weight_decay
        For AdamW. The rate falls to zero along a cosine. The default decay is 4,000 over the number of
        rows, at most 3, since small tables overfit; for your own module it is 0.01.
    device : str or torch.device, optional
        By default, where ``module`` is.
    verbose : bool, default=False
        Whether to show a progress bar.
    drop_prot_attr : bool, default=True
        Whether to leave out the columns of X that have an attribute's name, or merely recode one.

    Attributes
    ----------
    module_ : torch.nn.Module
        The trained network.
    history_ : DataFrame
        Each epoch's mean ``loss`` and ``penalty``.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> group = random.integers(2, size=1000)
    >>> X = random.normal(size=(1000, 2)) + np.outer(group, [0, 2])  # the second column is a proxy
    >>> y = X[:, 0] + group > 0.5
    >>> from hgr_plugins.neural import NeuralFairClassifier
    >>> model = NeuralFairClassifier(strength=20, epochs=30, lr=0.02).fit(X, y, sensitive_features=group)
    >>> selected = model.predict(X)
    >>> bool(abs(selected[group == 1].mean() - selected[group == 0].mean()) < 0.1)
    True
    """

    def _make_target(self, sample: Sample) -> ClassTarget:
        return ClassTarget.of(sample.y, sort=self._own_module())

    def _errors(self, predicted: np.ndarray, sample: Sample) -> tuple[Floats, Floats]:
        wrong = (sample.y.to_numpy() != predicted).astype(float)
        return wrong, constant_errors(joint_codes(sample.y), sample.weights)


class NeuralFairRegressor(ScoresAnyLabels, RegressorMixin, _FairNetwork):
    """A network trained on squared error, over the variance of y, plus ``strength`` × a penalty.

    Its parameters and attributes are those of :class:`NeuralFairClassifier`, without ``classes_``.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.neural import NeuralFairRegressor
    >>> skill, age, noise = np.random.default_rng(0).normal(size=(3, 1000))
    >>> X, y = np.column_stack([skill, age + noise / 4]), skill + age  # y's correlation with age is 0.7
    >>> model = NeuralFairRegressor(strength=10, epochs=30, lr=0.02).fit(X, y, sensitive_features=age)
    >>> bool(abs(np.corrcoef(model.predict(X), age)[0, 1]) < 0.2)
    True
    """

    def _make_target(self, sample: Sample) -> ContinuousTarget:
        return ContinuousTarget.of(sample.y, sample.weights, rescale=not self._own_module())

    def _errors(self, predicted: np.ndarray, sample: Sample) -> tuple[Floats, Floats]:
        y = as_numbers(sample.y)
        return (y - predicted) ** 2, (y - np.average(y, weights=sample.weights)) ** 2
