"""Histogram boosting's trees as a few small arrays, which are walked all at once.

scikit-learn calls each tree from Python, and that is nearly all the time that one row takes. It has no public
view of the trees, so this reads the same attributes as its exporters do.
"""

from typing import Any

import numpy as np

from hgr_plugins._utils.types import Floats
from hgr_plugins.fairness._posteriors._frozen import as_probabilities

_MOST_PAIRS = 200_000  # of a row and a tree, walked at a time


class PackedTrees:
    """Gives a fitted classifier's probabilities, or a regressor's predictions, for an array of numbers."""

    def __init__(self, fitted: Any) -> None:
        self.link, self.baseline = fitted._loss.link, fitted._baseline_prediction.ravel()
        # The trees see the categorical columns first, each numbered by its sorted values.
        is_category = np.zeros(fitted.n_features_in_, bool) | np.asarray(fitted.is_categorical_, bool)
        self.columns = np.argsort(~is_category, kind="stable")
        found = fitted._preprocessor.named_transformers_["encoder"].categories_ if is_category.any() else []
        self.categories = [np.asarray(values, float) for values in found]

        trees = [tree for one_round in fitted._predictors for tree in one_round]
        nodes, sizes = np.concatenate([tree.nodes for tree in trees]), [len(tree.nodes) for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        leaf = nodes["is_leaf"].astype(bool)
        # A left child follows its parent, so one number finds both children. It is zero for a leaf.
        self.to_right = _narrow(
            np.where(leaf, 0, np.repeat(self.roots, sizes) + nodes["right"] - np.arange(len(leaf)))
        )
        self.features, self.missing_left = (
            _narrow(nodes["feature_idx"]),
            nodes["missing_go_to_left"].astype(bool),
        )

        # One number for each node: a leaf's value, a threshold, or which set of categories goes left.
        self.numbers = np.where(leaf, nodes["value"], nodes["num_threshold"])
        splits = ~leaf & nodes["is_categorical"].astype(bool)
        first_sets = np.cumsum([0, *(len(tree.raw_left_cat_bitsets) for tree in trees[:-1])])
        sets = np.concatenate([tree.raw_left_cat_bitsets for tree in trees])
        self.sets, places = np.unique(sets, axis=0, return_inverse=True)
        self.numbers[splits] = places.ravel()[(np.repeat(first_sets, sizes) + nodes["bitset_idx"])[splits]]

    def predict_proba(self, X: Floats) -> Floats:
        return as_probabilities(self._raw(X))

    def predict(self, X: Floats) -> Floats:
        return self.link.inverse(self._raw(X).ravel())

    def _raw(self, X: Floats) -> Floats:
        values = np.asarray(X, float)[:, self.columns]
        for column, known in zip(values.T, self.categories, strict=False):
            codes = np.searchsorted(known, column).clip(max=len(known) - 1)
            column[:] = np.where(known[codes] == column, codes, np.nan)
        parts = np.array_split(values, min(len(values), 1 + len(values) * len(self.roots) // _MOST_PAIRS))
        return self.baseline + np.concatenate([self._sums(part) for part in parts])

    def _sums(self, values: Floats) -> Floats:
        nodes = np.tile(self.roots, len(values))
        walking = np.flatnonzero(self.to_right[nodes])
        while len(walking):
            at = nodes[walking]
            features, numbers = self.features[at], self.numbers[at]
            seen = values[walking // len(self.roots), features]
            missing, left = np.isnan(seen), seen <= numbers
            by_set = (features < len(self.categories)) & ~missing
            codes = seen[by_set].astype(np.intp)
            left[by_set] = self.sets[numbers[by_set].astype(np.intp), codes >> 5] >> (codes & 31) & 1
            at += np.where(np.where(missing, self.missing_left[at], left), 1, self.to_right[at])
            nodes[walking] = at
            walking = walking[self.to_right[at] > 0]
        return self.numbers[nodes].reshape(len(values), len(self.roots) // len(self.baseline), -1).sum(axis=1)


def _narrow(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.min_scalar_type(-int(numbers.max()) - 1))
