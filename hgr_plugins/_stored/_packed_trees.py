"""The form in which ``deployable()`` stored histogram boosting in format version 2. Nothing makes it now."""

from typing import Any

import numpy as np
from scipy.special import softmax

_MOST_PAIRS = 200_000  # of a row and a tree that are walked at a time, to limit memory


class PackedTrees:
    """Gives a fitted classifier's probabilities, or a regressor's predictions, for an array of numbers."""

    link: Any  # scikit-learn's, between predictions and sums of leaves
    baseline: np.ndarray
    columns: np.ndarray  # the order in which the trees see the columns: the categorical ones come first
    categories: list[np.ndarray]  # the sorted values of each of those
    sets: np.ndarray  # of categories that go left, as bits
    roots: np.ndarray  # the first node of each tree
    # The rest have an entry for each node.
    to_right: np.ndarray  # how far on its right child is, or zero for a leaf; the left child is the next node
    features: np.ndarray
    missing_left: np.ndarray
    numbers: np.ndarray  # a leaf's value, a threshold, or a place in ``sets``

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self._raw(X)
        return softmax(scores * [0, 1] if scores.shape[1] == 1 else scores, axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.link.inverse(self._raw(X).ravel())

    def _raw(self, X: np.ndarray) -> np.ndarray:
        """Return each row's scores before the link function."""
        values = np.asarray(X, float)[:, self.columns]
        for column, known in zip(values.T, self.categories, strict=False):
            codes = np.searchsorted(known, column).clip(max=len(known) - 1)
            column[:] = np.where(known[codes] == column, codes, np.nan)
        parts = np.array_split(values, min(len(values), 1 + len(values) * len(self.roots) // _MOST_PAIRS))
        return self.baseline + np.concatenate([self._sums(part) for part in parts])

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """Walk all rows down all trees at once, and add up the leaves of each class."""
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
