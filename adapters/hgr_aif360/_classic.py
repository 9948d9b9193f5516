"""``FairClassifier`` on AIF360's data sets."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from aif360.algorithms import Transformer
from aif360.datasets import StructuredDataset
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hgr_aif360._indicators import Indicators
from hgr_plugins import FairClassifier

Groups = list[dict[str, Any]]


class _HGRTransformer(Transformer):
    _criterion: str

    def __init__(
        self,
        unprivileged_groups: Groups,
        privileged_groups: Groups,
        *,
        max_gap: float | None = None,
        seed: int | None = 0,
        strength: float | None = None,
        estimator: BaseEstimator | None = None,
        drop_prot_attr: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        """
        Parameters
        ----------
        unprivileged_groups, privileged_groups : list of dict
            As everywhere in AIF360, such as ``[{"sex": 0}]``. The bound holds between every two listed
            groups. Where they overlap, each overlap is a group too; so are the rows in none of them.
        max_gap, strength, estimator, n_jobs
            As in ``FairClassifier``. The default is a bound of 0.02, with gradient boosting.
        seed : int or None, default=0
        drop_prot_attr : bool, default=True
            Whether to keep the attributes that the groups name out of the features.
        """
        super().__init__(
            unprivileged_groups=unprivileged_groups,
            privileged_groups=privileged_groups,
            max_gap=max_gap,
            seed=seed,
            strength=strength,
            estimator=estimator,
            drop_prot_attr=drop_prot_attr,
            n_jobs=n_jobs,
        )
        self.unprivileged_groups = unprivileged_groups
        self.privileged_groups = privileged_groups
        self.max_gap = max_gap
        self.seed = seed
        self.strength = strength
        self.estimator = estimator
        self.drop_prot_attr = drop_prot_attr
        self.n_jobs = n_jobs

    def fit(self, dataset: StructuredDataset) -> "_HGRTransformer":
        """Train on a binary or multiclass data set. Its ``instance_weights`` count in accuracy and gap."""
        features = _features(dataset)
        groups = _listed_groups(dataset, self.unprivileged_groups, self.privileged_groups)
        if self.drop_prot_attr:
            named = {name for group in [*self.unprivileged_groups, *self.privileged_groups] for name in group}
            features = features.drop(columns=list(named), errors="ignore")
        indicators = Indicators(features) if self.estimator is None else None
        labels = dataset.labels.ravel()
        classifier = FairClassifier(
            self.estimator,
            criterion=self._criterion,
            max_gap=self.max_gap,
            strength=self.strength,
            random_state=self.seed,
            sensitive_type="categorical",
            n_jobs=self.n_jobs,
        )
        self.classifier_ = classifier.fit(
            indicators.collapse(features) if indicators else features,
            labels == dataset.favorable_label if np.isscalar(dataset.favorable_label) else labels,
            sensitive_features=groups,
            sample_weight=dataset.instance_weights,
        )
        self._used, self._indicators = list(features.columns), indicators
        self._known = {
            *features.columns,
            *map(str, dataset.feature_names),
            *dataset.protected_attribute_names,
        }
        return self

    def predict(self, dataset: StructuredDataset) -> StructuredDataset:
        """Return a copy with predicted ``labels``, and P(favourable) as its ``scores``."""
        classifier, features = self._fitted(), _features(dataset)
        missing = [name for name in self._used if name not in features.columns]
        extra = [name for name in features.columns if name not in self._known]
        if missing or extra:
            raise ValueError(
                f"dataset has other features than in fit: {missing} are missing and {extra} are new. "
                "training_set.align_datasets(dataset) aligns one-hot columns."
            )
        features = features[self._used]
        proba = classifier.predict_proba(
            self._indicators.collapse(features) if self._indicators else features
        )
        labels = classifier.classes_[proba.argmax(axis=1)]
        if labels.dtype == bool:
            favourable = classifier.classes_
            labels = np.where(labels, dataset.favorable_label, dataset.unfavorable_label)
        else:
            favourable = np.isin(classifier.classes_, dataset.favorable_label)
        predicted = dataset.copy(deepcopy=True)
        predicted.labels = labels.astype(np.float64).reshape(-1, 1)
        predicted.scores = proba[:, favourable].sum(axis=1, keepdims=True)
        return predicted

    def at(self, *, max_gap: float | None = None, strength: float | None = None) -> "_HGRTransformer":
        """Return the fitted algorithm at another bound or strength, without fitting again."""
        other = copy.copy(self)
        other.classifier_ = self._fitted().at(max_gap=max_gap, strength=strength)
        other.max_gap, other.strength = max_gap, strength
        other._params = self._params | {"max_gap": max_gap, "strength": strength}
        return other

    @property
    def frontier_(self) -> pd.DataFrame:
        """Accuracy against gap on out-of-fold rows, as in ``FairClassifier``."""
        return self._fitted().frontier_

    def _fitted(self) -> FairClassifier:
        if not hasattr(self, "classifier_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(dataset) first.")
        return self.classifier_


class HGRIndependence(_HGRTransformer):
    """The most accurate classifier whose ``statistical_parity_difference`` is within ``max_gap``."""

    _criterion = "independence"


class HGRSeparation(_HGRTransformer):
    """The most accurate classifier whose ``equalized_odds_difference`` is within ``max_gap``."""

    _criterion = "separation"


class HGRSufficiency(_HGRTransformer):
    """The most accurate classifier whose false discovery and omission rates differ by at most ``max_gap``."""

    _criterion = "sufficiency"


def _features(dataset: StructuredDataset) -> pd.DataFrame:
    if not isinstance(dataset, StructuredDataset) or not hasattr(dataset, "favorable_label"):
        raise TypeError(
            f"dataset must be an AIF360 BinaryLabelDataset or MulticlassLabelDataset; got "
            f"{type(dataset).__name__}. For pandas tables, use hgr_aif360.sklearn."
        )
    names, width = list(map(str, dataset.feature_names)), dataset.features.shape[1]
    if len(names) != width:
        # Users replace the matrix and leave the names, which the host's own network never reads.
        names = [f"column {position}" for position in range(width)]
    return pd.DataFrame(dataset.features, columns=names)


def _listed_groups(dataset: StructuredDataset, unprivileged: Groups, privileged: Groups) -> pd.DataFrame:
    """Return a column for each listed group, which says whether each row is in it."""
    attributes = pd.DataFrame(dataset.protected_attributes, columns=dataset.protected_attribute_names)
    sides = []
    for argument, groups in (("unprivileged_groups", unprivileged), ("privileged_groups", privileged)):
        if (
            not isinstance(groups, list | tuple)
            or not groups
            or not all(g and isinstance(g, dict) for g in groups)
        ):
            raise ValueError(f"{argument} must be a list of dicts, such as [{{'sex': 0}}]; got {groups!r}.")
        sides.append(pd.DataFrame({str(group): _members(attributes, group, argument) for group in groups}))
    if shared := (sides[0].any(axis=1) & sides[1].any(axis=1)).sum():
        raise ValueError(
            f"unprivileged_groups and privileged_groups must not overlap, but share {shared} rows."
        )
    return pd.concat(sides, axis=1)


def _members(attributes: pd.DataFrame, group: dict[str, Any], argument: str) -> pd.Series:
    for name in group:
        if name not in attributes.columns:
            raise ValueError(
                f"{argument} names {name!r}, but the protected attributes are {list(attributes)}."
            )
        if missing := attributes[name].isna().sum():
            raise ValueError(f"The protected attribute {name!r} has {missing} missing value(s).")
    members = (attributes[list(group)] == list(group.values())).all(axis=1)
    # Data with a single group is defined: the classifier warns, and fits unconstrained.
    if not members.any() and len(present := attributes[list(group)].drop_duplicates()) > 1:
        examples = present.head(6).to_dict("records")
        raise ValueError(f"{argument} lists {group}, which matches no row. The data set has {examples}.")
    return members
