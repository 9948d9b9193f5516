"""Pictures of a frontier and of maximal correlation functions, after scikit-learn's Display classes."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score

from hgr_plugins._input.columns import as_column, is_time
from hgr_plugins._input.sample import Sample, read_sample
from hgr_plugins._input.variable import read_variables
from hgr_plugins._utils import Kinds, draw_legend, ignoring_warnings, new_axes
from hgr_plugins.core import ModalDecomposition, maximal_correlation
from hgr_plugins.exceptions import FairnessWarning
from hgr_plugins.fairness._classifier import FairClassifier
from hgr_plugins.fairness._metrics._gaps import fairness_distance, fairness_gap, fairness_gap_interval
from hgr_plugins.fairness._policy._policy import DEFAULT_MAX_GAP
from hgr_plugins.fairness._regressor import FairRegressor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_TICKS = 30  # labels under a bar chart


def _measures(estimator: Any, sample: Sample, predicted: np.ndarray) -> dict[str, float]:
    """Return the gap as the estimator counts it, and the accuracy or the squared error."""
    assert sample.attribute
    y = sample.y
    shared = ("criterion", "n_bins", "pos_label", "intersections", "min_group_size")
    options = {name: getattr(estimator, name) for name in shared if hasattr(estimator, name)}
    options |= {"sensitive_features": sample.attribute.frame, "sensitive_type": sample.attribute.kinds}
    options["sample_weight"] = sample.weights
    if isinstance(estimator, FairRegressor):
        del options["pos_label"]
        mse = np.average((estimator._as_numbers(y) - predicted) ** 2, weights=sample.weights)
        return {"gap": fairness_distance(y, predicted, **options), "mse": mse}
    low, high = fairness_gap_interval(y, predicted, **options)
    gaps = {"gap": fairness_gap(y, predicted, **options), "gap_low": low, "gap_high": high}
    return gaps | {"accuracy": accuracy_score(y, predicted, sample_weight=sample.weights)}


@dataclass(eq=False, repr=False)
class FrontierDisplay:
    """Accuracy against gap. Make one with ``from_estimator``, or from a table.

    Parameters
    ----------
    frontier : DataFrame
        With the columns ``gap`` and ``accuracy``. ``gap_low`` and ``gap_high``, and the same for accuracy,
        are drawn as bars where present. A regressor's has ``mse``, and may have ``hgr`` in place of the gap.
    criterion, name : str, optional
        For the axis and the legend.

    Attributes
    ----------
    line_, ax_, figure_
        The matplotlib objects, after ``plot``.

    Examples
    --------
    >>> import pandas as pd
    >>> from hgr_plugins.fairness import FrontierDisplay
    >>> frontier = pd.DataFrame({"gap": [0.02, 0.1, 0.17], "accuracy": [0.85, 0.86, 0.87]})
    >>> FrontierDisplay(frontier, criterion="independence").plot().ax_.get_xlabel()
    'Independence gap'
    """

    frontier: pd.DataFrame
    _: KW_ONLY
    criterion: str | None = None
    name: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: FairClassifier | FairRegressor,
        X: Any = None,
        y: Any = None,
        *,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: "Axes | None" = None,
        **style: Any,
    ) -> "FrontierDisplay":
        """Draw a fitted estimator's ``frontier_``, or measure the same rules on the rows given."""
        frontier = estimator.frontier_
        if frontier.empty:
            raise ValueError("estimator was fitted on one group only, so it has no frontier.")
        arguments = {"X": X, "y": y, "sensitive_features": sensitive_features}
        if any(value is not None for value in arguments.values()):
            if any(value is None for value in arguments.values()):
                raise ValueError("Give X, y and sensitive_features together, or none of them.")
            sample = read_sample(arguments | {"sample_weight": sample_weight}, estimator.sensitive_type)
            rows = []
            for setting in frontier.iloc[:, :1].to_dict("records"):
                is_own = setting == {"max_gap": DEFAULT_MAX_GAP} and estimator.max_gap is None
                # A frontier is meant to run to bounds that are too tight to use.
                with ignoring_warnings(FairnessWarning):
                    predicted = (estimator if is_own else estimator.at(**setting)).predict(X)[sample.kept]
                    rows.append(setting | _measures(estimator, sample, predicted))
            frontier = pd.DataFrame(rows)
        return cls(frontier, criterion=getattr(estimator, "criterion", None), name=name).plot(ax, **style)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "FrontierDisplay":
        """Draw on ``ax``, or on a new figure. Other keywords go to matplotlib's ``plot``."""
        up = "mse" if "mse" in self.frontier else "accuracy"
        has_only_gap = "gap" in self.frontier and "hgr" not in self.frontier
        across = "gap" if up == "accuracy" or has_only_gap else "hgr"
        if missing := {across, up} - set(self.frontier.columns):
            raise ValueError(f"frontier lacks the columns {sorted(missing)}.")
        self.ax_ = new_axes(1) if ax is None else ax
        self.figure_ = self.ax_.figure
        table = self.frontier
        style = {"marker": "o", "markersize": 4, "label": self.name, **style}
        self.line_ = self.ax_.plot(table[across], table[up], **style)[0]
        bars: dict[str, Any] = {"color": self.line_.get_color(), "alpha": 0.3, "linewidth": 1}
        if {"gap_low", "gap_high"} <= set(table.columns):
            self.ax_.hlines(table[up], table["gap_low"], table["gap_high"], **bars)
        if {f"{up}_low", f"{up}_high"} <= set(table.columns):
            self.ax_.vlines(table[across], table[f"{up}_low"], table[f"{up}_high"], **bars)
        label = "Gap" if across == "gap" else "HGR"
        if self.criterion:
            label = f"{self.criterion.replace('_', ' ').capitalize()} {across.replace('hgr', 'HGR')}"
        self.ax_.set_xlabel(label)
        self.ax_.set_ylabel("Mean squared error" if up == "mse" else "Accuracy")
        if style["label"]:
            draw_legend(self.ax_)
        return self


