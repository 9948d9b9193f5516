"""``FairReduction`` on AIF360's data sets."""

from typing import Any

import numpy as np
from aif360.algorithms import Transformer
from aif360.datasets import BinaryLabelDataset
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hgr_aif360._datasets import Groups, feature_table, group_columns, known_names, select_features
from hgr_aif360._dropping import columns_to_drop
from hgr_aif360._examples import CLASSIC_EXAMPLE
from hgr_aif360._shared import constructor_arguments
from hgr_plugins._stored import Stored
from hgr_plugins._utils import with_example
from hgr_plugins.fairness import FairReduction, class_scores, fit_out_of_fold

_PASSED_ON = ("criterion", "max_gap", "min_ratio", "confidence", "intersections", "min_group_size")


@with_example(CLASSIC_EXAMPLE, max_gap=0.05)
class HGRReduction(Stored, Transformer):
    """Train one ordinary model to meet a bound. Unlike the host's two reductions, it needs only a few fits.

    Parameters
    ----------
    unprivileged_groups, privileged_groups, seed, drop_prot_attr, costs
        As in ``HGRIndependence``.
    estimator, criterion, max_gap, min_ratio, confidence, intersections, min_group_size
        As in ``FairReduction``, with the data set's favourable label as ``pos_label``.

    Attributes
    ----------
    estimator_ : classifier
        The plain model. It takes a DataFrame of the features, without those that were dropped.
    classifier_ : FairReduction
        The wrapped estimator, with ``gap_``, ``rates_`` and ``weights_``.
    """

    def __init__(
        self,
        unprivileged_groups: Groups | None,
        privileged_groups: Groups | None,
        *,
        estimator: BaseEstimator | None = None,
        criterion: str = "independence",
        max_gap: float | None = None,
        min_ratio: float | None = None,
        costs: str | ArrayLike | None = None,
        confidence: float | None = None,
        intersections: bool = True,
        min_group_size: float = 0,
        drop_prot_attr: bool = True,
        seed: int | None = 0,
    ) -> None:
        settings = constructor_arguments(locals())
        super().__init__(**settings)
        self.__dict__.update(settings)

    def fit(self, dataset: BinaryLabelDataset, *, subjects: Any = None) -> "HGRReduction":
        """Train. The data set's ``instance_weights`` count, and ``subjects`` says whose row each is."""
        model, arguments = self._prepare(dataset)
        return self._keep(model.fit(*arguments, subjects=subjects))

    def fit_predict(self, dataset: BinaryLabelDataset, *, subjects: Any = None) -> BinaryLabelDataset:
        """Fit, and return a copy with out-of-fold ``labels`` and ``scores``, for which the bound holds."""
        model, arguments = self._prepare(dataset)
        results = fit_out_of_fold(model, self._labels_and_scores, *arguments, subjects)
        self._keep(model)
        return _with_results(dataset, results)

    def predict(self, dataset: BinaryLabelDataset) -> BinaryLabelDataset:
        """Return a copy with predicted ``labels``. Its ``scores`` rank the rows, but are not calibrated."""
        if not hasattr(self, "classifier_"):
            raise NotFittedError("This HGRReduction is not fitted yet. Call fit(dataset) first.")
        X = select_features(dataset, self._used, self._known)
        return _with_results(dataset, self._labels_and_scores(self.classifier_, X))

    def _prepare(self, dataset: BinaryLabelDataset) -> tuple[FairReduction, tuple[Any, ...]]:
        """Return the unfitted model, and its X, y, attributes and weights."""
        self.__dict__.pop("classifier_", None)
        table = feature_table(dataset)
        if not isinstance(dataset, BinaryLabelDataset):
            raise TypeError(
                f"dataset must be a BinaryLabelDataset; got {type(dataset).__name__}. HGRIndependence and "
                "HGRSeparation, which run FairClassifier, take the others."
            )
        groups, named = group_columns(dataset, self.unprivileged_groups, self.privileged_groups, False)
        unwanted = columns_to_drop(table, named, self.estimator) if self.drop_prot_attr else []
        X = table.drop(columns=unwanted, errors="ignore")
        self._used, self._known, self._favourable = list(X), known_names(dataset), dataset.favorable_label
        self.dropped_columns_ = {name: "attribute" for name in unwanted if name in table}
        reversed_costs = np.ndim(self.costs) == 2 and dataset.favorable_label < dataset.unfavorable_label
        model = FairReduction(
            self.estimator,
            pos_label=dataset.favorable_label,
            costs=np.flip(self.costs) if reversed_costs else self.costs,
            drop_prot_attr=self.drop_prot_attr,
            random_state=self.seed,
            **{name: getattr(self, name) for name in _PASSED_ON},
        )
        return model, (X, dataset.labels.ravel(), groups, dataset.instance_weights)

    def _keep(self, model: FairReduction) -> "HGRReduction":
        self.classifier_, self.estimator_ = model, model.estimator_
        self.dropped_columns_ |= model.dropped_columns_
        return self

    def _labels_and_scores(self, model: Any, X: Any) -> np.ndarray:
        scores = class_scores(model, X)[:, model.classes_ == self._favourable].sum(axis=1)
        return np.column_stack([model.predict(X), scores])


def _with_results(dataset: BinaryLabelDataset, results: np.ndarray) -> BinaryLabelDataset:
    predicted = dataset.copy(deepcopy=True)
    predicted.labels, predicted.scores = np.hsplit(results, 2)
    return predicted
