"""Estimate P(class, group | x) with any classifier: cross-fitted, then calibrated on the held-out rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hgr_plugins._stored import Stored
from hgr_plugins._utils import Floats
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._posteriors._calibration import Scaling, calibrated, full_calibration, logarithms
from hgr_plugins.fairness._posteriors._cross_fitting import Fitting
from hgr_plugins.fairness._posteriors._inspection import states_tradeoff
from hgr_plugins.fairness._posteriors._learners import LARGE_TABLE, sparse_learner
from hgr_plugins.fairness._posteriors._models import DecidingModel, Model, Target

_ENOUGH_FOR_GROUPS = 200_000  # rows, beyond which the models of the group see a sample; a limit on time


class _Ensemble:
    """The geometric mean of one target's models, calibrated on their held-out predictions."""

    def __init__(
        self, models: list[Model], target: Target, held_out: Floats, fitting: Fitting, keeps_order: bool
    ) -> None:
        self.models, rows = models, target.rows & fitting.counted
        self.seen = np.unique(target.codes[rows]) if rows.any() else np.zeros(1, np.intp)
        self.calibration = None
        if len(self.seen) > 1:
            scores = held_out[rows[fitting.counted]][:, self.seen]
            y = np.searchsorted(self.seen, target.codes[rows])
            fit = Scaling.fit if keeps_order else full_calibration
            self.calibration = fit(scores, y, fitting.weights[rows])

    def calibrate(self, scores: Floats) -> Floats:
        result = np.zeros_like(scores)
        seen = scores[:, self.seen]
        result[:, self.seen] = 1 if self.calibration is None else calibrated(self.calibration, seen)
        return result

    def probabilities(self, X: Any) -> Floats:
        return self.calibrate(np.mean([model.scores(X) for model in self.models], axis=0))


class Posteriors(Stored):
    """P(class | x) times P(group | x, class), as columns ordered by class and then by group.

    The first of the ensembles is that of the class, unless the fit was given P(class | x).
    """

    scaling: Scaling | None  # calibrates a given P(class | x), where that is needed

    def __init__(self, ensembles: list[_Ensemble], scaling: Scaling | None = None) -> None:
        self.ensembles, self.scaling = ensembles, scaling

    def models(self, given: bool) -> tuple[list[Model], list[Model]]:
        """Return the models of the class, of which there are none if that was ``given``, and of the group."""
        of_class = [] if given else self.ensembles[0].models
        of_group = self.ensembles if given else self.ensembles[1:]
        return of_class, [model for ensemble in of_group for model in ensemble.models]

    def factors(self, inputs: tuple[Any, Any], classes: Floats | None) -> tuple[Floats, list[_Ensemble]]:
        """Return P(class | x), and the models of the group. ``inputs`` has X for each of the two."""
        if classes is None:
            return self.ensembles[0].probabilities(inputs[0]), self.ensembles[1:]
        return calibrated(self.scaling, logarithms(classes)) if self.scaling else classes, self.ensembles

    def probabilities(self, inputs: tuple[Any, Any], classes: Floats | None = None) -> Floats:
        classes, of_group = self.factors(inputs, classes)
        return joint(classes, [ensemble.probabilities(inputs[1]) for ensemble in of_group])


def joint(classes: Floats, groups: list[Floats]) -> Floats:
    """Multiply P(class | x) by P(group | x, class), of which there is one for each class or one for all."""
    return (classes[:, :, None] * np.stack(groups, axis=1)).reshape(len(classes), -1)


class FittedClasses(NamedTuple):
    """The model of P(class | x), and its values on the counted rows."""

    ensemble: _Ensemble
    values: Floats
    held_out: Floats | None  # the out-of-fold values, if ``values`` are the final model's own
    weights: Floats | None  # the learner's own trade-off, if it has one


def fit_classes(X: Any, target: Target, fitting: Fitting) -> FittedClasses:
    deciding = target.learner is not None and states_tradeoff(target.learner)
    if target.learner is None:
        (models, scores), held_out = next(fitting.run([(Model, target, X)])), None
    else:
        models, scores, held_out = fitting.run_users_learner(DecidingModel if deciding else Model, target, X)
    keeps_order = deciding or (target.learner is not None and len(target.labels) == 2)
    ensemble, weights = _Ensemble(models, target, scores, fitting, keeps_order=keeps_order), None
    if deciding and isinstance(ensemble.calibration, Scaling):
        weights = np.ones(len(target.labels))
        weights[ensemble.seen] = ensemble.calibration.class_weights
    if held_out is not None:
        held_out = _Ensemble(models, target, held_out, fitting, keeps_order).calibrate(held_out)
    return FittedClasses(ensemble, ensemble.calibrate(scores), held_out, weights)


def fit_groups(
    X: Any, sample: CodedSample, fitting: Fitting, by_class: bool
) -> tuple[list[_Ensemble], list[Floats]]:
    """Return the models of P(group | x), which our own learner always makes, and their out-of-fold values.

    With ``by_class`` each class has its own model of the group. Otherwise one serves all: the product with
    P(class | x) then has the right marginals, which is all that independence reads.
    """
    # Of the rows that no fit holds out, the groups' models take a sample.
    draws = np.random.default_rng(fitting.seed).random(len(sample.y))
    known = sample.known & (fitting.counted | (draws * sample.known.sum() < _ENOUGH_FOR_GROUPS))
    strata = [known & (sample.y == code) for code in range(sample.n_classes)] if by_class else [known]
    learner, labels = sparse_learner() if sparse.issparse(X) else None, np.arange(sample.n_groups)
    stopping: dict[str, Any] = {"quick": fitting.quick, "impatient": known.sum() >= LARGE_TABLE}
    tasks = [(Model, Target(learner, sample.groups, labels, rows, **stopping), X) for rows in strata]
    ensembles, values = [], []
    for (_, target, _), (models, held_out) in zip(tasks, fitting.run(tasks), strict=True):
        ensembles.append(_Ensemble(models, target, held_out, fitting, keeps_order=False))
        values.append(ensembles[-1].calibrate(held_out))
    return ensembles, values
