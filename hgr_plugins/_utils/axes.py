"""New figures for the Display classes."""

from typing import Any


def new_axes(n_columns: int) -> Any:
    import matplotlib.pyplot as plt  # slow to import, and most programs never draw

    return plt.subplots(1, n_columns, figsize=(4 * n_columns + 2, 4), layout="constrained")[1]
