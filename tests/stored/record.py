"""Write the fixtures that are missing. One that exists stands for users' files, and is never replaced."""

import pickle
from importlib import import_module, metadata
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from aif360.datasets import BinaryLabelDataset
from sklearn.linear_model import LogisticRegression

FOLDER = Path(__file__).parent
LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "aif360", "torch")
random = np.random.default_rng(0)
d = random.integers(2, size=60)
X = pd.DataFrame({"a": random.integers(3, size=60) + d, "b": random.integers(3, size=60)})
y = (X.a + random.normal(size=60) > 1.5).to_numpy() * 1
DATA = BinaryLabelDataset(df=X.assign(d=d, y=y), label_names=["y"], protected_attribute_names=["d"])
SMALL = {"hidden_layer_sizes": (4,), "epochs": 3}
LINEAR = {"estimator": LogisticRegression()}

# For each class: its settings, the arguments of fit, and the call whose result must not change.
ESTIMATORS = {
    "hgr_plugins.FairClassifier": (LINEAR, (X, y, d), "model.at(max_gap=0.2).predict_proba(X)"),
    "hgr_plugins.DiscreteFairClassifier": ({}, (X, y, d), "model.predict_proba(X)"),
    "hgr_plugins.ModalDecomposition": ({}, (X.a, y), "model.predict_proba(X.a)"),
    "hgr_plugins.MCWClassifier": ({}, (X, y), "model.partial_fit(X, y).predict_proba(X)"),
    "hgr_plugins.fairness.SelectiveClassifier": (LINEAR, (X, y), "model.decide(X).filled(2)"),
    "hgr_plugins.neural.NeuralFairClassifier": (SMALL, (X, y, d), "model.predict_proba(X)"),
    "hgr_plugins.neural.NeuralFairRegressor": (SMALL, (X, y, d), "model.predict(X)"),
    "hgr_plugins.neural.PrivacyFunnel": (SMALL, (X, y, d), "model.transform(X)"),
    "hgr_plugins.neural.InformationBottleneck": (SMALL, (X, y), "model.transform(X)"),
    "hgr_plugins.generalization.EIILClassifier": (SMALL, (X, y), "model.predict_proba(X)"),
    "hgr_plugins.outliers.HGROutlierDetector": (SMALL, (X, y), "model.decision_function(X)"),
    "hgr_aif360.HGRSeparation": (
        LINEAR | {"unprivileged_groups": [{"d": 0}], "privileged_groups": [{"d": 1}]},
        (DATA,),
        "model.predict(given).scores",
    ),
    "hgr_aif360.InferredGroups": ({}, (DATA,), "model.transform(given).protected_attributes"),
    "hgr_aif360.sklearn.HGRIndependence": (
        LINEAR | {"prot_attr": "d"},
        (X.assign(d=d), y),
        "model.predict_proba(given)",
    ),
}
ALGORITHMS = {
    "HGRSufficiency": ("HGRSufficiency", {"hgr_search_rows": 4000}),
    "HGRSufficiency-soft_hgr": ("HGRSufficiency", {"hgr_objective": "soft_hgr"}),
    "MISufficiency": ("MISufficiency", {}),
    "EIIL": ("EIIL", {"eiil_reference_steps": 5}),
}


def estimator(name, path):
    settings, arguments, call = ESTIMATORS[name]
    module, _, attribute = name.rpartition(".")
    model = getattr(import_module(module), attribute)(**settings).fit(*arguments)
    names = pickle.dumps({"model": model, "X": X, "y": y, "given": arguments[0]})
    versions = {library: metadata.version(library) for library in LIBRARIES}
    expected = np.asarray(eval(call, pickle.loads(names))).tolist()
    path.write_bytes(pickle.dumps({"versions": versions, "names": names, "call": call, "expected": expected}))


def checkpoint(name, path):
    """The host's ``model.pkl``, with a few inputs and their logits."""
    from domainbed import algorithms, hparams_registry

    algorithm, changes = ALGORITHMS[name]
    hparams = hparams_registry.default_hparams(algorithm, "Debug28") | changes
    hparams |= {"mlp_width": 4, "mlp_depth": 2, "mlp_dropout": 0.0}
    torch.manual_seed(0)
    model = algorithms.get_algorithm_class(algorithm)((2,), 2, 2, hparams)
    for labels in torch.randint(2, (150, 128)):
        model.update(
            [(torch.randn(128, 2) + labels[:, None] * torch.tensor([1, s]), labels) for s in (2, -2)]
        )
    x = torch.randn(5, 2)
    fields = {"input_shape": (2,), "num_classes": 2, "num_domains": 2, "hparams": hparams}
    saved = {f"model_{key}": value for key, value in (fields | {"dict": model.state_dict()}).items()}
    torch.save(saved | {"args": {"algorithm": algorithm}, "x": x, "logits": model.eval().predict(x)}, path)


if __name__ == "__main__":
    for write, names, suffix in ((estimator, ESTIMATORS, ".pkl"), (checkpoint, ALGORITHMS, ".pt")):
        for name in names:
            path = FOLDER / f"{name}{suffix}"
            if not path.exists():
                write(name, path)
