"""scikit-learn's checks pass no attribute, so by themselves they reach only the unconstrained fit."""

import inspect

import numpy as np


def constrained(kind):
    """Return a subclass whose ``fit`` puts every other row into a second group."""

    def fit(self, X, y=None, sample_weight=None):
        shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return kind.fit(self, X, y, sensitive_features=np.arange(shape[0] if shape else 1) % 2, **weights)

    if "sample_weight" not in inspect.signature(kind.fit).parameters:
        fit.__signature__ = inspect.signature(lambda self, X, y=None: None)
    name = f"Constrained{kind.__name__}"
    return globals().setdefault(name, type(name, (kind,), {"fit": fit, "__module__": __name__}))  # for pickle
