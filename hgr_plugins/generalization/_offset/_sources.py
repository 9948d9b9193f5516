"""Tell which draws are one source row under different augmentations.

A fingerprint holds the signs of random projections of a view, whitened within its class × domain cell. Draws
of unlike cells cannot be copies, so the closest of those pairs show how alike two distinct sources get.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils.extmath import randomized_svd
from torch import Tensor
from torch.nn import functional as F

from hgr_plugins._torch.state import Resizable
from hgr_plugins._utils.codes import joint_codes
from hgr_plugins._utils.types import Codes
from hgr_plugins.generalization._learner import Batch

_BITS, _COMPONENTS, _ROWS_A_COMPONENT = 512, 128, 4
_FALSE_MATCHES = 0.04
_BLOCK, _NEIGHBOURS = 1024, 8
_LOOSER = 0.8  # a source's draws are less alike on average than at their closest


class Sources(NamedTuple):
    means: Batch  # of each source's draws, in the order of their first ones
    first: Tensor


class Fingerprints(Resizable):
    """Groups draws by source, and then recognises new draws of those that it is told to ``remember``."""

    planes: Tensor
    centres: Tensor
    threshold: Tensor
    known: Tensor
    known_cells: Tensor

    def __init__(self, n_classes: int, n_domains: int) -> None:
        super().__init__(planes=torch.empty(0), centres=torch.empty(0), threshold=torch.zeros(()))
        self.n_classes, self.n_domains = n_classes, n_domains
        self.register_buffer("known", torch.empty(0, dtype=torch.int8))
        self.register_buffer("known_cells", torch.empty(0, dtype=torch.long))

    def group(self, draws: Batch) -> Sources:
        """Fit to the views of draws, on the CPU."""
        cells = self._cells(draws)
        centres = _means(draws.x, cells, self.n_classes * self.n_domains)
        rest = draws.x - centres[cells]
        self.planes = _planes(rest)
        self.centres = centres @ self.planes
        prints = self._prints(draws)
        some = torch.arange(0, len(cells), 1 + len(cells) // _BLOCK)
        strangers = _likeness(prints[some], prints).masked_fill(cells[some, None] == cells, -1).amax(1)
        self.threshold = strangers.quantile(1 - _FALSE_MATCHES).clamp(min=0)
        within = np.zeros(len(cells), int)
        for cell in cells.unique():
            within[(cells == cell).numpy()] = _clusters(prints[cells == cell], float(self.threshold))
        codes = torch.from_numpy(joint_codes(cells.numpy(), within))
        first = torch.from_numpy(np.unique(codes, return_index=True)[1])
        means = draws.take(first)._replace(x=_means(draws.x, codes, len(first)))
        return Sources(means.take(first.argsort()), first.sort().values)

    def remember(self, sources: Batch) -> None:
        self.known, self.known_cells = self._prints(sources).to(torch.int8), self._cells(sources)

    def recognise(self, draws: Batch) -> Tensor:
        """Return the number of each draw's remembered source, or −1."""
        prints = self._prints(draws)
        likeness = _likeness(prints, self.known.to(prints))
        best, source = likeness.masked_fill(self._cells(draws)[:, None] != self.known_cells, -1).max(1)
        return source.masked_fill(best < self.threshold, -1)

    def _cells(self, draws: Batch) -> Tensor:
        return draws.y * self.n_domains + draws.d

    def _prints(self, draws: Batch) -> Tensor:
        above = draws.x.to(self.planes) @ self.planes >= self.centres[self._cells(draws)]
        return 2.0 * above - 1


def _likeness(prints: Tensor, others: Tensor) -> Tensor:
    return prints @ others.T / _BITS


def _means(x: Tensor, codes: Tensor, count: int) -> Tensor:
    sums = x.new_zeros(count, x.shape[1]).index_add_(0, codes, x)
    return sums / codes.bincount(minlength=count).clamp(min=1)[:, None]


def _planes(rest: Tensor) -> Tensor:
    """Return random directions in the whitened leading components."""
    count = max(1, min(_COMPONENTS, len(rest) // _ROWS_A_COMPONENT, rest.shape[1]))
    _, deviations, axes = randomized_svd(rest.numpy(), count, n_iter=2, random_state=0)
    kept = deviations > 1e-4 * deviations[0]
    turns = np.random.RandomState(0).normal(size=(kept.sum(), _BITS))
    return F.normalize(torch.from_numpy(axes[kept].T / deviations[kept] @ turns).to(rest), dim=0)


def _clusters(prints: Tensor, threshold: float) -> Codes:
    """Link the close pairs. Links can chain through look-alikes, so average linkage splits the chains."""
    nearest = [_likeness(block, prints).topk(min(_NEIGHBOURS, len(prints))) for block in prints.split(_BLOCK)]
    likeness, others = (torch.cat(parts).numpy() for parts in zip(*nearest, strict=True))
    rows, ranks = np.nonzero(likeness >= threshold)
    links = coo_array((np.ones(len(rows)), (rows, others[rows, ranks])), (len(prints), len(prints)))
    chains, parts = connected_components(links)[1], np.zeros(len(prints), int)
    for chain in np.flatnonzero(np.bincount(chains) > 2):
        members = prints[chains == chain]
        distances = (1 - _likeness(members, members)).numpy()[~np.tri(len(members), dtype=bool)]
        parts[chains == chain] = fcluster(linkage(distances, "average"), 1 - _LOOSER * threshold, "distance")
    return joint_codes(chains, parts)
