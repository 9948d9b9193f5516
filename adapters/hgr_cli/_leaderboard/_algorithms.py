"""The leaderboard's algorithms. Each is fitted on a training set and returns its function of a test set."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from fairlearn import reductions
from sklearn.base import BaseEstimator, clone

import hgr_aif360
from hgr_cli._leaderboard._tasks import Task
from hgr_cli._quiet import quiet_host
from hgr_plugins.fairness import Criterion

with quiet_host():
    from aif360.algorithms.inprocessing import (
        AdversarialDebiasing,
        ExponentiatedGradientReduction,
        GridSearchReduction,
    )
    from aif360.algorithms.preprocessing import Reweighing
    from aif360.datasets import BinaryLabelDataset


@dataclass
class Terms:
    """What all the entrants of one run are given alike."""

    task: Task
    criterion: Criterion
    strength: float  # each entrant's own setting, which for some is the bound on the gap
    learner: BaseEstimator | None
    seed: int


class Unconstrained:
    """The learner alone, without the attribute."""

    def __init__(self, terms: Terms, train: BinaryLabelDataset) -> None:
        self.attribute = terms.task.attribute
        weights = None if np.all(train.instance_weights == 1) else train.instance_weights
        self.model = clone(terms.learner).fit(
            blind(train, self.attribute), train.labels.ravel(), sample_weight=weights
        )

    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        return relabelled(dataset, self.model.predict(blind(dataset, self.attribute)))


def reweighing(terms: Terms, train: BinaryLabelDataset) -> Unconstrained:
    """It has no strength of its own, so its factors are raised to a power."""
    weighed = Reweighing(**terms.task.groups).fit_transform(train)
    factors = weighed.instance_weights / np.where(train.instance_weights > 0, train.instance_weights, 1)
    weighed.instance_weights = train.instance_weights * factors**terms.strength
    return Unconstrained(terms, weighed)


def hgr(terms: Terms, train: BinaryLabelDataset) -> Any:
    """Its peers seek plain accuracy, so it does too."""
    return getattr(hgr_aif360, terms.criterion.aif360_algorithm)(
        **terms.task.groups, max_gap=terms.strength, costs="equal", seed=terms.seed, estimator=terms.learner
    ).fit(train)


def _moment(criterion: Criterion, **bound: float) -> Any:
    return getattr(reductions, str(criterion.fairlearn_moment))(**bound)


class ExponentiatedGradient:
    """AIF360's reduction, held to the same bound as HGR, with its random predictions seeded."""

    def __init__(self, terms: Terms, train: BinaryLabelDataset) -> None:
        # It bounds each group's distance from the overall rate, which is the gap times the other's share.
        share = train.protected_attributes.mean()
        moment = _moment(terms.criterion, difference_bound=terms.strength * max(share, 1 - share))
        self.reduction = ExponentiatedGradientReduction(terms.learner, moment).fit(train)
        self.seed = terms.seed

    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        # Its labels are draws from its scores, by NumPy's global generator.
        chances = self.reduction.predict(dataset).scores.ravel()
        return relabelled(dataset, np.random.default_rng(self.seed).random(len(chances)) < chances)


def grid_search(terms: Terms, train: BinaryLabelDataset) -> Any:
    return GridSearchReduction(terms.learner, _moment(terms.criterion), constraint_weight=terms.strength).fit(
        train
    )


class Adversarial:
    """AIF360's network, without the attribute among its inputs."""

    def __init__(self, terms: Terms, train: BinaryLabelDataset) -> None:
        import tensorflow.compat.v1 as tf

        self.attribute = terms.task.attribute
        with tf.Graph().as_default(), quiet_host(), redirect_stdout(io.StringIO()):
            one_thread = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
            self.network = AdversarialDebiasing(
                **terms.task.groups,
                scope_name="hgr",
                sess=tf.Session(config=one_thread),
                seed=terms.seed,
                adversary_loss_weight=terms.strength,
            ).fit(self._blind(train))

    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        return relabelled(dataset, self.network.predict(self._blind(dataset)).labels)

    def _blind(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        without = dataset.copy()
        without.features = blind(dataset, self.attribute).to_numpy()
        return without


def blind(dataset: BinaryLabelDataset, attribute: str) -> pd.DataFrame:
    return pd.DataFrame(dataset.features, columns=dataset.feature_names).drop(columns=attribute)


def relabelled(dataset: BinaryLabelDataset, labels: np.ndarray) -> BinaryLabelDataset:
    predicted = dataset.copy()
    predicted.labels = labels.astype(float).reshape(-1, 1)
    return predicted


Entrant = Callable[[Terms, BinaryLabelDataset], Any]
