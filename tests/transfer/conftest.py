import numpy as np
import pytest


@pytest.fixture(scope="session")
def task():
    """Draw three classes, as seen by a good source, a weak one and one of noise."""
    means = np.random.default_rng(0).normal(size=(2, 3, 12))

    def draw(shots, seed=0):
        random, y = np.random.default_rng(seed + 1), np.tile(np.arange(3), shots)
        signals = {"weak": 0.3 * means[0][y], "good": means[1][y], "noise": np.zeros((len(y), 40))}
        return {name: signal + random.normal(size=signal.shape) for name, signal in signals.items()}, y

    return draw
