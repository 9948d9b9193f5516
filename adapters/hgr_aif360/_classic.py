"""``FairClassifier``, ``FairRegressor`` and the fair networks on AIF360's data sets."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from aif360.algorithms import Transformer
from aif360.datasets import RegressionDataset, StructuredDataset
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

from hgr_aif360._datasets import Groups, feature_table, group_columns, known_names, select_features
from hgr_aif360._dropping import columns_to_drop
from hgr_aif360._examples import CLASSIC_EXAMPLE
from hgr_aif360._frozen import frozen_features, pooled
from hgr_aif360._indicators import Indicators, columns_of_features
from hgr_aif360._shared import constructor_arguments, is_fair_network
from hgr_plugins._stored import Stored
from hgr_plugins._utils import Kinds, ignoring_warnings, with_example
from hgr_plugins.exceptions import OneGroupWarning
from hgr_plugins.fairness import (
    EQUAL_OPPORTUNITY,
    INDEPENDENCE,
    POLICY_SETTINGS,
    SEPARATION,
    SUFFICIENCY,
    Criterion,
    FairClassifier,
    FairRegressor,
    out_of_fold_probabilities,
)

_POLICY = set(POLICY_SETTINGS) - {"criterion", "pos_label"}
_DEFAULTS = FairClassifier().get_params()


def _about_one_label(settings: Mapping[str, Any]) -> list[str]:
    """Return the names of the given settings that need a favourable label to refer to."""
    values = {name: settings.get(name) for name in ("costs", "min_ratio", "selection_rate")}
    return [name for name, value in values.items() if value is not None and not isinstance(value, str)]


def _without_policy(model: Any) -> Any:
    """Return an unfitted copy with the default criterion, bounds and costs."""
    plain = {name: _DEFAULTS[name] for name in ("criterion", *_POLICY)}
    return clone(model).set_params(**plain) if isinstance(model, FairClassifier) else clone(model)


class _HGRTransformer(Stored, Transformer):
    _criterion: Criterion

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
        min_ratio: float | None = None,
        costs: str | ArrayLike | None = None,
        selection_rate: float | None = None,
        confidence: float | None = None,
        intersections: bool = True,
        min_group_size: float = 0,
        missing_attribute: str = "raise",
        adjustment_excludes: Any = None,
        keep_rows: bool = False,
    ) -> None:
        """
        Parameters
        ----------
        unprivileged_groups, privileged_groups : list of dict
            As everywhere in AIF360, such as ``[{"sex": 0}]``. The bound holds between every two listed
            groups. Where they overlap, each overlap is a group too; so are the rows in none of them.
            With None for both, the protected attributes are taken as they are, continuous ones too.
        max_gap, strength, estimator, n_jobs, verbose, keep_rows
            As in ``FairClassifier``. The default is a bound of 0.02, with gradient boosting. An ``estimator``
            that is a ``NeuralFairClassifier`` or ``NeuralFairRegressor`` is trained with its own penalty, for
            this algorithm's criterion. On a ``RegressionDataset``, ``HGRIndependence`` is ``FairRegressor``,
            with a bound of 0.05. The other criteria, or a ``strength``, take a ``NeuralFairRegressor`` there.
        seed : int or None, default=0
            The ``random_state`` of the wrapped model.
        drop_prot_attr : bool, default=True
            Whether to leave out the attributes that the groups name, and the features that merely recode
            them.
        sensitive_type : {"categorical", "continuous"}, or a list or dict of them by attribute, optional
            As in ``FairClassifier``, where no groups are listed.
        costs : {"equal", "balanced"} or array-like of shape (2, 2), optional
            As in ``FairClassifier``. A matrix is ``costs[true][decided]``, with the unfavourable label first,
            however the data set codes it.
        min_ratio, selection_rate, confidence, intersections, min_group_size, missing_attribute
            As in ``FairClassifier``, with the data set's favourable label as ``pos_label``. Without
            ``intersections``, each listed group is compared with all other rows.
        adjustment_excludes : list of str, optional
            Features that the adjustment may not read. ``"job"`` stands for every ``"job=..."``.
        """
        settings = constructor_arguments(locals())
        super().__init__(**settings)
        self.__dict__.update(settings)

    def fit(
        self, dataset: StructuredDataset, *, subjects: Any = None, group_probabilities: Any = None
    ) -> "_HGRTransformer":
        """Train on a binary, multiclass or regression data set. Its ``instance_weights`` count throughout.

        ``subjects`` says whose row each is. ``group_probabilities``, with a column for each group, take the
        place of the listed groups.
        """
        self._fit(dataset, subjects, group_probabilities, out_of_fold=False)
        return self

    def fit_predict(
        self, dataset: StructuredDataset, *, subjects: Any = None, group_probabilities: Any = None
    ) -> StructuredDataset:
        """Fit, and return a copy with the out-of-fold ``labels`` and ``scores``, for which the bound holds.

        A network states no bound and holds out no rows, so it predicts as usual.
        """
        outputs = self._fit(dataset, subjects, group_probabilities, out_of_fold=True)
        return self.predict(dataset) if outputs is None else self._labelled(dataset, outputs)

    def _fit(
        self, dataset: StructuredDataset, subjects: Any, group_probabilities: Any, out_of_fold: bool
    ) -> Any:
        """Fit. If asked, return the out-of-fold probabilities or values."""
        table, regression = feature_table(dataset), isinstance(dataset, RegressionDataset)
        allow_missing = self.missing_attribute == "infer" or group_probabilities is not None
        groups, named = group_columns(
            dataset, self.unprivileged_groups, self.privileged_groups, allow_missing
        )
        unwanted = columns_to_drop(table, named, self.estimator) if self.drop_prot_attr else []
        dropped = [name for name in unwanted if name in table]
        features, self._as_array = frozen_features(self.estimator, table, dropped)
        self._indicators = Indicators(features) if self.estimator is None and not regression else None
        X, labels, weights = self._inputs(features), dataset.labels.ravel(), dataset.instance_weights
        model, labeller, self._reversed = self._model(regression), None, False
        if kinds := self.sensitive_type if self.privileged_groups is None else "categorical":
            model.set_params(sensitive_type=kinds)
        if not is_fair_network(model):
            columns = list(features if self._as_array else X)
            hidden = columns_of_features(self.adjustment_excludes, table, columns)
            hidden += [name for name in dropped if name in columns]
            model.set_params(
                adjustment_excludes=list(map(columns.index, hidden)) if self._as_array else hidden
            )
        if not regression and self._pools(dataset):
            if len(np.unique(labels)) > 2:  # a second model picks the label, on the side that was decided
                with ignoring_warnings(OneGroupWarning):
                    labeller = _without_policy(model).fit(X, labels, sample_weight=weights)
            if isinstance(self.estimator, FrozenEstimator):
                model.set_params(estimator=pooled(self.estimator, labels, dataset.favorable_label))
            if self._keeps_labels(dataset):
                self._reversed = bool(dataset.favorable_label < dataset.unfavorable_label)
                model.set_params(pos_label=dataset.favorable_label, costs=self._in_order(self.costs))
            else:
                labels = np.isin(labels, dataset.favorable_label)
        more, outputs = {"subjects": subjects, "group_probabilities": group_probabilities}, None
        if is_fair_network(model):
            if given := [name for name, value in more.items() if value is not None]:
                raise ValueError(f"A network's penalty cannot take {given[0]}.")
            model.fit(X, labels, groups, weights)
        elif out_of_fold:
            fit_predict: Any = FairRegressor.fit_predict if regression else out_of_fold_probabilities
            outputs = fit_predict(
                model, X, labels, groups if group_probabilities is None else None, weights, **more
            )
        else:
            model.fit(X, labels, groups if group_probabilities is None else None, weights, **more)
        self.classifier_ = model
        self.dropped_columns_ = dict.fromkeys(dropped, "attribute") | model.dropped_columns_
        self._labeller = labeller
        self._used = list(features.columns)
        self._known = known_names(dataset)
        return outputs

    def predict(self, dataset: StructuredDataset) -> StructuredDataset:
        """Return a copy with predicted ``labels``, and as ``scores`` P(favourable) or the predicted value."""
        model, X = self._fitted(), self._read(dataset)
        return self._labelled(dataset, model.predict(X) if is_regressor(model) else model.predict_proba(X))

    def _labelled(self, dataset: StructuredDataset, outputs: np.ndarray) -> StructuredDataset:
        """Return a copy with a regressor's values, or with what a classifier's probabilities give."""
        classifier, predicted = self.classifier_, dataset.copy(deepcopy=True)
        if is_regressor(classifier):
            predicted.labels = outputs.reshape(-1, 1)
            predicted.scores = predicted.labels.copy()
            return predicted
        labels = classifier.classes_[outputs.argmax(axis=1)]
        if self._labeller is not None:
            favourable, classes = classifier.classes_, self._labeller.classes_
            on_its_side = np.isin(classes, dataset.favorable_label) == labels[:, None]
            labels = classes[
                np.where(on_its_side, self._labeller.predict_proba(self._read(dataset)), -1).argmax(axis=1)
            ]
        elif labels.dtype == bool:
            favourable = classifier.classes_
            labels = np.where(labels, dataset.favorable_label, dataset.unfavorable_label)
        else:
            favourable = np.isin(classifier.classes_, dataset.favorable_label)
        predicted.labels = labels.astype(np.float64).reshape(-1, 1)
        predicted.scores = outputs[:, favourable].sum(axis=1, keepdims=True)
        return predicted

    def at(
        self, *, max_gap: float | None = None, strength: float | None = None, **changes: Any
    ) -> "_HGRTransformer":
        """Return the fitted algorithm for another policy, without fitting again, as in ``FairClassifier``."""
        other, classifier = copy.copy(self), self._with_frontier()
        if fixed := sorted(changes.keys() - _POLICY):
            raise TypeError(f"at() cannot change {fixed[0]!r}. If that is a setting, it takes a new fit.")
        if (
            not is_regressor(classifier)
            and classifier.classes_.dtype != bool
            and classifier.pos_label is None
            and (named := _about_one_label(changes))
        ):
            raise ValueError(
                f"For {named[0]}, the fit must pool the favourable labels. Give it to the constructor."
            )
        costs = {"costs": self._in_order(changes["costs"])} if "costs" in changes else {}
        bounds = {"max_gap": max_gap, "strength": strength}
        given = {name: value for name, value in bounds.items() if value is not None}
        other.classifier_ = classifier.at(**given | changes | costs)
        changes = {name: getattr(other.classifier_, name, None) for name in _POLICY}
        changes["costs"] = self._in_order(changes["costs"])
        other.__dict__.update(changes, _params=self._params | changes)
        return other

    @property
    def frontier_(self) -> pd.DataFrame:
        """Accuracy against gap on out-of-fold rows, as in ``FairClassifier``."""
        return self._with_frontier().frontier_

    @property
    def rates_(self) -> pd.DataFrame:
        """Each group's rows and out-of-fold rates, as in ``FairClassifier``."""
        return self._with_frontier().rates_

    def explain(self, dataset: StructuredDataset) -> pd.DataFrame:
        """As in ``FairClassifier``. Where labels are pooled, the decisions are True for a favourable one."""
        return self._with_frontier().explain(self._read(dataset))

    def deployable(self) -> "_HGRTransformer":
        """Return a copy that predicts the same and holds no training rows, as in ``FairClassifier``."""
        small = copy.copy(self)
        small.classifier_ = self._with_frontier().deployable()
        small._labeller = self._labeller and self._labeller.deployable()
        return small

    def _read(self, dataset: StructuredDataset) -> Any:
        """Check a data set against the one that ``fit`` saw, and return the model's X."""
        features = select_features(dataset, self._used, self._known)
        if isinstance(dataset, RegressionDataset) != is_regressor(self.classifier_):
            raise TypeError("dataset must be a RegressionDataset if, and only if, the one given to fit was.")
        return self._inputs(features)

    def _inputs(self, features: pd.DataFrame) -> Any:
        if self._indicators:
            return self._indicators.collapse(features)
        return features.to_numpy() if self._as_array else features

    def _keeps_labels(self, dataset: StructuredDataset) -> bool:
        """Tell whether the user's learner must see the data set's own labels, to which its settings refer."""
        learner = self.estimator
        if learner is None or isinstance(learner, FrozenEstimator) or is_fair_network(learner):
            return False
        favourable = dataset.favorable_label
        return np.isscalar(favourable) and (dataset.unfavorable_label, favourable) != (0, 1)

    def _in_order(self, costs: Any) -> Any:
        """Turn a matrix from our order of the labels into the classifier's, or back."""
        return np.flip(costs) if self._reversed and np.ndim(costs) == 2 else costs

    def _pools(self, dataset: StructuredDataset) -> bool:
        """Tell whether to bound favourable against unfavourable, which is all that the host's metrics count.

        A bound on each label implies that one only for the selection rate of a single favourable label.
        """
        if np.isscalar(dataset.favorable_label) or self._criterion.needs_positive:
            return True
        if _about_one_label(vars(self)):
            return True
        present = np.unique(dataset.labels)
        several = np.isin(present, dataset.favorable_label).sum() > 1
        return len(present) > 2 and bool(several or self._criterion.given)

    def _model(self, regression: bool) -> Any:
        settings: dict[str, Any] = {
            "criterion": self._criterion.name,
            "random_state": self.seed,
            "drop_prot_attr": self.drop_prot_attr,
        }
        if self.verbose:
            settings["verbose"] = True
        network, shared = self.estimator, (*_POLICY, "missing_attribute", "n_jobs", "keep_rows")
        bounded = self._criterion is INDEPENDENCE and self.strength is None
        if regression and bounded and not is_fair_network(network):
            del settings["criterion"]
            settings |= {name: getattr(self, name) for name in shared if getattr(self, name) is not None}
            if unmet := sorted(settings.keys() - FairRegressor().get_params().keys()):
                raise ValueError(f"{unmet[0]} does not apply to a RegressionDataset. Give max_gap instead.")
            return FairRegressor(self.estimator, **settings)
        if regression and network is None:
            from hgr_plugins.neural import NeuralFairRegressor  # needs the torch extra

            network = NeuralFairRegressor()
        if not regression and not is_fair_network(network):
            return FairClassifier(
                self.estimator, **settings, **{name: getattr(self, name) for name in shared}
            )
        if not is_fair_network(network) or is_regressor(network) != regression:
            wanted = "NeuralFairRegressor" if regression else "NeuralFairClassifier"
            raise ValueError(f"estimator must be a {wanted} for this data set and policy; got {network!r}.")
        for name in sorted({*_POLICY, "missing_attribute", "adjustment_excludes"} - {"strength"}):
            if not np.array_equal(getattr(self, name), _DEFAULTS[name]):
                raise ValueError(f"{name} cannot be met by a network's penalty. Give strength instead.")
        if self.strength is not None:
            settings["strength"] = self.strength
        return clone(network).set_params(**settings)

    def _with_frontier(self) -> Any:
        if is_fair_network(self._fitted()):
            raise AttributeError(
                "A network holds one strength, so it has no frontier_ or at(). Fit it again."
            )
        return self.classifier_

    def _fitted(self) -> Any:
        if not hasattr(self, "classifier_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(dataset) first.")
        return self.classifier_


