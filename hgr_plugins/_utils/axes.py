"""Figures and legends for the Display classes."""

import re
from collections.abc import Sequence
from typing import Any

_UNLABELLED = re.compile(r"(_child\d+|_nolegend_)?")


def new_axes(n_columns: int) -> Any:
    import matplotlib.pyplot as plt  # slow to import, and most programs never draw

    return plt.subplots(1, n_columns, figsize=(4 * n_columns + 2, 4), layout="constrained")[1]


def draw_legend(
    ax: Any, handles: Sequence[Any] | None = None, names: Sequence[str] = (), **style: Any
) -> None:
    """Show names as they were typed. matplotlib hides one that starts with ``_``, and reads ``$`` as maths.

    By default, the legend has all the lines and marks that were given a label.
    """
    if handles is None:
        handles = [one for one in (*ax.lines, *ax.collections) if not _UNLABELLED.fullmatch(one.get_label())]
        names = [one.get_label() for one in handles]
    for text, name in zip(ax.legend(handles, [""] * len(handles), **style).get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
