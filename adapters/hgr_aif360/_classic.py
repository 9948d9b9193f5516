"""``FairClassifier`` and the fair networks on AIF360's data sets."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from aif360.algorithms import Transformer
from aif360.datasets import RegressionDataset, StructuredDataset
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

from hgr_aif360._datasets import feature_table
from hgr_aif360._dropping import columns_to_drop, without
from hgr_aif360._groups import Groups, group_columns
from hgr_aif360._indicators import Indicators
from hgr_aif360._networks import is_fair_network
from hgr_plugins._utils.copies import READS_ATTRIBUTE
from hgr_plugins._utils.sample import UNCONSTRAINED
from hgr_plugins._utils.types import Kinds
from hgr_plugins._utils.warn import expecting
from hgr_plugins.fairness import INDEPENDENCE, SEPARATION, SUFFICIENCY, Criterion, FairClassifier


class _HGRTransformer(Transformer):
    _criterion: Criterion
    # For models of format version 1.
    verbose = False
    sensitive_type: Kinds = None
    costs: ArrayLike | None = None
    _labeller: Any = None

    def __init__(
        self,
        unprivileged_groups: Groups | None,
        privileged_groups: Groups | None,
        *,
        max_gap: float | None = None,
        seed: int | None = 0,
        strength: float | None = None,
        estimator: BaseEstimator | None = None,
        drop_prot_attr: bool = True,
        n_jobs: int | None = None,
        verbose: bool = False,
        sensitive_type: Kinds = None,
        costs: ArrayLike | None = None,
    ) -> None:
        """
        Parameters
        ----------
        unprivileged_groups, privileged_groups : list of dict
            As everywhere in AIF360, such as ``[{"sex": 0}]``. The bound holds between every two listed
            groups. Where they overlap, each overlap is a group too; so are the rows in none of them.
            With None for both, the protected attributes are taken as they are, continuous ones too.
        max_gap, strength, estimator, n_jobs, verbose
            As in ``FairClassifier``. The default is a bound of 0.02, with gradient boosting. An ``estimator``
            that is a ``NeuralFairClassifier`` or ``NeuralFairRegressor`` is trained with its own penalty, for
            this algorithm's criterion; the regressor is the default for a ``RegressionDataset``.
        seed : int or None, default=0
        drop_prot_attr : bool, default=True
            Whether to leave out the attributes that the groups name, and the features that merely recode
            them.
        sensitive_type : {"categorical", "continuous"}, or a list or dict of them by attribute, optional
            As in ``FairClassifier``, where no groups are listed.
        costs : array-like of shape (2, 2), optional
            ``costs[true][decided]``, with the unfavourable label first, however the data set codes it.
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
            verbose=verbose,
            sensitive_type=sensitive_type,
            costs=costs,
        )
        self.unprivileged_groups = unprivileged_groups
        self.privileged_groups = privileged_groups
        self.max_gap = max_gap
        self.seed = seed
        self.strength = strength
        self.estimator = estimator
        self.drop_prot_attr = drop_prot_attr
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.sensitive_type = sensitive_type
        self.costs = costs

    def fit(self, dataset: StructuredDataset) -> "_HGRTransformer":
        """Train on a binary, multiclass or regression data set. Its ``instance_weights`` count throughout."""
        table, regression = feature_table(dataset), isinstance(dataset, RegressionDataset)
        groups, named = group_columns(dataset, self.unprivileged_groups, self.privileged_groups)
        features = without(table, columns_to_drop(table, named)) if self.drop_prot_attr else table
        indicators = Indicators(features) if self.estimator is None and not regression else None
        X, labels = indicators.collapse(features) if indicators else features, dataset.labels.ravel()
        model, labeller = self._model(regression), None
        if kinds := self.sensitive_type if self.privileged_groups is None else "categorical":
            model.set_params(sensitive_type=kinds)
        if isinstance(self.estimator, FrozenEstimator) and len(np.unique(labels)) <= 2:
            # It knows the labels by the data set's own coding, in which the favourable one may sort first.
            if self.costs is not None and np.isin(labels.min(), dataset.favorable_label):
                model.set_params(costs=np.flip(self.costs))
        elif not regression and self._pools(dataset):
            if len(np.unique(labels)) > 2:
                with expecting(UNCONSTRAINED):
                    plain = clone(model) if self.costs is None else clone(model).set_params(costs=None)
                    labeller = plain.fit(X, labels, sample_weight=dataset.instance_weights)
            labels = np.isin(labels, dataset.favorable_label)
        with expecting(READS_ATTRIBUTE):
            self.classifier_ = model.fit(X, labels, groups, dataset.instance_weights)
        self._labeller = labeller
        self._used, self._indicators = list(features.columns), indicators
        self._known = {
            *table.columns,
            *map(str, dataset.feature_names),
            *dataset.protected_attribute_names,
        }
        return self

    def predict(self, dataset: StructuredDataset) -> StructuredDataset:
        """Return a copy with predicted ``labels``, and as ``scores`` P(favourable) or the predicted value."""
        classifier, features = self._fitted(), feature_table(dataset)
        missing = [name for name in self._used if name not in features.columns]
        extra = [name for name in features.columns if name not in self._known]
        if missing or extra:
            raise ValueError(
                f"dataset has other features than in fit: {missing} are missing and {extra} are new. "
                "training_set.align_datasets(dataset) aligns one-hot columns."
            )
        if isinstance(dataset, RegressionDataset) != is_regressor(classifier):
            raise TypeError("dataset must be a RegressionDataset if, and only if, the one given to fit was.")
        features = features[self._used]
        predicted = dataset.copy(deepcopy=True)
        if is_regressor(classifier):
            predicted.labels = classifier.predict(features).reshape(-1, 1)
            predicted.scores = predicted.labels.copy()
            return predicted
        X = self._indicators.collapse(features) if self._indicators else features
        proba = classifier.predict_proba(X)
        labels = classifier.classes_[proba.argmax(axis=1)]
        if self._labeller is not None:
            favourable, classes = classifier.classes_, self._labeller.classes_
            on_its_side = np.isin(classes, dataset.favorable_label) == labels[:, None]
            labels = classes[np.where(on_its_side, self._labeller.predict_proba(X), -1).argmax(axis=1)]
        elif labels.dtype == bool:
            favourable = classifier.classes_
            labels = np.where(labels, dataset.favorable_label, dataset.unfavorable_label)
        else:
            favourable = np.isin(classifier.classes_, dataset.favorable_label)
        predicted.labels = labels.astype(np.float64).reshape(-1, 1)
        predicted.scores = proba[:, favourable].sum(axis=1, keepdims=True)
        return predicted

    def at(
        self, *, max_gap: float | None = None, strength: float | None = None, costs: ArrayLike | None = None
    ) -> "_HGRTransformer":
        """Return the fitted algorithm at another bound, strength or costs, without fitting again."""
        other, classifier = copy.copy(self), self._with_frontier()
        if costs is not None and classifier.classes_.dtype != bool:
            raise ValueError(
                "costs need a fit of favourable against unfavourable. Give them to the constructor."
            )
        other.classifier_ = classifier.at(max_gap=max_gap, strength=strength, costs=costs)
        changes = {name: getattr(other.classifier_, name) for name in ("max_gap", "strength")}
        changes["costs"] = self.costs if costs is None else costs
        other.__dict__.update(changes, _params=self._params | changes)
        return other

    @property
    def frontier_(self) -> pd.DataFrame:
        """Accuracy against gap on out-of-fold rows, as in ``FairClassifier``."""
        return self._with_frontier().frontier_

    def _pools(self, dataset: StructuredDataset) -> bool:
        """Tell whether to bound favourable against unfavourable, which is all that the host's metrics count.

        A bound on each label implies that one only for the selection rate of a single favourable label.
        """
        if np.isscalar(dataset.favorable_label) or self.costs is not None:
            return True
        present = np.unique(dataset.labels)
        several = np.isin(present, dataset.favorable_label).sum() > 1
        return len(present) > 2 and bool(several or self._criterion.given)

    def _model(self, regression: bool) -> Any:
        settings: dict[str, Any] = {"criterion": self._criterion.name, "random_state": self.seed}
        if self.verbose:
            settings["verbose"] = True
        network = self.estimator
        if regression and network is None:
            from hgr_plugins.neural import NeuralFairRegressor  # needs the torch extra

            network = NeuralFairRegressor()
        if not regression and not is_fair_network(network):
            return FairClassifier(
                self.estimator,
                max_gap=self.max_gap,
                strength=self.strength,
                n_jobs=self.n_jobs,
                costs=self.costs,
                **settings,
            )
        if not is_fair_network(network) or is_regressor(network) != regression:
            wanted = "NeuralFairRegressor" if regression else "NeuralFairClassifier"
            raise ValueError(f"estimator must be a {wanted} for this data set; got {network!r}.")
        for name in ("max_gap", "costs"):
            if getattr(self, name) is not None:
                raise ValueError(f"{name} cannot be met by a network's penalty. Give strength instead.")
        if self.strength is not None:
            settings["strength"] = self.strength
        return clone(network).set_params(**settings)

    def _with_frontier(self) -> FairClassifier:
        if is_fair_network(self._fitted()):
            raise AttributeError(
                "A network holds one strength, so it has no frontier_ or at(). Fit it again."
            )
        return self.classifier_

    def _fitted(self) -> Any:
        if not hasattr(self, "classifier_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(dataset) first.")
        return self.classifier_