@with_example(CLASSIC_EXAMPLE, max_gap=0.05)
class HGRIndependence(_HGRTransformer):
    """A classifier whose ``statistical_parity_difference`` is within ``max_gap``.

    That is the difference between two groups in P(Ŷ = 1).
    """

    _criterion = INDEPENDENCE


@with_example(CLASSIC_EXAMPLE, max_gap=0.1)
class HGRSeparation(_HGRTransformer):
    """A classifier whose ``equalized_odds_difference`` is within ``max_gap`` (Hardt et al., 2016).

    That is the larger difference between two groups in P(Ŷ = 1 | Y = 1) and in P(Ŷ = 1 | Y = 0).
    """

    _criterion = SEPARATION


@with_example(CLASSIC_EXAMPLE, max_gap=0.1)
class HGREqualOpportunity(_HGRTransformer):
    """A classifier whose ``equal_opportunity_difference`` is within ``max_gap`` (Hardt et al., 2016).

    That is the difference between two groups in P(Ŷ = 1 | Y = 1).
    """

    _criterion = EQUAL_OPPORTUNITY


@with_example(CLASSIC_EXAMPLE, max_gap=0.2)
class HGRSufficiency(_HGRTransformer):
    """A classifier whose false discovery and omission rates differ by at most ``max_gap``.

    Those are P(Y = 0 | Ŷ = 1) and P(Y = 1 | Ŷ = 0), compared between every two groups (Chouldechova, 2017).
    """

    _criterion = SUFFICIENCY
