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
    import torch

    def run(hparams, package="numpy._core"):
        model = build("ERM", (1, 28, 28)).eval()
        saved = {"model_input_shape": (1, 28, 28), "model_hparams": hparams, "model_dict": model.state_dict()}
        torch.save(saved, tmp_path / "ours.pkl")
        with (
            zipfile.ZipFile(tmp_path / "ours.pkl") as ours,
            zipfile.ZipFile(tmp_path / "model.pkl", "w") as theirs,
        ):
            for name in ours.namelist():
                theirs.writestr(name, re.sub(rb"numpy\._?core", package.encode(), ours.read(name)))
        return model, tmp_path / "model.pkl"

    return run


@pytest.mark.parametrize("package", ["numpy.core", "numpy._core"])
def test_either_numpy_may_have_written_the_scalars(save, package):
    import torch

    scalars = {code: np.dtype(code).type(1) for code in "?bBhHiIlLqQefdgFDGSU"} | {"empty": np.str_("")}
    model, path = save(scalars, package)
    x = torch.rand(2, 1, 28, 28)
    torch.testing.assert_close(hgr_domainbed.load_featurizer(path)(x), model.featurizer(x))


@pytest.mark.parametrize("value", [Fraction(1, 2), np.dtype(object)])
def test_other_objects_are_not_unpickled(save, value):
    with pytest.raises(ValueError, match="is not a whole DomainBed checkpoint"):
        hgr_domainbed.load_featurizer(save({"lr": value})[1])
