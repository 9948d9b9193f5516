"""Tell which draws are one source row under different augmentations.

A fingerprint is the direction of a draw's features, whitened within its class × domain cell. Draws of unlike
cells cannot be copies, so the closest of those pairs show how alike two distinct sources get.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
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

_COMPONENTS, _ROWS_A_COMPONENT = 128, 4
_FALSE_MATCHES = 0.1
_STRAY = 4
_BLOCK, _NEIGHBOURS = 1024, 8
_DAMPING = 3
_LOOSER = 0.7  # a source's draws are less alike on average than at their closest


def without_looks(images: Tensor) -> Tensor:
    """Return grey images of one brightness and contrast, which a change of hue leaves as they are."""
    grey = images.amax(1, keepdim=True) + images.amin(1, keepdim=True)
    return F.layer_norm(grey, grey.shape[1:]).expand_as(images)


class Sources(NamedTuple):
    codes: Tensor  # of each draw's source, in the order of their first draws
    first: Tensor  # the first draw of each source that is no stray

    @classmethod
    def of(cls, codes: Codes, domains: Codes) -> "Sources":
        """Where sources have many draws, one with very few is a stray: a copy that went unrecognised."""
        first, sizes = np.unique(codes, return_index=True, return_counts=True)[1:]
        usual = pd.Series(sizes[codes]).groupby(domains).transform("median").to_numpy()
        return cls(torch.from_numpy(codes), torch.from_numpy(first[_STRAY * sizes >= usual[first]]))

    def means(self, draws: Batch) -> Batch:
        means = _means(draws.x, self.codes, int(self.codes.max()) + 1)
        return draws.take(self.first)._replace(x=means[self.codes[self.first]])

    def damping(self, x: Tensor) -> Tensor:
        """Return a map that shrinks the directions in which the draws of one source differ.

        Test images are not augmented, so a head that leans on those directions is shifted there.
        """
        jitter = x - _means(x, self.codes, int(self.codes.max()) + 1)[self.codes]
        variances, axes = torch.linalg.eigh(jitter.T @ jitter)
        shares = variances.clamp(min=0) / variances.mean().clamp(min=torch.finfo(x.dtype).tiny)
        return axes * (1 + _DAMPING * shares).rsqrt() @ axes.T


class Fingerprints(Resizable):
    """Groups draws by source, and then recognises new draws of those that it is told to ``remember``."""

    whitening: Tensor
    centres: Tensor
    threshold: Tensor
    known: Tensor
    known_cells: Tensor

    def __init__(self, n_classes: int, n_domains: int) -> None:
        super().__init__(**{name: torch.empty(0) for name in ("whitening", "centres", "threshold", "known")})
        self.n_classes, self.n_domains = n_classes, n_domains
        self.register_buffer("known_cells", torch.empty(0, dtype=torch.long))

    def group(self, draws: Batch) -> Sources:
        """Fit to the features of draws, on the CPU."""
        cells = self._cells(draws)
        self.centres = _means(draws.x, cells, self.n_classes * self.n_domains)
        self.whitening = _whitening(draws.x - self.centres[cells])
        prints = self._prints(draws)
        some = torch.arange(0, len(cells), 1 + len(cells) // _BLOCK)
        strangers = (prints[some] @ prints.T).masked_fill(cells[some, None] == cells, -1).amax(1)
        self.threshold = strangers.quantile(1 - _FALSE_MATCHES).clamp(min=0)
        within = np.zeros(len(cells), int)
        for cell in cells.unique():
            within[(cells == cell).numpy()] = _copies_joined(prints[cells == cell], float(self.threshold))
        return Sources.of(joint_codes(cells.numpy(), within), draws.d.numpy())

    def remember(self, sources: Batch) -> None:
        self.known, self.known_cells = self._prints(sources), self._cells(sources)

    def recognise(self, draws: Batch) -> Tensor:
        """Return the number of each draw's remembered source, or −1."""
        likeness = self._prints(draws) @ self.known.T
        best, source = likeness.masked_fill(self._cells(draws)[:, None] != self.known_cells, -1).max(1)
        return source.masked_fill(best < self.threshold, -1)

    def _cells(self, draws: Batch) -> Tensor:
        return draws.y * self.n_domains + draws.d

    def _prints(self, draws: Batch) -> Tensor:
        return F.normalize((draws.x.to(self.centres) - self.centres[self._cells(draws)]) @ self.whitening)


def _means(x: Tensor, codes: Tensor, count: int) -> Tensor:
    sums = x.new_zeros(count, x.shape[1]).index_add_(0, codes, x)
    return sums / codes.bincount(minlength=count).clamp(min=1)[:, None]


def _whitening(rest: Tensor) -> Tensor:
    count = max(1, min(_COMPONENTS, len(rest) // _ROWS_A_COMPONENT, rest.shape[1]))
    _, deviations, axes = randomized_svd(rest.numpy(), count, n_iter=2, random_state=0)
    kept = deviations > 1e-4 * deviations[0]
    return torch.from_numpy(axes[kept].T / deviations[kept]).to(rest)


def _copies_joined(prints: Tensor, threshold: float) -> Codes:
    """Link the close pairs. Links can chain through look-alikes, so average linkage splits the chains."""
    nearest = [(block @ prints.T).topk(min(_NEIGHBOURS, len(prints))) for block in prints.split(_BLOCK)]
    likeness, others = (torch.cat(parts).numpy() for parts in zip(*nearest, strict=True))
    rows, ranks = np.nonzero(likeness >= threshold)
    links = coo_array((np.ones(len(rows)), (rows, others[rows, ranks])), (len(prints), len(prints)))
    chains, parts = connected_components(links)[1], np.zeros(len(prints), int)
    for chain in np.flatnonzero(np.bincount(chains) > 2):
        members = prints[chains == chain]
        distances = (1 - members @ members.T).clamp(min=0).numpy()[~np.tri(len(members), dtype=bool)]
        parts[chains == chain] = fcluster(linkage(distances, "average"), 1 - _LOOSER * threshold, "distance")
    return joint_codes(chains, parts)
