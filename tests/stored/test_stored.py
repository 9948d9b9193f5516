"""Programs and files of each format version give the results that they gave when they were recorded."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from hgr_plugins.exceptions import UnmetBoundWarning

from programs import LEARNERS, PROGRAMS, namespace

FOLDER = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# A bias ahead of batch normalisation has only rounding for a gradient, and Adam scales that up. So these
# train a little differently on each processor, in version 1 too: by up to 5e-4 in 4 steps, and 2e-3 in 12.
DRIFTING = {name for name, new in LEARNERS.items() if "layers()" in new}
# CHANGELOG.md says why a new fit of these differs. The files that they wrote still give what they gave.
CHANGED = (
    "FairClassifier",
    "FairRegressor-small",
    "FairRegressor-risk",
    "Selective",
    "ShortcutFree",
    "HGROutlierDetector-unl",
)
CHANGED += tuple(f"aif360.{api}{name}" for api in ("", "sklearn.") for name in ("HGRInd", "HGRS", "HGREqual"))
# This one was saved while its head predicted. Trained on, it now gives way to a blend with the network.
RETRAINED = {("v2", "domainbed.HGRSufficiency")}
KEPT = ("-unconstrained", "-deployable", "-regression")
SAME = [
    name
    for name, program in PROGRAMS.items()
    if program.repeatable and (name.endswith(KEPT) or not name.startswith(CHANGED))
]


def stored(name, version="v2"):
    return pickle.loads((FOLDER / version / f"{name}.pkl").read_bytes())


def use(name, model):
    return np.asarray(eval(PROGRAMS[name].use, namespace() | {"model": model}), float)


@pytest.mark.parametrize(
    "version, name", [(one.parent.name, one.stem) for one in sorted(FOLDER.glob("v*/*.pkl"))]
)
def test_a_stored_model_works_and_can_be_stored_again(pinned, needs_host, version, name):
    needs_host(name)
    file = stored(name, version)
    assert np.ptp(file["expected"]) > 1e-3
    model = pickle.loads(file["model"])
    # Of two files of one program, the older is stored again: it has been through more upgrades.
    is_oldest = version == min(FOLDER.glob(f"v*/{name}.pkl")).parent.name
    for copy in [pickle.loads(pickle.dumps(model)), model] if is_oldest else [model]:
        result = use(name, copy)
        moves = name in DRIFTING or (version, name) in RETRAINED
        exact = slice(len(result) // 2 if moves else None)  # the logits before training on
        assert_allclose(result[exact], file["expected"][exact], atol=1e-4)
        if (version, name) not in RETRAINED:
            assert_allclose(result, file["expected"], atol=1e-3)


@pytest.mark.parametrize("name", SAME)
def test_a_program_gives_the_same_result(pinned, needs_host, name):
    needs_host(name)
    model = eval(PROGRAMS[name].make, namespace())
    assert_allclose(use(name, model), stored(name)["expected"], atol=5e-3 if name in DRIFTING else 2e-3)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pkl")), ids=lambda path: path.stem)
def test_a_model_stored_with_its_data(pinned, path):
    file = pickle.loads(path.read_bytes())
    assert_allclose(eval(file["call"], pickle.loads(file["names"])), file["expected"], atol=1e-4)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pt")), ids=lambda path: path.stem)
def test_a_domainbed_checkpoint(path):
    algorithms = pytest.importorskip("domainbed.algorithms", reason="needs DomainBed's checkout")
    saved = torch.load(path, weights_only=True)
    sizes = (saved[f"model_{key}"] for key in ("input_shape", "num_classes", "num_domains", "hparams"))
    model = algorithms.get_algorithm_class(saved["args"]["algorithm"])(*sizes)
    model.load_state_dict(saved["model_dict"])
    assert saved["logits"].std(0).min() > 1e-3
    torch.testing.assert_close(model.eval().predict(saved["x"]), saved["logits"])


def test_a_new_process_opens_them_with_pickle_alone(pinned, python):
    code = """
import pathlib, pickle, sys
def opened(name):
    return type(pickle.loads(pickle.loads(pathlib.Path(sys.argv[1], name).read_bytes())["model"])).__name__
print(opened("FairClassifier.pkl"), "torch" in sys.modules, opened("OffsetLearner.pkl"))
"""
    assert python(code, FOLDER / "v1").stdout.split() == ["FairClassifier", "False", "OffsetLearner"]


def test_a_stored_model_keeps_its_old_defaults(pinned):
    model = pickle.loads(stored("FairClassifier-rare-class")["model"])
    assert (model.costs, model.keep_rows, model.costs_.tolist()) == ("equal", True, [[0, 1], [1, 0]])
    with pytest.warns(UnmetBoundWarning):
        assert model.at(criterion="sufficiency", max_gap=0).gap_ > 0
