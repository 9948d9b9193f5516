import json
import math
import warnings
from copy import deepcopy
from importlib import import_module

import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

OURS = ["HGRSufficiency", "HGRSeparation", "MISufficiency", "EIIL"]
VARIANTS = [
    ("HGRSufficiency", {}),
    ("HGRSufficiency", {"hgr_objective": "soft_hgr"}),
    ("HGRSeparation", {}),
    ("MISufficiency", {}),
    ("EIIL", {"eiil_reference_steps": 1}),
]
torch = pytest.importorskip("torch", reason="needs the domainbed extra")


@pytest.fixture
def untrained_resnets(monkeypatch):
    """The host would download weights, and default to ResNet-50."""
    import timm
    import torchvision.models

    small = torchvision.models.resnet18
    monkeypatch.setattr(torchvision.models, "resnet18", lambda **_: small())
    monkeypatch.setattr(
        torchvision.models,
        "resnet50",
        lambda **_: torchvision.models.ResNet(torchvision.models.resnet.Bottleneck, [1] * 4),
    )
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: torchvision.models.resnet50())


# The shape of an input, the classes and the domains. Each shape gets another featuriser from the host.
FLAT, DIGITS, SMALL, PHOTOS = ((7,), 65, 9), ((2, 28, 28), 2, 2), ((3, 32, 32), 10, 3), ((3, 224, 224), 7, 2)


@pytest.mark.parametrize(
    "name, hparams, shape, n_classes, n_domains",
    [
        *((*variant, *sizes) for variant in VARIANTS for sizes in (FLAT, DIGITS)),
        ("HGRSufficiency", {}, *SMALL),
        ("HGRSufficiency", {}, *PHOTOS),
        ("EIIL", {"eiil_reference_steps": 1}, *PHOTOS),
    ],
)
def test_every_input_that_the_host_takes(
    build, untrained_resnets, name, hparams, shape, n_classes, n_domains
):
    from domainbed import networks

    torch.manual_seed(0)
    model = build(name, shape, n_classes, n_domains, hgr_search_rows=1, **hparams)
    assert type(model.featurizer) is type(networks.Featurizer(shape, model.hparams))
    before = model.classifier.weight.clone()
    batches = [(torch.randn(2, *shape), torch.randint(n_classes, (2,))) for _ in range(n_domains)]
    for _ in range(2):
        assert all(type(value) is float and math.isfinite(value) for value in model.update(batches).values())
    assert not torch.equal(model.classifier.weight, before)
    x = batches[0][0]
    logits = model.eval().predict(x)
    assert logits.shape == (2, n_classes)
    assert not torch.equal(*logits)
    torch.testing.assert_close(model.predict(x[:1]), logits[:1], atol=1e-4, rtol=1e-3)


def test_colored_mnist_is_learned_by_shape(build, mnist):
    from domainbed import datasets

    torch.manual_seed(0)
    envs = datasets.ColoredMNIST4(mnist(10_000), [], {})
    tensors = [(torch.nn.functional.avg_pool2d(env.tensors[0], 2).flatten(1), env.tensors[1]) for env in envs]
    assert len(envs) == len(envs.ENVIRONMENTS) == datasets.num_environments("ColoredMNIST4")
    agreement = [((x[:, 196:].sum(1) > 0) == y).float().mean().item() for x, y in tensors]
    assert agreement == pytest.approx([0.9, 0.8, 0.2, 0.1], abs=0.02)

    scores = {}
    for name, count in (("ERM", 3), ("HGRSufficiency", 3), ("EIIL", 2)):
        model = build(name, (392,), 2, count, mlp_width=64, mlp_depth=3, mlp_dropout=0.0)
        for _ in range(800):
            rows = torch.randint(5000, (64,))
            model.update([(x[rows], y[rows]) for x, y in tensors[:count]])
        scores[name] = [(model.predict(x).argmax(1) == y).float().mean().item() for x, y in tensors]
    assert scores["ERM"][3] < 0.6
    assert min(scores["HGRSufficiency"]) > 0.66
    assert min(scores["EIIL"]) > 0.6


def test_separation_takes_the_domain_out_of_the_features(build):
    def rows(style, count):
        y = torch.randint(2, (count,))
        return torch.randn(count, 5) + torch.stack([2.0 * y, style + 0.0 * y, *[0.0 * y] * 3], 1), y

    shifts = {}
    for strength in (0, 1):
        torch.manual_seed(0)
        model = build("HGRSeparation", hgr_lambda=strength, mlp_width=32, mlp_depth=3, lr=0.003)
        for _ in range(150):
            model.update([rows(-2, 64), rows(2, 64)])
        (x, y), (other, _) = rows(-2, 2000), rows(2, 2000)
        assert (model.eval().predict(x).argmax(1) == y).float().mean() > 0.81  # the limit is 0.84
        features = model.featurizer(torch.cat([x, other])).detach().numpy()
        domains = torch.arange(4000) // 2000
        shifts[strength] = cross_val_score(LinearDiscriminantAnalysis(), features, domains, cv=2).mean()
    assert shifts[1] < 0.75 < 0.95 < shifts[0]


@pytest.mark.parametrize("name", OURS)
def test_the_network_predicts_and_can_be_wrapped_or_exported(build, name):
    torch.manual_seed(0)
    model = build(name, mlp_width=8, hgr_search_rows=1000, eiil_reference_steps=2)
    for y in torch.randint(2, (6, 128)):
        model.update([(torch.randn(128, 5) + y[:, None] * torch.tensor([1, s, 0, 0, 0]), y) for s in (2, -2)])
    x = torch.randn(9, 5)
    logits = model.eval().predict(x)
    assert logits.std(0).min() > 0
    torch.testing.assert_close(torch.export.export(model.network, (x,)).module()(x), logits)
    model.network = torch.nn.DataParallel(model.network)
    torch.testing.assert_close(model.predict(x).cpu(), logits)


