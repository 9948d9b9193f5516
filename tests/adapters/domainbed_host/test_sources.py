"""The host's checkpoints as sources for MCW."""

import pytest

import hgr_domainbed
from hgr_plugins import MCWClassifier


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
