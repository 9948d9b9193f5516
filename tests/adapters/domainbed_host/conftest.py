"""These tests run the real DomainBed checkout."""

import gzip
import io
import json
import runpy
import struct
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest

import hgr_domainbed
from hgr_plugins.datasets import data_directory

# The host would start eight workers for each of its loaders, which takes minutes on two cores.
TRAIN = """
import runpy
from domainbed import datasets
datasets.MultipleDomainDataset.N_WORKERS = 0
runpy.run_module("domainbed.scripts.train", run_name="__main__")
"""


@pytest.fixture(scope="session", autouse=True)
def host():
    try:
        hgr_domainbed.register()
    except ImportError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def build():
    from domainbed import algorithms, hparams_registry

    def make(name="HGRSufficiency", shape=(5,), n_classes=2, n_domains=2, **hparams):
        hparams = hparams_registry.default_hparams(name, "Debug28") | hparams
        return algorithms.get_algorithm_class(name)(shape, n_classes, n_domains, hparams)

    return make


@pytest.fixture(scope="session")
def script(python, tmp_path_factory):
    """Run one of the host's scripts as ``python -m`` does, away from its checkout."""

    def run(name, flags, **environment):
        if name == "train":  # it replaces the standard streams; the others can save a start of Python
            return python(TRAIN, *flags, **environment).stdout
        printed = io.StringIO()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(printed), redirect_stderr(printed):
            patch.chdir(tmp_path_factory.mktemp("elsewhere"))
            patch.setattr(sys, "argv", [name, *map(str, flags)])
            for key, value in environment.items():
                patch.setenv(key, value)
            runpy.run_module(f"domainbed.scripts.{name}", run_name="__main__", alter_sys=True)
        return printed.getvalue()

    return run


@pytest.fixture(scope="session")
def records():
    return lambda folder: [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def mnist(tmp_path_factory):
    """Make a data directory with the first rows of MNIST's two files, so that nothing is downloaded."""

    def make(n_rows):
        root = tmp_path_factory.mktemp("data")
        (root / "MNIST/raw").mkdir(parents=True)
        for part in ("train", "t10k"):
            for name, header, size in (
                (f"{part}-images-idx3-ubyte", 16, 784),
                (f"{part}-labels-idx1-ubyte", 8, 1),
            ):
                plain, packed = data_directory() / "MNIST/raw" / name, data_directory() / f"mnist/{name}.gz"
                if not (plain.exists() or packed.exists()):
                    pytest.skip(f"neither {plain} nor {packed} exists; set HGR_DATA_DIR")
                data = plain.read_bytes() if plain.exists() else gzip.decompress(packed.read_bytes())
                kept = data[:4] + struct.pack(">I", n_rows) + data[8 : header + n_rows * size]
                (root / "MNIST/raw" / name).write_bytes(kept)
        return root

    return make
