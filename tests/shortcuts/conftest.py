from typing import NamedTuple

import numpy as np
import pytest


class Planted(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    d: np.ndarray
    cue: np.ndarray


def _planted(n_rows=1000, seed=0, rates=(0.9, 0.5), n_classes=2, n_values=2, style=0.0, strength=6.0):
    """A cue that follows the class at each domain's rate, and is random otherwise.

    The first ten columns hold the class, and the next ten the cue. With ``style``, domains also differ in
    mean, spread and class shares.
    """
    random = np.random.default_rng(seed)
    d, y, other = (random.integers(count, size=n_rows) for count in (len(rates), n_classes, n_values))
    if style:
        y[(d == 0) & (random.random(n_rows) < 0.5)] = 0
    usual = (y + n_classes * random.integers(max(n_values // n_classes, 1), size=n_rows)) % n_values
    cue = np.where(random.random(n_rows) < np.take(rates, d), usual, other)
    X = random.normal(size=(n_rows, 24)) * (1 + 0.2 * style * (d[:, None] % 2))
    X += 2 * np.eye(24)[y] + strength / 2**0.5 * np.eye(24)[10 + cue] + style * np.cos(np.outer(d, range(24)))
    return Planted(X, y, d, cue)


@pytest.fixture(scope="session")
def planted():
    return _planted
