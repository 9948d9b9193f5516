"""Identifiers, copies and several rows of one person fool no entry point."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from hgr_cli._leaderboard._tasks import Task
from hgr_plugins import FairClassifier, fairness, maximal_correlation
from hgr_plugins.audit import audit
from hgr_plugins.core import mutual_information
from hgr_plugins.datasets import load_adult
from hgr_plugins.fairness import ConceptEraser, FairRegressor, SelectiveClassifier
from hgr_plugins.shortcuts import ShortcutFreeClassifier, find_shortcut

ROWS = np.arange(600)
IDENTIFIERS = {
    "row number": ROWS,
    "with gaps": 10**6 + 7 * np.sort(np.random.default_rng(0).permutation(2000)[:600]),
    "far apart": np.sort(np.random.default_rng(0).integers(10**12, size=600)),
    "standardised": (ROWS - ROWS.mean()) / ROWS.std(),
    "time": pd.Timestamp("2020") + pd.to_timedelta(ROWS**1.5, "min"),
    "text": np.array([f"A{row}" for row in ROWS]),
}


@pytest.fixture(scope="module")
def without_identifier(small):
    return {model: model().fit(*small).predict(small.X) for model in (FairClassifier, FairRegressor)}


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_no_model_reads_an_identifier_of_a_file_sorted_by_the_attribute(small, without_identifier, kind):
    X, y, d = small
    numbers = np.asarray(IDENTIFIERS[kind])[
        np.argsort(np.argsort(d, kind="stable"))
    ]  # as after a shuffled split
    for make, expected in without_identifier.items():
        model = make().fit(X.assign(id=numbers), y, d)
        assert_allclose(model.predict(X.assign(id=numbers[::-1])), expected)
        assert model.dropped_columns_ == {"id": "identifier"}


@pytest.mark.parametrize("kind", ["one for each file", "a batch", "sparse"])
def test_other_ways_to_tell_the_position_in_a_sorted_file(small, kind):
    order = np.argsort(small.d, kind="stable")
    X, y, d = small.X.to_numpy()[order], small.y[order], small.d[order]
    numbers = {"one for each file": ROWS - np.searchsorted(d, d), "a batch": ROWS // 70, "sparse": ROWS}[kind]
    table = sparse.csr_array(np.c_[X, numbers]) if kind == "sparse" else np.c_[X, numbers]
    assert FairClassifier(LogisticRegression()).fit(table, y, d).dropped_columns_ == {3: "identifier"}


def test_nor_do_the_eraser_and_the_shortcut_classifier(small):
    X, y, d = small
    table = X.assign(id=np.argsort(np.argsort(d, kind="stable")))
    new = table.assign(id=ROWS + 600)
    ours, expected = (ConceptEraser(0).fit(one, sensitive_features=d) for one in (table, X))
    assert_allclose(ours.transform(new), np.c_[expected.transform(X), 0 * ROWS], atol=1e-9)
    assert not ShortcutFreeClassifier().fit(table, y, cues=d).coef_[:, -1].any()


def test_measurements_are_no_identifiers(small):
    X, y, d = small
    income = np.sort(np.random.default_rng(0).lognormal(12, 1, 600).round())
    table = X.assign(
        income=income,
        grid=np.linspace(0, 1, 600),
        strong=10 * d + X.noise,
    )
    model = FairClassifier(LogisticRegression(), strength=0).fit(table, y, d)
    assert not model.dropped_columns_ and model._frontier.sample.subjects is None


@pytest.mark.parametrize("kind", [FairClassifier, FairRegressor])
def test_copies_give_the_model_of_the_originals(small, kind):
    X, y, d = small
    rows, clean = np.r_[ROWS, ROWS.repeat(4)], kind()
    expected = clean.fit_predict(X, y, d)
    model = kind()
    assert_array_equal(
        model.fit_predict(X.iloc[rows].assign(id=range(3000)), y[rows], d[rows]), expected[rows]
    )
    assert model.n_copies_ == 2400 and model.gap_interval_ == clean.gap_interval_


def test_oversampling_is_a_tradeoff_and_the_figures_are_those_of_the_people():
    X, y = (part[:4000] for part in load_adult())
    sex, y = X.pop("sex").to_numpy(), (y == ">50K").to_numpy()
    rows = np.r_[np.arange(4000), np.random.default_rng(0).choice(np.flatnonzero(y), 2000)]
    model, plain = FairClassifier().fit(X.iloc[rows], y[rows], sex[rows]), FairClassifier().fit(X, y, sex)
    assert model.n_copies_ == pytest.approx(2000, abs=100) and plain.n_copies_ == 0
    assert model.costs_[1, 0] / model.costs_[0, 1] == pytest.approx(1 + 2000 / y.sum(), rel=0.1)
    stated, true = (one.frontier_.balanced_accuracy.max() for one in (model, plain.at(costs=model.costs_)))
    assert stated == pytest.approx(true, abs=0.015)


@pytest.mark.parametrize("one_hot", [False, True])
def test_rows_that_repeat_by_nature_are_no_copies(one_hot):
    X, y = load_adult()
    few = X[["education", "marital-status", "occupation", "workclass", "race"]]
    model = FairClassifier(DecisionTreeClassifier(max_depth=2), strength=0, n_folds=1)
    assert model.fit(pd.get_dummies(few) if one_hot else few, y, X["sex"]).n_copies_ == 0


def visits(rows, n_visits=5, noise=0.3):
    """Each person's features are measured again at each visit, and their label and group stay."""
    people = np.arange(len(rows.y)).repeat(n_visits)
    X = rows.X.iloc[people].reset_index(drop=True)
    X = X + noise * np.random.default_rng(0).normal(size=X.shape) * [1, 1, 0]
    return X, rows.y[people], rows.d[people], people


