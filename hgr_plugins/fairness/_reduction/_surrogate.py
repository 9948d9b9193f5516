"""A quick stand-in for the user's learner, on which the solver can take as many steps as it needs."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.utils import _safe_indexing

from hgr_plugins._input.encoding import as_table
from hgr_plugins._utils.types import Floats
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._posteriors._encoders import default_encoder
from hgr_plugins.fairness._posteriors._learners import default_learner, sparse_learner
from hgr_plugins.fairness._posteriors._models import Model, Target

# Rules of thumb. A poor surrogate cannot bias the counted gap. Halved or doubled, they moved scores by up to
# 2.2 points, but on HMDA's rare outcome half the rows moved accuracy by 5, and half the boosting led to a
# refusal.
_ROWS = 6000  # half are drawn evenly from the table, and half evenly from its cells, so that rare ones show
_BOOSTING = {"max_iter": 15, "learning_rate": 0.3, "max_leaf_nodes": 8}
_BLUR = 0.1  # how near a tie a row's decision turns, as a share of the gain that is at stake for the row


class Response(NamedTuple):
    """What the surrogate does with some gains."""

    shares: Floats  # of each cell's rows that get the second class
    slopes: Floats  # the derivative of each cell's count of those, by each gain
    reach: float  # the length of the longest step for which those slopes hold


class Surrogate(NamedTuple):
    """An ideal learner. It knows each row's probability of every class × group cell."""

    posteriors: Floats
    weights: Floats  # of its rows; they add up to one

    @classmethod
    def fit(cls, X: Any, sample: CodedSample, random: np.random.RandomState) -> "Surrogate":
        cells, n_cells = sample.cells, sample.n_classes * sample.n_groups
        chances = np.minimum(_ROWS / 2 * (1 / len(cells) + 1 / n_cells / np.bincount(cells)[cells]), 1)
        rows = np.flatnonzero(random.random(len(cells)) < chances)
        X, weights = _safe_indexing(X, rows), (sample.weights / chances)[rows]
        if encoder := default_encoder(X, None):
            X = encoder.transform(as_table(X))
        learner = (
            sparse_learner() if sparse.issparse(X) else default_learner(len(rows)).set_params(**_BOOSTING)
        )
        target = Target(learner, cells[rows], np.arange(n_cells), np.ones(len(rows), bool))
        return cls(
            Model(target, X, weights / weights.mean(), seed=0).probabilities(X), weights / weights.sum()
        )

    def respond(self, gains: Floats, scale: Floats) -> Response:
        """Decide each row by its expected gain, with a blur in proportion to the gains in ``scale``."""
        blur = _BLUR * self.posteriors @ np.abs(scale) + 1e-12
        decided = expit(self.posteriors @ gains / blur)
        density = self.weights * decided * (1 - decided) / blur
        shares = (self.weights * decided) @ self.posteriors / (self.weights @ self.posteriors + 1e-300)
        return Response(
            shares, (self.posteriors.T * density) @ self.posteriors, 2 * np.sqrt(density @ blur**2)
        )

    def class_weights(self, share: float) -> Floats:
        """Return the weights of the two classes at which this ``share`` of the rows gets the second."""
        second = self.posteriors.reshape(len(self.weights), 2, -1)[:, 1].sum(axis=1)
        order = np.argsort(second)
        threshold = np.interp(1 - share, np.cumsum(self.weights[order]), second[order]).clip(1e-3, 1 - 1e-3)
        return np.array([threshold, 1 - threshold])