@pytest.mark.parametrize("shape", [(7,), (2, 28, 28), (3, 224, 224)])
def test_mcw_freezes_the_featuriser_and_reloads(build, untrained_resnets, shape):
    torch.manual_seed(0)
    model, other = (build("MCW", shape, resnet18=True, resnet50_augmix=False) for _ in range(2))
    before, y = deepcopy(model.featurizer.state_dict()), torch.arange(8) % 2
    x = torch.randn(3, 8, *shape) + 4 * y.view(-1, *[1] * len(shape))
    model.train().update([(x[0], y), (x[1], y)])
    torch.testing.assert_close(model.featurizer.state_dict(), before)
    other.load_state_dict(model.state_dict())
    assert torch.equal(model.predict(x[2]).argmax(1), y) and torch.equal(
        other.predict(x[2]), model.predict(x[2])
    )


def test_eiil_ignores_the_domains(build):
    x, y, logits = torch.randn(64, 5), torch.arange(64) % 2, []
    for count in (1, 4):
        torch.manual_seed(0)
        model = build("EIIL", n_domains=count, eiil_reference_steps=2)
        for _ in range(5):
            model.update(list(zip(x.chunk(count), y.chunk(count), strict=True)))
        logits.append(model.predict(x))
    assert torch.equal(*logits)


@pytest.mark.slow
def test_a_checkpoint_reloads_in_a_new_process(build, python, tmp_path, capsys):
    def rows(y, flips):  # a signal, and a cue that is wrong in that share of the rows
        return torch.randn(len(y), 2) + torch.stack([y, 6 * (y ^ (torch.rand(len(y)) < flips))], 1)

    torch.manual_seed(0)
    saved, x = [], torch.randn(9, 2)
    for name, hparams in VARIANTS:
        model = build(name, (2,), hgr_search_rows=4000, **hparams)
        for y in torch.randint(2, (30, 128)):
            model.update([(rows(y, flips), y) for flips in (0.05, 0.4)])
        assert ("the offset is on" in capsys.readouterr().out) == (name == "HGRSufficiency" and not hparams)
        saved.append((name, model.hparams, model.state_dict(), x, model.eval().predict(x)))
    torch.save(saved, tmp_path / "saved")
    code = """
import sys, torch
from domainbed import algorithms
for name, hparams, weights, x, logits in torch.load(sys.argv[1]):
    model = algorithms.get_algorithm_class(name)((2,), 2, 2, hparams)
    model.load_state_dict(weights)
    print(torch.equal(model.eval().predict(x), logits))
"""
    assert python(code, tmp_path / "saved").stdout.split() == ["True"] * len(VARIANTS)


@pytest.mark.parametrize("name", OURS)
def test_random_hparams_are_builtin_and_usable(build, name):
    from domainbed import hparams_registry

    draws = [hparams_registry.random_hparams(name, "ColoredMNIST", seed) for seed in range(100)]
    assert {type(value) for draw in draws for value in draw.values()} <= {bool, int, float, str}
    assert json.loads(json.dumps(draws)) == draws
    assert (
        len({draw.get("hgr_lambda") or draw.get("mi_lambda") or draw["eiil_lambda"] for draw in draws}) == 100
    )
    for seed, draw in enumerate(draws[:5]):
        assert hparams_registry.random_hparams("ERM", "ColoredMNIST", seed).items() <= draw.items()
        build(name, **draw)


def test_the_four_domain_set_gets_small_image_settings():
    from domainbed.hparams_registry import default_hparams

    assert default_hparams("IRM", "ColoredMNIST4") == default_hparams("IRM", "ColoredMNIST")


def test_misspelt_hparams_are_reported(build):
    with pytest.raises(ValueError, match="'hgr_lamda'. Did you mean 'hgr_lambda'"):
        build(hgr_lamda=1)
    with pytest.raises(ValueError, match="hgr_objective must be"):
        build(hgr_objective="softhgr")
    with pytest.warns(UserWarning, match="Did you mean 'hgr_keep_offset'"):
        build(keep_offset=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        build(irm_lambda=1, mi_lambda=1, note="a sweep gives every algorithm the same --hparams")


@pytest.mark.parametrize("module", ["test_hparams_registry", "test_models"])
@pytest.mark.slow
def test_the_hosts_own_tests(monkeypatch, untrained_resnets, module):
    pytest.importorskip("parameterized")
    if not torch.cuda.is_available():
        for kind in (torch.Tensor, torch.nn.Module):
            monkeypatch.setattr(kind, "cuda", lambda self: self)
    suite = import_module(f"domainbed.test.{module}")
    case = getattr(suite, "TestAlgorithms", None) or suite.TestHparamsRegistry
    ours = [
        name for name, test in vars(case).items() if "Sufficiency" in f"{name} {getattr(test, '__doc__', '')}"
    ]
    assert len(ours) >= 4
    for name in ours:
        getattr(case(name), name)()


@pytest.mark.parametrize(
    "hparams, heads",
    [
        ({}, "solved"),
        ({"mi_critic_steps": 5}, "solved"),
        ({"mi_heads": "auto"}, "solved"),  # as in a stored checkpoint
        ({"mi_heads": "trained"}, "trained"),
    ],
)
def test_the_heads_are_solved_unless_trained_ones_are_asked_for(build, hparams, heads):
    assert build("MISufficiency", **hparams).learner.heads == heads
