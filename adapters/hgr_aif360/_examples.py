"""The example that all the algorithms of one API share. ``docs/shared_examples.py`` puts it in the manual."""

import inspect
from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

_START = """

Examples
--------
>>> import numpy as np, pandas as pd
>>> random = np.random.default_rng(0)
>>> table = pd.DataFrame({{"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)}})
>>> table["proxy"] = table["sex"] + random.normal(size=3000)
>>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0"""

CLASSIC_EXAMPLE = """
>>> from aif360.datasets import BinaryLabelDataset
>>> data = BinaryLabelDataset(df=table, label_names=["hired"], protected_attribute_names=["sex"])
>>> from aif360.algorithms.inprocessing import {name}
>>> model = {name}([{{"sex": 0}}], [{{"sex": 1}}], max_gap={max_gap}).fit(data)
>>> model.classifier_.gap_ <= {max_gap}, model.predict(data).labels.shape
(True, (3000, 1))"""

SKLEARN_EXAMPLE = """
>>> from aif360.sklearn.inprocessing import {name}
>>> X, y = table.drop(columns="hired"), table["hired"]
>>> model = {name}(prot_attr="sex", max_gap={max_gap}).fit(X, y)
>>> model.gap_ <= {max_gap}, model.predict(X).shape
(True, (3000,))"""


def with_example(template: str, *, max_gap: float) -> Callable[[_Class], _Class]:
    """Return a decorator that ends a class's docstring with an Examples section."""

    def decorate(algorithm: _Class) -> _Class:
        example = (_START + template).format(name=algorithm.__name__, max_gap=max_gap)
        algorithm.__doc__ = inspect.cleandoc(algorithm.__doc__ or "") + example
        return algorithm

    return decorate
