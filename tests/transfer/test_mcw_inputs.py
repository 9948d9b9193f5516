"""Features and labels as users hold them, and bad ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hgr_plugins import MCWClassifier


def test_every_layout_gives_one_result(task):
    X, y = task(5)
    model = MCWClassifier().fit(X, y)
    expected, x = model.predict_proba(X), np.hstack(list(X.values()))
    frame = pd.DataFrame(x, index=np.arange(len(y))[::-1]).add_prefix("f")
    assert_allclose(model.predict_proba(dict(reversed(X.items()))), expected)
    assert_allclose(model.predict_proba(x), expected)
    for given, sizes in ((list(X.values()), None), (x, (12, 12, 40)), (frame, {"a": 12, "b": 12, "c": 40})):
        assert_allclose(MCWClassifier(source_sizes=sizes).fit(given, y).predict_proba(given), expected)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_labels(task, dtype):
    X, y = task(5)
    names = np.array(["pear", "apple", "fig"])
    labels = pd.Series(names[y], index=np.arange(len(y))[::-1], dtype=dtype)
    assert_array_equal(MCWClassifier().fit(X, labels).predict(X), names[MCWClassifier().fit(X, y).predict(X)])


@pytest.mark.parametrize("method", ["whitened", "thesis"])
@pytest.mark.parametrize("shots", [1, 5])
def test_scale_and_constant_features_change_nothing(task, shots, method):
    (X, y), (X_test, y_test) = task(shots), task(100, seed=1)

    def spoiled(parts):
        constant = np.full((len(parts["good"]), 3), 0.1)
        good = np.hstack([parts["good"] * 0.001, constant])
        return {"weak": parts["weak"] * 1000, "good": good, "noise": parts["noise"], "constant": constant}

    clean = MCWClassifier(method=method).fit(X, y)
    assert clean.score(X_test, y_test) > 0.45
    found = MCWClassifier(method=method).fit(spoiled(X), y).predict_proba(spoiled(X_test))
    assert_allclose(found, clean.predict_proba(X_test), atol=1e-4)


@pytest.mark.parametrize("method", ["whitened", "thesis"])
@pytest.mark.parametrize(
    "priors, domains, share",
    [(None, None, 0.5), ("observed", None, 0.75), (None, [0, 1, 0, 1], 0.75), ("equal", [0, 1, 0, 1], 0.5)],
)
def test_only_constant_features_give_the_priors(method, priors, domains, share):
    model = MCWClassifier(method=method, priors=priors).fit(np.ones((4, 3)), list("aaab"), domains=domains)
    assert_allclose(model.predict_proba([[5, 0, 1]]), [[share, 1 - share]])


def test_many_classes_of_one_row():
    x = np.random.default_rng(0).normal(size=(100, 64))
    assert MCWClassifier().fit(x, np.arange(100)).score(x + 0.1, np.arange(100)) == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x[1:], "source 'good' has 14"),
        (lambda x: np.where(x > 1, np.nan, x), "source 'good'.*NaN"),
        (lambda x: x.reshape(-1, 3, 2, 2), r"Source 'good'.*\(15, 3, 2, 2\)"),
        (lambda x: np.full(x.shape, "text"), "source 'good'"),
        (lambda x: x * 1e200, "source 'good'.*too large"),
    ],
)
def test_a_bad_source_is_named_and_the_model_survives(task, spoil, message):
    X, y = task(5)
    model = MCWClassifier().fit(X, y)
    before = model.predict_proba(X)
    for call in (model.fit, model.partial_fit, model.score):
        with pytest.raises(ValueError, match=message):
            call(X | {"good": spoil(X["good"])}, y)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source_sizes": [12, 12]}, "adds up to 24, but X has 64"),
        ({"source_sizes": [64, 0]}, "source_sizes"),
        ({"max_sources": 0}, "max_sources"),
        ({"max_features": 0.5}, "max_features"),
        ({"method": "svm"}, "method"),
        ({"priors": "balanced"}, "priors"),
        ({"sources": []}, "sources is empty"),
    ],
)
def test_bad_settings(task, settings, message):
    X, y = task(5)
    with pytest.raises(ValueError, match=message):
        MCWClassifier(**settings).fit(np.hstack(list(X.values())), y)


def test_a_source_may_not_go_missing(task):
    X, y = task(5)
    with pytest.raises(ValueError, match="but were .*'noise': 40"):
        MCWClassifier().fit(X, y).predict({"weak": X["weak"], "good": X["good"]})


def test_the_size_limit(task, monkeypatch):
    monkeypatch.setattr("hgr_plugins.transfer._statistics.MAX_SIDE", 50)
    with pytest.raises(ValueError, match="60 rows of 64 features"):
        MCWClassifier().fit(*task(20))
