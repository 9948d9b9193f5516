"""EIIL from end to end, as a scikit-learn classifier."""

import copy
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from hgr_plugins._input.sample import read_fit
from hgr_plugins._stored import RowsNotKeptError, SavedWithoutRows
from hgr_plugins._torch.batches import CleanInputs, InputEncoder, take
from hgr_plugins._torch.calling import outputs
from hgr_plugins._torch.estimator import ClassifyingNetwork
from hgr_plugins._torch.seeding import generator
from hgr_plugins._torch.target_types import ClassTarget
from hgr_plugins._torch.tensors import group_means
from hgr_plugins._torch.training import balanced
from hgr_plugins._utils import Floats, check_count, check_share
from hgr_plugins.fairness import as_logits, exact_environments, seeded_clone
from hgr_plugins.generalization._invariance import InvariantObjective

# Halved or doubled, the first moved accuracy by up to 3.6 points, and the second moved nothing.
_REFERENCE_STEPS = 100  # a rule of thumb: few, so that the reference learns the shortcut and little else
_MIN_HELD_OUT = 20  # rows of each environment, below which they cannot choose an epoch


@dataclass(eq=False, repr=False)
class EIILClassifier(SavedWithoutRows, ClassifyingNetwork):
    """Train a reference model, infer two environments from it, and learn a network that does well in both.

    Parameters
    ----------
    module : torch.nn.Module, optional
        As in ``NeuralFairClassifier``. It is copied, never changed.
    learner : {"irm", "group_dro", "hgr"}, default="irm"
        IRMv1; group DRO over each class of each environment; or the HGR between the prediction and the
        environment, given the class. All three weigh their groups equally.
    strength : float, optional
        The penalty's weight, or the speed at which group DRO shifts its own: 10 for IRM, and else 1. Each
        learner has a scale of its own.
    reference : scikit-learn classifier, optional
        It should rely on the shortcut. The default is the same network, trained briefly by ERM.
    reference_epochs : int, optional
        For that default: one, or as many as make 100 steps.
    validation_fraction : float or None, default=0.1
        The share of each environment held out to keep the epoch of the best worst-environment accuracy. With
        None, or under 20 such rows in an environment, all rows train and the last epoch is kept.
    hidden_layer_sizes, epochs, batch_size, lr, weight_decay, device, verbose, random_state
        As in ``NeuralFairClassifier``.
    keep_rows : bool, default=False
        Whether a saved model holds ``environments_``.

    Attributes
    ----------
    environments_ : ndarray
        The environment of each training row.
    module_, classes_, history_
        As in ``NeuralFairClassifier``. The history's ``worst_accuracy`` is that on the held-out rows.

    References
    ----------
    - Creager, Jacobsen and Zemel (2021). Environment Inference for Invariant Learning.
    - Arjovsky et al. (2019). Invariant Risk Minimization.
    - Sagawa et al. (2020). Distributionally Robust Neural Networks for Group Shifts.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from hgr_plugins.generalization import EIILClassifier
    >>> random = np.random.default_rng(0)
    >>> y, misleading = random.random((2, 2000)) < [[0.5], [0.1]]
    >>> X = np.column_stack([y + random.normal(size=2000), y ^ misleading])  # a weak signal, and a strong cue
    >>> model = EIILClassifier(learner="group_dro", reference=LogisticRegression(), epochs=5).fit(X, y)
    >>> print(f"{np.mean(model.environments_ == misleading):.1f}", model.predict(X).shape)
    1.0 (2000,)
    """

    _ramp = 0.25

    module: nn.Module | None = None
    _: KW_ONLY
    learner: str = "irm"
    strength: float | None = None
    reference: Any = None
    reference_epochs: int | None = None
    validation_fraction: float | None = 0.1
    lr: float = 0.001
    keep_rows: bool = False

    def fit(self, X: Any, y: Any, environments: Any = None) -> "EIILClassifier":
        """Train a new network. Known ``environments`` take the place of the inferred ones."""
        own, seed, device = self._own_module(), self._seed(), self._module_device()
        sample = read_fit(
            X, y, environments, None, "categorical", attribute_name="environments", read_X=self._as_inputs
        )
        X, labels = sample.X, sample.y
        known = sample.attribute.unbinned_groups() if sample.attribute else None
        target = ClassTarget.of(labels, sort=own)
        encoder = InputEncoder(CleanInputs.of(sample), sample.weights, own)
        count = 2 if known is None else int(known.max()) + 1
        objective = InvariantObjective(self.learner, self.strength, count, target.width)
        if self.validation_fraction is not None:
            check_share(self.validation_fraction, "validation_fraction")
        inputs, codes = encoder(X), target.encode(labels)
        if known is None:
            clean = encoder.cleaner.transform(X) if isinstance(X, pd.DataFrame) else X
            logits = self._reference_logits(clean, inputs, codes, target, seed)
            known = exact_environments(logits, codes.numpy())
        with self._seeded(seed, device):
            module = self._new_module(inputs, target.width)
            history = self._learn(module, inputs, codes, torch.tensor(known), target, objective)
        self._set_fitted(sample, encoder, module, history)
        self._target, self._environments = target, known
        return self

    @property
    def environments_(self) -> np.ndarray:
        check_is_fitted(self, "module_")
        if self._environments is None:
            raise RowsNotKeptError.needed_by("environments_")
        return self._environments

    def _without_rows(self) -> dict[str, Any]:
        return {"_environments": None} if hasattr(self, "_environments") else {}

    def _reference_logits(self, X: Any, inputs: Any, y: Tensor, target: ClassTarget, seed: int) -> Floats:
        """Fit the reference model, and return its logits on the same rows."""
        if self.reference is not None:
            if not hasattr(self.reference, "predict_proba"):
                raise TypeError(
                    f"reference must be a classifier with predict_proba; got {self.reference!r:.60}."
                )
            reference = seeded_clone(self.reference, seed).fit(X, target.labels[y])
            columns = np.searchsorted(reference.classes_, target.labels)
            return as_logits(reference.predict_proba(X)[:, columns])
        n_batches = math.ceil(len(y) / check_count(self.batch_size, "batch_size", 1))
        epochs = math.ceil(_REFERENCE_STEPS / n_batches)
        if self.reference_epochs is not None:
            epochs = check_count(self.reference_epochs, "reference_epochs", 0)
        with self._seeded(seed, self._module_device()):
            module = self._new_module(inputs, target.width)

            def objective(rows: Tensor) -> tuple[Tensor, Tensor]:
                return target.losses(_logits(module, inputs, rows, target), y[rows]).mean(), torch.zeros(())

            self._train(module, objective, torch.ones(len(y), dtype=torch.float64), 0, epochs=epochs)
        return target.shaped(outputs(module, inputs, self.batch_size)).numpy()

    def _learn(
        self,
        module: nn.Module,
        inputs: Any,
        y: Tensor,
        environments: Tensor,
        target: ClassTarget,
        objective: InvariantObjective,
    ) -> pd.DataFrame:
        """Train on the objective, and keep the epoch whose worst environment is most accurate."""
        rows, held_out = self._split(environments)
        best: dict[str, Any] = {"accuracy": -1}

        def step(batch: Tensor) -> tuple[Tensor, Tensor]:
            logits = _logits(module, inputs, rows[batch], target)
            return objective(logits, y[rows[batch]], environments[rows[batch]])

        def validate() -> dict[str, float]:
            right = target.shaped(outputs(module, inputs, self.batch_size, held_out)).argmax(1) == y[held_out]
            present, groups = environments[held_out].unique(return_inverse=True)
            accuracy = group_means(right.double(), groups, len(present)).min().item()
            if accuracy >= best["accuracy"]:
                best.update(accuracy=accuracy, state=copy.deepcopy(module.state_dict()))
            return {"worst_accuracy": accuracy}

        groups = objective.groups(y, environments)[rows]
        weights = balanced(torch.ones(len(rows), dtype=torch.float64), groups)
        after_epoch = validate if len(held_out) else None
        history = self._train(module, step, weights, objective.strength, validate=after_epoch)
        if "state" in best:
            module.load_state_dict(best["state"])
        return history

    def _split(self, environments: Tensor) -> tuple[Tensor, Tensor]:
        """Return the training rows, and the validation rows: a share of each environment, or none."""
        order = torch.randperm(len(environments), generator=generator())
        groups = [order[environments[order] == value] for value in environments.unique()]
        parts = [group[: int(len(group) * (self.validation_fraction or 0))] for group in groups]
        held_out = torch.cat(parts) if min(map(len, parts)) >= _MIN_HELD_OUT else order[:0]
        return order[~torch.isin(order, held_out)], held_out


def _logits(module: nn.Module, inputs: Any, rows: Tensor, target: ClassTarget) -> Tensor:
    return target.shaped(module(take(inputs, rows, module)).reshape(len(rows), -1))
