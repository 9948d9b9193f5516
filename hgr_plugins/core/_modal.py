"""The modal decomposition of two discrete variables, as a scikit-learn estimator."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from hgr_plugins._input.columns import as_columns
from hgr_plugins._input.variable import refuse_continuous
from hgr_plugins._stored import Stored
from hgr_plugins._utils import Floats, check_choice, check_count
from hgr_plugins.core._counts import JointCounts, as_symbols, check_same_columns
from hgr_plugins.core._dtm import Modes, clip_to_probabilities, modal_scores, modes

_SOLVERS = ("svd", "ace")


class ModalDecomposition(Stored, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The leading maximal correlation functions of two discrete variables.

    Fits ``P(x, y) = P(x) P(y) (1 + Σ σ_i f_i(x) g_i(y))`` to the empirical table of X and y. The
    correlations are in-sample, so they are too high when categories are rare; ``maximal_correlation`` scores
    held-out rows. A variable with several columns has one category for each distinct row.

    Parameters
    ----------
    n_components : int, default=1
        The number of modes. Those past the table's rank have a correlation and functions of zero.
    solver : {"svd", "ace"}, default="svd"
        A truncated SVD of the sparse DTM, or alternating conditional expectations.

    Attributes
    ----------
    counts_ : JointCounts
        The table of counts that was decomposed.
    correlations_ : ndarray of shape (n_components,)
        In descending order. The first is the HGR maximal correlation.
    x_functions_, y_functions_ : DataFrame
        ``f`` and ``g``, with a row for each category. They are centred, uncorrelated and of unit variance.
    mutual_information_ : float
        ``½ Σ σ_i²`` over the kept modes: the local approximation to their information, in nats.
    classes_ : ndarray
        The categories of ``y``, which label the columns of ``predict_proba``.

    References
    ----------
    - Breiman and Friedman (1985). Estimating Optimal Transformations for Multiple Regression and Correlation.
    - Huang, Makur, Wornell and Zheng (2019). On Universal Features for High-Dimensional Learning and
      Inference.

    Examples
    --------
    >>> from hgr_plugins import ModalDecomposition
    >>> sky, umbrella = ["wet"] * 5 + ["dry"] * 5, [1, 1, 1, 1, 0, 1, 0, 0, 0, 0]
    >>> modes = ModalDecomposition().fit(sky, umbrella)
    >>> modes.correlations_.round(3).tolist(), modes.predict(["wet", "dry"]).tolist()
    ([0.6], [1, 0])
    """

    def __init__(self, n_components: int = 1, *, solver: str = "svd") -> None:
        self.n_components = n_components
        self.solver = solver

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> "ModalDecomposition":
        """Count the rows and decompose the table."""
        self.fit_counts(self._count(X, y, sample_weight))._solve()
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> "ModalDecomposition":
        """Add a chunk, which may bring new categories. The decomposition waits until a result is read."""
        counts = self._count(X, y, sample_weight)
        return self.fit_counts(self.counts_ + counts if hasattr(self, "counts_") else counts)

    def fit_counts(self, counts: JointCounts) -> "ModalDecomposition":
        """Fit to counts that were made elsewhere, such as the sum of several workers' ``counts_``."""
        if not isinstance(counts, JointCounts):
            raise TypeError(f"counts must be a JointCounts; got {type(counts).__name__}.")
        check_choice(self.solver, "solver", _SOLVERS)
        self._n_features_out = check_count(self.n_components, "n_components", 1)
        self.counts_ = counts
        self.n_features_in_ = counts.x_categories.nlevels
        self.classes_ = counts.y_categories.to_numpy()
        self._modes: Modes | None = None
        return self

    def transform(self, X: Any) -> Floats:
        """Return ``f(x)``, of shape (n_rows, n_components). An unseen category gets the mean, zero."""
        return self._f(X)

    def predict_proba(self, X: Any) -> Floats:
        """Return P(y | x) from the kept modes, clipped at zero and rescaled."""
        solved = self._solve()
        totals = self.counts_.table.sum(axis=0)
        scores = modal_scores(self._f(X), solved.g * solved.correlations, totals / totals.sum())
        return clip_to_probabilities(scores)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable category of ``y``."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def correlations_(self) -> Floats:
        return self._solve().correlations

    @property
    def x_functions_(self) -> pd.DataFrame:
        return pd.DataFrame(self._solve().f, index=self.counts_.x_categories)

    @property
    def y_functions_(self) -> pd.DataFrame:
        return pd.DataFrame(self._solve().g, index=self.counts_.y_categories)

    @property
    def mutual_information_(self) -> float:
        return float((self.correlations_**2).sum() / 2)

    def _count(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> JointCounts:
        counts = JointCounts.from_data(X, y, sample_weight)
        for name, categories in (("X", counts.x_categories), ("y", counts.y_categories)):
            remedy = "Bin it, or use maximal_correlation."
            refuse_continuous(categories.to_frame(index=False), name, remedy)
        return counts

    def _solve(self) -> Modes:
        """Return the modes, which are computed on first use after the counts change."""
        check_is_fitted(self, "counts_")
        if self._modes is None:
            self._modes = modes(self.counts_.table, self._n_features_out, self.solver)
        return self._modes

    def _f(self, X: Any) -> Floats:
        """Look up f for each row. Unlike ``transform``, this is not wrapped by ``set_output``."""
        f = self._solve().f
        symbols = as_symbols(as_columns(X, "X"))
        check_same_columns(self.counts_.x_categories, symbols, "X")
        rows = self.counts_.x_categories.get_indexer(symbols)
        if unseen := (rows < 0).sum():
            message = f"{unseen} row(s) of X hold a category unseen in fit; they get f = 0."
            warnings.warn(message, stacklevel=3)
        return np.where(rows[:, None] < 0, 0, f[rows])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.target_tags.required = True
        return tags
