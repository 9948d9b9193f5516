"""The user's images and embeddings in the real host."""

import json
import os
import re
import runpy
import shlex
import sys
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

import hgr_domainbed
from hgr_cli import main

torch = pytest.importorskip("torch", reason="needs the domainbed extra")
COLOURS = {"cat": (200, 30, 30), "dog": (30, 30, 200), "émeu": (30, 200, 30)}


@pytest.fixture
def photos(tmp_path):
    """The first domain lacks the first class."""
    for folder in ("a/dog", "a/émeu", "b c/cat", "b c/dog", "b c/émeu"):
        (place := tmp_path / "photos" / folder).mkdir(parents=True)
        for name in ("1.png", "2.JPG", "3.webp"):
            Image.new("RGB", (40, 30), COLOURS[place.name]).save(place / name)
        (place / ".DS_Store").write_bytes(b"\0")
    return tmp_path / "photos"


@pytest.fixture
def model(tmp_path):
    """A small timm model in a folder, as a user may keep one."""
    import timm

    network = timm.create_model("test_resnet").eval()
    timm.models._hub.save_for_hf(network, tmp_path / "model", safe_serialization=True)
    return f"local-dir:{tmp_path / 'model'}", network


def write_embeddings(path, **changes):
    random, domain = np.random.default_rng(0), np.repeat(["old", "new", "wild"], 600)
    y = random.integers(2, size=len(domain))
    x = random.normal(size=(len(y), 16))
    x[:, :2] += np.c_[2 * y, 6 * (y ^ (random.random(len(y)) < np.repeat([0.05, 0.25, 0.9], 600)))]
    arrays = {"x": x, "y": y + 1, "domain": domain} | changes
    np.savez(path / "embeddings.npz", **{name: one for name, one in arrays.items() if one is not None})
    return path


@pytest.mark.parametrize("test_envs", [[0], [1]], ids=["plain", "augmented"])
def test_images_equal_those_of_the_hosts_own_pacs(data_folder, test_envs):
    from domainbed import datasets

    root, hparams = data_folder("PACS"), {"data_augmentation": True}
    both = datasets.PACS(root.parent, test_envs, hparams), datasets.DomainFolders(root, test_envs, hparams)
    assert len({(len(one), len(one[0]), one.num_classes, one.input_shape) for one in both}) == 1
    for row in range(0, 175, 25):
        drawn = []
        for one in both:
            torch.manual_seed(row)
            drawn.append(one[0][row])
        torch.testing.assert_close(*drawn, rtol=0, atol=0)


@pytest.mark.filterwarnings("error")
def test_a_class_has_one_number_in_all_domains(photos):
    data = hgr_domainbed.DomainFolders(photos, [1], hparams := {"data_augmentation": False})
    assert (hparams["domain_names"], hparams["class_names"]) == (["a", "b c"], list(COLOURS))
    pairs = {(y, int(x.mean((1, 2)).argmax())) for domain in data for x, y in domain}
    assert pairs == {(0, 0), (1, 2), (2, 1)}


def test_linked_folders_are_followed_and_strays_are_named(photos, tmp_path):
    (photos / "a/dog").rename(tmp_path / "dogs")
    (photos / "a/dog").symlink_to(tmp_path / "dogs")
    (tmp_path / "more").mkdir()
    Image.new("L", (9, 9)).save(tmp_path / "more/4.png")
    (photos / "a/émeu/more").symlink_to(tmp_path / "more")
    (photos / "a/dog/5.heic").touch()
    with pytest.warns(UserWarning, match=r"1 file\(s\) are left out.*5.heic"):
        assert len(hgr_domainbed.DomainFolders(photos, [1], {})[0]) == 7


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"domain": None}, "must be an .npz file .*domain"),
        ({"y": np.array([{}] * 1800)}, "not Python objects"),
        ({"x": np.full((1800, 2), np.nan)}, "x in .* is missing or infinite in row 0"),
        ({"x": np.zeros(1800)}, r"shape \(1800,\)"),
        ({"y": np.linspace(0, 1, 1800)}, "fractions"),
        ({"y": np.r_[np.nan, np.arange(1799) % 2]}, "y in .* is missing"),
        ({"y": np.ones(1800)}, "one class"),
        ({"domain": np.zeros(1800)}, "must leave one to train on"),
        ({"domain": np.arange(1800) < 20}, "'True' has 16 rows to train on"),
    ],
)
def test_bad_embeddings_are_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        hgr_domainbed.Embeddings(write_embeddings(tmp_path, **changes), [0], {"batch_size": 32})


