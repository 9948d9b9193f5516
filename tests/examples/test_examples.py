"""The scripts whose data is not at hand, on a few made-up files, and the worked examples."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

pytestmark = pytest.mark.end_to_end

pytest.importorskip("torch", reason="needs the torch extra")

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def benchmark_script(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "benchmarks")
    return lambda name: runpy.run_path(str(EXAMPLES / "benchmarks" / f"{name}.py"))


@pytest.fixture
def selective(benchmark_script):
    return benchmark_script("selective")


@pytest.fixture
def reads_redness(monkeypatch):
    """In ResNet-50's place, a network of known answers: the second class, for an image that is mostly red."""
    import torch
    import torchvision.models

    class Redness(torch.nn.Module):
        fc = torch.nn.Linear(1, 2)  # the scripts put a head of their own here

        def forward(self, x):
            red = 10 * x[:, 0].mean((1, 2))
            return torch.stack([-red, red], 1) + 0 * self.unused

    def make(**_):
        network = Redness()
        network.unused = torch.nn.Parameter(torch.zeros(()))
        return network

    monkeypatch.setattr(torchvision.models, "resnet50", make)


def test_celeba(tmp_path, selective, reads_redness):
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
    # Both test images are red. The redder is blond, and is the only one decided up to a coverage of a half.
    coverage = np.linspace(selective["MIN_COVERAGE"], 1, 100)
    area = selective["main"]([*flags.split(), str(tmp_path)]).loc["HGR", ("accuracy", "mean")]
    assert area == pytest.approx(np.where(coverage <= 0.5, 1, 0.5).mean())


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


@pytest.mark.slow
def test_info_min_removes_the_light():
    main = runpy.run_path(str(EXAMPLES / "info_min.py"))["main"]
    before, after = main(["--strength", "0"]), main([])
    assert after["light_r2"] < before["light_r2"] - 0.1
    assert after["accuracy"] > before["accuracy"] - 0.03


@pytest.mark.filterwarnings("ignore:The reference model")
def test_waterbirds(tmp_path, benchmark_script, reads_redness):
    folder, script = tmp_path / "waterbirds", benchmark_script("backgrounds")
    (folder / "001.Albatross").mkdir(parents=True)
    names = [f"001.Albatross/{number}.jpg" for number in range(6)]
    for number, name in enumerate(names):
        Image.new("RGB", (90, 60), (40 * number, 0, 0)).save(folder / name)
    table = {"img_filename": names, "y": [0, 1] * 3, "split": [0, 0, 0, 1, 2, 2], "place": [0, 1, 1, 0, 1, 1]}
    pd.DataFrame(table).to_csv(folder / "metadata.csv", index_label="img_id")
    train, test = script["waterbirds"](tmp_path)
    assert (train.y.tolist(), train.d.tolist(), test.X[1].shape) == ([0, 1, 0], [0, 1, 1], (3, 224, 224))
    flags = "--dataset waterbirds --untrained --seeds 1 --epochs 1 --data-dir"
    results = script["main"]([*flags.split(), str(tmp_path)])
    # Both test images are red, so the network is right in one of their two groups and wrong in the other.
    assert results["mean", "mean"].tolist() == [50] * 3 and results["worst", "mean"].tolist() == [0] * 3


def test_stanford_dogs(tmp_path, benchmark_script):
    for breed in range(10):
        folder = tmp_path / "dogs" / "Images" / f"n0{breed}-breed"
        folder.mkdir(parents=True)
        for number in range(3):
            Image.new("L", (50, 40), 20 * breed).save(folder / f"{number}.jpg")
    (source,), train, test = benchmark_script("image_data")["dogs"](tmp_path)
    assert (train.x.shape, test.y.tolist()) == ((10, 144, 144, 3), [0, 1, 2, 3, 4])
    assert (source.x[:, 0, 0, 0] == 100 + 20 * source.y).all()


def test_lsun(tmp_path, benchmark_script, monkeypatch):
    lmdb = pytest.importorskip("lmdb", reason="needs the benchmarks extra")
    monkeypatch.chdir(tmp_path)  # torchvision keeps the keys in the working folder
    (tmp_path / "lsun").mkdir()
    Image.new("RGB", (300, 256), "white").save(tmp_path / "room.webp")
    with lmdb.open(str(tmp_path / "lsun" / "bedroom_val_lmdb")) as store, store.begin(write=True) as rows:
        rows.put(b"key", (tmp_path / "room.webp").read_bytes())
    images = benchmark_script("image_data")["lsun"](tmp_path)
    assert images.shape == (1, 32, 32, 3) and images.min() > 250
