"""The host's checkpoints as sources for MCW."""

import re
import zipfile
from fractions import Fraction

import numpy as np
import pytest

import hgr_domainbed
from hgr_plugins import MCWClassifier


@pytest.mark.slow
def test_a_checkpoint_of_the_random_search_is_a_source(script, build, mnist, tmp_path):
    import torch
    from domainbed import datasets

    data = mnist(120)
    flags = [
        "--algorithm",
        "ERM",
        "--test_envs",
        "1",
        "2",
        "3",
        "4",
        "5",
        "--steps",
        "2",
        "--hparams_seed",
        "1",
        "--hparams",
    ]
    script("train", [*flags, '{"batch_size": 8}', "--data_dir", data, "--output_dir", tmp_path])
    source = hgr_domainbed.load_featurizer(tmp_path / "model.pkl")
    whole = build("ERM", (1, 28, 28), 10, 1).eval()
    whole.load_state_dict(torch.load(tmp_path / "model.pkl", weights_only=False)["model_dict"])
    domain = datasets.RotatedMNIST(data, [1], {})[1]
    x, y = domain.tensors
    torch.testing.assert_close(source(x), whole.featurizer(x))
    assert MCWClassifier({"0°": source}).fit(domain).score(x, y) > 0.4

    (tmp_path / "cut.pkl").write_bytes((tmp_path / "model.pkl").read_bytes()[:9999])
    for name in ("cut.pkl", "results.jsonl"):
        with pytest.raises(ValueError, match=f"{name}' is not a whole DomainBed checkpoint"):
            hgr_domainbed.load_featurizer(tmp_path / name)


@pytest.fixture
def save(build, tmp_path):
    """Save a model as the given package of NumPy's would have, and return the model and its file."""

    def run(hparams, package="numpy._core"):
        model = build("ERM", (1, 28, 28)).eval()
        with (
            zipfile.ZipFile(saved_as_train_would(model, (1, 28, 28), hparams, tmp_path)) as ours,
            zipfile.ZipFile(tmp_path / "theirs.pkl", "w") as theirs,
        ):
            for name in ours.namelist():
                theirs.writestr(name, re.sub(rb"numpy\._?core", package.encode(), ours.read(name)))
        return model, tmp_path / "theirs.pkl"

    return run


@pytest.mark.parametrize("package", ["numpy.core", "numpy._core"])
def test_either_numpy_may_have_written_the_scalars(save, package):
    import torch

    scalars = {code: np.dtype(code).type(1) for code in "?bBhHiIlLqQefdgFDGSU"} | {"empty": np.str_("")}
    model, path = save(scalars, package)
    x = torch.rand(2, 1, 28, 28)
    torch.testing.assert_close(hgr_domainbed.load_featurizer(path)(x), model.featurizer(x))


def saved_as_train_would(model, shape, hparams, folder):
    import torch

    saved = {"model_input_shape": shape, "model_hparams": hparams, "model_dict": model.state_dict()}
    torch.save(saved | {"args": {"algorithm": type(model).__name__}}, folder / "model.pkl")
    return folder / "model.pkl"


@pytest.mark.parametrize(
    "name, head, hparams",
    [
        ("URM", "classifier", {}),
        ("URM", "classifier", {"urm_generator_output": "sigmoid"}),
        ("ERM", "classifier", {"urm_generator_output": "tanh"}),  # a sweep's --hparams reach every algorithm
        ("ERMPlusPlus", "network_sma.1", {"linear_steps": -1}),
        ("Fish", "network.net.1", {}),
        ("SagNet", "network_c", {}),
        ("ADRMX", "classifier_label_1", {}),
        ("DANN", "classifier", {}),
    ],
)
def test_the_features_are_those_that_the_algorithm_predicts_from(build, tmp_path, name, head, hparams):
    import torch

    model, x = build(name, (1, 28, 28), **hparams), torch.randn(4, 1, 28, 28)
    model.global_iter = 600  # from where ERM++ averages
    if name != "ADRMX":
        model.update([(x, torch.arange(4) % 2)] * 2)
    source = hgr_domainbed.load_featurizer(saved_as_train_would(model, x.shape[1:], model.hparams, tmp_path))
    torch.testing.assert_close(model.get_submodule(head)(source(x)), model.eval().predict(x))


@pytest.mark.parametrize("form", ["July 2024", "fused", "flat"])
def test_a_checkpoint_of_an_earlier_host_gives_its_features(build, tmp_path, monkeypatch, form):
    import torch
    from domainbed import networks
    from torchvision import models

    def small_resnet50(pretrained):
        return models.ResNet(models.resnet.Bottleneck, [1, 1, 1, 1])

    monkeypatch.setattr(models, "resnet50", small_resnet50)
    monkeypatch.setattr("timm.create_model", None)  # that network came later
    shape = (5,) if form == "flat" else (3, 224, 224)
    hparams = {"resnet18": False, "resnet_dropout": 0.5, "mlp_width": 9, "mlp_depth": 3, "mlp_dropout": 0.1}
    model = build("ERM", shape, resnet50_augmix=False, **hparams)
    if form == "fused":
        networks.remove_batch_norm_from_resnet(model.featurizer.network)
    if form == "flat":
        model.featurizer = networks.MLP(5, 128, hparams)
    model.eval()
    source = hgr_domainbed.load_featurizer(saved_as_train_would(model, shape, hparams, tmp_path))
    torch.testing.assert_close(source(x := torch.randn(1, *shape)), model.featurizer(x))


def test_features_that_cannot_be_rebuilt_are_refused(build, tmp_path):
    for name, shape, message in [("ARM", (1, 28, 28), "is of ARM"), ("ERM", (3, 28, 28), "cannot build")]:
        path = saved_as_train_would(build(name, shape), (1, 28, 28), {}, tmp_path)
        with pytest.raises(ValueError, match=message):
            hgr_domainbed.load_featurizer(path)


@pytest.mark.parametrize("value", [Fraction(1, 2), np.dtype(object)])
def test_other_objects_are_not_unpickled(save, value):
    with pytest.raises(ValueError, match="is not a whole DomainBed checkpoint"):
        hgr_domainbed.load_featurizer(save({"lr": value})[1])