@pytest.mark.parametrize(
    "flags, hparams, message",
    [
        ("--holdout_fraction 0.5", {}, "'old' has 300 rows to train on at --holdout_fraction 0.5"),
        ("--holdout_fraction 0.5", {"class_balanced": True}, None),
        ("--holdout_fraction=0.1", {"batch_size": 540}, None),
        ("--holdout_fraction 0", {}, "--holdout_fraction 0.0 leaves none to hold out"),
        ("--holdout_fraction 1", {}, "leaves none to train or test on"),
        ("--uda_holdout_fraction 0.1 --task domain_adaptation", {}, "'new' has 48 rows .* --uda_holdout"),
        ("--uda_holdout_fraction 0.1", {}, None),
        ("--uda_holdout_fraction 1", {}, "--uda_holdout_fraction must be at least 0 and below 1"),
    ],
)
def test_a_split_is_refused_just_where_the_host_would_fail(tmp_path, monkeypatch, flags, hparams, message):
    monkeypatch.setattr(sys, "argv", ["train", *flags.split()])
    with pytest.raises(ValueError, match=message) if message else nullcontext():
        hgr_domainbed.Embeddings(write_embeddings(tmp_path), [0], {"batch_size": 400} | hparams)


def test_the_hosts_train_stops_where_it_would_hang(tmp_path, monkeypatch):
    flags = f"--dataset Embeddings --data_dir {write_embeddings(tmp_path)} --output_dir {tmp_path} --hold .99"
    monkeypatch.setattr(sys, "argv", ["train", *flags.split()])
    for stream in ("stdout", "stderr"):  # the host replaces them
        monkeypatch.setattr(sys, stream, getattr(sys, stream))
    monkeypatch.setattr("domainbed.lib.fast_data_loader.InfiniteDataLoader", None)  # so that none can hang
    with pytest.raises(ValueError, match="has 6 rows to train on at --holdout_fraction 0.99"):
        runpy.run_module("domainbed.scripts.train", run_name="__main__")


def test_a_sweep_names_what_is_wrong_with_the_data(script, tmp_path):
    flags = "launch --datasets Embeddings --algorithms ERM --n_hparams 1 --n_trials 1 --skip_confirmation"
    flags = [*flags.split(), "--command_launcher=dummy", "--data_dir", tmp_path, "--output_dir", tmp_path]
    with pytest.raises(FileNotFoundError, match="embeddings.npz"):
        script("sweep", flags)
    write_embeddings(tmp_path, domain=np.arange(1800) % 2)
    with pytest.raises(ValueError, match="With two, pass --single_test_envs"):
        script("sweep", flags)
    assert "Launched 2 jobs" in script("sweep", [*flags, "--single"])


def test_results_on_our_data_get_their_tables_without_the_data(script, tmp_path):
    def log(folder, domains):
        args = {
            "dataset": "Embeddings",
            "algorithm": "ERM",
            "test_envs": [0],
            "trial_seed": 0,
            "hparams_seed": 0,
        }
        scores = {f"env{env}_{part}_acc": 0.5 for env in range(3) for part in ("in", "out")}
        (tmp_path / folder).mkdir()
        record = {"args": args, "hparams": {"domain_names": domains}, "step": 0} | scores
        (tmp_path / folder / "results.jsonl").write_text(json.dumps(record) + "\n")

    log("first", ["a", "b", "c"])
    assert re.search(
        r"Algorithm +a +b +c +Avg *\nERM +50.0", script("collect_results", ["--input", tmp_path])
    )
    log("second", ["a", "b", "d"])
    with pytest.raises(ValueError, match="runs of Embeddings are on unlike data"):
        script("collect_results", ["--input_dir", tmp_path])


