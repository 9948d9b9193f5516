"""Test whether what separates the classes differs between the domains."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hgr_plugins._utils import Floats, first_rows
from hgr_plugins.shortcuts._cells import Cells

_DRAWS = 999  # conventional; it makes the smallest p-value 0.001
_ENTRIES = 4_000_000  # in the array of one batch of draws, to bound the memory


class Interaction(NamedTuple):
    statistic: float
    pvalue: float


class InteractionTest:
    """The largest of several standardised measures of interaction, and its wild bootstrap.

    Each draw flips the signs of the units' residuals, so cells may differ in spread. It takes its own largest
    measure, so the p-value allows for the choice among them.
    """

    def __init__(self, cells: Cells, z: Floats, random: np.random.RandomState) -> None:
        self.cells = cells
        n_rows, n_columns = z.shape
        self.sizes = np.unique(np.minimum(2 ** np.arange(1, 8), n_columns))
        cell_leverage = ((cells.basis / cells.roots) ** 2).sum(axis=1)
        leverage = np.bincount(cells.units, cells.weights)[cells.units] * cell_leverage[cells.codes]
        factors = cells.summing.sum(axis=0) / np.sqrt(np.maximum(1 - leverage, 1e-9))
        residuals = (z - cells.fitted(z)) * factors[:, None]
        residuals = sparse.csr_array((np.ones(n_rows), (cells.units, np.arange(n_rows)))) @ residuals
        codes = cells.codes[first_rows(cells.units)]  # each unit's cell
        parts = np.split(residuals[np.argsort(codes)], np.cumsum(np.bincount(codes))[:-1])
        additive = cells.additive(cells.profile(z))
        n_batches = min(_DRAWS, 1 + _DRAWS * max(additive.size, n_rows // 4) // _ENTRIES)
        draws = []
        for batch in np.array_split(np.arange(_DRAWS), n_batches):
            noise = [(random.randint(2, size=(len(batch), len(p)), dtype=bool) * 2.0 - 1) @ p for p in parts]
            draws.append(self._measures(additive + np.stack(noise, axis=1)))
        null = np.concatenate(draws)
        self.mean, self.deviation = null.mean(axis=0), null.std(axis=0) + 1e-9
        self.null = ((null - self.mean) / self.deviation).max(axis=1)

    def __call__(self, profile: Floats) -> Interaction:
        statistic = float(((self._measures(profile) - self.mean) / self.deviation).max())
        return Interaction(statistic, float(1 + (self.null >= statistic).sum()) / (1 + _DRAWS))

    def _measures(self, profile: Floats) -> Floats:
        """For each number of components: all the interaction, and the part along the classes' effect.

        A cue that agrees with the class lies along that effect, so the second is the more powerful for it.
        """

        def leading(products: Floats) -> Floats:
            return products.cumsum(axis=-1)[..., self.sizes - 1]

        effect, interaction = self.cells.split(profile)
        domains = self.cells.by_domain.T > 0
        along = leading(domains @ (effect * interaction)) ** 2 / (leading(domains @ effect**2) + 1e-12)
        squares = [leading((interaction**2).sum(axis=-2)), along.sum(axis=-2)]
        return np.cbrt(np.concatenate(squares, axis=-1))  # near normal, whatever the degrees of freedom
