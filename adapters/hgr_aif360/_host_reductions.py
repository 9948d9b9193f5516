"""Let AIF360's reductions take a protected attribute that is not among the features, as an inferred one is.

They look for it there, and raise ``KeyError``. A data set that they can read reaches them untouched.
"""

from functools import wraps
from inspect import signature
from typing import Any

import numpy as np
from aif360.algorithms import Transformer
from aif360.datasets import StructuredDataset


def extend(reduction: type[Transformer]) -> None:
    if getattr(reduction.fit, "hgr_plugins", False):
        return
    stock_fit, stock_predict = reduction.fit, reduction.predict
    takes_names = "prot_attr" in signature(reduction.__init__).parameters

    @wraps(stock_fit)
    def fit(self: Transformer, dataset: StructuredDataset, *more: Any, **keywords: Any) -> Any:
        chosen = takes_names and len(self.model.prot_attr)
        sought = self.model.prot_attr if chosen else dataset.protected_attribute_names
        return stock_fit(self, _with_attributes(dataset, sought), *more, **keywords)

    @wraps(stock_predict)
    def predict(self: Transformer, dataset: StructuredDataset, *more: Any, **keywords: Any) -> Any:
        widened = _with_attributes(dataset, self.model.prot_attr)
        predicted = stock_predict(self, widened, *more, **keywords)
        if widened is not dataset:
            predicted.features, predicted.feature_names = dataset.features, dataset.feature_names
        return predicted

    fit.hgr_plugins = True  # type: ignore[attr-defined]
    reduction.fit, reduction.predict = fit, predict


def _with_attributes(dataset: StructuredDataset, sought: Any) -> StructuredDataset:
    """Add only what the reduction looks for: it would take any other attribute for a feature."""
    absent = {
        name: j
        for j, name in enumerate(dataset.protected_attribute_names)
        if name in np.atleast_1d(sought).tolist() and name not in dataset.feature_names
    }
    if not absent:
        return dataset
    widened = dataset.copy()
    widened.features = np.column_stack(
        [dataset.features, dataset.protected_attributes[:, list(absent.values())]]
    )
    widened.feature_names = [*dataset.feature_names, *absent]
    return widened
