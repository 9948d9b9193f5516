"""Inferred groups as a protected attribute of AIF360's data sets."""

from typing import Any

import numpy as np
from aif360.algorithms import Transformer
from aif360.datasets import StructuredDataset
from sklearn.exceptions import NotFittedError

from hgr_aif360._datasets import feature_table
from hgr_plugins._stored import Stored
from hgr_plugins.fairness import GroupPredictor


class InferredGroups(Stored, Transformer):
    """Learn on one split where a reference model errs, and mark those rows of another from their features.

    The groups are the environments of EIIL (Creager et al., 2021), as X alone predicts them.

    Parameters
    ----------
    reference : scikit-learn classifier, optional
        It is cross-fitted to the labels. The default is logistic regression.
    estimator : scikit-learn classifier, optional
        It predicts the inferred environment. The default is gradient boosting.
    name : str, default="inferred_group"
        The new protected attribute, which is 0 where errors are likelier than average, and else 1.
    seed : int or None, default=0
        The random seed.

    Attributes
    ----------
    unprivileged_groups, privileged_groups : list of dict
        The two values, as AIF360's metrics and algorithms take them.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from aif360.datasets import BinaryLabelDataset
    >>> skill, sex, luck = np.random.default_rng(0).normal(size=(3, 3000))
    >>> table = pd.DataFrame({"skill": skill, "sex": sex > 0, "hired": skill + luck > 0})
    >>> data = BinaryLabelDataset(df=table, label_names=["hired"], protected_attribute_names=["sex"])
    >>> from hgr_aif360 import InferredGroups
    >>> marked = InferredGroups().fit(data).transform(data)
    >>> marked.protected_attribute_names, marked.protected_attributes.shape
    (['sex', 'inferred_group'], (3000, 2))
    """

    def __init__(
        self,
        reference: Any = None,
        estimator: Any = None,
        *,
        name: str = "inferred_group",
        seed: int | None = 0,
    ) -> None:
        super().__init__(reference=reference, estimator=estimator, name=name, seed=seed)
        self.reference, self.estimator, self.name, self.seed = reference, estimator, name, seed
        self.unprivileged_groups, self.privileged_groups = [{name: 0}], [{name: 1}]

    def fit(self, dataset: StructuredDataset) -> "InferredGroups":
        """Learn the groups from the features, the labels and the ``instance_weights``."""
        features, labels = feature_table(dataset), dataset.labels.ravel()
        self._predictor = GroupPredictor(
            features, labels, dataset.instance_weights, self.reference, self.estimator, self.seed
        )
        self._names = list(features)
        return self

    def transform(self, dataset: StructuredDataset) -> StructuredDataset:
        """Return a copy with one more protected attribute. Its features and labels stay as they are."""
        if not hasattr(self, "_predictor"):
            raise NotFittedError("This InferredGroups is not fitted yet. Call fit(dataset) first.")
        features = feature_table(dataset)
        if differing := sorted(set(features) ^ set(self._names)):
            raise ValueError(f"dataset has other features than in fit: {differing} are in only one of them.")
        if self.name in [*dataset.protected_attribute_names, *features]:
            raise ValueError(f"dataset already has a column {self.name!r}. Give another name.")
        marked = dataset.copy(deepcopy=True)
        well_served = ~self._predictor(features[self._names])
        marked.protected_attributes = np.column_stack([dataset.protected_attributes, well_served])
        marked.protected_attribute_names = [*dataset.protected_attribute_names, self.name]
        marked.privileged_protected_attributes = [*marked.privileged_protected_attributes, np.ones(1)]
        marked.unprivileged_protected_attributes = [*marked.unprivileged_protected_attributes, np.zeros(1)]
        return marked
