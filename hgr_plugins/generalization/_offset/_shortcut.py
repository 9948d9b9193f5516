"""The offset: each domain's prediction of the class from the critic's leading modes alone."""

from collections.abc import Sequence

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn import functional as F

from hgr_plugins._torch.state import Stateful
from hgr_plugins.generalization._learner import Batch
from hgr_plugins.generalization._offset._critic import Critic, fit_in_memory, pick
from hgr_plugins.generalization._offset._extractors import make_extractor

# Rules of thumb. Doubling _SIGNIFICANT lost a cue, and with it 55 points. Halved or doubled, the others moved
# accuracy by a point at most.
_MIN_ROWS = 32
_SIGNIFICANT = 2.5  # standard errors
_WEAKEST_MODE = 0.25  # as a share of the strongest mode's standard deviation
_OFFSET_WIDTH, _MAX_LEVELS, _CLUSTERED_ROWS = 32, 24, 4096
_ROUNDING_LOSS = 0.05  # the share of the offset's information about the class that rounding may lose


class Shortcut(Stateful):
    """Maps features to logits of shape (rows, domains, classes). It never sees a row's class."""

    means: Tensor
    scales: Tensor
    centre: Tensor
    modes: Tensor
    levels: Tensor
    _saved = ("n_levels",)

    def __init__(self, shape: Sequence[int], n_classes: int, n_domains: int, width: int) -> None:
        super().__init__()
        self.extractor = make_extractor(shape)
        self.sizes = (self.extractor.n_outputs, n_classes, n_domains, width)
        self.critic = Critic(*self.sizes)
        self.offset = nn.Sequential(
            nn.Linear(width, _OFFSET_WIDTH),
            nn.Tanh(),
            nn.Linear(_OFFSET_WIDTH, n_domains * n_classes),
            nn.Unflatten(1, (n_domains, n_classes)),
        )
        # Sized for the most that can be found, so that any checkpoint loads into a new instance.
        self.register_buffer("means", torch.zeros(self.extractor.n_outputs))
        self.register_buffer("scales", torch.ones(self.extractor.n_outputs))
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("modes", torch.zeros(width, width))
        self.register_buffer("levels", torch.zeros(min(2 * n_classes, _MAX_LEVELS), width))
        self.n_levels = 0

    def offsets(self, features: Tensor) -> Tensor:
        return self.offset(self._rounded(self._scores(self._scaled(features))))

    def cues(self, features: Tensor) -> Tensor:
        """Return the level that each row shows, or without levels the side of the leading mode."""
        scores = self._scores(self._scaled(features))
        if self.n_levels:
            return self._nearest_level(scores)
        leading = int(self.modes.any(0).sum()) - 1  # the modes are in ascending order
        return (scores[:, leading] > 0).long()

    def fit(self, fitting: Batch, validation: Batch, copy_ids: Tensor) -> str:
        """Search the rows' features for a shortcut. It is "found" if the validation rows confirm one.

        Validation rows with the same number in ``copy_ids`` may be copies of one another.
        """
        if min(len(fitting.y), len(validation.y)) < _MIN_ROWS:
            return "not searched"
        scales = self.extractor.scales(fitting.x.std(0))
        self.means.copy_(fitting.x.mean(0))
        self.scales.copy_(scales.where(scales > 0, 1))
        fitting, validation = (rows._replace(x=self._scaled(rows.x)) for rows in (fitting, validation))
        self.critic.fit(fitting, validation)
        additive = Critic(*self.sizes, interacts=False).to(self.means).fit(fitting, validation)
        if not self._confirmed(additive, validation, copy_ids):
            return "none"
        with torch.no_grad():
            self._find_modes(fitting.x)
            fitting, validation = (rows._replace(x=self._scores(rows.x)) for rows in (fitting, validation))
        fit_in_memory(self.offset, self._offset_loss, fitting, validation)
        if self._find_levels(fitting, validation):
            fit_in_memory(self.offset, self._offset_loss, fitting, validation)
        return "found"

    def _scaled(self, features: Tensor) -> Tensor:
        return (features - self.means) / self.scales

    def _scores(self, x: Tensor) -> Tensor:
        return (self.critic.features(x) - self.centre) @ self.modes

    def _nearest_level(self, scores: Tensor) -> Tensor:
        return (scores[:, None] - self.levels[: self.n_levels]).square().sum(2).argmin(1)

    def _rounded(self, scores: Tensor) -> Tensor:
        return self.levels[self._nearest_level(scores)] if self.n_levels else scores

    def _offset_loss(self, rows: Batch) -> Tensor:
        return F.cross_entropy(pick(self.offset(self._rounded(rows.x)), rows.d), rows.y)

    @torch.no_grad()
    def _confirmed(self, additive: Critic, validation: Batch, copy_ids: Tensor) -> bool:
        """The interaction must raise the soft-HGR, and pass a score test against the critic without it."""
        features = self.critic.features(validation.x)
        interaction = pick(self.critic.interaction(features - features.mean(0)), validation.y)
        residual = F.one_hot(validation.d, interaction.shape[1]) - additive.posterior(validation)
        scores = residual.new_zeros(len(copy_ids)).index_add_(0, copy_ids, (interaction * residual).sum(1))
        significant = scores.sum() > _SIGNIFICANT * scores.norm()
        return bool(self.critic(validation) > additive(validation) and significant)

    def _find_modes(self, x: Tensor) -> None:
        """Keep the interaction's leading principal components, each with unit variance."""
        features = self.critic.features(x)
        self.centre.copy_(features.mean(0))
        loadings = self.critic.interaction(torch.eye(len(self.centre)).to(x)).flatten(1)
        variances, directions = torch.linalg.eigh(loadings.T @ features.T.cov() @ loadings)
        kept = variances > _WEAKEST_MODE**2 * variances[-1]
        self.modes[:, : int(kept.sum())] = loadings @ directions[:, kept] / variances[kept].sqrt()

    @torch.no_grad()
    def _find_levels(self, fitting: Batch, validation: Batch) -> bool:
        """Round the modes to the fewest levels that keep nearly all that they say about the class, if any do.

        A mode is a noisy reading of the shortcut, and its noise holds a little of the real signal. The offset
        would take that away from the network.
        """
        loss = self._offset_loss(validation)
        information = torch.special.entr(validation.y.bincount() / len(validation.y)).sum() - loss
        points = fitting.x[:_CLUSTERED_ROWS].cpu()
        for n_levels in range(2, min(len(self.levels), len(points.unique(dim=0))) + 1):
            clusters = KMeans(n_levels, n_init=3, random_state=0).fit(points.numpy())
            self.levels[:n_levels] = torch.from_numpy(clusters.cluster_centers_)
            self.n_levels = n_levels
            if self._offset_loss(validation) - loss < _ROUNDING_LOSS * information:
                return True
        self.n_levels = 0
        return False
