"""The neural estimators on data as users hold it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks
from torch import nn

from hgr_plugins import FairnessWarning
from hgr_plugins.neural import InformationBottleneck, NeuralFairClassifier, NeuralFairRegressor, PrivacyFunnel

from constrained import constrained

TINY = {"epochs": 12, "lr": 0.05, "hidden_layer_sizes": (16,)}
KINDS = [NeuralFairClassifier, NeuralFairRegressor, PrivacyFunnel, InformationBottleneck]
CHECKED = [*map(constrained, KINDS[:3]), InformationBottleneck]
SAMPLED = {
    f"check_sample_weight_equivalence_on_{form}_data": "weights decide how often a row is drawn"
    for form in ("dense", "sparse")
}


@parametrize_with_checks([kind(**TINY) for kind in CHECKED], expected_failed_checks=lambda _: SAMPLED)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_spelling_and_index_change_nothing(small):
    X, y, d = small
    X = X.assign(town=np.array(["a", "b", None])[np.arange(600) % 3], noise=X["noise"].where(d == 0))
    model = NeuralFairClassifier(**TINY)
    expected = model.fit(X, y, d).predict_proba(X)
    held = X.astype({"town": "category"}).set_index(np.arange(600) + 1000)
    model.fit(held, pd.Series(np.where(y, "accept", "reject")), pd.Categorical(np.where(d, "f", "m")))
    assert_array_equal(model.predict_proba(held)[:, ::-1], expected)


def test_eight_rows_four_classes_and_y_as_a_frame(small):
    X, y = small.X[:8], pd.DataFrame({"y": list("abcdabcd")})
    model = NeuralFairClassifier(strength=0.01, **TINY | {"epochs": 100, "weight_decay": 0})
    assert_allclose(model.fit(X, y, np.arange(8) < 4).predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) == 1


def test_weights_count_and_rows_of_zero_weight_do_not(small):
    X, y, d = small
    model, kept = NeuralFairClassifier(**TINY), np.arange(600) % 3 > 0
    expected = model.fit(X[kept], y[kept], d[kept]).predict_proba(X)
    assert_array_equal(model.fit(X, y, d, kept * 1).predict_proba(X), expected)
    blank = np.ones((600, 1))
    share = (
        model.set_params(strength=0, weight_decay=0).fit(blank, y, d, 1 + 3 * y).predict_proba(blank)[0, 1]
    )
    assert share == pytest.approx(np.average(y, weights=1 + 3 * y), abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_seeds_and_pickles(small, kind, capsys):
    def result(model):
        return getattr(model, "transform", None) or getattr(model, "predict_proba", None) or model.predict

    rows = small[: 2 if kind is InformationBottleneck else 3]
    states = torch.get_rng_state(), np.random.get_state()[1:3]  # noqa: NPY002
    model = kind(**TINY | {"epochs": 2}, verbose=True)
    expected = result(model.fit(*rows))(small.X)
    assert "2/2" in capsys.readouterr().err
    assert_array_equal(result(pickle.loads(pickle.dumps(model.fit(*rows))))(small.X), expected)
    assert (result(model.set_params(random_state=None).fit(*rows))(small.X) != expected).any()
    assert torch.get_rng_state().equal(states[0])
    np.testing.assert_equal(np.random.get_state()[1:3], states[1])  # noqa: NPY002


def test_a_fit_that_diverges_or_collapses_says_so(small):
    X, y, d = small
    with pytest.raises(FloatingPointError, match="diverged"):
        NeuralFairRegressor(**TINY | {"lr": 1e20}).fit(*small)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        NeuralFairRegressor(epochs=2, lr=100, weight_decay=0).fit(*small)
    with pytest.warns(FairnessWarning, match="the same for every"):
        NeuralFairClassifier(strength=1e4, **TINY).fit(X[["noise"]] * 0, y, d)
    with pytest.warns(FairnessWarning, match="only one group"):
        NeuralFairRegressor(epochs=1).fit(X, y, d * 0)


@pytest.mark.parametrize(
    "settings, change, message",
    [
        ({}, {"y": np.linspace(0, 1, 600)}, "y looks continuous"),
        ({}, {"sensitive_features": np.arange(600)}, "identifier"),
        ({}, {"sensitive_features": [None] + [0] * 599}, "sensitive_features has 1 missing"),
        ({}, {"sensitive_features": [0, 1]}, "X has 600, y has 600, sensitive_features has 2"),
        ({}, {"X": np.zeros((600, 2, 2))}, "your own module"),
        ({"penalty": "hsic"}, {}, "penalty must be"),
        ({"penalize": "logits"}, {}, "penalize must be"),
        ({"strength": -1}, {}, "strength must be"),
        ({"device": "abacus"}, {}, "device='abacus'"),
        ({"module": nn.Linear(3, 5)}, {}, "5 values a row, but y has 2"),
        ({"module": nn.Linear(3, 2), "penalize": "features"}, {}, "before a last nn.Linear"),
    ],
)
def test_bad_input_names_the_argument(small, settings, change, message):
    model = NeuralFairClassifier(epochs=1, **settings)
    with pytest.raises(ValueError, match=message):
        model.fit(**dict(zip(("X", "y", "sensitive_features"), small, strict=True)) | change)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("penalty", ["hgr", "soft_hgr", "group_dro"])
def test_on_a_gpu(small, gpu, penalty):
    state = torch.cuda.get_rng_state()
    model = NeuralFairClassifier(penalty=penalty, strength=0.1, device=gpu, **TINY).fit(*small)
    assert next(model.module_.parameters()).is_cuda and model.score(small.X, small.y) > 0.7
    assert torch.cuda.get_rng_state().equal(state)