def test_a_truncated_photo_is_named_and_not_filled_in(photos):
    Image.effect_noise((99, 99), 50).save(file := photos / "a/dog/2.JPG")
    os.truncate(file, file.stat().st_size // 2)
    with pytest.raises(ValueError, match="a/dog/2.JPG cannot be read: image file is truncated"):
        list(hgr_domainbed.DomainFolders(photos, [1], {})[0])


def test_noise_reaches_training_domains_alone(tmp_path):
    data = hgr_domainbed.Embeddings(write_embeddings(tmp_path), [2], {"embedding_noise": 0.5})
    spreads = [torch.stack([data[env][0][0] for _ in range(500)])[:, 2:].std(0).mean() for env in (0, 2)]
    assert spreads == pytest.approx([0.5, 0], abs=0.03)


@pytest.mark.end_to_end
def test_a_forked_sweep_reports_the_cue_and_a_failed_run(python, records, tmp_path):
    code = """
import shlex, sys
from domainbed.command_launchers import REGISTRY
train = f"python -m domainbed.scripts.train --dataset Embeddings --data_dir {shlex.quote(sys.argv[1])}"
runs = [f"{train} --test_envs 2 --steps 101 --algorithm {name} --output_dir {shlex.quote(sys.argv[1])}/{name}"
        for name in ("HGRSufficiency", "Unknown", "MCW")]
try:
    REGISTRY["fork"](runs)
except RuntimeError as error:
    print(error)
"""
    write_embeddings(tmp_path)
    assert re.search(r"1 of 3 jobs failed.*\n.*--algorithm Unknown", python(code, tmp_path).stdout)
    assert records(tmp_path / "MCW")[-1]["env0_out_acc"] > 0.7
    folder = tmp_path / "HGRSufficiency"
    assert "Warning" not in (folder / "err.txt").read_text()
    for text in ((folder / name).read_text() for name in ("out.txt", "shortcut.txt")):
        shares = re.findall(r"(new|old) +(\d+)% +(\d+)%", text)
        assert [(name, max(map(int, pair))) for name, *pair in shares] == [
            ("new", pytest.approx(75, abs=7)),
            ("old", pytest.approx(95, abs=4)),
        ] * 2
        assert re.search(r"Removing the cue costs [\d.]+ points on \d+ validation rows", text)


@pytest.mark.slow
def test_the_hosts_whole_protocol(script, tmp_path, monkeypatch):
    from domainbed import command_launchers

    def launch(commands):  # the runs for the reversed domain
        for words in map(shlex.split, commands):
            if words[words.index("--test_envs") + 1] == "2":
                script("train", words[3:])

    monkeypatch.setitem(command_launchers.REGISTRY, "local", launch)
    flags = (
        "launch --algorithms ERM HGRSufficiency --datasets Embeddings --n_hparams 1 --n_trials 1 --steps 101"
    )
    flags += " --single_test_envs --skip_confirmation --command_launcher local --data_dir"
    assert "6 jobs" in script(
        "sweep", [*flags.split(), write_embeddings(tmp_path), "--output_dir", tmp_path / "runs"]
    )
    (tmp_path / "embeddings.npz").unlink()
    tables = script("collect_results", ["--input_dir", tmp_path / "runs"])
    assert re.search(r"Algorithm +new +old +wild", tables)
    erm, ours = (
        float(re.search(rf"{name} +X +X +([\d.]+)", tables)[1]) for name in ("ERM", "HGRSufficiency")
    )
    assert ours > erm + 15


def test_embed_writes_what_the_model_computes(photos, model, tmp_path, capsys):
    from torchvision import transforms

    name, network = model
    assert main(["embed", str(photos), "--model", name, "--output", str(tmp_path / "embeddings.npz")]) == 0
    assert "15/15" in capsys.readouterr().err
    network.reset_classifier(0)
    card = network.pretrained_cfg
    resize = transforms.Resize(card["input_size"][1:], transforms.InterpolationMode(card["interpolation"]))
    prepare = transforms.Compose(
        [resize, transforms.ToTensor(), transforms.Normalize(card["mean"], card["std"])]
    )
    with np.load(tmp_path / "embeddings.npz") as file:
        for x, y, domain, path in zip(*(file[key] for key in ("x", "y", "domain", "path")), strict=True):
            assert path.startswith(f"{domain}/{y}/")
            assert x == pytest.approx(network(prepare(Image.open(photos / path))[None])[0].tolist(), abs=1e-4)
    assert [len(domain) for domain in hgr_domainbed.Embeddings(tmp_path, [0], {})] == [6, 9]


def test_embed_sees_every_edge_and_through_transparency(model, tmp_path):
    (folder := tmp_path / "photos/site/class").mkdir(parents=True)
    marks = [(0, 0, 0, 0), (0, 0, 8, 480), (632, 0, 640, 480), (0, 0, 640, 6), (0, 474, 640, 480)]
    for number, box in enumerate(marks):
        for name, ground in (("clear", (0, 0, 0, 0)), ("white", "white")):
            image = Image.new("RGBA", (640, 480), ground)
            image.paste("black", box)
            image.save(folder / f"{name}{number}.png")
    output = tmp_path / "embeddings.npz"
    assert main(["embed", str(tmp_path / "photos"), "--model", model[0], "--output", str(output)]) == 0
    clear, white = np.split(np.load(output)["x"], 2)
    np.testing.assert_allclose(clear, white, atol=1e-6)
    assert (np.abs(white[1:] - white[0]).max(axis=1) > 1e-4).all()


def test_embed_takes_a_size_and_resumes(photos, model, tmp_path, monkeypatch):
    from hgr_cli import _embed

    def run(name, *flags, interrupted_at=None):
        opened = []

        def open_image(path):
            if len(opened) == interrupted_at:
                raise KeyboardInterrupt
            opened.append(path)
            return Image.open(path).convert("RGB")

        monkeypatch.setattr(_embed, "open_image", open_image)
        status = main(["embed", str(photos), "--model", model[0], "--output", str(tmp_path / name), *flags])
        return status, opened

    def x(name):
        with np.load(tmp_path / name) as file:
            return file["x"]

    monkeypatch.setattr(_embed, "_CHUNK", 4)
    paths = run("whole.npz", "--size", "32")[1]
    assert run("resumed.npz", "--size", "32", interrupted_at=13)[0] == 130
    os.utime(paths[5], (0, 0))
    assert run("resumed.npz", "--size", "32") == (0, paths[4:8] + paths[12:])
    assert np.array_equal(x("resumed.npz"), x("whole.npz")) and not list(tmp_path.glob("*.unfinished"))

    run("larger.npz", "--size", "32", interrupted_at=13)
    assert run("larger.npz", "--size", "64") == (0, paths)
    assert not np.allclose(x("larger.npz"), x("whole.npz"))


@pytest.mark.parametrize(
    "spoil, flags, message",
    [
        (lambda root: (root / "b c/dog/1.png").write_bytes(b"no image"), [], r"b c/dog/1.png cannot be read"),
        (lambda root: os.truncate(root / "a/dog/2.JPG", 400), [], r"a/dog/2.JPG cannot be read"),
        (lambda root: Image.new("F", (9, 9), -1).save(root / "a/dog/1.tif"), [], "1.tif .* values run from"),
        (lambda root: (root / "a/cat").mkdir(), [], "a/cat holds no image"),
        (lambda root: (root / "c").mkdir(), [], "must be domain/class/image"),
        (lambda root: None, ["--model", "resnet19"], "--model resnet19 cannot be loaded"),
        (lambda root: None, ["--size", "0"], "--size must be an integer of at least 1"),
        (lambda root: None, ["--output", "x.csv"], "--output must be an .npz file"),
    ],
)
def test_a_failed_embed_names_the_cause_and_keeps_the_old_file(photos, model, capsys, spoil, flags, message):
    (output := photos.with_name("out") / "e.npz").parent.mkdir()
    output.write_bytes(b"earlier")
    spoil(photos)
    assert main(["embed", str(photos), "--model", model[0], "--output", str(output), *flags]) == 1
    assert re.search(message, capsys.readouterr().err)
    assert [one.read_bytes() for one in output.parent.iterdir()] == [b"earlier"]
