"""MCW on the source models themselves."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hgr_plugins import MCWClassifier

torch = pytest.importorskip("torch")
nn, data = torch.nn, torch.utils.data


@pytest.fixture
def images():
    y = torch.arange(20) % 2
    return torch.randn(20, 3, 32, 32, generator=torch.Generator().manual_seed(0)) + y[:, None, None, None], y


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.ReLU(inplace=True), nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.Dropout(), nn.AdaptiveAvgPool2d(1)
    )


def test_functions_need_no_torch(python):
    code = """
import sys, numpy as np
from hgr_plugins import MCWClassifier
words = ["a", "be", "to", "lengthy", "enormous", "tremendous"]
model = MCWClassifier(lambda batch: [len(word) for word in batch]).fit(words, [0, 0, 0, 1, 1, 1])
print(model.predict(["of", "gigantic"]), "torch" in sys.modules)
"""
    assert python(code).stdout.strip() == "[0 1] False"


def test_every_container_gives_the_result_of_the_features(images, network):
    x, y = images
    features = copy.deepcopy(network).eval()(x.clone())
    expected = MCWClassifier().fit([features], y).predict_proba([features])
    pairs = data.TensorDataset(x, y)
    for X, labels in (
        (x, y),
        (x.double().numpy(), y.tolist()),
        (list(x), y),
        (pairs, None),
        (data.DataLoader(pairs, 3), None),
        (data.DataLoader(x, 3), y),
    ):
        assert_allclose(
            MCWClassifier([network], batch_size=7).fit(X, labels).predict_proba(X), expected, atol=1e-4
        )


def test_a_shuffled_loader_works_only_with_its_own_labels(images, network):
    pairs = data.TensorDataset(*images)
    loader = data.DataLoader(pairs, 4, shuffle=True)
    model = MCWClassifier(network).fit(loader)
    assert model.score(*images) == 1
    for call in (lambda: model.fit(loader, images[1]), lambda: model.predict(loader)):
        with pytest.raises(ValueError, match="shuffles"):
            call()
    with pytest.raises(ValueError, match="drop_last"):
        model.fit(data.DataLoader(pairs, 3, drop_last=True))


def test_the_model_and_the_rows_are_unchanged(images, network, device):
    network.to(device)[3].eval()
    state, x = copy.deepcopy(network.state_dict()), images[0].clone()
    MCWClassifier([network]).fit(*images).predict(images[0].numpy())
    torch.testing.assert_close(network.state_dict(), state, rtol=0, atol=0)
    assert [layer.training for layer in network] == [True, True, True, False, True]
    assert all(p.requires_grad and p.grad is None for p in network.parameters())
    assert_array_equal(images[0], x)


def test_classifiers_give_the_input_of_their_head(images, network):
    resnet = pytest.importorskip("torchvision.models").resnet18()
    timm = pytest.importorskip("timm")
    own = nn.Sequential(network, nn.Flatten(), nn.Linear(6, 2))
    vit = timm.create_model("vit_tiny_patch16_224", img_size=32, depth=1)
    sources = {"resnet": resnet, "vit": vit, "own": own}
    for features, sizes in (
        ("auto", [512, 192, 2]),
        ("output", [1000, 1000, 2]),
        ("penultimate", [512, 192, 6]),
    ):
        ranking = MCWClassifier(sources, features=features).fit(*images).ranking_
        assert ranking["features"][list(sources)].tolist() == sizes


def test_sources_run_in_batches_and_only_if_kept(images, network):
    calls = []

    def noise(batch):
        calls.append(len(batch))
        return np.random.default_rng(0).normal(size=(len(batch), 5))

    assert MCWClassifier([noise, network], max_sources=1, batch_size=8).fit(*images).score(*images) == 1
    assert calls == [8, 8, 4]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (nn.Conv2d(3, 2, 3), r"Source 'bad' gives features of shape \(20, 2, 30, 30\)"),
        (nn.Linear(5, 2), "Source 'bad' failed"),
        (lambda x: x.flatten(1)[1:], "source 'bad' has 19"),
        (lambda x: x.flatten(1).log(), "source 'bad'.*NaN"),
        (np.ones((20, 2)), "Source 'bad' is a ndarray"),
    ],
)
def test_a_bad_source_is_named(images, network, source, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MCWClassifier({"good": network, "bad": source}).fit(*images)
    assert network.training


def test_threads_leave_a_source_in_training_mode_alone():
    torch.manual_seed(0)
    source = nn.Sequential(
        nn.Linear(4, 64), nn.BatchNorm1d(64), nn.Dropout(), nn.Linear(64, 8), nn.Linear(8, 2)
    )
    x, y, state = torch.randn(200, 4), np.arange(200) % 2, copy.deepcopy(source.state_dict())
    model = MCWClassifier(source, features="penultimate", batch_size=5).fit(x, y)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(model.predict_proba, x.split(20) * 6))
    assert_array_equal(together, [model.predict_proba(part) for part in x.split(20)] * 6)
    torch.testing.assert_close(source.state_dict(), state, rtol=0, atol=0)
    assert all(layer.training and not layer._forward_hooks for layer in source.modules())
