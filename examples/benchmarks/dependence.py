"""``maximal_correlation`` where the truth is known: its estimate, its interval and its test."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins import maximal_correlation


def designs(random: np.random.Generator, n: int) -> Iterator[tuple[str, float, Any, Any, Any]]:
    """Yield a name, the true correlation, x, y, and what is given."""
    a, b, c = random.normal(size=(3, n))
    for rho in (0.2, -0.5, 0.9):
        yield f"Gaussian, ρ = {rho}", abs(rho), a, rho * a + np.sqrt(1 - rho**2) * b, None
    yield "y = x²", 1, a, a**2, None
    yield "y = cos 3x", 1, a, np.cos(3 * a), None
    yield "A Gaussian and its sign", 1, a, np.where(a > 0, "up", "down"), None
    vector = random.normal(size=(n, 5))
    yield "Five Gaussians, ρ = 0.6", 0.6, vector, 0.6 * vector.sum(axis=1) / np.sqrt(5) + 0.8 * b, None
    yield "Partial ρ = 0.5", 0.5, c + a, c + 0.5 * a + np.sqrt(0.75) * b, c

    yield "Independent Gaussians", 0, a, b, None
    yield "Independent Cauchy and count", 0, a / c, random.poisson(2, n), None
    many, few = (random.integers(k, size=n).astype(str) for k in (200, 10))
    yield "Independent, 200 × 10 categories", 0, many, few, None
    yield "Independent vector and Gaussian", 0, vector, b, None
    yield "Independent given a Gaussian", 0, np.sin(2 * c) + a / 2, c**2 + b / 2, c
    level = random.integers(4, size=n)
    yield "Independent given a category", 0, level + a, level + b > 1.5, level


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=200)
    options = parser.parse_args()
    rows = []
    for seed in range(options.repeats):
        for name, truth, x, y, given in designs(np.random.default_rng(seed), options.rows):
            result = maximal_correlation(x, y, given=given)
            low, high = result.confidence_interval()
            rows.append([name, truth, result.statistic, low <= truth <= high, result.pvalue < 0.05])
    table = pd.DataFrame(rows, columns=["case", "truth", "estimate", "covered", "rejected"])
    summary = table.groupby(["case", "truth"], sort=False).agg(
        mean=("estimate", "mean"),
        sd=("estimate", "std"),
        covered=("covered", "mean"),
        rejected=("rejected", "mean"),
    )
    print(summary.reset_index().to_markdown(index=False, floatfmt=".3f"))


if __name__ == "__main__":
    main()
