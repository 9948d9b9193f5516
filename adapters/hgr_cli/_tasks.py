"""The benchmark tables as AIF360 data sets, prepared as its own classes prepare them, and their scores."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from hgr_cli._quiet import quiet_host
from hgr_plugins.datasets import load_adult, load_compas, load_german
from hgr_plugins.fairness import Criterion

with quiet_host():
    from aif360.datasets import BinaryLabelDataset
    from aif360.metrics import ClassificationMetric


_LABEL = "the label is favourable"


class Task(NamedTuple):
    """Features with the attribute coded 1 for the privileged group, and whether each label is favourable."""

    features: pd.DataFrame
    favourable: pd.Series
    attribute: str
    n_incomplete: int  # rows left out for a missing value, which AIF360's data sets cannot hold
    weights: np.ndarray | None = None

    def fingerprint(self) -> list[Any]:
        rows = pd.util.hash_pandas_object(pd.concat([self.features, self.favourable], axis=1)).to_numpy()
        return [rows, list(self.features), self.attribute, self.weights]

    @property
    def groups(self) -> dict[str, Any]:
        return {"unprivileged_groups": [{self.attribute: 0}], "privileged_groups": [{self.attribute: 1}]}

    def split(self, seed: int, features: pd.DataFrame | None = None) -> list[BinaryLabelDataset]:
        """Split numeric ``features`` 70/30; by default, the table one-hot and standardised.

        The favourable label is always 1, because AIF360's reductions mistake other codings.
        """
        standardise = features is None
        if features is None:
            features = pd.get_dummies(self.features, prefix_sep="=")
        parts = train_test_split(features.astype(float), test_size=0.3, random_state=seed)
        if standardise:
            scaler = StandardScaler().set_output(transform="pandas").fit(parts[0])
            parts = [
                scaler.transform(part).assign(**{self.attribute: part[self.attribute]}) for part in parts
            ]
        datasets = [
            BinaryLabelDataset(
                df=pd.concat([part, self.favourable.iloc[part.index].rename(_LABEL)], axis=1),
                label_names=[_LABEL],
                protected_attribute_names=[self.attribute],
            )
            for part in parts
        ]
        if self.weights is not None:
            for dataset, part in zip(datasets, parts, strict=True):
                dataset.instance_weights = self.weights[part.index]
        return datasets

    def score(
        self, test: BinaryLabelDataset, predicted: BinaryLabelDataset, criterion: Criterion
    ) -> dict[str, float]:
        """Return AIF360's own measures of a prediction."""
        metric = ClassificationMetric(test, predicted, **self.groups)
        with np.errstate(invalid="ignore"):
            differences = [getattr(metric, name)() for name in criterion.aif360_metrics]
        return {
            "accuracy": metric.accuracy(),
            "balanced_accuracy": (metric.true_positive_rate() + metric.true_negative_rate()) / 2,
            # A decision that a group never gets has no rate to compare.
            "gap": float(np.nanmax(np.abs([0, *differences]))),
        }


def load_task(dataset: str, data_dir: str | Path | None = None) -> Task:
    """Read Adult (protecting sex), COMPAS (race) or German credit (age over 25)."""
    readers = {"adult": load_adult, "compas": load_compas, "german": load_german}
    if dataset not in readers:
        raise ValueError(f"dataset must be one of {list(readers)} or a BinaryLabelDataset; got {dataset!r}.")
    features, labels = readers[dataset](data_dir)
    complete = features.notna().all(axis=1)
    X, y = (part[complete].reset_index(drop=True) for part in (features, labels))
    if dataset == "adult":
        X, y, attribute = X.assign(race=X["race"] == "White", sex=X["sex"] == "Male"), y == ">50K", "sex"
    elif dataset == "compas":
        X, y, attribute = X.assign(race=X["race"] == "Caucasian", sex=X["sex"] == "Female"), y == 0, "race"
    else:
        X, y, attribute = X.assign(age=X["age"] > 25, sex=X["sex"] == "male"), y == 1, "age"
    return Task(X, y, attribute, int((~complete).sum()))


def task_of(dataset: BinaryLabelDataset, attribute: str | None) -> Task:
    """Read a user's data set. Its privileged values of ``attribute`` stand against all the others."""
    if not isinstance(dataset, BinaryLabelDataset):
        raise ValueError(f"dataset must be a name or a BinaryLabelDataset; got a {type(dataset).__name__}.")
    names = list(dataset.protected_attribute_names)
    attribute = names[0] if attribute is None and len(names) == 1 else attribute
    if attribute is None or attribute not in names:
        raise ValueError(f"attribute must be one of the protected attributes {names}; got {attribute!r}.")
    column = names.index(attribute)
    privileged = np.isin(
        dataset.protected_attributes[:, column], dataset.privileged_protected_attributes[column]
    )
    if privileged.all() or not privileged.any():
        raise ValueError(f"attribute {attribute!r} needs both privileged and unprivileged rows.")
    features = pd.DataFrame(dataset.features, columns=dataset.feature_names).assign(**{attribute: privileged})
    favourable = pd.Series(dataset.labels.ravel() == dataset.favorable_label)
    return Task(features, favourable, attribute, 0, dataset.instance_weights)
