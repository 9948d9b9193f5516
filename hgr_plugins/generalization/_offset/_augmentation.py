"""Tell which draws are one original row under different augmentations.

A fingerprint is the direction of a draw's features, whitened within its class × domain cell. Draws of unlike
cells cannot be copies, so the closest of those pairs show how alike two distinct originals get.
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
from hgr_plugins._utils import Codes, joint_codes
from hgr_plugins.generalization._learner import Batch
from hgr_plugins.transfer import cell_numbers

# Rules of thumb, but for the last. Loose matching merges distinct rows; strict matching counts copies twice.
# Halved or doubled, they moved accuracy by up to 10 points on augmented digits, where another seed moves it
# by 8.
_COMPONENTS, _ROWS_PER_COMPONENT = 128, 4
_FALSE_MATCHES = 0.1  # the share of draws whose closest match in another cell passes the threshold
_LOOSER = 0.7  # an original's draws are less alike on average than at their closest
_STRAY = 4  # an original with this many times fewer draws than usual is an unrecognised copy
_BLOCK, _NEIGHBOURS = 1024, 8  # the rows compared at once, and the links kept for each
_DAMPING = 3  # chosen on one seed of examples/benchmarks/domainbed_images.py


def normalised_grey(images: Tensor) -> Tensor:
    """Return grey images of one brightness and contrast, which a change of hue leaves as they are."""
    grey = images.amax(1, keepdim=True) + images.amin(1, keepdim=True)
    return F.layer_norm(grey, grey.shape[1:]).expand_as(images)


class Originals(NamedTuple):
    """Which draws are copies of which original row."""

    codes: Tensor  # of each draw's original, in the order of their first draws
    first: Tensor  # the first draw of each original that is no stray

    @classmethod
    def of(cls, codes: Codes, domains: Codes) -> "Originals":
        """Where originals have many draws, one with very few is a stray: a copy that went unrecognised."""
        first, sizes = np.unique(codes, return_index=True, return_counts=True)[1:]
        usual = pd.Series(sizes[codes]).groupby(domains).transform("median").to_numpy()
        return cls(torch.from_numpy(codes), torch.from_numpy(first[_STRAY * sizes >= usual[first]]))

    def means(self, draws: Batch) -> Batch:
        means = _means(draws.x, self.codes, int(self.codes.max()) + 1)
        return draws.take(self.first)._replace(x=means[self.codes[self.first]])

    def damping(self, x: Tensor) -> Tensor:
        """Return a map that shrinks the directions in which the draws of one original differ.

        Test images are not augmented, so a head that leans on those directions is shifted there.
        """
        jitter = x - _means(x, self.codes, int(self.codes.max()) + 1)[self.codes]
        variances, axes = torch.linalg.eigh(jitter.T @ jitter)
        shares = variances.clamp(min=0) / variances.mean().clamp(min=torch.finfo(x.dtype).tiny)
        return axes * (1 + _DAMPING * shares).rsqrt() @ axes.T


class Fingerprints(Resizable):
    """Groups draws by original, and then recognises new draws of those that it is told to ``remember``."""

    whitening: Tensor
    centres: Tensor
    threshold: Tensor
    known: Tensor
    known_cells: Tensor

    def __init__(self, n_classes: int, n_domains: int) -> None:
        super().__init__(**{name: torch.empty(0) for name in ("whitening", "centres", "threshold", "known")})
        self.n_classes, self.n_domains = n_classes, n_domains
        self.register_buffer("known_cells", torch.empty(0, dtype=torch.long))

    def group(self, draws: Batch) -> Originals:
        """Fit to the features of draws, on the CPU."""
        cells = self._cells(draws)
        self.centres = _means(draws.x, cells, self.n_classes * self.n_domains)
        self.whitening = _whitening(draws.x - self.centres[cells])
        fingerprints = self._fingerprints(draws)
        some = torch.arange(0, len(cells), 1 + len(cells) // _BLOCK)
        strangers = (fingerprints[some] @ fingerprints.T).masked_fill(cells[some, None] == cells, -1).amax(1)
        self.threshold = strangers.quantile(1 - _FALSE_MATCHES).clamp(min=0)
        within = np.zeros(len(cells), int)
        for cell in cells.unique():
            within[(cells == cell).numpy()] = _copies_joined(
                fingerprints[cells == cell], float(self.threshold)
            )
        return Originals.of(joint_codes(cells.numpy(), within), draws.d.numpy())

    def remember(self, originals: Batch) -> None:
        self.known, self.known_cells = self._fingerprints(originals), self._cells(originals)

    def recognise(self, draws: Batch) -> Tensor:
        """Return the number of each draw's remembered original, or −1."""
        likeness = self._fingerprints(draws) @ self.known.T
        best, original = likeness.masked_fill(self._cells(draws)[:, None] != self.known_cells, -1).max(1)
        return original.masked_fill(best < self.threshold, -1)

    def _cells(self, draws: Batch) -> Tensor:
        return cell_numbers(draws.y, draws.d, self.n_domains)

    def _fingerprints(self, draws: Batch) -> Tensor:
        return F.normalize((draws.x.to(self.centres) - self.centres[self._cells(draws)]) @ self.whitening)


def _means(x: Tensor, codes: Tensor, count: int) -> Tensor:
    sums = x.new_zeros(count, x.shape[1]).index_add_(0, codes, x)
    return sums / codes.bincount(minlength=count).clamp(min=1)[:, None]


def _whitening(centred: Tensor) -> Tensor:
    """Return the map from centred features to their leading components, all of one variance."""
    count = max(1, min(_COMPONENTS, len(centred) // _ROWS_PER_COMPONENT, centred.shape[1]))
    _, deviations, axes = randomized_svd(centred.numpy(), count, n_iter=2, random_state=0)
    kept = deviations > 1e-4 * deviations[0]
    return torch.from_numpy(axes[kept].T / deviations[kept]).to(centred)


def _copies_joined(fingerprints: Tensor, threshold: float) -> Codes:
    """Number the originals by linking close pairs. Average linkage splits chains of look-alikes."""
    nearest = [
        (block @ fingerprints.T).topk(min(_NEIGHBOURS, len(fingerprints)))
        for block in fingerprints.split(_BLOCK)
    ]
    likeness, others = (torch.cat(parts).numpy() for parts in zip(*nearest, strict=True))
    rows, ranks = np.nonzero(likeness >= threshold)
    links = coo_array(
        (np.ones(len(rows)), (rows, others[rows, ranks])), (len(fingerprints), len(fingerprints))
    )
    chains, parts = connected_components(links)[1], np.zeros(len(fingerprints), int)
    for chain in np.flatnonzero(np.bincount(chains) > 2):
        members = fingerprints[chains == chain]
        distances = (1 - members @ members.T).clamp(min=0).numpy()[~np.tri(len(members), dtype=bool)]
        parts[chains == chain] = fcluster(linkage(distances, "average"), 1 - _LOOSER * threshold, "distance")
    return joint_codes(chains, parts)
