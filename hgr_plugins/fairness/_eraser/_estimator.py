"""The transformer that removes an attribute from embeddings: linearly, and then from their covariances."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from hgr_plugins._input.cleaning import TableCleaner, record_cleaning
from hgr_plugins._input.columns import as_numbers
from hgr_plugins._input.encoding import as_table
from hgr_plugins._input.features import feature_values, indicators, principal_axes, rescale
from hgr_plugins._input.sample import read_fit
from hgr_plugins._input.variable import Grouping, Variable
from hgr_plugins._stored import Stored
from hgr_plugins._utils import Floats, Kinds, check_non_negative, warn
from hgr_plugins.exceptions import UnsuitableDataWarning
from hgr_plugins.fairness._eraser._linear import LinearErasure
from hgr_plugins.fairness._eraser._quadratic import QuadraticErasure

# Rules of thumb against overfitting, developed on the embeddings of docs/results/neural.md. Halved or
# doubled, they moved an attacker's AUC by up to 1.4 points.
_ROWS_A_COMPONENT = 4  # for each component that the linear erasure reads
_CLUES, _ROWS_A_CLUE = 256, 12  # "clues" are the principal components from which a row's group is inferred
_FEW_VALUES = 10  # in a column that looks categorical; it only decides a warning
_BATCH = 10_000  # rows, to limit memory


class ConceptEraser(Stored, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Remove an attribute from embeddings, in their own space. It needs no task, and X alone to transform.

    On the rows of ``fit``, the result has no covariance with the attribute, so no linear model beats a
    constant (LEACE's guarantee). Where held-out rows show that the groups' covariances differ too, it also
    infers each row's group from X, and moves the groups' Gaussians to their Wasserstein barycentre. It then
    keeps only as many leading directions as the rows can align, and sets the rest to their means.

    **This is no proof of privacy.** Measure what is left on other rows with ``audit_representation``.

    Parameters
    ----------
    strength : float, default=1.0
        Twice the strength keeps half as many directions, which leaves less of the attribute and of any task.
        1 keeps about 1.35 times the root of a group's rows, and at least 32. 0 is LEACE alone.
    sensitive_type : {"categorical", "continuous"} or list of them, optional
        As in ``FairClassifier``. A continuous one is erased linearly as it is, and beyond that in five bins.

    Attributes
    ----------
    n_components_ : int or None
        The number of directions that were kept and aligned. It is None where the erasure is linear alone.
    dropped_columns_ : dict
        The columns that are identifiers, such as a row number. ``transform`` sets them to zero.

    References
    ----------
    - Belrose et al. (2023). LEACE: Perfect Linear Concept Erasure in Closed Form.
    - Álvarez-Esteban et al. (2016). A Fixed-Point Approach to Barycenters in Wasserstein Space.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.fairness import ConceptEraser
    >>> group = np.arange(2000) % 2
    >>> X = np.random.default_rng(0).normal(size=(2000, 2))
    >>> X[group == 1] = X[group == 1] * [1, 3] + [8, 0]  # the groups differ in mean, and in spread
    >>> U = ConceptEraser().fit(X, sensitive_features=group).transform(X)
    >>> [U[group == g].mean(axis=0).round().tolist() for g in (0, 1)]
    [[4.0, 0.0], [4.0, 0.0]]
    >>> [round(U[group == g, 1].std()) for g in (0, 1)]
    [2, 2]
    """

    __metadata_request__fit = {"sensitive_features": True, "subjects": True}

    def __init__(self, strength: float = 1.0, *, sensitive_type: Kinds = None) -> None:
        self.strength = strength
        self.sensitive_type = sensitive_type

    def fit(
        self, X: Any, y: Any = None, *, sensitive_features: Any = None, subjects: Any = None
    ) -> "ConceptEraser":
        """Fit on finite numbers, (rows, features). Several attributes are crossed, and y is ignored.

        The rows of one of the ``subjects`` count once as evidence, and so do copies.
        """
        strength = check_non_negative(self.strength, "strength")
        sample = read_fit(
            X,
            None,
            sensitive_features,
            None,
            self.sensitive_type,
            subjects=subjects,
            needs_y=False,
            read_X=_numbers,
        )
        cleaner = TableCleaner()
        table, repeats = cleaner.fit_transform(sample, drop_attribute=False)
        x = table.to_numpy(np.float64, copy=True)
        grouping, people = sample.groups(), repeats.first_of_subjects
        concept = _concept(sample.attribute, len(x))
        if concept.size:
            _warn_where_weak(x, grouping._replace(codes=grouping.codes[people]))
        else:
            sample.warn_unconstrained()
        scaling = rescale(x, sample.weights)
        n_rows, groups = len(people), grouping.codes
        most = max(n_rows // _ROWS_A_COMPONENT, concept.shape[1]) if strength else None
        linear, quadratic = LinearErasure.fit(x, x, concept, most), None
        leading = principal_axes(x, sample.weights)[1][:, : min(_CLUES, n_rows // _ROWS_A_CLUE)]
        to_clues = np.hstack([leading, linear.reader])
        clues = x @ to_clues
        linear.erase(x, x)
        if strength and groups.any():
            quadratic = QuadraticErasure.fit(x, clues, groups, concept, strength, people)

        validate_data(self, sample.X, skip_check_array=True)
        self._scaling, self._linear, self._to_clues, self._quadratic = scaling, linear, to_clues, quadratic
        self._cleaner = cleaner
        record_cleaning(self, cleaner, sample)
        self.n_components_ = len(quadratic.back) if quadratic else None
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return X without the attribute, as an array of the same shape."""
        check_is_fitted(self, "n_components_")
        table = validate_data(self, as_table(X), reset=False, skip_check_array=True)
        x = feature_values(self._cleaner.transform(table))
        erased = np.empty(x.shape, x.dtype)
        for batch in gen_batches(len(x), _BATCH):
            erased[batch] = self._erased(x[batch])
        return erased

    def _erased(self, rows: np.ndarray) -> Floats:
        centre, scale = self._scaling
        x = (rows - centre) / scale
        clues = x @ self._to_clues
        self._linear.erase(x, x)
        return (self._quadratic(x, clues) if self._quadratic else x) * scale + centre

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _numbers(X: Any) -> pd.DataFrame:
    """Read X as a frame of finite numbers."""
    frame = as_table(X)
    return pd.DataFrame(feature_values(frame), columns=frame.columns, copy=False)


def _concept(attribute: Variable | None, n_rows: int) -> Floats:
    """Return uncorrelated columns of unit variance that span the groups and the continuous attributes."""
    columns = [np.zeros((n_rows, 1))]
    if attribute:
        columns += [as_numbers(one)[:, None] for one in attribute.continuous_columns()]
        if (codes := attribute.categories()) is not None:
            columns.append(indicators(codes))
    values, weights = np.hstack(columns), np.ones(n_rows)
    rescale(values, weights)
    variances, axes = principal_axes(values, weights)
    return values @ axes / np.sqrt(variances)


def _warn_where_weak(x: Floats, grouping: Grouping) -> None:
    """Warn of small groups and of categorical columns, both of which leave the attribute readable."""
    sizes = np.bincount(grouping.codes, minlength=len(grouping.table))
    if (small := sizes <= x.shape[1]).any():
        warn(
            f"{small.sum()} group(s) of sensitive_features have no more rows than X has columns "
            f"({x.shape[1]}), such as {grouping.describe_group(int(sizes.argmin()))} with {sizes.min()}. "
            "The linear guarantee holds on these rows, but new ones will show more of the attribute. Add "
            "rows, and check with audit_representation.",
            UnsuitableDataWarning,
        )
    counts = np.array([len(np.unique(column)) for column in x[:: 1 + len(x) // 1000].T])
    if len(x) > 10 * _FEW_VALUES and np.mean((counts > 1) & (counts <= _FEW_VALUES)) > 0.5:
        warn(
            f"Most columns of X have at most {_FEW_VALUES} values. Trees can read the attribute from such "
            "columns after any erasure. For a table of categories, use FairClassifier or PrivacyFunnel.",
            UnsuitableDataWarning,
        )
