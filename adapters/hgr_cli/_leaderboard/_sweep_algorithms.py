"""The entrants that join a sweep only: one slow algorithm of AIF360's, and two other libraries."""

import os
import sys
import weakref
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split

from hgr_cli._leaderboard._algorithms import Terms, blind, relabelled
from hgr_cli._quiet import quiet_host

with quiet_host():
    from aif360.algorithms import inprocessing
    from aif360.datasets import BinaryLabelDataset


def _own_python() -> Any:
    """The host starts whichever ``python`` is on the PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    return patch.dict(os.environ, PATH=path, PYTHONWARNINGS="ignore", OMP_NUM_THREADS="1")


class PrejudiceRemover:
    """AIF360's logistic regression. It has weights for each group, and so reads the attribute."""

    def __init__(self, terms: Terms, train: BinaryLabelDataset) -> None:
        with _own_python():
            self.model = inprocessing.PrejudiceRemover(terms.strength, terms.task.attribute).fit(train)
        weakref.finalize(self, Path(self.model.model_name).unlink)

    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        with _own_python():
            return relabelled(dataset, self.model.predict(dataset).labels)


class OxonFair:
    """Thresholds on inferred groups, chosen on 30% of the training rows."""

    def __init__(self, terms: Terms, train: BinaryLabelDataset) -> None:
        from oxonfair import DataDict, FairPredictor, group_metrics

        self.attribute = terms.task.attribute
        X, X_val, y, y_val, d, d_val = train_test_split(
            blind(train, self.attribute),
            train.labels.ravel().astype(int),
            train.protected_attributes.ravel().astype(int),
            test_size=0.3,
            random_state=terms.seed,
        )
        of_class, of_group = clone(terms.learner).fit(X, y), clone(terms.learner).fit(X, d)
        self.predictor = FairPredictor(of_class, DataDict(y_val, X_val, d_val), inferred_groups=of_group)
        constraint = getattr(group_metrics, str(terms.criterion.oxonfair_metric))
        self.predictor.fit(group_metrics.accuracy, constraint, terms.strength)

    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        return relabelled(
            dataset, np.asarray(self.predictor.predict({"data": blind(dataset, self.attribute)}))
        )


class Fairret:
    """fairret's ``NormLoss`` as the penalty of our default network."""

    def __init__(self, terms: Terms, train: BinaryLabelDataset) -> None:
        import torch
        from fairret import loss, statistic

        from hgr_plugins.neural import NeuralFairClassifier

        def penalty(u: torch.Tensor, d: torch.Tensor, y: torch.Tensor) -> Any:
            groups = torch.stack([d, 1 - d], 1).to(u)
            labels = [y[:, None].to(u)] if terms.criterion.given else []
            rates = [getattr(statistic, name)() for name in terms.criterion.fairret_statistics]
            return sum(loss.NormLoss(rate)(u, groups, *labels, pred_as_logit=False) for rate in rates)

        self.attribute, labels = terms.task.attribute, train.labels.ravel()
        rows = np.argsort(labels, kind="stable")  # this order decides the batches, and so the figures
        self.network = NeuralFairClassifier(
            penalty=penalty, strength=terms.strength, random_state=terms.seed
        ).fit(
            blind(train, self.attribute).iloc[rows],
            labels[rows],
            train.protected_attributes[rows],
            train.instance_weights[rows],
        )

    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        return relabelled(dataset, self.network.predict(blind(dataset, self.attribute)))
