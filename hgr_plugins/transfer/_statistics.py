"""All that MCW keeps of its rows: class means and within-class scatter, which merge exactly."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from hgr_plugins._stored import Stored
from hgr_plugins._utils import Codes, Floats

_CHUNK = 4096  # rows that are summarised at a time, to limit memory
MAX_SIDE = 10_000  # a size limit on the smaller of rows and features, which is the side of the Gram matrix
FOLDS = 5  # the usual choice
# The rest are rules of thumb. Halved or doubled, they and FOLDS moved accuracy by up to 1.1 points.
_KEPT_ROWS = 1000  # for cross-validation; the other rows count only in the means and the scatter
_HALF_WEIGHT_ROWS = 5  # a class × domain cell of this many rows has half the weight of a large one
# A root evens out activations and counts, but blurs values that fill a range, as pixels do. It is taken where
# the largest value is this many times the mean of the positive ones. Uniform values give 2.
_TAIL = 2.5


@dataclass(frozen=True)
class Summary:
    """Each class's number of rows and mean, and the scatter within the classes.

    With few rows, ``spread`` holds their residuals R. With many it holds RᵀR, and ``square`` is set.
    """

    counts: Codes
    means: Floats
    spread: Floats
    square: bool = False

    @classmethod
    def of(cls, x: np.ndarray, y: Codes, n_classes: int) -> "Summary":
        counts = np.bincount(y, minlength=n_classes)
        members = sparse.csr_array((np.ones(len(y)), (y, np.arange(len(y)))), shape=(n_classes, len(y)))
        means = members @ x / counts.clip(min=1)[:, None]
        return cls(counts, means, x - means.astype(x.dtype)[y])

    def __add__(self, other: "Summary") -> "Summary":
        """Add some rows that are not yet ``square``, by the update of Chan, Golub and LeVeque (1979)."""
        counts = self.counts + other.counts
        share, shift = (other.counts / counts.clip(min=1))[:, None], other.means - self.means
        between = (np.sqrt(self.counts[:, None] * share) * shift)[self.counts * other.counts > 0]
        means = self.means + share * shift
        residuals = np.vstack([other.spread, between], dtype=other.spread.dtype)
        if not self.square and len(self.spread) + len(residuals) <= means.shape[1]:
            return Summary(counts, means, np.vstack([self.spread, residuals]))
        scatter = self.spread if self.square else self.spread.T @ self.spread
        return Summary(counts, means, scatter + residuals.T @ residuals, square=True)

    def with_means(self, weights: Floats | Codes) -> "Summary":
        """Count each class's mean, less the means' centre, as that many more residuals."""
        seen = self.counts > 0
        deviations = self.means[seen] - np.average(self.means[seen], 0, weights[seen])
        return self + Summary(0 * self.counts, self.means, deviations * np.sqrt(weights[seen, None]))

    def pooled(self, n_domains: int) -> "Summary":
        """Turn a summary by class × domain cell into one by class, in which the domains count equally.

        How a class's mean moves between the domains joins the scatter within the class, so whitening turns
        down the directions in which it moves.
        """
        counts = self.counts.reshape(-1, n_domains)
        means = self.means.reshape(len(counts), n_domains, -1)
        weights = counts / (counts + _HALF_WEIGHT_ROWS)
        totals = weights.sum(1, keepdims=True)
        centres = np.einsum("cd,cdf->cf", weights / np.where(totals > 0, totals, 1), means)
        # A small cell's move is mostly noise, so its weight also shrinks the move itself.
        moves = (means - centres[:, None]) * np.sqrt(weights**3 / weights.sum() * counts.sum())[..., None]
        by_class = Summary(counts.sum(1), centres, self.spread, self.square)
        return by_class + Summary(0 * by_class.counts, centres, moves[counts > 0])

    def prior_weights(self, equal_priors: bool) -> Floats:
        """Return each class's prior probability, up to a factor."""
        return (self.counts.clip(max=1) if equal_priors else self.counts).astype(float)

    def of_columns(self, columns: slice) -> "Summary":
        spread = self.spread[columns, columns] if self.square else self.spread[:, columns]
        return Summary(self.counts, self.means[:, columns], spread, self.square)

    def variances(self) -> tuple[Floats, Floats]:
        """Return each feature's variance between classes, and in all. Rounding error counts as none."""
        mass = self.counts / self.counts.sum()
        mean = mass @ self.means
        between = mass @ (self.means - mean) ** 2
        within = self.spread.diagonal() if self.square else (self.spread**2).sum(0)
        total = between + within / self.counts.sum()
        varies = total > (1e-12 * mean) ** 2
        return between * varies, total * varies

    def gram(self, scale: Floats) -> Floats:
        """Return RᵀR or RRᵀ of the scaled features. The two have the same eigenvalues, zeros aside."""
        if self.square:
            return self.spread * scale * scale[:, None]
        residuals = self.spread * scale
        return residuals @ residuals.T

    def solve(self, scale: Floats, ridge: float, right: Floats) -> Floats:
        """Return ``(RᵀR + ridge I)⁻¹ right`` of the scaled features."""
        factor = self._cholesky(scale, ridge), False
        if self.square:
            return linalg.cho_solve(factor, right)
        residuals = self.spread * scale
        return (right - residuals.T @ linalg.cho_solve(factor, residuals @ right)) / ridge

    def effective_rank(self, scale: Floats, ridge: float) -> float:
        """Return the trace of ``(RᵀR + ridge I)⁻¹ RᵀR``, which counts the directions that are whitened."""
        inverse = linalg.lapack.dtrtri(self._cholesky(scale, ridge))[0]
        return float(len(inverse) - ridge * np.sum(inverse**2))

    def _cholesky(self, scale: Floats, ridge: float) -> Floats:
        gram = self.gram(scale)
        gram[np.diag_indices_from(gram)] += ridge
        return linalg.cholesky(gram.T, overwrite_a=True)


