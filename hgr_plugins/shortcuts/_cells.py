"""Split features into the effects of class and domain, their interaction, and residuals."""

import numpy as np
from scipy import linalg, sparse

from hgr_plugins._input.features import indicators, principal_axes
from hgr_plugins._utils import Codes, Floats, first_rows, joint_codes


class Cells:
    """The class × domain cells that have rows.

    A *profile* holds each cell's mean times the root of its weight, (..., cells, columns). On profiles the
    weighted least-squares fit of class and domain effects is an orthogonal projection.
    """

    def __init__(self, y: Codes, domains: Codes, weights: Floats, subjects: Codes | None = None) -> None:
        self.codes, self.weights = joint_codes(y, domains), weights
        # The rows of one subject in one cell are one unit of evidence.
        self.units = np.arange(len(y)) if subjects is None else joint_codes(subjects, self.codes)
        first = first_rows(self.codes)
        self.y, self.domains = y[first], domains[first]
        self.roots = np.sqrt(np.bincount(self.codes, weights))[:, None]
        self.summing = sparse.csr_array(
            (weights / self.roots[self.codes, 0], (self.codes, np.arange(len(y))))
        )
        self.by_domain = self.roots * indicators(self.domains)
        self.by_domain /= np.linalg.norm(self.by_domain, axis=0)
        self.basis = linalg.orth(np.hstack([self.roots * indicators(self.y), self.by_domain]))
        self.freedom = len(first) - self.basis.shape[1]  # the interaction's degrees of freedom, per column

    def saturated(self) -> "Cells":
        """Return the same cells with an effect for each, so that nothing is left of the interaction."""
        return Cells(self.codes, np.zeros_like(self.codes), self.weights)

    def profile(self, values: Floats) -> Floats:
        return self.summing @ values

    def additive(self, profile: Floats) -> Floats:
        return self.basis @ (self.basis.T @ profile)

    def split(self, profile: Floats) -> tuple[Floats, Floats]:
        """Return the effect of the class within domains, and the interaction."""
        additive = self.additive(profile)
        return additive - self.by_domain @ (self.by_domain.T @ profile), profile - additive

    def fitted(self, values: Floats) -> Floats:
        """Return what class and domain effects predict for each row."""
        return (self.additive(self.profile(values)) / self.roots)[self.codes]

    def means(self, values: Floats) -> Floats:
        """Return the mean of each row's cell."""
        return (self.profile(values) / self.roots)[self.codes]

    def whitening(self, x: Floats, n_components: int) -> tuple[Floats, Floats]:
        """Return the standard deviations of the residuals' leading components, and their whitening map."""
        residuals = self.fitted(x)
        residuals -= x
        variances, axes = principal_axes(residuals, self.weights)
        deviations = np.sqrt(variances[:n_components])
        return deviations, axes[:, :n_components] / deviations
