"""Let AIF360's reductions take a protected attribute that is not among the features, as an inferred one is.

They look for it there, and raise ``KeyError``. A data set that they can read reaches them untouched.
"""

from functools import wraps
from typing import Any

import numpy as np
from aif360.algorithms import Transformer
from aif360.datasets import StructuredDataset


def extend(reduction: type[Transformer]) -> None:
    if getattr(reduction.fit, "hgr_plugins", False):
        return
    stock_fit, stock_predict = reduction.fit, reduction.predict

    @wraps(stock_fit)
    def fit(self: Transformer, dataset: StructuredDataset) -> Any:
        return stock_fit(self, _with_attributes(dataset))

    @wraps(stock_predict)
    def predict(self: Transformer, dataset: StructuredDataset) -> StructuredDataset:
        predicted = stock_predict(self, widened := _with_attributes(dataset))
        if widened is not dataset:
            predicted.features, predicted.feature_names = dataset.features, dataset.feature_names
        return predicted

    fit.hgr_plugins = True  # type: ignore[attr-defined]
    reduction.fit, reduction.predict = fit, predict


def _with_attributes(dataset: StructuredDataset) -> StructuredDataset:
    absent = {
        name: j
        for j, name in enumerate(dataset.protected_attribute_names)
        if name not in dataset.feature_names
    }
    if not absent:
        return dataset
    widened = dataset.copy()
    widened.features = np.column_stack(
        [dataset.features, dataset.protected_attributes[:, list(absent.values())]]
    )
    widened.feature_names = [*dataset.feature_names, *absent]
    return widened
