"""The example that all the algorithms of one API share, for ``with_example``."""

CLASSIC_EXAMPLE = SKLEARN_EXAMPLE = """
>>> import numpy as np, pandas as pd
>>> random = np.random.default_rng(0)
>>> table = pd.DataFrame({{"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)}})
>>> table["proxy"] = table["sex"] + random.normal(size=3000)
>>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0"""

CLASSIC_EXAMPLE += """
>>> from aif360.datasets import BinaryLabelDataset
>>> data = BinaryLabelDataset(df=table, label_names=["hired"], protected_attribute_names=["sex"])
>>> from aif360.algorithms.inprocessing import {name}
>>> model = {name}([{{"sex": 0}}], [{{"sex": 1}}], max_gap={max_gap}).fit(data)
>>> model.classifier_.gap_ <= {max_gap}, model.predict(data).labels.shape
(True, (3000, 1))"""

SKLEARN_EXAMPLE += """
>>> from aif360.sklearn.inprocessing import {name}
>>> X, y = table.drop(columns="hired"), table["hired"]
>>> model = {name}(prot_attr="sex", max_gap={max_gap}).fit(X, y)
>>> model.gap_ <= {max_gap}, model.predict(X).shape
(True, (3000,))"""