class HGRIndependence(_HGRTransformer):
    """The most accurate classifier whose ``statistical_parity_difference`` is within ``max_gap``.

    That is the difference between two groups in P(Ŷ = 1).

    References
    ----------
    - Barocas, Hardt and Narayanan (2019). Fairness and Machine Learning.
    - Bellamy et al. (2018). AI Fairness 360.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from aif360.datasets import BinaryLabelDataset
    >>> data = BinaryLabelDataset(df=table, label_names=["hired"], protected_attribute_names=["sex"])
    >>> from aif360.algorithms.inprocessing import HGRIndependence
    >>> model = HGRIndependence([{"sex": 0}], [{"sex": 1}], max_gap=0.05).fit(data)
    >>> model.classifier_.gap_ <= 0.05, model.predict(data).labels.shape
    (True, (3000, 1))
    """

    _criterion = INDEPENDENCE


class HGRSeparation(_HGRTransformer):
    """The most accurate classifier whose ``equalized_odds_difference`` is within ``max_gap``.

    That is the larger difference between two groups in P(Ŷ = 1 | Y = 1) and in P(Ŷ = 1 | Y = 0).

    References
    ----------
    - Hardt, Price and Srebro (2016). Equality of Opportunity in Supervised Learning.
    - Bellamy et al. (2018). AI Fairness 360.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from aif360.datasets import BinaryLabelDataset
    >>> data = BinaryLabelDataset(df=table, label_names=["hired"], protected_attribute_names=["sex"])
    >>> from aif360.algorithms.inprocessing import HGRSeparation
    >>> model = HGRSeparation([{"sex": 0}], [{"sex": 1}], max_gap=0.1).fit(data)
    >>> model.classifier_.gap_ <= 0.1, model.predict(data).labels.shape
    (True, (3000, 1))
    """

    _criterion = SEPARATION


class HGRSufficiency(_HGRTransformer):
    """The most accurate classifier whose false discovery and omission rates differ by at most ``max_gap``.

    Those are P(Y = 0 | Ŷ = 1) and P(Y = 1 | Ŷ = 0), compared between every two groups.

    References
    ----------
    - Chouldechova (2017). Fair Prediction with Disparate Impact.
    - Bellamy et al. (2018). AI Fairness 360.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from aif360.datasets import BinaryLabelDataset
    >>> data = BinaryLabelDataset(df=table, label_names=["hired"], protected_attribute_names=["sex"])
    >>> from aif360.algorithms.inprocessing import HGRSufficiency
    >>> model = HGRSufficiency([{"sex": 0}], [{"sex": 1}], max_gap=0.2).fit(data)
    >>> model.classifier_.gap_ <= 0.2, model.predict(data).labels.shape
    (True, (3000, 1))
    """

    _criterion = SUFFICIENCY
