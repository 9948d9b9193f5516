"""``ConceptEraser`` against attackers that are trained afresh on other rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from hgr_plugins import FairnessWarning
from hgr_plugins.datasets import data_directory
from hgr_plugins.fairness import ConceptEraser, audit_representation

from constrained import constrained

FIT, LEARN, TEST = slice(0, 2000), slice(2000, 3000), slice(3000, 4000)


def features(n_groups=2, width=12, shift=5.0, spread=2.5):
    """Each group has a direction of its own for its mean, and one for its spread. Column 0 holds the task."""
    random = np.random.default_rng(0)
    d, y = random.integers(n_groups, size=4000), random.integers(2, size=4000)
    X = random.normal(size=(4000, width))
    X[:, 0] += 2 * y
    X[np.arange(4000), 1 + d] *= spread
    X[np.arange(4000), -1 - d] += shift
    return X @ np.linalg.qr(random.normal(size=(width, width)))[0], y, d


def erased(X, d, strength=1.0):
    return ConceptEraser(strength).fit(X[FIT], sensitive_features=d[FIT]).transform(X)


def auc(model, U, labels):
    shares = model.fit(U[LEARN], labels[LEARN]).predict_proba(U[TEST])
    return roc_auc_score(np.eye(shares.shape[1])[labels[TEST]], shares)


def attack(U, d):
    return auc(QuadraticDiscriminantAnalysis(reg_param=0.01), U, d)


def largest_covariance(U, d):
    concept = pd.get_dummies(d).to_numpy(float)
    concept = (concept - concept.mean(axis=0)) / concept.std(axis=0)
    return np.abs(concept.T @ U / len(U)).max()


@parametrize_with_checks([ConceptEraser(), constrained(ConceptEraser)()])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_groups", [2, 4])
def test_it_removes_the_spread_that_a_linear_eraser_leaves(n_groups):
    X, y, d = features(n_groups)
    U = erased(X, d)
    assert attack(erased(X, d, 0), d) > 0.75 and attack(U, d) < 0.58
    model = LogisticRegression().fit(X[LEARN], y[LEARN])  # one that was trained before the erasure
    assert model.score(U[TEST], y[TEST]) > model.score(X[TEST], y[TEST]) - 0.015 > 0.8


def test_groups_that_differ_in_spread_alone():
    X, y, d = features(shift=0, spread=8)
    assert attack(erased(X, d, 0), d) > 0.9 and attack(U := erased(X, d), d) < 0.75
    assert auc(LogisticRegression(), U, y) > 0.88


@pytest.mark.parametrize("shift", [0.5, 5])
def test_where_only_the_means_differ_it_stays_linear_and_adds_no_leak(shift):
    X, _, d = features(width=60, shift=shift, spread=1)
    eraser = ConceptEraser().fit(X[FIT], sensitive_features=d[FIT])
    assert eraser.n_components_ is None and attack(eraser.transform(X), d) < 0.55


def test_strength_zero_is_leace_as_published():
    X, _, d = features(3)
    X, d = X[FIT] * np.arange(1, 13), d[FIT]
    x, z = X - X.mean(axis=0), np.eye(3)[d]
    variances, axes = np.linalg.eigh(x.T @ x)
    whitening = axes / np.sqrt(variances) @ axes.T
    cross = whitening @ x.T @ z
    removed = np.linalg.inv(whitening) @ cross @ np.linalg.pinv(cross, 1e-9) @ whitening
    assert_allclose(erased(X, d, 0), X - x @ removed.T, atol=1e-8)


def test_more_strength_keeps_fewer_directions():
    X, _, d = features(width=40)
    ranks = [np.linalg.matrix_rank(np.cov(erased(X, d, one).T), 1e-8) for one in (0, 1, 2, 1000)]
    assert ranks[0] == 39 and ranks[1] > 1.8 * ranks[2] > ranks[3] == 1


AWKWARD = {
    "as it is": lambda X, d: (X, d),
    "more columns than rows": lambda X, d: (np.tanh(X[:60] @ X[:200].T / 9), d[:60]),
    "repeated and constant columns": lambda X, d: (np.c_[X, X, np.ones(len(X))], d),
    "the attribute among the columns": lambda X, d: (np.c_[X, d], d),
    "nothing but the attribute": lambda X, d: (np.eye(3)[d], d),
    "mixed units": lambda X, d: (X * 10.0 ** np.arange(-9, 3), d),
    "heavy tails": lambda X, d: (X / np.abs(X[::-1, :1]) ** 0.5, d),
    "a group of one": lambda X, d: (X, np.r_[7, d[1:]]),
    "more groups than columns": lambda X, d: (X[:, :2], 7 * d + np.arange(len(d)) % 7),
    "crossed attributes": lambda X, d: (X, pd.DataFrame({"d": d, "e": X[:, 3] > 0}).astype(str)),
}


@pytest.mark.parametrize("strength", [0, 1, 5])
@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_linear_guarantee_always_holds(change, strength):
    X, d = change(*(part[:600] for part in features(3)[::2]))
    U = ConceptEraser(strength, sensitive_type="categorical").fit_transform(X, sensitive_features=d)
    assert U.shape == X.shape and largest_covariance(U / (X.std(axis=0) + (np.ptp(X, axis=0) == 0)), d) < 1e-6


def test_a_continuous_attribute_is_erased_beyond_its_line():
    X, y, _ = features(shift=0, spread=1)
    age = np.random.default_rng(1).uniform(20, 80, 4000)
    X = np.c_[X, age / 2 + X[::-1, 0], (age - 50) ** 2 / 100 + X[::-1, 1] / 2]

    def recovered(U):  # how far from middle age
        model = LinearRegression().fit(U[LEARN], np.abs(age[LEARN] - 50))
        return model.score(U[TEST], np.abs(age[TEST] - 50))

    U = erased(X, age)
    assert largest_covariance(U[FIT], pd.DataFrame({"age": age[FIT]})) < 1e-8
    assert recovered(erased(X, age, 0)) > 0.8 and recovered(U) < 0.2
    assert KNeighborsRegressor(30).fit(U[LEARN], age[LEARN]).score(U[TEST], age[TEST]) < 0.05
    assert auc(LogisticRegression(), U, y) > 0.88


def test_the_audit_shows_before_and_after():
    X, y, d = features(width=6)
    before, after = (
        audit_representation(U[TEST], y[TEST], sensitive_features=d[TEST]) for U in (X, erased(X, d))
    )
    assert before["attacker_auc"] > 0.99 and after["attacker_auc"] < 0.6
    assert after["accuracy"] > before["accuracy"] - 0.03


def test_a_frame_keeps_its_columns_index_and_precision():
    X, _, d = features()
    frame = pd.DataFrame(X.astype("f4"), np.arange(4000)[::-1]).add_prefix("e")
    eraser = ConceptEraser().set_output(transform="pandas")
    U = eraser.fit(frame[FIT], sensitive_features=np.array(["b", "a"])[d[FIT]]).transform(frame)
    assert U.index.equals(frame.index) and U.dtypes.equals(frame.dtypes)
    assert_allclose(U, erased(X.astype("f4"), d), atol=1e-5)


def test_a_pipeline_routes_the_attribute():
    X, y, d = features()
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(ConceptEraser(), LogisticRegression()).fit(X, y, sensitive_features=d)
    assert largest_covariance(pipeline[0].transform(X), d) < 1e-8


def test_it_warns_where_the_promise_weakens():
    X, _, d = features()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        erased(X, d)
    with pytest.warns(FairnessWarning, match=r"no more rows than X has columns \(12\), such as 7 with 5"):
        erased(X, np.r_[[7] * 5, d[5:]])
    with pytest.warns(FairnessWarning, match="Trees can read the attribute"):
        erased(X > 0, d)
    for attribute, cause in ((None, "was not passed"), (0 * d, "only one group")):
        with pytest.warns(FairnessWarning, match=cause):
            assert_allclose(ConceptEraser().fit_transform(X, sensitive_features=attribute), X, atol=1e-12)


def test_bad_input_is_named():
    X, _, d = features()
    for change, message in [
        ({"strength": -1}, "strength must be"),
        ({"X": np.where(X > 4, np.nan, X)}, "X.* missing"),
        ({"X": pd.DataFrame(X).assign(job="cook").rename(columns=str)}, "X must hold numbers"),
        ({"d": np.where(d, np.nan, d)}, "sensitive_features.* missing"),
        ({"d": d[:100]}, "sensitive_features"),
    ]:
        with pytest.raises(ValueError, match=message):
            erased(**{"X": X, "d": d} | change)


@pytest.mark.parametrize("name", ["amazon", "celeba"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_real_embeddings(name):
    if not (path := data_directory() / "embeddings" / f"{name}.npz").exists():
        pytest.skip(f"needs {path}")
    X, y, d = (np.load(path)[key] for key in ("x", "y", "cue"))
    random = np.random.default_rng(0)
    rows = random.permutation(np.concatenate([np.flatnonzero(2 * y + d == cell)[:800] for cell in range(4)]))
    X, y, d = X[rows].astype(float) / X.astype(float).std(), y[rows].astype(int), d[rows].astype(int)

    def held_out(model, U, labels):
        return roc_auc_score(
            labels[2600:], model.fit(U[1600:2600], labels[1600:2600]).predict_proba(U[2600:])[:, 1]
        )

    linear, U = (ConceptEraser(one).fit(X[:1600], sensitive_features=d[:1600]).transform(X) for one in (0, 1))
    network, task = MLPClassifier(256, max_iter=30, random_state=0), LogisticRegression(C=0.003)
    assert held_out(network, linear, d) > 0.85 and held_out(network, U, d) < 0.78
    assert held_out(task, U, y) > held_out(task, X, y) - 0.045
