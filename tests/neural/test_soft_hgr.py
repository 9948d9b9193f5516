import numpy as np
import pytest

from hgr_plugins.core import local_mutual_information

torch = pytest.importorskip("torch", reason="needs the torch extra")

from hgr_plugins.neural._soft_hgr import conditional_soft_hgr, soft_hgr  # noqa: E402


def test_the_maximum_for_a_gaussian_pair_is_half_rho_squared():
    a, b = torch.randn(2, 100_000, 1, generator=torch.Generator().manual_seed(0))
    y = 0.6 * a + 0.8 * b
    values = {scale: soft_hgr(scale * a + 5, y - 2).item() for scale in (0.3, 0.6, 0.9)}
    assert max(values, key=values.get) == 0.6
    assert values[0.6] == pytest.approx(0.18, abs=0.005)


def test_the_best_conditional_critic_reaches_the_mean_local_information():
    counts = np.random.default_rng(0).integers(1, 30, size=(2, 4, 3))  # y, x, d
    y, x, d = np.repeat(np.indices(counts.shape).reshape(3, -1), counts.ravel(), axis=1)
    shares = torch.tensor(counts.sum(1) / counts.sum((1, 2))[:, None])[y]
    best = torch.tensor(counts / counts.sum(2, keepdims=True))[y, x] / shares - 1
    truth = sum(table.sum() * local_mutual_information(table) for table in counts) / counts.sum()
    assert conditional_soft_hgr(best, torch.tensor(d), shares).item() == pytest.approx(truth)
    assert conditional_soft_hgr(1.2 * best, torch.tensor(d), shares) < truth
