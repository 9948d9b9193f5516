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

    yield "Independent Gaussians", 0, a, b, None
    yield "Independent Cauchy and count", 0, a / c, random.poisson(2, n), None
    many, few = (random.integers(k, size=n).astype(str) for k in (200, 10))
    yield "Independent, 200 × 10 categories", 0, many, few, None
    yield "Independent vector and Gaussian", 0, vector, b, None
    yield "Independent given a Gaussian", 0, np.sin(2 * c) + a / 2, c**2 + b / 2, c
    level = random.integers(4, size=n)
    yield "Independent given a category", 0, level + a, level + b > 1.5, level


def conditional(random: np.random.Generator, n: int) -> Iterator[tuple[str, float, Any, Any, Any]]:
    """Yield the same with a continuous condition."""
    a, b, c, d = random.normal(size=(4, n))
    u = random.uniform(-1, 1, n)

    def near(rho: Any) -> np.ndarray:
        return rho * a + np.sqrt(1 - rho**2) * b

    for rho in (0.2, 0.5, 0.9):
        yield f"Partial ρ = {rho}", rho, c + a, c + near(rho), c
    yield "Curved trends", 0.5, a + np.sin(2 * c), near(0.5) + c**2, c
    yield "Skewed, of changing spread", 0.5, a * np.exp(c / 2), np.exp(near(0.5)) + c, c
    yield "Squares", 0.7**2, a**2 + c, near(0.7) ** 2 - c, c
    yield "A binary y", np.sqrt(2 / np.pi * np.arcsin(0.6**2)), a + c, near(0.6) > 0, c
    yield "Two conditions", 0.5, a + c + d, near(0.5) + c * d, np.c_[c, d]
    yield "ρ steps from 0.2 to 0.7", 0.7, a + u, near(np.where(u > 0, 0.7, 0.2)), u
    yield "ρ peaks at 0.6", 0.6, a + u, near(0.6 - 0.4 * u**2), u
    yield "ρ changes sign", 0.3, a + u, near(0.3 * np.sign(u)), u


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--conditional", action="store_true", help="the cases with a continuous condition")
    options = parser.parse_args()
    cases = conditional if options.conditional else designs
    rows = []
    for seed in range(100, 100 + options.repeats):
        for name, truth, x, y, given in cases(np.random.default_rng(seed), options.rows):
            result = maximal_correlation(x, y, given=given)
            low, high = result.confidence_interval()
            rows.append(
                [name, truth, result.statistic, low <= truth <= high, high - low, result.pvalue < 0.05]
            )
    table = pd.DataFrame(rows, columns=["case", "truth", "estimate", "covered", "width", "rejected"])
    summary = table.groupby(["case", "truth"], sort=False).agg(
        mean=("estimate", "mean"),
        sd=("estimate", "std"),
        covered=("covered", "mean"),
        width=("width", "mean"),
        rejected=("rejected", "mean"),
    )
    print(summary.reset_index().to_markdown(index=False, floatfmt=".3f"))


if __name__ == "__main__":
    main()
