"""The thesis's three eigenproblems (4.4, 4.10, 4.15), solved in the span of the posteriors.

Each maximises ``tr Φᵀ M Φ`` for a combination ``M`` of the matrices ``BᵀB`` of X with Y, with D, and with
the pair. All three have their range in the span of P(y, d | x), so the problem has |Y|·|D| dimensions however
many values X takes.
"""

import numpy as np

from hgr_plugins._utils import Floats, count_table
from hgr_plugins.core import inverse_root, modal_scores
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._policy._criteria import Criterion

_RANK_TOLERANCE = 1e-10  # smaller eigenvalues are rounding error


class Eigenproblem:
    """The moments of the rows' posteriors, from which any strength's features follow."""

    def __init__(self, posteriors: Floats, sample: CodedSample, criterion: Criterion) -> None:
        weights = sample.weights / sample.weights.sum()
        n_cells = posteriors.shape[1]
        cell_mass = count_table((sample.cells,), (n_cells,), weights)
        mean = weights @ posteriors
        centred = posteriors - mean
        weighted = centred.T * weights
        variances, axes = np.linalg.eigh(weighted @ centred)
        kept = variances > _RANK_TOLERANCE * max(variances[-1], _RANK_TOLERANCE)
        whitening = axes[:, kept] / np.sqrt(variances[kept])
        # A row of posteriors sums to one, so subtracting the mean is a linear map of it too.
        self.whitening = whitening - mean @ whitening

        by_cell = np.stack([np.bincount(sample.cells, row, n_cells) for row in weighted], axis=1) @ whitening
        moments = by_cell.reshape(sample.n_classes, sample.n_groups, -1)
        mass = cell_mass.reshape(sample.n_classes, sample.n_groups)
        self.class_mass = mass.sum(axis=1)
        self.class_means = moments.sum(axis=1) / self.class_mass[:, None]
        informations = [
            _information(moments.sum(axis=1), self.class_mass),
            _information(moments.sum(axis=0), mass.sum(axis=0)),
            _information(by_cell, cell_mass),
        ]
        self.objective = informations[0]
        self.penalty = np.tensordot([criterion.terms.get(of, 0) for of in ("y", "d", "dy")], informations, 1)

    def solve(self, strength: float) -> tuple[Floats, Floats]:
        """Return the maps from posteriors to the |Y| − 1 features, and to the MAP rule's scores.

        A feature whose eigenvalue is not positive does worse than none, and is zero.
        """
        n_features = len(self.class_mass) - 1
        values, vectors = np.linalg.eigh(self.objective - strength * self.penalty)
        vectors = vectors[:, values > _RANK_TOLERANCE][:, ::-1][:, :n_features]
        vectors = np.pad(vectors, ((0, 0), (0, n_features - vectors.shape[1])))
        features = self.whitening @ vectors
        return features, modal_scores(features, self.class_means @ vectors, self.class_mass)


def _information(moments: Floats, mass: Floats) -> Floats:
    """Return ``BᵀB`` in the whitened features, from their moments ``E[f; V = v]`` and P(V = v)."""
    dtm = moments * inverse_root(mass)[:, None]
    return dtm.T @ dtm
