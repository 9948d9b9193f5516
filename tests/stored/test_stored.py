"""Files that earlier code wrote give the results that they gave then. ``record.py`` adds new ones."""

import pickle
import pickletools
from importlib import import_module, metadata
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parent
torch = pytest.importorskip("torch", reason="needs the torch extra")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pkl")), ids=lambda path: path.stem)
def test_a_pickled_estimator(path, request):
    stored = pickle.loads(path.read_bytes())
    for _, value, _ in pickletools.genops(stored["names"]):
        if isinstance(value, str) and value.startswith(("hgr_plugins.", "hgr_aif360.")):
            import_module(value)  # whatever the libraries' versions
    changed = [
        f"{library} {version}"
        for library, version in stored["versions"].items()
        if metadata.version(library).split(".")[:2] != version.split(".")[:2]
    ]
    request.applymarker(pytest.mark.xfail(bool(changed), reason=f"it was written with {changed}"))
    assert_allclose(eval(stored["call"], pickle.loads(stored["names"])), stored["expected"], atol=1e-4)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pt")), ids=lambda path: path.stem)
def test_a_domainbed_checkpoint(path):
    algorithms = pytest.importorskip("domainbed.algorithms", reason="needs DomainBed's checkout")
    saved = torch.load(path, weights_only=True)
    sizes = (saved[f"model_{key}"] for key in ("input_shape", "num_classes", "num_domains", "hparams"))
    model = algorithms.get_algorithm_class(saved["args"]["algorithm"])(*sizes)
    model.load_state_dict(saved["model_dict"])
    assert saved["logits"].std(0).min() > 1e-3
    torch.testing.assert_close(model.eval().predict(saved["x"]), saved["logits"])
