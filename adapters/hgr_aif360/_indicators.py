"""Undo AIF360's one-hot encoding, since boosting is several times faster on the categories themselves."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd


class Indicators:
    """The families of columns named ``feature=value`` that encode one category, rescaled or not."""

    def __init__(self, features: pd.DataFrame) -> None:
        named = defaultdict(list)
        for name in features.columns:
            if "=" in name:
                named[name.partition("=")[0] + "="].append(name)
        self.families = {}
        for family, names in named.items():
            values = features[names].to_numpy()
            low, high = values.min(axis=0), values.max(axis=0)
            two_valued = ((values == low) | (values == high)).all()
            if two_valued and len(names) > 2 and (values > low).sum(axis=1).max() <= 1:
                self.families[family] = (names, np.where(high > low, (low + high) / 2, np.inf))

    def collapse(self, features: pd.DataFrame) -> pd.DataFrame:
        """Replace each family by one column. A row with no indicator set gets a missing value."""
        categories = {}
        for family, (names, thresholds) in self.families.items():
            is_set = features[names].to_numpy() > thresholds
            codes = np.where(is_set.any(axis=1), is_set.argmax(axis=1), -1)
            categories[family] = pd.Categorical.from_codes(codes, names)
        replaced = [name for names, _ in self.families.values() for name in names]
        return features.drop(columns=replaced).assign(**categories)


def columns_of_features(names: Any, table: pd.DataFrame, columns: list[str]) -> list[str]:
    """Return those of ``columns`` that hold the named features. An indicator stands for its family."""
    if isinstance(names, str):
        names = [names]
    found = []
    for name in [] if names is None else names:
        named = [label for label in table if name in (label, label.partition("=")[0])]
        if not named:
            raise ValueError(f"adjustment_excludes names {name!r}, which is no feature of the data set.")
        found += [one for one in columns if one in named or one == named[0].partition("=")[0] + "="]
    return found
