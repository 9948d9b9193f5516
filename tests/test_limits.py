"""An identifier in the place of an attribute or a label is refused before any work is done."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from hgr_plugins import DiscreteFairClassifier, FairClassifier, MCWClassifier, fairness

N = 26_000
X = pd.DataFrame({"a": np.arange(N) % 3})
Y, SCORES = np.arange(N) % 2, np.linspace(0.01, 0.99, N)
IDENTIFIERS = {"numbers": np.arange(N), "text": np.char.add("id", np.arange(N).astype(str))}


def with_torch(module, name):
    pytest.importorskip("torch", reason="needs the torch extra")
    return getattr(import_module(f"hgr_plugins.{module}"), name)


AS_ATTRIBUTE = {
    "FairClassifier": lambda d: FairClassifier().fit(X, Y, d),
    "DiscreteFairClassifier": lambda d: DiscreteFairClassifier().fit(X, Y, d),
    "SelectiveClassifier": lambda d: fairness.SelectiveClassifier(FairClassifier()).fit(
        X, Y, sensitive_features=d
    ),
    "fairness_gap": lambda d: fairness.fairness_gap(Y, Y, sensitive_features=d),
    "fairness_hgr": lambda d: fairness.fairness_hgr(Y, SCORES, sensitive_features=d),
    "coverage_curves": lambda d: fairness.coverage_curves(Y, SCORES, sensitive_features=d),
    "audit_representation": lambda d: fairness.audit_representation(X, Y, sensitive_features=d),
    "NeuralFairClassifier": lambda d: with_torch("neural", "NeuralFairClassifier")().fit(X, Y, d),
    "NeuralFairRegressor": lambda d: with_torch("neural", "NeuralFairRegressor")().fit(X, SCORES, d),
    "PrivacyFunnel": lambda d: with_torch("neural", "PrivacyFunnel")().fit(X, Y, d),
    "false_alarm_report": lambda d: with_torch("outliers", "false_alarm_report")(
        None, X, sensitive_features=d
    ),
    "EIILClassifier": lambda d: with_torch("generalization", "EIILClassifier")().fit(X, Y, d),
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
@pytest.mark.parametrize("name", AS_ATTRIBUTE)
def test_an_identifier_as_the_attribute(name, kind):
    with pytest.raises(ValueError, match="^sensitive_features .*identifier|^environments has 26000 values"):
        AS_ATTRIBUTE[name](IDENTIFIERS[kind])


@pytest.mark.parametrize(
    "make, n_rows",
    [
        (FairClassifier, 2000),
        (MCWClassifier, N),
        (lambda: with_torch("neural", "NeuralFairClassifier")(), 2000),
        (lambda: with_torch("neural", "InformationBottleneck")(), 2000),
        (lambda: with_torch("generalization", "EIILClassifier")(), 2000),
        (lambda: with_torch("outliers", "HGROutlierDetector")(), N),
    ],
)
def test_an_identifier_as_the_label(make, n_rows):
    with pytest.raises(ValueError, match=r"^y has (\d+ classes|a different class)"):
        make().fit(X[:n_rows], IDENTIFIERS["text"][:n_rows])
