"""The leaderboard's algorithms. To add one, write its function here and list it in ``_registry.py``.

Each function takes a ``Setup`` and the training set, and returns a fitted model with AIF360's ``predict``.
"""

import io
import os
import sys
import weakref
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from fairlearn import reductions
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import train_test_split

import hgr_aif360
from hgr_cli._leaderboard._costs import repeated, set_costs, weighted
from hgr_cli._leaderboard._tasks import Task
from hgr_cli._quiet import quiet_host
from hgr_plugins.fairness import Criterion

with quiet_host():
    from aif360.algorithms import inprocessing
    from aif360.algorithms.preprocessing import Reweighing
    from aif360.datasets import BinaryLabelDataset


@dataclass
class Setup:
    """The settings of one fit."""

    task: Task
    criterion: Criterion
    strength: float  # each algorithm's own setting, which for some is the bound on the gap
    learner: BaseEstimator | None
    seed: int

    def features(self, dataset: BinaryLabelDataset) -> pd.DataFrame:
        """Return a data set's features without the protected attribute."""
        return pd.DataFrame(dataset.features, columns=dataset.feature_names).drop(columns=self.task.attribute)


@dataclass
class FittedModel:
    """Turns a function that returns labels into AIF360's ``predict``, which returns a data set."""

    predict_labels: Callable[[BinaryLabelDataset], Any]

    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        predicted = dataset.copy()
        predicted.labels = np.asarray(self.predict_labels(dataset), dtype=float).reshape(-1, 1)
        return predicted


def hgr(setup: Setup, train: BinaryLabelDataset) -> Any:
    return getattr(hgr_aif360, setup.criterion.aif360_algorithm)(**_our_settings(setup)).fit(train)


def hgr_reduction(setup: Setup, train: BinaryLabelDataset) -> Any:
    return hgr_aif360.HGRReduction(criterion=setup.criterion.name, **_our_settings(setup)).fit(train)


def _our_settings(setup: Setup) -> dict[str, Any]:
    policy = {"max_gap": setup.strength, "costs": setup.task.costs}
    return setup.task.groups | policy | {"seed": setup.seed, "estimator": setup.learner}


def fit_learner(setup: Setup, train: BinaryLabelDataset) -> Any:
    """Fit the shared learner, with the costs as weights."""
    weights = weighted(train, setup.task.costs).instance_weights
    sample_weight = None if np.all(weights == 1) else weights
    return clone(setup.learner).fit(setup.features(train), train.labels.ravel(), sample_weight=sample_weight)


def unconstrained(setup: Setup, train: BinaryLabelDataset) -> FittedModel:
    """The learner alone."""
    model = fit_learner(setup, train)
    return FittedModel(lambda dataset: model.predict(setup.features(dataset)))


def reweighing(setup: Setup, train: BinaryLabelDataset) -> FittedModel:
    """AIF360's ``Reweighing``. It has no strength of its own, so its factors are raised to that power."""
    weighed = Reweighing(**setup.task.groups).fit_transform(train)
    factors = weighed.instance_weights / np.where(train.instance_weights > 0, train.instance_weights, 1)
    weighed.instance_weights = train.instance_weights * factors**setup.strength
    return unconstrained(setup, weighed)


def exponentiated_gradient(setup: Setup, train: BinaryLabelDataset) -> FittedModel:
    """AIF360's reduction, held to the same bound as HGR, with its random predictions seeded."""
    # It bounds each group's distance from the overall rate, which is the gap times the other group's share.
    share = train.protected_attributes.mean()
    bound = setup.strength * max(share, 1 - share)
    moment = getattr(reductions, str(setup.criterion.fairlearn_moment))(difference_bound=bound)
    reduction = inprocessing.ExponentiatedGradientReduction(setup.learner, moment)
    set_costs(reduction, setup.task.costs, train)
    reduction.fit(train)

    def predict_labels(dataset: BinaryLabelDataset) -> np.ndarray:
        # Its own labels are drawn from these scores by NumPy's global generator.
        scores = reduction.predict(dataset).scores.ravel()
        return np.random.default_rng(setup.seed).random(len(scores)) < scores

    return FittedModel(predict_labels)


