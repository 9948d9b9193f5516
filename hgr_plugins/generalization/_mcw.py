"""MCW as a learner: a frozen featuriser, and a head for new domains from running sums."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hgr_plugins._torch.state import Resizable
from hgr_plugins.generalization._head import SolvedHead
from hgr_plugins.generalization._learner import BaseLearner, Batch, Minibatches
from hgr_plugins.generalization._offset import input_keys
from hgr_plugins.transfer import MAX_SIDE, Summary, cell_numbers, domain_head, looks_like_counts, unit_roots

_PENDING_ROWS = 2048  # added to the sums at once, which takes little longer than adding one batch


class _CellSums(Resizable):
    """A ``Summary`` of the class × domain cells as buffers, beside each cell's number of different rows."""

    counts: Tensor
    distinct: Tensor
    means: Tensor
    scatter: Tensor

    def __init__(self, n_cells: int) -> None:
        counters = {name: torch.zeros(n_cells, dtype=torch.long) for name in ("counts", "distinct")}
        super().__init__(means=torch.empty(0), scatter=torch.empty(0), **counters)

    def summary(self) -> Summary:
        means, scatter = (part.cpu().double().numpy() for part in (self.means, self.scatter))
        return Summary(self.counts.cpu().numpy(), means, scatter, square=True)

    def add(self, features: np.ndarray, cells: np.ndarray, distinct: list[int]) -> None:
        n_cells, width = len(self.counts), features.shape[1]
        if not len(self.means):
            self.means = self.means.new_zeros(n_cells, width)
            self.scatter = self.means.new_zeros(width, width)
        total = self.summary() + Summary.of(features, cells, n_cells)
        for name, value in {"counts": total.counts, "means": total.means, "scatter": total.spread}.items():
            getattr(self, name).copy_(torch.from_numpy(value))
        # After a checkpoint is loaded, the rows are met anew.
        self.distinct = self.distinct.maximum(self.distinct.new_tensor(distinct))


class MCWLearner(BaseLearner):
    """Classify the features of a frozen network by the rule of ``MCWClassifier.fit`` with ``domains``.

    Nothing is trained. Each batch joins running sums, and the head is solved when it is next needed.

    Parameters
    ----------
    featurizer : torch.nn.Module
        It gives at most 10,000 features, and stays in evaluation mode.
    n_classes, n_domains : int
        The numbers of classes and of training domains.

    Examples
    --------
    >>> import torch
    >>> _ = torch.manual_seed(0)
    >>> def batch(shift):  # both columns show the class, but the second moves from one domain to the next
    ...     y = torch.randint(2, (500,))
    ...     return torch.randn(500, 2) + 3 * y[:, None] + torch.tensor([0, shift]), y
    >>> from hgr_plugins.generalization import MCWLearner
    >>> learner = MCWLearner(torch.nn.Identity(), n_classes=2, n_domains=2)
    >>> log = learner.update([batch(-4), batch(4)])  # an (x, y) batch from each domain
    >>> x, y = batch(8)
    >>> bool((learner(x).argmax(1) == y).float().mean() > 0.85)
    True
    """

    def __init__(self, featurizer: nn.Module, *, n_classes: int, n_domains: int) -> None:
        super().__init__(n_classes, n_domains)
        self.featurizer = featurizer.requires_grad_(False)
        self.featurizer.train(False)
        self.head, self.sums = SolvedHead(), _CellSums(n_classes * n_domains)
        self._keys: list[set[int]] = [set() for _ in range(n_classes * n_domains)]
        self._pending: list[Batch] = []
        self._solved = True

    def train(self, mode: bool = True) -> "MCWLearner":
        return self

    @torch.no_grad()
    def update(self, minibatches: Minibatches) -> dict[str, float]:
        """Add an ``(x, y)`` batch from each domain, always in the same order. Count the distinct rows."""
        rows = self._checked(minibatches)
        features = self.featurizer(rows.x)
        if features.shape[1] > MAX_SIDE:
            raise ValueError(
                f"featurizer gives {features.shape[1]:,} features, and the limit is {MAX_SIDE:,}."
            )
        self._pending.append(added := rows._replace(x=features).to("cpu"))
        for cell, key in zip(self._cells(added).tolist(), input_keys(rows.x), strict=True):
            self._keys[cell].add(key)
        self._solved = False
        if sum(len(one.y) for one in self._pending) >= _PENDING_ROWS:
            self._add_pending()
        return {"distinct_rows": float(sum(map(len, self._keys)))}

    def _logits(self, x: Tensor) -> Tensor:
        self._solve()
        if not self.head.fitted:
            raise ValueError("MCW has no rows yet, so it cannot predict. Call update first.")
        return self.head(self.featurizer(x))

    def _save_to_state_dict(self, *arguments: Any) -> None:
        self._solve()
        super()._save_to_state_dict(*arguments)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        self._pending, self._solved = [], True
        super()._load_from_state_dict(*arguments)

    def _cells(self, rows: Batch) -> Tensor:
        return cell_numbers(rows.y, rows.d, self.n_domains)

    def _add_pending(self) -> None:
        rows, self._pending = Batch.join(self._pending), []
        if not len(self.sums.means):  # the sums fix the choice, so the first rows make it
            self.head.rooted = int(looks_like_counts(rows.x))
        features = rows.x.double().numpy()
        features = unit_roots(features) if self.head.rooted else features
        self.sums.add(features, self._cells(rows).numpy(), list(map(len, self._keys)))

    def _solve(self) -> None:
        if self._pending:
            self._add_pending()
        if not self._solved:
            weights = domain_head(self.sums.summary(), self.n_domains, self.sums.distinct.cpu().numpy())
            self.head.set(weights, bool(self.head.rooted))
            self._solved = True
