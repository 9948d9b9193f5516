"""The divergence transfer matrix (DTM) of a table of counts, and its modes (thesis 2.2–2.6)."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, svds
from sklearn.exceptions import ConvergenceWarning

from hgr_plugins._utils import Floats

_DENSE_ENTRIES = 50_000  # up to which a table gets a dense SVD; a rule of thumb that only affects speed
_ACE_ITERATIONS = 5_000  # a limit, after which ACE warns
_ACE_SPARE_MODES = 4  # extra columns speed convergence when the last wanted mode has a close neighbour
_ZERO = 1e-9  # a smaller singular value or residual is rounding error


class Modes(NamedTuple):
    """Correlations ``(k,)`` and the functions of the row variable ``(|X|, k)`` and the column variable."""

    correlations: Floats
    f: Floats
    g: Floats


def divergence_transfer_matrix(counts: Any) -> sparse.csr_array:
    """Return the DTM, ``B[y, x] = P(x, y) / sqrt(P(x) P(y))``, as a sparse array.

    Its largest singular value is 1, and the next is the HGR maximal correlation.

    Parameters
    ----------
    counts : dense or sparse array of shape (n_x, n_y)
        Counts or probabilities. A category that never occurs gives zeros.

    Returns
    -------
    sparse array of shape (n_y, n_x)

    References
    ----------
    - Huang, Makur, Wornell and Zheng (2019). On Universal Features for High-Dimensional Learning and
      Inference.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.core import divergence_transfer_matrix
    >>> matrix = divergence_transfer_matrix([[40, 10], [10, 40]])
    >>> np.linalg.svd(matrix.toarray(), compute_uv=False).round(3).tolist()
    [1.0, 0.6]
    """
    table = sparse.csr_array(counts, dtype=np.float64)
    if table.ndim != 2 or not np.isfinite(table.data).all() or (table.data < 0).any() or not table.sum():
        raise ValueError(
            "counts must be a two-dimensional table of finite, non-negative, not all zero counts."
        )
    return _scaled(table, inverse_root(table.sum(axis=1)), inverse_root(table.sum(axis=0))).T.tocsr()


def local_mutual_information(counts: Any) -> float:
    """Return ``½ Σ σ_i²`` over all modes of a table of counts, which needs no decomposition.

    For weakly dependent variables this approximates the mutual information in nats. The σ are the
    singular values of the ``divergence_transfer_matrix`` of ``counts``, after the first (thesis 2.9).

    Examples
    --------
    >>> from hgr_plugins.core import local_mutual_information
    >>> round(local_mutual_information([[30, 20], [20, 30]]), 3)  # one mode, of correlation 0.2
    0.02
    """
    return max(float((divergence_transfer_matrix(counts).data ** 2).sum()) - 1, 0.0) / 2


def inverse_root(mass: Floats) -> Floats:
    """Return ``1 / sqrt(mass)``, and zero where there is no mass."""
    return 1 / np.sqrt(np.where(mass > 0, mass, np.inf))


def _scaled(table: sparse.csr_array, rows: Floats, columns: Floats) -> sparse.csr_array:
    return sparse.diags_array(rows) @ table @ sparse.diags_array(columns)


def modes(counts: Any, k: int, solver: str = "svd", prior: float = 0.0) -> Modes:
    """Return the ``k`` leading modes of a table, after the constant one. Modes past its rank are zero.

    ``prior`` adds a pseudo-count to each category's total, so that rare categories cannot capture a mode.
    The functions then have less than unit variance.
    """
    table = sparse.csr_array(counts, dtype=np.float64)
    total = table.sum()
    x_mass, y_mass = table.sum(axis=1) / total, table.sum(axis=0) / total
    x_scale, y_scale = inverse_root(x_mass + prior / total), inverse_root(y_mass + prior / total)
    matrix = _scaled(table / total, x_scale, y_scale)
    # Subtract the constant mode rather than discard the first: a table in blocks has several that equal 1.
    left, right = x_mass * x_scale, y_mass * y_scale

    def forward(v: Floats) -> Floats:
        return matrix @ v - np.multiply.outer(left, right @ v)

    def backward(u: Floats) -> Floats:
        return matrix.T @ u - np.multiply.outer(right, left @ u)

    random = np.random.default_rng(0)
    if solver == "ace":
        u, sigma, v = _ace(forward, backward, random.normal(size=(len(right), k + _ACE_SPARE_MODES)), k)
    elif len(left) * len(right) <= _DENSE_ENTRIES or min(table.shape) <= 2 * k + 1:
        u, sigma, v = np.linalg.svd(matrix.toarray() - np.outer(left, right), full_matrices=False)
    elif np.abs(forward(random.normal(size=len(right)))).max() < _ZERO**1.5:
        u, sigma, v = left[:, None], np.zeros(1), right[None]  # ARPACK cannot start on a zero matrix
    else:
        operator = LinearOperator(
            table.shape, matvec=forward, rmatvec=backward, matmat=forward, rmatmat=backward, dtype=float
        )
        u, sigma, v = svds(operator, k, rng=random)

    order = np.argsort(-sigma, kind="stable")[: min(k, (sigma > _ZERO).sum())]
    f, g = u[:, order] * x_scale[:, None], v[order].T * y_scale[:, None]
    signs = np.sign(g[np.abs(g).round(6).argmax(axis=0), np.arange(len(order))])
    padding = (0, k - len(order))
    return Modes(
        np.pad(sigma[order].clip(max=1), padding),
        np.pad(f * signs, ((0, 0), padding)),
        np.pad(g * signs, ((0, 0), padding)),
    )


def _ace(forward: Any, backward: Any, v: Floats, k: int) -> tuple[Floats, Floats, Floats]:
    """Alternate conditional expectations (thesis, Algorithm 1) on functions scaled by root probabilities.

    In that scaling, ``forward`` is a centred E[g(Y) | X], ``backward`` a centred E[f(X) | Y], and a QR
    factorisation makes the functions uncorrelated with unit variance.
    """
    expected_g = forward(v)
    for _ in range(_ACE_ITERATIONS):
        u = np.linalg.qr(expected_g)[0]
        v, triangle = np.linalg.qr(backward(u))
        rotate_u, sigma, rotate_v = np.linalg.svd(triangle.T, full_matrices=False)
        u, v = u @ rotate_u, v @ rotate_v.T
        expected_g = forward(v)
        if np.linalg.norm((expected_g - u * sigma)[:, :k]) < _ZERO:
            break
    else:
        message = f"ACE did not converge in {_ACE_ITERATIONS} iterations; solver='svd' will."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return u, sigma, v.T


def modal_scores(f: Floats, f_given_y: Floats, y_mass: Floats) -> Floats:
    """Return ``P(y) (1 + Σ f_i(x) E[f_i | y])``, the MAP rule (2.6), in which ``E[f_i | y] = σ_i g_i(y)``.

    Each row sums to one, but an entry can be negative when modes are left out.
    """
    return y_mass * (1 + f @ f_given_y.T)


def clip_to_probabilities(scores: Floats) -> Floats:
    """Raise negative scores to zero and rescale each row to sum to one."""
    clipped = scores.clip(min=0)
    return clipped / clipped.sum(axis=1, keepdims=True)
