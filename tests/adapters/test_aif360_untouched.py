"""AIF360's own in-processors do the same with the hook on and off."""

import json
import os
import re
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import hgr_autoregister

pytestmark = pytest.mark.end_to_end

FIT_ALL = """
import json, logging, random, sys, warnings
import numpy as np, pandas as pd, sklearn
from sklearn.linear_model import LogisticRegression

np.random.seed(0), random.seed(0)
import aif360.algorithms.inprocessing as classic, aif360.sklearn.inprocessing as modern
from aif360.datasets import BinaryLabelDataset

state = np.random.random(), random.random(), sklearn.get_config(), logging.root.level, logging.root.handlers
results = {"state": repr(state), "ours": "HGRIndependence" in vars(classic)}
table = pd.DataFrame(np.random.normal(size=(200, 2)), columns=["a", "b"])
table = table.assign(sex=1.0 * (table.a > 0), race=1.0 * (table.b > 0), y=1.0 * (table.a + table.b > 0.5))
data = BinaryLabelDataset(df=table, label_names=["y"], protected_attribute_names=["sex", "race"])
without_race = data.copy()
without_race.features, without_race.feature_names = data.features[:, :3], data.feature_names[:3]
X, y = table.drop(columns="y").set_index("sex", drop=False), table.y.astype(int)
reduction = {"estimator": LogisticRegression(), "constraints": "DemographicParity"}
groups = [{"sex": 0}], [{"sex": 1}]

def on_data(model, data=data):
    predicted = model.fit(data).predict(data)
    return [predicted.labels.tolist(), predicted.scores.tolist(), predicted.feature_names]

def on_table(model):
    return model.fit(X, y).predict_proba(X).tolist()

def with_session(cls):
    import tensorflow.compat.v1 as tf
    tf.disable_eager_execution()
    return on_data(cls(*groups, "scope", tf.Session(), seed=0, num_epochs=1))

def gerry_fair(cls):
    model = cls(max_iters=3)
    model.fit(data)
    return model.predict(data).labels.tolist()

class Art:
    def fit(self, X, y, *_, **__):
        self.model = LogisticRegression().fit(X, y.ravel())

    def predict(self, X, *_, **__):
        return self.model.predict_proba(X)

RUNS = {
    (classic, "AdversarialDebiasing"): with_session,
    (classic, "ARTClassifier"): lambda cls: on_data(cls(Art())),
    (classic, "ExponentiatedGradientReduction"): lambda cls: on_data(cls(**reduction, max_iter=3)),
    (classic, "GerryFairClassifier"): gerry_fair,
    (classic, "GridSearchReduction"): lambda cls: [
        on_data(cls(**reduction, grid_size=3)),
        on_data(cls(**reduction, grid_size=3, prot_attr="sex"), without_race),
    ],
    (classic, "MetaFairClassifier"): lambda cls: on_data(cls(tau=0, sensitive_attr="sex", seed=0)),
    (classic, "PrejudiceRemover"): lambda cls: on_data(cls()),
    (modern, "AdversarialDebiasing"): lambda cls: on_table(cls("sex", num_epochs=1, random_state=0)),
    (modern, "ExponentiatedGradientReduction"): lambda cls: on_table(cls("sex", **reduction, max_iter=3)),
    (modern, "GridSearchReduction"): lambda cls: on_table(cls("sex", **reduction, grid_size=3)),
}
UNTRIED = ("SenSeI", "SenSR")  # they need inFairness and skorch
for host in (classic, modern):
    for name, cls in vars(host).items():
        if isinstance(cls, type) and cls.__module__.startswith("aif360") and name not in UNTRIED:
            run = RUNS[host, name]
            np.random.seed(0)
            try:
                results[f"{host.__name__}.{name}"] = run(cls)
            except Exception as error:  # the adversarial ones need TensorFlow
                results[f"{host.__name__}.{name}"] = repr(error)
print(json.dumps(results))
"""


def test_every_in_processor_gives_the_same_results_and_messages(python):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])  # PrejudiceRemover starts python
    on, off = (python(FIT_ALL, HGR_PLUGINS_AUTOREGISTER=switch, PATH=path) for switch in "10")
    with_us, alone = (json.loads(done.stdout.splitlines()[-1]) for done in (on, off))
    assert (with_us.pop("ours"), alone.pop("ours")) == (True, False)
    assert with_us == alone
    assert re.sub(r"\d", "", on.stderr) == re.sub(r"\d", "", off.stderr)  # TensorFlow's have the time
    fitted = [name for name, result in alone.items() if isinstance(result, list)]
    assert len(fitted) >= 8, {name: result for name, result in alone.items() if name not in fitted}


@pytest.mark.parametrize("module, version", [("aif360", "0.4.0"), ("sklearn", "1.5.2")])
def test_an_old_host_is_left_untouched_and_doctor_says_why(python, tmp_path, module, version):
    code = f"""
import sys, {module}, hgr_cli
{module}.__version__ = "{version}"
sys.modules["hgr_plugins"] = None  # it does not import there
import aif360.algorithms.inprocessing as host
assert "HGRIndependence" not in vars(host) and not hasattr(host.GridSearchReduction.fit, "hgr_plugins")
assert hgr_cli.main(["doctor"]) == 1
"""
    done = python(code, DOMAINBED_DIR=str(tmp_path))
    assert re.search(rf"AIF360 is left untouched, because \S+ is {version} .* Run: pip install", done.stdout)
    assert "hgr-plugins" not in done.stderr
    command = re.search(r"pip install .*--no-deps .*AIF360", done.stdout)[0]
    assert command in (Path(__file__).parents[2] / "docs/aif360.md").read_text(encoding="utf-8")


def test_the_hooks_floors_are_the_packages():
    required = {one.name: str(one.specifier) for one in map(Requirement, metadata.requires("hgr-plugins"))}
    assert all(required[package] == f">={oldest}" for package, oldest in hgr_autoregister._OLDEST.values())
