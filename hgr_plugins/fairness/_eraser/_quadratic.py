"""Remove the modes after the linear ones: what the groups' covariances say."""

import numpy as np

from hgr_plugins._input.features import principal_axes
from hgr_plugins._utils import Codes, Floats
from hgr_plugins.fairness._eraser._gaussians import Discriminant, Moments, own_share, transport_maps
from hgr_plugins.fairness._eraser._linear import LinearErasure

# Rules of thumb, developed on the embeddings of docs/results/neural.md, whose table varies the directions.
# Doubling _FEWEST raised an attacker's AUC by 3 points, and the others moved it by under 2.
_DIRECTIONS = 1.35  # for each root of a group's rows; the error of a covariance grows with directions² / rows
_FEWEST = 32  # directions
_MINOR = 0.75  # a direction with more than this share of the usual variance is always kept
_LEAST_WEIGHT = 0.1  # of a direction in the cost of a move, as a share of the leading one's


class QuadraticErasure:
    """Infer each row's group from its ``clues``, and move it as that group moves to the barycentre of all."""

    def __init__(self, variances: Floats, axes: Floats, trust: float) -> None:
        # A move costs more along the leading directions, where the groups have most in common.
        scale = np.maximum(variances / variances[0], _LEAST_WEIGHT) ** 1.5 / np.sqrt(variances)
        self.into, self.back, self.trust = axes * scale, (axes / scale).T, trust

    @classmethod
    def fit(
        cls, x: Floats, clues: Floats, groups: Codes, concept: Floats, strength: float, people: Codes
    ) -> "QuadraticErasure | None":
        """Give None where ``x`` shows nothing more of the groups: a noisy map would only add a leak.

        ``people`` holds one row of each subject, and those are the evidence.
        """
        variances, axes = principal_axes(x, np.ones(len(x)))
        if not len(variances):
            return None
        leading, theirs = (x @ axes[:, : clues.shape[1]])[people], groups[people]
        trust = own_share(leading, theirs)
        if not trust and not Moments.of(leading, theirs, groups.max() + 1).means_differ:
            return None
        count = _kept_count(variances, theirs, strength)
        return cls(variances[:count], axes[:, :count], trust)._align(x, clues, groups, concept)

    def __call__(self, x: Floats, clues: Floats) -> Floats:
        kept, evidence = self._moved(x @ self.into, self.discriminant.infer(clues, self.trust))
        self.linear.erase(kept, evidence)
        return kept @ self.back

    def _align(self, x: Floats, clues: Floats, groups: Codes, concept: Floats) -> "QuadraticErasure":
        """Learn to infer the group, each inferred group's map, and a last linear erasure."""
        n_groups, kept = groups.max() + 1, x @ self.into
        self.discriminant = Discriminant(Moments.of(clues, groups, n_groups))
        inferred = self.discriminant.infer(clues, self.trust)
        moments = Moments.of(kept, inferred, n_groups)
        self.means, self.maps, self.shares = moments.means, transport_maps(moments), moments.sizes / len(x)
        self.linear = LinearErasure.fit(*self._moved(kept, inferred), concept)
        return self

    def _moved(self, kept: Floats, inferred: Codes) -> tuple[Floats, Floats]:
        """Move the rows in place. Also return the evidence by which the true groups' means are made equal."""
        for group in np.unique(inferred):
            kept[inferred == group] = (kept[inferred == group] - self.means[group]) @ self.maps[group]
        members = np.eye(len(self.shares))[inferred] - self.shares
        return kept, np.hstack([kept, members])


def _kept_count(variances: Floats, groups: Codes, strength: float) -> int:
    """Count the directions that the rows can align. Where none is minor, as after whitening, all stay."""
    major = np.sum(variances * variances.sum() > _MINOR * variances @ variances)
    count = max(_DIRECTIONS * np.sqrt(np.bincount(groups)[groups].mean()), major, _FEWEST)
    return max(1, round(min(count / strength, len(variances))))