def grid_search(setup: Setup, train: BinaryLabelDataset) -> Any:
    moment = getattr(reductions, str(setup.criterion.fairlearn_moment))()
    reduction = inprocessing.GridSearchReduction(setup.learner, moment, constraint_weight=setup.strength)
    set_costs(reduction, setup.task.costs, train)
    return reduction.fit(train)


def adversarial_debiasing(setup: Setup, train: BinaryLabelDataset) -> FittedModel:
    """AIF360's network, without the attribute among its inputs."""
    import tensorflow.compat.v1 as tf

    def without_attribute(dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        copy = dataset.copy()
        copy.features = setup.features(dataset).to_numpy()
        return copy

    with tf.Graph().as_default(), quiet_host(), redirect_stdout(io.StringIO()):
        one_thread = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
        network = inprocessing.AdversarialDebiasing(
            **setup.task.groups,
            scope_name="hgr",
            sess=tf.Session(config=one_thread),
            seed=setup.seed,
            adversary_loss_weight=setup.strength,
        ).fit(without_attribute(repeated(train, setup.task.costs, setup.seed)))
    return FittedModel(lambda dataset: network.predict(without_attribute(dataset)).labels)


def prejudice_remover(setup: Setup, train: BinaryLabelDataset) -> FittedModel:
    """AIF360's logistic regression. It has weights for each group, and so reads the attribute."""
    # AIF360 starts whichever ``python`` is first on the PATH, and leaves the fitted model in a file.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    with_our_python = patch.dict(os.environ, PATH=path, PYTHONWARNINGS="ignore", OMP_NUM_THREADS="1")
    with with_our_python:
        model = inprocessing.PrejudiceRemover(setup.strength, setup.task.attribute)
        model.fit(repeated(train, setup.task.costs, setup.seed))
    weakref.finalize(model, Path(model.model_name).unlink)

    def predict_labels(dataset: BinaryLabelDataset) -> np.ndarray:
        with with_our_python:
            return model.predict(dataset).labels

    return FittedModel(predict_labels)


def oxonfair_thresholds(setup: Setup, train: BinaryLabelDataset) -> FittedModel:
    """OxonFair's thresholds on inferred groups, chosen on 30% of the training rows."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    labels, groups = train.labels.ravel().astype(int), train.protected_attributes.ravel().astype(int)
    X, X_val, y, y_val, d, d_val = train_test_split(
        setup.features(train), labels, groups, test_size=0.3, random_state=setup.seed
    )
    class_model, group_model = clone(setup.learner).fit(X, y), clone(setup.learner).fit(X, d)
    predictor = FairPredictor(class_model, DataDict(y_val, X_val, d_val), inferred_groups=group_model)
    constraint = getattr(group_metrics, str(setup.criterion.oxonfair_metric))
    objective = group_metrics.accuracy if setup.task.costs == "equal" else group_metrics.balanced_accuracy
    predictor.fit(objective, constraint, setup.strength)
    return FittedModel(lambda dataset: predictor.predict({"data": setup.features(dataset)}))


def fairret_network(setup: Setup, train: BinaryLabelDataset) -> FittedModel:
    """fairret's ``NormLoss`` as the penalty of our default network."""
    import torch
    from fairret import loss, statistic

    from hgr_plugins.neural import NeuralFairClassifier

    def penalty(u: torch.Tensor, d: torch.Tensor, y: torch.Tensor) -> Any:
        groups = torch.stack([d, 1 - d], 1).to(u)
        labels = [y[:, None].to(u)] if setup.criterion.given else []
        rates = [getattr(statistic, name)() for name in setup.criterion.fairret_statistics]
        return sum(loss.NormLoss(rate)(u, groups, *labels, pred_as_logit=False) for rate in rates)

    train = weighted(train, setup.task.costs)
    X, y = setup.features(train), train.labels.ravel()
    rows = np.argsort(y, kind="stable")  # this order decides the batches, and so the published figures
    network = NeuralFairClassifier(penalty=penalty, strength=setup.strength, random_state=setup.seed)
    network.fit(X.iloc[rows], y[rows], train.protected_attributes[rows], train.instance_weights[rows])
    return FittedModel(lambda dataset: network.predict(setup.features(dataset)))