@pytest.mark.parametrize("how", ["subjects", "a column of numbers", "a column of text", "their height"])
def test_a_persons_rows_stay_in_one_fold(biased, population, how):
    X, y, d, people = visits(biased(300))
    model, new = FairClassifier(RandomForestClassifier(20), max_gap=1), population.X[:5000]
    if how == "subjects":
        X, new = X.round({"noise": 1}), new.round({"noise": 1})
    elif how != "their height":
        X, new = X.assign(person=people if "numbers" in how else people.astype(str)), new.assign(person=0)
    model.fit(X, y, d, subjects=people if how == "subjects" else None)
    stated = model.frontier_.iloc[-1]
    assert stated.accuracy_low < model.score(new, population.y[:5000]) < stated.accuracy + 0.08
    assert stated.accuracy_high - stated.accuracy_low > 0.08
    assert list(model.dropped_columns_) == ["person"] * ("column" in how)


def test_bad_subjects(small):
    for subjects, message in [
        (ROWS[1:], "subjects has 599"),
        (np.where(ROWS, ROWS, np.nan), "subjects has 1 missing"),
        (0 * ROWS, "subjects has one value"),
        (pd.Series(ROWS, ROWS[::-1]), "subjects has the index labels of X"),
    ]:
        with pytest.raises(ValueError, match=message):
            FairClassifier().fit(*small, subjects=subjects)
    with pytest.raises(ValueError, match="n_folds=1"):
        FairClassifier(n_folds=1).fit_predict(*small)


def test_copies_of_noise_are_no_dependence():
    a, b = np.random.default_rng(0).normal(size=(2, 100))
    result, expected = maximal_correlation(a.repeat(5), b.repeat(5)), maximal_correlation(a, b)
    assert result == expected and np.array_equal(result.x_scores, expected.x_scores.repeat(5))
    assert mutual_information(a.repeat(5), b.repeat(5)) == mutual_information(a, b)


def test_the_test_of_dependence_keeps_its_level_with_subjects():
    random, people, pvalues = np.random.default_rng(0), np.arange(100).repeat(8), []
    for _ in range(40):
        a, b = random.normal(size=(2, 100))[:, people] + 0.4 * random.normal(size=(2, 800))
        pvalues.append([maximal_correlation(a, b, subjects=one).pvalue for one in (people, None)])
    told, fooled = (np.array(pvalues) < 0.05).sum(axis=0)
    assert told <= 5 < 15 < fooled


def test_an_interval_counts_people(small):
    _, y, d, people = visits(small)
    expected = fairness.fairness_gap_interval(small.y, small.y, sensitive_features=small.d)
    assert_allclose(fairness.fairness_gap_interval(y, y, sensitive_features=d, subjects=people), expected)


def embeddings(seed, noise):
    """Five versions of each of 200 images. The site and the class are unrelated to them."""
    random, images = np.random.default_rng(seed), np.arange(200).repeat(5)
    return (
        random.normal(size=(200, 40))[images] + noise * random.normal(size=(1000, 40)),
        images % 2,
        images // 100,
        images,
    )


@pytest.mark.parametrize("noise", [0.05, 0.6])
def test_near_copies_are_no_shortcut(noise):
    found = []
    for X, y, site, images in (embeddings(seed, noise) for seed in range(10)):
        found.append(find_shortcut(X, y, domains=site, subjects=images if noise > 0.1 else None).status)
    assert found.count("none") >= 8


def test_the_attacker_and_the_eraser_do_not_learn_people():
    X, _, site, images = embeddings(0, 0.05)
    assert fairness.audit_representation(X, sensitive_features=site)["attacker_auc"] < 0.62
    assert ConceptEraser().fit(X, sensitive_features=site).n_components_ is None


def test_a_threshold_is_set_on_other_people(biased, population):
    X, y, _, people = visits(biased(300), noise=0.01)
    model = SelectiveClassifier(RandomForestClassifier(30, random_state=0), coverage=0.7).fit(
        X, y, subjects=people
    )
    assert np.mean(~model.decide(population.X[:5000]).mask) == pytest.approx(0.7, abs=0.1)


def test_the_false_alarm_rate_holds_with_near_copies():
    outliers = pytest.importorskip(
        "hgr_plugins.outliers", reason="needs the torch extra", exc_type=ImportError
    )
    detector = outliers.HGROutlierDetector(epochs=2, false_alarm_rate=0.2).fit(embeddings(0, 0.01)[0])
    assert np.mean(detector.predict(embeddings(1, 0.01)[0]) < 0) < 0.45


def test_the_audit_and_the_leaderboard_count_people(small):
    X, y, d = small
    table = X.assign(sex=d, hired=y)
    once, copied = (
        audit(table.loc[ROWS.repeat(times)], attribute="sex", decision="hired") for times in (1, 5)
    )
    assert_allclose(copied.groups["impact_ratio_low"], once.groups["impact_ratio_low"])
    assert "about 600 people" in " ".join(copied.notes)
    rows = ROWS.repeat(5)
    task = Task(X.assign(sex=d).iloc[rows].reset_index(drop=True), pd.Series(y[rows] == 1), "sex", [])
    train, test = task.split(0, task.features)
    assert not set(train.features[:, 0]) & set(test.features[:, 0])
