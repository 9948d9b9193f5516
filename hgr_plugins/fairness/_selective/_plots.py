"""Pictures of selective classification, by group."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hgr_plugins._utils import Kinds, draw_legend, new_axes
from hgr_plugins.fairness._selective._curves import Decisions, coverage_curves

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CoverageDisplay:
    """Each group's accuracy and precision against coverage, from the table of ``coverage_curves``.

    After ``plot`` it has ``axes_`` and ``figure_``.

    Examples
    --------
    >>> from hgr_plugins.fairness import CoverageDisplay
    >>> y_true, proba, group = [1, 1, 0, 1], [0.9, 0.8, 0.7, 0.6], list("abab")
    >>> shown = CoverageDisplay.from_predictions(y_true, proba, sensitive_features=group)
    >>> [ax.get_ylabel() for ax in shown.axes_]
    ['Accuracy', 'Precision']
    """

    def __init__(self, curves: pd.DataFrame) -> None:
        self.curves = curves

    @classmethod
    def from_predictions(
        cls, y_true: Any, proba: ArrayLike, *, sensitive_features: Any, axes: Any = None, **options: Any
    ) -> "CoverageDisplay":
        """Draw from probabilities. Other keywords go to ``coverage_curves``."""
        curves = coverage_curves(y_true, proba, sensitive_features=sensitive_features, **options)
        return cls(curves).plot(axes)

    def plot(self, axes: Any = None, **style: Any) -> "CoverageDisplay":
        """Draw on a pair of axes, or on a new figure. Other keywords go to matplotlib's ``plot``."""
        self.axes_ = new_axes(2) if axes is None else axes
        self.figure_ = self.axes_[0].figure
        groups = dict(list(self.curves.groupby("group")))
        for ax, measure in zip(self.axes_, ("accuracy", "precision"), strict=True):
            lines = [ax.plot(curve["coverage"], curve[measure], **style)[0] for curve in groups.values()]
            ax.set(xlabel="Coverage", ylabel=measure.capitalize())
            draw_legend(ax, lines, list(groups))
        return self


class MarginDisplay:
    """Each group's distribution of margins, from a Series of them indexed by group.

    After ``plot`` it has ``ax_`` and ``figure_``.

    Examples
    --------
    >>> from hgr_plugins.fairness import MarginDisplay
    >>> y_true, proba, group = [1, 1, 0, 1], [0.9, 0.8, 0.7, 0.6], list("abab")
    >>> MarginDisplay.from_predictions(y_true, proba, sensitive_features=group).margins["a"].round(2).tolist()
    [1.1, -0.42]
    """

    def __init__(self, margins: pd.Series) -> None:
        self.margins = margins

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        proba: ArrayLike,
        *,
        sensitive_features: Any,
        labels: ArrayLike | None = None,
        sensitive_type: Kinds = None,
        ax: "Axes | None" = None,
    ) -> "MarginDisplay":
        """Draw from probabilities. The arguments are those of ``coverage_curves``."""
        rows = Decisions.read(y_true, proba, labels, sensitive_type, sensitive_features=sensitive_features)
        return cls(pd.Series(rows.margins, rows.groups)).plot(ax)

    def plot(self, ax: "Axes | None" = None, *, bins: int = 40, **style: Any) -> "MarginDisplay":
        """Draw on ``ax``, or on a new figure. Other keywords go to matplotlib's ``stairs``."""
        self.ax_ = new_axes(1) if ax is None else ax
        self.figure_ = self.ax_.figure
        edges = np.histogram_bin_edges(self.margins, bins)
        groups = dict(list(self.margins.groupby(level=0)))
        steps = [self.ax_.stairs(*np.histogram(one, edges, density=True), **style) for one in groups.values()]
        self.ax_.axvline(0, color="grey", linewidth=0.5)
        self.ax_.set(xlabel="Margin (negative where wrong)", ylabel="Density")
        draw_legend(self.ax_, steps, list(groups))
        return self
