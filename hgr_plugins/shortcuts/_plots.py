"""A picture of a shortcut: how often its cue goes with each class, and the rows that show what it is."""

import math
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from hgr_plugins._input.columns import as_array, check_lengths
from hgr_plugins._input.sample import read_sample
from hgr_plugins._utils import check_count, new_axes
from hgr_plugins.shortcuts._classifier import ShortcutFreeClassifier
from hgr_plugins.shortcuts._finder import ShortcutResult

# What fits in a figure: values of the cue with examples, ticks on an axis, printed rates, and a line of text.
_MAX_STRIPS, _MAX_TICKS, _MAX_NUMBERS, _CHARACTERS = 10, 40, 120, 90
_AS_TYPED: dict[str, Any] = {"parse_math": False, "fontsize": 9}


class ShortcutDisplay:
    """The cue's rates in each class × domain cell, beside the rows at its ends and its counter-examples.

    A row's margin for a value is that value's score less the best other. The ends are the rows of largest
    margin. The counter-examples are those of each class with the lowest margin for its commonest value.

    Parameters
    ----------
    rates : DataFrame of shape (cells, values)
        As in the result of ``find_shortcut``.
    rows : DataFrame
        The rows to show, indexed by their position in X, with the columns ``heading``, ``class``, ``cue`` and
        ``example``.

    Attributes
    ----------
    axes_, figure_
        The matplotlib objects, after ``plot``.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.shortcuts import ShortcutDisplay, find_shortcut
    >>> random, y, site = np.random.default_rng(0), np.arange(800) % 2, np.repeat(["a", "b"], 400)
    >>> cue = y ^ (random.random(800) < np.where(site == "a", 0.05, 0.25))
    >>> X, texts = random.normal(size=(800, 2)) + np.c_[2 * y, 6 * cue], np.where(cue, "sea", "land")
    >>> shown = ShortcutDisplay.from_shortcut(find_shortcut(X, y, domains=site), X, y, examples=texts)
    >>> shown.rows.groupby("heading")["example"].agg(set).map(sorted).to_dict()
    {'Counter-examples': ['land', 'sea'], 'Cue 0': ['land'], 'Cue 1': ['sea']}
    """

    def __init__(self, rates: pd.DataFrame, rows: pd.DataFrame) -> None:
        self.rates = rates
        self.rows = rows

    @classmethod
    def from_shortcut(
        cls,
        shortcut: ShortcutResult,
        X: Any,
        y: Any,
        *,
        examples: Any = None,
        n_rows: int = 6,
        axes: Any = None,
    ) -> "ShortcutDisplay":
        """Draw the result of ``find_shortcut``, with ``n_rows`` of X under each heading.

        X and y may be the searched rows or new ones. ``examples`` holds a text, an image or the ``Path`` of
        one for each row; only those shown are read. Without it, rows go by their position.
        """
        check_count(n_rows, "n_rows", 1)
        rates = shortcut.rates
        if rates.shape[1] < 2:
            raise ValueError(f"There is no cue to show: the shortcut's status is {shortcut.status!r}.")
        sample = read_sample({"X": X, "y": y})
        check_lengths(X=sample.X, examples=examples)
        scores, usual = shortcut.score_rows(sample.X), rates.groupby(level="class").mean()
        if ((classes := usual.index.get_indexer(sample.y.tolist())) < 0).any():
            raise ValueError(f"y has a class that the search did not see: {sample.y[classes.argmin()]!r}.")
        values, (second, best) = scores.argmax(axis=1), np.sort(scores, axis=1)[:, -2:].T
        table = pd.DataFrame({"class": sample.y, "cue": rates.columns[values]})
        ends = np.argsort(second - best)
        commonest = np.sort(np.argsort(-rates.mean().to_numpy())[:_MAX_STRIPS])
        strips = [(f"Cue {rates.columns[value]}", ends[values[ends] == value]) for value in commonest]
        against = best - scores[np.arange(len(scores)), usual.to_numpy().argmax(axis=1)[classes]]
        ranks = pd.Series(-against).groupby(classes).rank(method="first")[against > 0]
        strips.append(("Counter-examples", ranks.sort_values(kind="stable").index))
        rows = pd.concat([table.iloc[shown[:n_rows]].assign(heading=heading) for heading, shown in strips])
        source = getattr(examples, "iloc", examples)
        rows["example"] = pd.Series(
            [f"row {at}" if examples is None else source[at] for at in rows.index.tolist()], dtype=object
        ).to_numpy()
        return cls(rates, rows).plot(axes)

    @classmethod
    def from_estimator(
        cls, estimator: ShortcutFreeClassifier, X: Any, y: Any, **options: Any
    ) -> "ShortcutDisplay":
        """Draw the cue that a fitted classifier removed. Other keywords go to ``from_shortcut``."""
        check_is_fitted(estimator, "shortcut_")
        return cls.from_shortcut(estimator.shortcut_, X, y, **options)

    def plot(self, axes: Any = None) -> "ShortcutDisplay":
        """Draw on a pair of axes, or on a new figure."""
        strips = [strip for _, strip in self.rows.groupby("heading", sort=False)]
        pictured = not isinstance(self.rows["example"].iloc[0], str)
        self.axes_ = new_axes(2) if axes is None else axes
        self.figure_ = self.axes_[0].figure
        if axes is None:
            height = 1.5 * len(strips) if pictured else 0.2 * (len(strips) + len(self.rows))
            self.figure_.set_size_inches(12, max(4, height, 0.2 * min(len(self.rates), _MAX_TICKS)))
            self.axes_[0].get_gridspec().set_width_ratios([1, 2 if self.rates.shape[1] < 7 else 1.5])
        _draw_rates(self.axes_[0], self.rates)
        self.axes_[1].set_axis_off()
        (_draw_images if pictured else _draw_texts)(self.axes_[1], strips)
        return self