def rank_in_class(y: Codes) -> Codes:
    """Number each row within its class."""
    return pd.Series(y).groupby(y).cumcount().to_numpy()


def take_roots(x: np.ndarray, rooted: np.ndarray) -> np.ndarray:
    """Return the features with the signed square root of some columns."""
    return np.where(rooted, np.copysign(np.sqrt(np.abs(x)), x), x) if rooted.any() else x


@dataclass(frozen=True)
class Store(Stored):
    """The rows seen so far. Some are kept whole, for cross-validation; the rest are only summarised.

    ``rooted`` marks the columns of the sources that have a long tail, and were never negative before the
    first rows were summarised. With several domains, ``y`` numbers the class × domain cells.
    """

    x: np.ndarray
    y: Codes
    summarised: Summary
    rooted: np.ndarray
    n_domains: int
    tail: float

    @classmethod
    def empty(cls, n_features: int, n_domains: int = 1) -> "Store":
        x, y = np.empty((0, n_features), np.float32), np.empty(0, np.intp)
        return cls(x, y, Summary.of(x.astype(float), y, 0), np.zeros(n_features, bool), n_domains, _TAIL)

    def renumbered(self, codes: Codes, n_classes: int) -> "Store":
        """Make room for more classes. ``codes`` holds the new number of each class so far."""
        counts, means = np.zeros(n_classes, np.intp), np.zeros((n_classes, self.x.shape[1]))
        counts[codes], means[codes] = self.summarised.counts, self.summarised.means
        return replace(self, y=codes[self.y], summarised=replace(self.summarised, counts=counts, means=means))

    def extended(self, x: np.ndarray, y: Codes, rootable: list[slice]) -> "Store":
        """Return the store with more rows. ``rootable`` lists the sources that may get square roots."""
        x, y = np.vstack([self.x, x]), np.concatenate([self.y, y])
        summarised, rooted, n_classes = self.summarised, self.rooted.copy(), len(self.summarised.counts)
        if min(x.shape) > MAX_SIDE:
            raise ValueError(
                f"X gives {len(x):,} rows of {x.shape[1]:,} features, and only one of the two may pass "
                f"{MAX_SIDE:,}. Pool the features, or rank the sources on fewer rows and drop some."
            )
        if not summarised.counts.any():
            for columns in rootable:
                first = x[:_KEPT_ROWS, columns]
                long_tailed = first.max() * np.count_nonzero(first) >= self.tail * first.sum()
                rooted[columns] = long_tailed and x[:, columns].min() >= 0
            if len(x) <= max(x.shape[1], _KEPT_ROWS):
                return replace(self, x=x, y=y, rooted=rooted)
        kept = rank_in_class(y) < max(FOLDS, _KEPT_ROWS // n_classes)
        rest = np.flatnonzero(~kept)
        for start in range(0, len(rest), _CHUNK):
            rows = rest[start : start + _CHUNK]
            summarised += Summary.of(take_roots(x[rows], rooted), y[rows], n_classes)
        return replace(self, x=x[kept], y=y[kept], summarised=summarised, rooted=rooted)

    def features(self, rows: np.ndarray | slice) -> Floats:
        return take_roots(self.x[rows].astype(float), self.rooted)

    def summary(self, rows: np.ndarray | slice = slice(None)) -> Summary:
        """Add some of the kept rows to the summary of the others, by class."""
        summary = self.summarised + Summary.of(self.features(rows), self.y[rows], len(self.summarised.counts))
        return summary.pooled(self.n_domains) if self.n_domains > 1 else summary
