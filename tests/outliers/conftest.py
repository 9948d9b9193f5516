import numpy as np
import pytest

pytest.importorskip("torch")


@pytest.fixture(scope="session")
def blobs():
    """Draw three classes of inliers, or with ``shift`` outliers around the origin or far from it."""
    means = 3 * np.eye(3, 8)

    def draw(n_rows, seed=0, shift=None):
        random, y = np.random.default_rng(seed), np.arange(n_rows) % 3
        noise = random.normal(size=(n_rows, 8))
        return (means[y] + noise, y) if shift is None else noise + shift

    return draw