@dataclass(eq=False, repr=False)
class CorrelationFunctionsDisplay:
    """The functions f(x) and g(y) that carry the maximal correlation, side by side.

    Parameters
    ----------
    f, g : Series
        Each function's values, indexed by the variable. A float index gives a curve, and any other bars.
    correlation : float, optional
        For the title.

    Attributes
    ----------
    axes_, figure_
        The matplotlib objects, after ``plot``.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.fairness import CorrelationFunctionsDisplay
    >>> x = np.linspace(-1, 1, 500)
    >>> shown = CorrelationFunctionsDisplay.from_data(x, x**2 > 0.25)  # f is alike at both ends
    >>> round(shown.correlation, 1), len(shown.f), len(shown.g)
    (1.0, 500, 2)
    """

    f: pd.Series
    g: pd.Series
    correlation: float | None = field(default=None, kw_only=True)

    @classmethod
    def from_data(
        cls, x: Any, y: Any, *, x_type: Kinds = None, y_type: Kinds = None, axes: Any = None, **style: Any
    ) -> "CorrelationFunctionsDisplay":
        """Draw the functions that ``maximal_correlation`` finds for two single variables."""
        first, second = variables = read_variables((x, x_type), (y, y_type), (None, None))[0]
        for variable in variables:
            as_column(variable.frame, variable.name, allow_missing=True)
        result = maximal_correlation(first.frame, second.frame, x_type=first.kinds, y_type=second.kinds)
        functions = []
        for variable, scores in zip(variables, (result.x_scores, result.y_scores), strict=True):
            ((column, continuous),) = variable.columns()
            values = column.astype(float) if continuous and not is_time(column) else column
            functions.append(pd.Series(scores).groupby(values, observed=True, dropna=False).mean())
        return cls(*functions, correlation=result.statistic).plot(axes, **style)

    @classmethod
    def from_estimator(
        cls, estimator: ModalDecomposition, *, component: int = 0, axes: Any = None, **style: Any
    ) -> "CorrelationFunctionsDisplay":
        """Draw one mode of a fitted ``ModalDecomposition``."""
        if component not in range(len(estimator.correlations_)):
            raise ValueError(f"component must be below {len(estimator.correlations_)}; got {component!r}.")
        functions = estimator.x_functions_[component], estimator.y_functions_[component]
        return cls(*functions, correlation=estimator.correlations_[component]).plot(axes, **style)

    def plot(self, axes: Any = None, **style: Any) -> "CorrelationFunctionsDisplay":
        """Draw on a pair of axes, or on a new figure. Other keywords go to matplotlib."""
        self.axes_ = new_axes(2) if axes is None else axes
        self.figure_ = self.axes_[0].figure
        for ax, function, symbol, variable in zip(self.axes_, (self.f, self.g), "fg", "xy", strict=True):
            if function.index.dtype.kind in "fM":
                ax.plot(function.index, function.to_numpy(), **style)
                for level in function[function.index.isna()]:
                    ax.axhline(level, color="grey", linestyle=":", label="Missing")
                    draw_legend(ax)
            else:
                positions = np.arange(len(function))
                ax.bar(positions, function.to_numpy(), **style)
                step = int(np.ceil(len(function) / _MAX_TICKS))
                labels = [str(label) for label in function.index[::step]]
                tilt = {"rotation": 60, "ha": "right"} if sum(map(len, labels)) > 40 else {}
                ax.set_xticks(positions[::step], labels, parse_math=False, **tilt)
            names = ", ".join(name for name in function.index.names if isinstance(name, str))
            ax.set_xlabel(names or variable, parse_math=False)
            ax.set_ylabel(f"{symbol}({variable})")
        if self.correlation is not None:
            self.axes_[0].set_title(f"Correlation {self.correlation:.3f}", loc="left")
        return self
