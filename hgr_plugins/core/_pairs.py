"""Two ways to learn a pair of maximal correlation functions on some folds and evaluate it on another.

Each has ``fit(folds)``, which returns a pair, and ``scores(pairs, fold)``, which returns f and g on the
fold's rows with shape (len(pairs), n_rows). Scores are centred, or freed of the conditioning variable, using
that fold alone, so that the folds stay independent. The first pair is the one shown to users, and is centred
on all rows instead, so that equal values get equal scores.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, pinvh, solve_triangular

from hgr_plugins._utils import Floats, quantile_bins
from hgr_plugins.core._bases import Basis, Factor, chunks
from hgr_plugins.core._dtm import modes

Pair = tuple[Floats, Floats]

# Rules of thumb. Halved or doubled, _DISCOUNT moved an estimate or an interval's end by up to 0.1, and the
# others by under 0.05. After a change, examples/benchmarks/dependence.py measures bias, coverage and false
# alarms.
_MAX_DEGREE = 40  # functions, or bins, of one continuous column
_MAX_TERMS = 200  # functions of one variable
_RIDGE = 0.5  # in rows: keeps functions that vanish on the training folds from exploding on the held-out one
_CONDITIONAL_RIDGE = 0.03  # of a function's mean square: keeps near-functions of the condition out
_DISCOUNT = 2.0  # standard errors taken off a correlation when the bases' sizes are compared
_TABLE_PRIOR = 3.0  # rows added to each category's total, so that a rare one cannot capture the mode


class TablePairs:
    """For two single variables with any number of categories: the first mode of their sparse table."""

    def __init__(self, x: Factor, y: Factor, folds: list[np.ndarray]) -> None:
        self.folds = folds
        self.x, self.y = (quantile_bins(v.values, _MAX_DEGREE) if v.continuous else v.values for v in (x, y))
        shape = (self.x.max() + 1, self.y.max() + 1)
        self.tables = [
            sparse.csr_array((np.ones(len(rows)), (self.x[rows], self.y[rows])), shape=shape)
            for rows in folds
        ]

    def fit(self, folds: Sequence[int]) -> Pair:
        table = sum((self.tables[fold] for fold in folds[1:]), self.tables[folds[0]])
        _, f, g = modes(table, 1, prior=_TABLE_PRIOR)
        return f[:, 0], g[:, 0]

    def scores(self, pairs: list[Pair], fold: int) -> Pair:
        sides = []
        for tables, codes in zip(zip(*pairs, strict=True), (self.x, self.y), strict=True):
            values = np.stack(tables)[:, codes[self.folds[fold]]]
            sides.append(values - np.r_[tables[0][codes].mean(), values[1:].mean(axis=1)][:, None])
        return sides[0], sides[1]

    def degrees_of_freedom(self, fold: int) -> float:
        return len(self.folds[fold]) - 1


class BasisPairs:
    """For anything else: canonical correlation between the leading parts of two ordered bases."""

    def __init__(
        self, x: list[Factor], y: list[Factor], given: list[Factor], folds: list[np.ndarray]
    ) -> None:
        self.folds = folds
        n_rows = sum(map(len, folds))
        size = int(np.clip(n_rows // (20 if given else 12), 2, _MAX_TERMS))
        self.x, self.y = (Basis(side, size, _MAX_DEGREE, within=given) for side in (x, y))
        # What this basis misses of the conditioning variable would pass for dependence, so it is the richest.
        given_size = min(len(folds[-1]) // 4, 2 * _MAX_TERMS)
        self.given = Basis(given, given_size, 2 * _MAX_DEGREE, within=[]) if given else None
        self.width = len(self.x) + len(self.y)

        self.regressions, self.covariances, self.ridges, self.freedom = [], [], [], []
        grams: list[Any] = [sum(part @ part.T for part in self._blocks(fold)) for fold in range(len(folds))]
        self.overall_regression = self._regress(np.sum(grams, axis=0))[0]
        for gram, rows in zip(grams, folds, strict=True):
            own, cross = gram[: self.width, : self.width], gram[self.width :, : self.width]
            regression, rank = self._regress(gram)
            self.regressions.append(regression)
            self.covariances.append(own - cross.T @ regression)
            self.ridges.append(np.diag(own) * (_CONDITIONAL_RIDGE if given else 0))
            self.freedom.append(len(rows) - rank)

    def _regress(self, gram: Floats) -> tuple[Floats, int]:
        """Regress the functions of x and y on those of the condition; also return the latter's rank."""
        inverse, rank = pinvh(gram[self.width :, self.width :], rtol=1e-11, return_rank=True)
        return inverse @ gram[self.width :, : self.width], rank

    def _blocks(self, fold: int) -> Iterator[Floats]:
        """Yield the functions of x, of y, and of the conditioning variable, a few rows at a time."""
        for rows in chunks(self.folds[fold]):
            bases = [basis.evaluate(rows) for basis in (self.x, self.y, self.given) if basis is not None]
            yield np.vstack([*bases, np.ones(len(rows))])

    def fit(self, folds: Sequence[int]) -> Pair:
        covariance = np.sum([self.covariances[fold] for fold in folds], axis=0)
        freedom = sum(self.freedom[fold] for fold in folds)
        ridge = _RIDGE + np.sum([self.ridges[fold] for fold in folds], axis=0)
        split = len(self.x)
        # Triangular whitening keeps the order: a leading block is the whitened form of a smaller basis.
        sides = (slice(split), slice(split, None))
        roots = [cholesky(covariance[side, side] + np.diag(ridge[side]), lower=True) for side in sides]
        cross = solve_triangular(roots[0], covariance[:split, split:], lower=True)
        cross = solve_triangular(roots[1], cross.T, lower=True).T
        # A function that repeats earlier ones, or is absent from these rows, costs no degree of freedom.
        x_used, y_used = (np.cumsum(1 - ridge[sides[i]] / np.diag(roots[i]) ** 2) for i in range(2))

        def generalised_cross_validation(sizes: tuple[int, int]) -> float:
            a, b = sizes
            spare = 1 - (x_used[a - 1] + y_used[b - 1]) / max(freedom, 1)
            top = float(np.linalg.norm(cross[:a, :b], 2))
            # A correlation that is the same at every value of the condition recurs with each function of it.
            # The largest of these copies gains from noise by the root of their number, not in proportion.
            copies = min(self.x.variations[a - 1], self.y.variations[b - 1])
            top = max(top - _DISCOUNT * (1 - top**2) * np.sqrt(copies / max(freedom, 1)), 0)
            return (1 - top**2) / spare**2 if spare > 0 else np.inf

        a, b = min(((a, b) for a in self.x.cuts() for b in self.y.cuts()), key=generalised_cross_validation)
        u, _, v = np.linalg.svd(cross[:a, :b], full_matrices=False)
        f, g = np.zeros(self.width), np.zeros(self.width)
        f[:a] = solve_triangular(roots[0][:a, :a], u[:, 0], lower=True, trans="T")
        g[split : split + b] = solve_triangular(roots[1][:b, :b], v[0], lower=True, trans="T")
        return f * np.sqrt(freedom), g * np.sqrt(freedom)

    def scores(self, pairs: list[Pair], fold: int) -> Pair:
        coefficients = np.concatenate(list(zip(*pairs, strict=True)))
        trends = coefficients @ self.regressions[fold].T
        trends[:: len(pairs)] = coefficients[:: len(pairs)] @ self.overall_regression.T
        residual = np.hstack([coefficients, -trends])
        values = np.hstack([residual @ block for block in self._blocks(fold)])
        return values[: len(pairs)], values[len(pairs) :]

    def degrees_of_freedom(self, fold: int) -> float:
        return self.freedom[fold]
