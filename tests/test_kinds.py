"""Every entry point tells a continuous variable from a categorical one by one rule that looks at the data."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from sklearn.linear_model import LogisticRegression

from hgr_aif360 import HGRIndependence
from hgr_plugins import DiscreteFairClassifier, FairClassifier, fairness, maximal_correlation
from hgr_plugins.core import mutual_information
from hgr_plugins.datasets import load_adult

N = 600
RANDOM = np.random.default_rng(0)
SHARES = RANDOM.dirichlet(np.full(50, 2))
CODES = {
    "from zero": np.arange(N) % 23,
    "like ages": 21 + np.arange(N) % 30,
    "by frequency": np.repeat(np.arange(30), 100 // np.arange(1, 31))[np.arange(N) % 386],
    "states": RANDOM.choice(np.sort(RANDOM.choice(np.arange(1, 73), 50, replace=False)), N, p=SHARES),
    "postcodes": RANDOM.choice(RANDOM.integers(10_000, 99_999, 50), N).astype(float),
    "nullable": pd.array(101 + np.arange(N) % 40, "Int64"),
}


def neural(name):
    pytest.importorskip("torch", reason="needs the torch extra")
    return getattr(import_module("hgr_plugins.neural"), name)


def outcomes(d, smooth):
    """Return features and a label that follow the attribute's order, or jump from each value to the next."""
    random, places = np.random.default_rng(1), pd.factorize(np.asarray(d, float), sort=True)[0]
    signal = places > np.median(places) if smooth else random.integers(2, size=N)[places]
    y = (signal ^ (random.random(N) < 0.1)).astype(int)
    return pd.DataFrame({"a": y + random.integers(2, size=N)}), y


def penalty(X, y, d, kind):
    return neural("HGRPenalty")(d_type=kind)(
        import_module("torch").tensor(y + 0.0), np.array(d, float)
    ).item()


def classic(X, y, d, kind):
    data = BinaryLabelDataset(df=X.assign(y=y, d=d), label_names=["y"], protected_attribute_names=["d"])
    return len(
        HGRIndependence(None, None, strength=1, sensitive_type=kind, estimator=LogisticRegression())
        .fit(data)
        .classifier_.groups_
    )


ENTRIES = {
    "FairClassifier": lambda X, y, d, kind: (
        FairClassifier(LogisticRegression(), strength=1, n_folds=1, sensitive_type=kind)
        .fit(X, y, d)
        .groups_.shape
    ),
    "Discrete": lambda X, y, d, kind: len(DiscreteFairClassifier(sensitive_type=kind).fit(X, y, d).groups_),
    "classic": classic,
    "gap": lambda X, y, d, kind: fairness.fairness_gap(y, y, sensitive_features=d, sensitive_type=kind),
    "hgr": lambda X, y, d, kind: fairness.fairness_hgr(y, y, sensitive_features=d, sensitive_type=kind),
    "curves": lambda X, y, d, kind: len(
        fairness.coverage_curves(y, y, sensitive_features=d, sensitive_type=kind)
    ),
    "attacker": lambda X, y, d, kind: fairness.audit_representation(
        y, sensitive_features=d, sensitive_type=kind
    ).index[0],
    "correlation": lambda X, y, d, kind: maximal_correlation(d, y, x_type=kind).standard_error,
    "information": lambda X, y, d, kind: mutual_information(d, X["a"] + np.linspace(0, 1, N), x_type=kind),
    "penalty": penalty,
    "network": lambda X, y, d, kind: (
        neural("NeuralFairClassifier")(epochs=1, sensitive_type=kind).fit(X, y, d).history_.penalty[0]
    ),
}


@pytest.mark.parametrize("entry", ENTRIES)
def test_the_data_decides_and_not_the_range_of_the_numbers(entry):
    d = CODES["like ages"]
    for smooth, kind in ((False, "categorical"), (True, "continuous")):
        guessed, stated = (ENTRIES[entry](*outcomes(d, smooth), d, one) for one in (None, kind))
        assert guessed == stated
    assert guessed != ENTRIES[entry](*outcomes(d, True), d, "categorical") or entry == "information"


@pytest.mark.parametrize("entry", ["hgr", "penalty"])
@pytest.mark.parametrize("codes", CODES)
def test_other_forms_of_codes(entry, codes):
    guessed, *stated = (
        ENTRIES[entry](*outcomes(CODES[codes], False), CODES[codes], kind)
        for kind in (None, "categorical", "continuous")
    )
    assert guessed == stated[0] != stated[1]


@pytest.mark.parametrize("rows", [np.arange(300), np.arange(48_842), np.arange(300).repeat(10)], ids=len)
def test_real_ages_are_continuous_even_where_rows_are_copied(rows):
    people, income = (part.iloc[rows] for part in load_adult())
    assert len(DiscreteFairClassifier().fit(people.drop(columns="age"), income, people["age"]).groups_) == 5


def test_too_many_codes_are_refused():
    d = np.arange(6000) % 150
    with pytest.raises(ValueError, match="150 groups.*sensitive_type"):
        fairness.fairness_gap(d % 2, d % 2, sensitive_features=d)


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