def _draw_rates(ax: Any, rates: pd.DataFrame) -> None:
    ax.imshow(rates, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    cells = [f"{label}, {domain}" for label, domain in rates.index]
    for axis, names in ((ax.xaxis, [str(value) for value in rates.columns]), (ax.yaxis, cells)):
        step = math.ceil(len(names) / _MAX_TICKS)
        axis.set_ticks(range(0, len(names), step), names[::step], **_AS_TYPED)
    ax.set(xlabel="Cue", ylabel="Class, domain", title="Share of the cell's rows")
    if rates.size <= _MAX_NUMBERS:
        for (row, column), rate in np.ndenumerate(rates.to_numpy()):
            ax.text(column, row, f"{rate:.0%}", ha="center", va="center", color="w" if rate > 0.6 else "k")


def _draw_texts(ax: Any, strips: list[pd.DataFrame]) -> None:
    lines = []
    for strip in strips:
        lines.append((strip["heading"].iloc[0], "bold"))
        for label, cue, text in strip[["class", "cue", "example"]].to_numpy():
            line = " ".join(f"[{label}, cue {cue}] {text}".split())
            lines.append((line if len(line) <= _CHARACTERS else line[:_CHARACTERS] + "…", "normal"))
    for number, (line, weight) in enumerate(lines):
        top = 1 - number / len(lines)
        ax.text(0, top, line, va="top", weight=weight, transform=ax.transAxes, clip_on=True, **_AS_TYPED)


def _draw_images(ax: Any, strips: list[pd.DataFrame]) -> None:
    width, height = 1 / max(map(len, strips)), 1 / len(strips)
    for number, strip in enumerate(strips):
        top = 1 - number * height
        heading = strip["heading"].iloc[0]
        ax.text(0, top, heading, va="top", weight="bold", transform=ax.transAxes, **_AS_TYPED)
        for column, (label, cue, image) in enumerate(strip[["class", "cue", "example"]].to_numpy()):
            tile = ax.inset_axes([column * width, top - 0.84 * height, 0.95 * width, 0.7 * height])
            tile.imshow(_pixels(image), cmap="gray")
            tile.set(xticks=[], yticks=[])
            tile.set_xlabel(f"{label}, cue {cue}", labelpad=1, **_AS_TYPED)


def _pixels(image: Any) -> np.ndarray:
    """Return channels last, in a range that matplotlib shows whole."""
    from PIL import Image  # comes with matplotlib, and is as slow to import

    from hgr_plugins._utils.images import as_rgb, open_image

    if isinstance(image, PurePath):
        image = open_image(Path(image))
    elif isinstance(image, Image.Image):
        image = as_rgb(image)
    pixels = np.asarray(as_array(image))
    if pixels.ndim == 3 and pixels.shape[-1] not in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise ValueError(f"examples must hold texts or images, but one has shape {np.shape(image)}.")
    if pixels.dtype != np.uint8 and (pixels.min() < 0 or pixels.max() > 1):
        pixels = (pixels - pixels.min()) / max(np.ptp(pixels), 1e-12)
    return pixels
