"""A picture of how much each source knows about the target."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hgr_plugins._utils import new_axes
from hgr_plugins.transfer._classifier import MCWClassifier

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SourceRankingDisplay:
    """One bar for each source, best at the top. Sources that are not kept are pale.

    ``ranking`` is the ``ranking_`` of an ``MCWClassifier``. After ``plot`` it has ``bars_``, ``ax_`` and
    ``figure_``.

    Examples
    --------
    >>> import numpy as np
    >>> random, y = np.random.default_rng(0), np.arange(20) % 2
    >>> noise = random.normal(size=(2, 20, 8))
    >>> features = {"noise": noise[0], "good": noise[1] + 2 * y[:, None]}
    >>> from hgr_plugins.transfer import MCWClassifier, SourceRankingDisplay
    >>> shown = SourceRankingDisplay.from_estimator(MCWClassifier().fit(features, y))
    >>> [label.get_text() for label in shown.ax_.get_yticklabels()]
    ['good', 'noise']
    """

    def __init__(self, ranking: pd.DataFrame) -> None:
        self.ranking = ranking

    @classmethod
    def from_estimator(
        cls, estimator: MCWClassifier, *, ax: "Axes | None" = None, **style: Any
    ) -> "SourceRankingDisplay":
        """Draw a fitted classifier's ranking."""
        check_is_fitted(estimator, "ranking_")
        return cls(estimator.ranking_).plot(ax, **style)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "SourceRankingDisplay":
        """Draw on ``ax``, or on a new figure. Other keywords go to matplotlib's ``barh``."""
        self.ax_ = new_axes(1) if ax is None else ax
        self.figure_ = self.ax_.figure
        positions = range(len(self.ranking), 0, -1)
        self.bars_ = self.ax_.barh(positions, self.ranking["score"], **style)
        for bar, kept in zip(self.bars_, self.ranking["kept"], strict=True):
            if not kept:
                bar.set_alpha(0.3)
        self.ax_.set_yticks(positions, [str(name) for name in self.ranking.index], parse_math=False)
        self.ax_.set(xlabel="Squared correlations beyond chance", ylabel="Source")
        return self
