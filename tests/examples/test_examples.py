"""The scripts whose data is not at hand, on a few made-up files, and the autoencoder."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

pytest.importorskip("torch", reason="needs the torch extra")

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def selective(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "benchmarks")
    return runpy.run_path(str(EXAMPLES / "benchmarks" / "selective.py"))


def test_celeba(tmp_path, selective):
    folder = tmp_path / "celeba"
    (folder / "img_align_celeba").mkdir(parents=True)
    names = [f"{number:06}.jpg" for number in range(1, 8)]
    for number, name in enumerate(names):
        Image.new("RGB", (178, 218), (30 * number, 0, 0)).save(folder / "img_align_celeba" / name)
    rows = [f"{name} -1 {(-1) ** i:2} {(-1) ** (i // 2):2}\n" for i, name in enumerate(names)]
    (folder / "list_attr_celeba.txt").write_text("7\nBald Blond_Hair Male \n" + "".join(rows))
    (folder / "list_eval_partition.txt").write_text("".join(map("{} {}\n".format, names, "0000122")))
    train, test = selective["celeba"](tmp_path)
    assert (train.y.tolist(), train.d.tolist()) == ([1, 0, 1, 0], [1, 1, 0, 0])
    assert len(test.X) == 2 and test.X[0].shape == (3, 224, 224)
    flags = "--dataset celeba --untrained --seeds 1 --epochs 1 --methods HGR --data-dir"
    assert 0 <= selective["main"]([*flags.split(), str(tmp_path)]).loc["HGR", ("accuracy", "mean")] <= 1


def test_civil_comments(tmp_path, selective):
    transformers = pytest.importorskip("transformers", reason="needs the benchmarks extra")
    bert, folder = tmp_path / "bert", tmp_path / "civilcomments"
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    transformers.set_seed(0)
    config = transformers.BertConfig(vocab_size=7, initializer_range=1.0, **sizes)
    transformers.BertModel(config).save_pretrained(bert)
    (bert / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nrude\nkind\n")
    folder.mkdir()
    table = {
        "comment_text": ["rude, rude", "kind\nkind", "rude", "NA"] * 20,
        "split": ["train"] * 60 + ["test"] * 20,
        "toxicity": [0.5, 0.4, 0.9, 0] * 20,
        "christian": [1, 0.6, np.nan, 0] * 20,
    }
    pd.DataFrame(table).to_csv(folder / "all_data.csv", index=False)
    train, test = selective["civil_comments"](tmp_path, str(bert), "cpu")
    assert (train.y[:4].tolist(), train.d[:4].tolist(), len(test.y)) == ([1, 0, 1, 0], [1, 1, 0, 0], 20)
    assert train.X.shape == (60, 16) and np.allclose(train.X[:4], test.X[:4], atol=1e-4)
    assert not np.allclose(train.X[0], train.X[1], atol=1e-4)
    flags = f"--dataset civilcomments --seeds 1 --epochs 60 --methods cross-entropy --bert {bert}"
    results = selective["main"]([*flags.split(), "--data-dir", str(tmp_path)])
    assert results["accuracy", "mean"].min() > 0.6


def test_the_autoencoders_penalty_hides_sex():
    main = runpy.run_path(str(EXAMPLES / "fair_vae.py"))["main"]
    before, after = (main(["--steps", "150", "--strength", strength]) for strength in ("0", "100"))
    assert after["attacker_auc"] < before["attacker_auc"] - 0.08
