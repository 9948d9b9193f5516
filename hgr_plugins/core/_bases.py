"""Functions of a variable, ordered from simple to complex, so that any leading part is itself a basis."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from hgr_plugins._input.columns import as_numbers
from hgr_plugins._utils import Floats, joint_codes

_CHUNK_ROWS = 4096  # it only affects speed
# Rules of thumb for a conditioning variable. Halved or doubled, the first moved estimates by up to 0.1.
_INTERACTION_DEGREE = 4  # how many of its functions may multiply those of x or y
_TREND_ROWS = 20_000  # the most rows on which its trend is fitted


class Factor(NamedTuple):
    """One column: mid-ranks in (0, 1) if it is continuous, else codes with the most frequent first."""

    values: np.ndarray
    n_levels: int
    continuous: bool

    @classmethod
    def from_column(cls, column: pd.Series, continuous: bool) -> "Factor":
        if continuous:
            ranks = rankdata(as_numbers(column))
            return cls((ranks - 0.5) / len(ranks), len(pd.unique(ranks)), True)
        return cls.from_codes(joint_codes(column))

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> "Factor":
        by_frequency = np.argsort(-np.bincount(codes), kind="stable")
        return cls(np.argsort(by_frequency)[codes], len(by_frequency), False)

    def costs(self, max_degree: int) -> Floats:
        """Return the complexity of each function, the constant first. Products multiply their costs."""
        if self.continuous:
            return np.arange(1, min(max_degree + 1, self.n_levels) + 1, dtype=np.float64)
        return np.r_[1.0, np.full(self.n_levels - 1, 2.0)]

    def functions(self, rows: np.ndarray, count: int) -> Floats:
        """Evaluate the first ``count`` functions, as an array of shape (count, len(rows)).

        Categories have indicators. A continuous column has its normal score, which is exact for Gaussian
        pairs, and then cosines of its rank: bounded, near orthogonal, and unchanged by monotone maps.
        """
        values = self.values[rows]
        if not self.continuous:
            table = (np.arange(count)[:, None] == values).astype(np.float64)
            table[0] = 1
            return table
        # Chebyshev polynomials of cos(πu) are cos(kπu), by a recurrence that is faster than calling cos.
        table = np.polynomial.chebyshev.chebvander(np.cos(np.pi * values), max(count - 1, 2)).T
        # Reorder to: the constant, the normal score, cos 2πu, cos πu, cos 3πu, and so on.
        table[4:] = table[3:-1].copy()
        table[3:4] = table[1]
        table[1] = ndtri(values)
        return table[:count]


class Basis:
    """The simplest products of the factors' functions (a hyperbolic cross), at most ``size`` of them.

    With ``within``, the products also take those factors' functions, but never those alone: this gives the
    functions of a variable that may change with the conditioning variable. Every first-order function is
    kept, whatever ``size`` is.
    """

    def __init__(self, factors: list[Factor], size: int, max_degree: int, within: list[Factor]) -> None:
        self.factors = factors + within
        size = max(size, first_order_size(factors))
        terms, costs = np.zeros((1, 0), dtype=np.intp), np.ones(1)
        for position, factor in enumerate(self.factors):
            own = factor.costs(max_degree if position < len(factors) else _INTERACTION_DEGREE)
            # Among equal costs, the penalty puts plain functions before products.
            penalty = np.where(terms.any(axis=1, keepdims=True) & (own > 1), 1.01, 1)
            products = (np.outer(costs, own) * penalty).ravel()
            best = np.argsort(products, kind="stable")[: size + 1]
            terms, costs = np.column_stack([terms[best // len(own)], best % len(own)]), products[best]
            if position == len(factors) - 1:
                terms, costs = terms[1:], costs[1:]
        self.terms, self.costs = terms, costs
        smooth = [len(factors) + i for i, factor in enumerate(within) if factor.continuous]
        # For each leading size, how many functions of a continuous condition the products take.
        self.variations = np.maximum.accumulate(joint_codes(np.zeros(len(terms)), *terms[:, smooth].T))

    def __len__(self) -> int:
        return len(self.terms)

    def cuts(self) -> list[int]:
        """Return the leading sizes worth comparing: a geometric series, and the ends of the low orders."""
        sizes = {*np.geomspace(1, len(self), int(2 * np.log2(len(self))) + 1).round().astype(int)}
        return sorted(sizes | {(self.costs < bound).sum() for bound in (2.5, 3.5, 4.5)})

    def evaluate(self, rows: np.ndarray) -> Floats:
        """Return an array of shape (len(self), len(rows))."""
        result = np.ones((len(self), len(rows)))
        for factor, degrees in zip(self.factors, self.terms.T, strict=True):
            if degrees.any():
                table = factor.functions(rows, degrees.max() + 1)
                for term in np.flatnonzero(degrees):
                    result[term] *= table[degrees[term]]
        return result


def first_order_size(factors: list[Factor]) -> int:
    """Count one function for each continuous column, and one for each category but the most frequent."""
    return sum(
        min(factor.n_levels - 1, 1) if factor.continuous else factor.n_levels - 1 for factor in factors
    )


def chunks(rows: np.ndarray) -> list[np.ndarray]:
    """Split rows into pieces whose functions fit in the processor's cache."""
    return np.array_split(rows, -(-len(rows) // _CHUNK_ROWS))


def detrend(factors: list[Factor], given: list[Factor], random: np.random.RandomState) -> list[Factor]:
    """Replace each continuous column by its residual on the conditioning variable.

    Given that variable, the residual holds the same information. But its functions no longer mimic
    functions of the condition, which two variables share even when they are conditionally independent.
    """
    rows = np.arange(len(given[0].values))
    sample = random.permutation(rows)[:_TREND_ROWS]
    basis = Basis(given, int(np.sqrt(len(sample))), 20, within=[])
    design = np.vstack([basis.evaluate(sample), np.ones(len(sample))]).T
    detrended = []
    for factor in factors:
        if factor.continuous:
            # Break ties at random, or a tied row's residual would be an exact function of the condition.
            ranks = np.lexsort([random.permutation(rows), factor.values]).argsort()
            scores = ndtri((ranks + 0.5) / len(rows))
            slopes = np.linalg.lstsq(design, scores[sample], rcond=1e-8)[0][:-1]
            trend = np.concatenate([slopes @ basis.evaluate(piece) for piece in chunks(rows)])
            factor = Factor.from_column(pd.Series(scores - trend), continuous=True)
        detrended.append(factor)
    return detrended
