"""Every entry point tells a quantity from categories by one rule, and says so where it could be wrong."""

import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from sklearn.linear_model import LogisticRegression

from hgr_aif360 import HGRIndependence
from hgr_plugins import DiscreteFairClassifier, FairClassifier, FairnessWarning, fairness, maximal_correlation
from hgr_plugins.core import mutual_information
from hgr_plugins.datasets import load_adult

N = 600
RANDOM = np.random.default_rng(0)
X, Y = pd.DataFrame({"a": RANDOM.integers(3, size=N)}), RANDOM.integers(2, size=N)
SHARES = RANDOM.dirichlet(np.full(50, 2))
CODES = {
    "from zero": np.arange(N) % 23,
    "by frequency": np.repeat(np.arange(30), 100 // np.arange(1, 31))[np.arange(N) % 386],
    "states": RANDOM.choice(np.sort(RANDOM.choice(np.arange(1, 73), 50, replace=False)), N, p=SHARES),
    "postcodes": RANDOM.choice(RANDOM.integers(10_000, 99_999, 50), N).astype(float),
    "nullable": pd.array(101 + np.arange(N) % 40, "Int64"),
}


def neural(name):
    pytest.importorskip("torch", reason="needs the torch extra")
    return getattr(import_module("hgr_plugins.neural"), name)


def penalty(d, kind):
    value = neural("HGRPenalty")(d_type=kind)(import_module("torch").tensor(Y + 0.0), np.array(d, float))
    return value.item()


ENTRIES = {
    "FairClassifier": lambda d, kind: (
        FairClassifier(LogisticRegression(), strength=1, sensitive_type=kind).fit(X, Y, d).groups_.shape
    ),
    "Discrete": lambda d, kind: len(DiscreteFairClassifier(sensitive_type=kind).fit(X, Y, d).groups_),
    "gap": lambda d, kind: fairness.fairness_gap(Y, Y, sensitive_features=d, sensitive_type=kind),
    "hgr": lambda d, kind: fairness.fairness_hgr(Y, Y, sensitive_features=d, sensitive_type=kind),
    "curves": lambda d, kind: len(fairness.coverage_curves(Y, Y, sensitive_features=d, sensitive_type=kind)),
    "correlation": lambda d, kind: maximal_correlation(d, Y, x_type=kind).standard_error,
    "information": lambda d, kind: mutual_information(d, np.asarray(d) % 2, x_type=kind),
    "penalty": penalty,
    "network": lambda d, kind: (
        neural("NeuralFairClassifier")(epochs=1, sensitive_type=kind).fit(X, Y, d).history_.penalty[0]
    ),
}


def advice(call, *arguments):
    """Return a call's result, and its warnings that say how to ask for categories."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call(*arguments)
    return result, [one for one in caught if "_type='categorical'" in str(one.message)]


@pytest.mark.parametrize("entry", ENTRIES)
def test_codes_are_taken_as_documented_with_one_warning(entry):
    guessed, (warning,) = advice(ENTRIES[entry], CODES["from zero"], None)
    assert (warning.category, warning.filename) == (FairnessWarning, __file__)
    assert advice(ENTRIES[entry], CODES["from zero"], "continuous") == (guessed, [])
    assert advice(ENTRIES[entry], CODES["from zero"], "categorical")[1] == []


@pytest.mark.parametrize("entry", ["gap", "penalty"])
@pytest.mark.parametrize("codes", CODES)
def test_other_forms_of_codes(entry, codes):
    assert advice(ENTRIES[entry], CODES[codes], None)[1]


def test_the_audit_warns_and_the_advice_gives_the_true_gap():
    state = np.arange(N) % 50
    with pytest.warns(FairnessWarning, match="column 'state'"):
        fairness.audit_representation(state % 2, sensitive_features=pd.Series(state, name="state"))
    assert fairness.fairness_gap(Y, state % 2, sensitive_features=state, sensitive_type="categorical") == 1


def test_measures_and_counts_draw_no_warning():
    people, income = load_adult()
    assert not advice(maximal_correlation, people.select_dtypes("number")[:5000], income[:5000])[1]
    for d in (RANDOM.integers(18, 80, N), RANDOM.poisson(40, N) * 1000, RANDOM.integers(20_000, size=N)):
        assert not advice(ENTRIES["gap"], d, None)[1]


@pytest.mark.parametrize(
    "d, kind",
    [
        ([23, 31, 35, 42, 47, 50, 58, 61, 66, 79], "continuous"),
        ([0.1, 0.5, 0.2, 0.9, 0.3, 0.8, 0.4, 0.7, 0.6, 1.1], "continuous"),
        ([0, 1, 2, 3, 4, 5, 6, 7, 0, 1], "categorical"),
        ([-0.7, 1.4, 0.2] * 3 + [0.2], "categorical"),
    ],
)
def test_tables_and_penalties_agree_on_a_few_rows(d, kind):
    y, u = [0, 1, 1, 0, 1] * 2, pytest.importorskip("torch").arange(10.0)
    gaps = [fairness.fairness_gap(y, y, sensitive_features=d, sensitive_type=one) for one in (None, kind)]
    values = [neural("HGRPenalty")(d_type=one)(u, d) for one in (None, kind)]
    assert gaps[0] == gaps[1] and values[0] == values[1]


def test_numbered_classes_past_the_limit_draw_the_warning_too():
    classes = np.arange(N) % 40
    with pytest.warns(FairnessWarning, match="^y_pred holds.*as text"):
        fairness.fairness_hgr(Y, classes, sensitive_features=Y)
    with pytest.warns(FairnessWarning, match="^y holds.*y_type='categorical'"):
        neural("InformationBottleneck")(epochs=1).fit(X, classes)


def test_the_classic_api_takes_the_advice():
    table = X.assign(y=Y, state=CODES["from zero"])
    data = BinaryLabelDataset(df=table, label_names=["y"], protected_attribute_names=["state"])
    quick = {"estimator": LogisticRegression(), "strength": 1}
    assert advice(HGRIndependence(None, None, **quick).fit, data)[1]
    model, warned = advice(HGRIndependence(None, None, sensitive_type="categorical", **quick).fit, data)
    assert len(model.classifier_.groups_) == 23 and not warned
