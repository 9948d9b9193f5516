import gc
import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, settings
from threadpoolctl import threadpool_limits

from hgr_plugins.datasets import data_directory

matplotlib.use("Agg")
STUBS = str(Path(__file__).with_name("stubs"))
sys.path.insert(0, STUBS)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [STUBS, os.environ.get("PYTHONPATH")]))
os.environ.setdefault("OMP_NUM_THREADS", "1")  # for torch, and for the processes that tests start
gc.set_threshold(50_000)  # otherwise each worker spends some 15 seconds on the hosts' many objects
# Shrinking a failure would fit hundreds of models.
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("quick")


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    d: np.ndarray


def _biased(n_rows, seed=0, share=0.5):
    """Two groups with unequal base rates, and features that reveal the group in part."""
    random = np.random.default_rng(seed)
    d = (random.random(n_rows) < share).astype(int)
    skill, proxy, noise = random.normal(size=(3, n_rows)) + np.outer([1, 2, 0], d)
    y = (skill + 0.5 * d + 0.5 * random.logistic(size=n_rows) > 0.8).astype(int)
    return Rows(pd.DataFrame({"skill": skill, "proxy": proxy, "noise": noise}), y, d)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Boosting's threads wait on each other when the machine is busy, and the tables here are small."""
    import sklearn.ensemble  # noqa: F401 (the limit reaches only the libraries that are loaded)

    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def biased():
    return _biased


@pytest.fixture(scope="session")
def small():
    return _biased(600)


@pytest.fixture(scope="session")
def train():
    return _biased(6000)


@pytest.fixture(scope="session")
def large():
    """Half as many rows as ``population``: enough to hold a gap to about 0.015 of its bound."""
    return _biased(30_000)


@pytest.fixture(scope="session")
def population():
    """Enough new rows that their gap is a rule's true gap."""
    return _biased(60_000, seed=1)


@pytest.fixture(scope="session")
def loans():
    """Decisions as a spreadsheet holds them. One race is rare, and some are unknown."""
    (X, y, d), random = _biased(900), np.random.default_rng(1)
    score = (1 / (1 + np.exp(1 - 2 * X["skill"]))).round(2)
    return X.round(3).assign(
        sex=np.where(d, "Male", "Female"),
        race=random.permutation(np.repeat(["A", "B", "rare", None], [500, 350, 10, 40])),
        repaid=np.where(y, "yes", "no"),
        score=score,
        approved=np.where(score >= 0.5, "yes", "no"),
    )


@pytest.fixture
def berkeley():
    """Graduate admissions of 1973 in the six largest departments (Bickel, Hammel and O'Connell, 1975)."""
    margins = {"dept": list("ABCDEF"), "sex": ["Male", "Female"], "admit": ["Admitted", "Rejected"]}
    counts = [512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391]
    counts += [138, 279, 131, 244, 53, 138, 94, 299, 22, 351, 24, 317]
    cells = pd.MultiIndex.from_product(margins.values(), names=margins)
    return pd.Series(counts, cells, name="Freq").reset_index()


@pytest.fixture(scope="session")
def data_folder():
    def find(name):
        folder = data_directory() / name
        if not folder.exists():
            pytest.skip(f"{folder} is missing; set HGR_DATA_DIR")
        return folder

    return find


@pytest.fixture(scope="session")
def real_domains(data_folder):
    """Features with their classes and domains, numbered from 0: of the training domains, and of another."""

    def split(name, held_out, classes=None):
        with np.load(data_folder("embeddings") / f"{name}.npz") as file:
            X, (y, d) = (
                file["x"].astype(np.float32),
                (pd.factorize(file[key], sort=True)[0] for key in ("y", "domain")),
            )
        kept = np.isin(y, y if classes is None else classes)
        X, y, d = X[kept], pd.factorize(y[kept], sort=True)[0], d[kept]
        return [
            (X[rows], y[rows], pd.factorize(d[rows], sort=True)[0]) for rows in (d != held_out, d == held_out)
        ]

    return split


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """Run code in a new process, away from the source tree."""
    folder = tmp_path_factory.mktemp("elsewhere")

    def run(code, *arguments, **environment):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def gpu():
    """A real GPU where there is one, and else a pretend one that refuses what that would."""
    torch = pytest.importorskip("torch", reason="needs the torch extra")
    from fake_device import fake_device

    with nullcontext() if torch.cuda.is_available() else fake_device():
        yield "cuda"


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return "cpu" if request.param == "cpu" else request.getfixturevalue("gpu")
