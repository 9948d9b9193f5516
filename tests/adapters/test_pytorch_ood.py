"""The detector and the loss, in the real pytorch-ood."""

import copy

import pytest

api = pytest.importorskip("pytorch_ood.api")

import torch  # noqa: E402
from pytorch_ood.loss import OutlierExposureLoss  # noqa: E402
from pytorch_ood.metrics import OODMetrics  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.data import DataLoader, TensorDataset  # noqa: E402

from hgr_pytorch_ood import HGRDetector, HGRLoss  # noqa: E402


def draw(seed, shift=6.0):
    """Three classes and, labelled −1, a quarter of shifted rows."""
    y = torch.arange(400) % 4 - 1
    x = torch.randn(400, 8, generator=torch.Generator().manual_seed(seed))
    return x + torch.cat([4 * torch.eye(3, 8), torch.full((1, 8), shift)])[y], y


def auroc(detector, x, y):
    metrics = OODMetrics()
    metrics.update(detector(x), y)
    return metrics.compute()["AUROC"]


@pytest.mark.parametrize("exposed", [True, False])
@pytest.mark.parametrize("scale", [0.001, 1, 1000])
def test_distant_points_score_higher(scale, exposed):
    x, y = draw(0)
    rows = (y >= 0) | exposed
    detector = HGRDetector(lambda batch: batch * scale, epochs=10)
    assert isinstance(detector.fit(DataLoader(TensorDataset(x[rows], y[rows]), 64)), api.Detector)
    assert auroc(detector, *draw(1)) > 0.99


def test_the_loss_without_its_clusters_is_the_hosts_outlier_exposure():
    x, y = draw(0)
    logits = x[:, :3]
    theirs = OutlierExposureLoss(alpha=0.5, reduction="none")(logits, y)
    torch.testing.assert_close(
        HGRLoss(strength=0)(logits, x, y), theirs[y >= 0].mean() + theirs[y < 0].mean()
    )


def test_a_network_trained_with_the_loss_keeps_its_state(device):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(8, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 3)).to(device)
    encoder, head, (x, y) = network[:-1], network[-1], draw(0, shift=-0.5)
    loss, optimizer = HGRLoss(6, recluster_rows=1500), torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(40):
        optimizer.zero_grad()
        features = encoder(x.to(device))
        loss(head(features), features, y).backward()
        optimizer.step()
    state = {name: values.clone() for name, values in network.state_dict().items()}
    assert auroc(HGRDetector(encoder, head).fit(DataLoader(TensorDataset(x, y), 64)), *draw(1, -0.5)) > 0.95
    torch.testing.assert_close(network.state_dict(), state, rtol=0, atol=0)
    assert network[1].training


@pytest.mark.parametrize("own_head", [True, False])
@pytest.mark.parametrize("fitted_first", [True, False])
def test_the_head_moves_with_the_encoder(gpu, own_head, fitted_first):
    (x, y), head = draw(0), nn.Linear(8, 3) if own_head else None
    detector = HGRDetector(nn.Linear(8, 8), head, epochs=1)
    expected = copy.deepcopy(detector).fit([(x, y)])(x)
    detector = detector.fit([(x, y)]).to(gpu) if fitted_first else detector.to(gpu).fit([(x, y)])
    for device in (gpu, "cpu"):
        modules = nn.ModuleList([detector.encoder, detector.estimator.module_, *[head] * own_head])
        assert {weights.device.type for weights in modules.parameters()} == {device}
        torch.testing.assert_close(detector(x.to(device)).cpu(), expected, rtol=1e-3, atol=1e-3)
        detector.to("cpu")


def test_unpooled_features_are_refused_at_the_first_batch():
    calls = []
    detector = HGRDetector(lambda batch: calls.append(len(batch)) or batch.reshape(-1, 2, 2, 2))
    with pytest.raises(ValueError, match=r"'encoder' gives features of shape \(64, 2, 2, 2\)"):
        detector.fit(DataLoader(TensorDataset(*draw(0)), 64))
    assert calls == [64]


def test_the_hosts_exceptions():
    x, y = draw(0)
    with pytest.raises(api.RequiresFittingException):
        HGRDetector(nn.Identity())(x)
    with pytest.raises(api.ModelNotSetException):
        HGRDetector(None, epochs=1).fit_features(x, y)(x)
    with pytest.raises(ValueError, match="no inliers"):
        HGRDetector(None).fit_features(x, -y.abs() - 1)
