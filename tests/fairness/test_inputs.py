"""Data as users hold it gives the same result as clean data, and bad data an error that names the cause."""

import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from hgr_plugins import DiscreteFairClassifier, FairClassifier, FairnessWarning


@pytest.fixture(
    params=[FairClassifier(n_folds=2), DiscreteFairClassifier()], ids=lambda model: type(model).__name__
)
def model(request):
    return clone(request.param)


@pytest.fixture(scope="module")
def rows(small):
    return small._replace(X=small.X[["skill", "proxy"]].round())


def spellings(codes):
    words = pd.Series(np.where(codes, "a", "b"), index=np.arange(len(codes)) + 1000)
    unused = words.astype(pd.CategoricalDtype(["c", "b", "a"]))
    return [words, words.astype(object), unused, codes == 1, 2 - codes, list(codes), pd.array(codes, "Int64")]


def test_spelling_of_the_attribute(model, rows):
    expected = model.fit(*rows).predict_proba(rows.X)
    for d in [*spellings(rows.d), pd.DataFrame({"d": rows.d})]:
        assert_array_equal(model.fit(rows.X, rows.y, d).predict_proba(rows.X), expected)


def test_spelling_of_the_label(model, rows):
    expected = model.fit(*rows).predict(rows.X)
    for y in spellings(rows.y):
        positive = np.asarray(y)[rows.y.argmax()]
        assert_array_equal(model.fit(rows.X, y, rows.d).predict(rows.X) == positive, expected)


def test_spellings_of_a_label_are_merged_and_recorded(model, rows):
    clean = np.where(rows.y, "yes", "no")
    typed = np.where(np.arange(600) % 9, clean, np.char.upper(clean))
    expected = model.fit(rows.X, clean, rows.d).score(rows.X, clean)
    assert model.fit(rows.X, typed, rows.d).score(rows.X, typed) == expected
    assert model.merged_spellings_ == {"y": {"YES": "yes", "NO": "no"}}


@pytest.mark.parametrize("learner", [None, LogisticRegression()])
def test_text_and_missing_features(small, learner):
    X, y, d = small
    words = pd.cut(X.skill, [-9, -0.5, 0.5, 1.5, 9], labels=list("abcd")).mask(X.noise > 1.5)
    X = X.assign(skill=words, proxy=X.proxy.mask(X.noise < -1.5)).set_axis(["same"] * len(X))
    model = FairClassifier(learner, max_gap=1).fit(X, y, d)
    assert model.score(X, y) > 0.75
    for other in (X.astype({"skill": "string", "proxy": "Float64"}), X.astype(object)):
        untouched = copy.deepcopy(other)
        assert_allclose(
            FairClassifier(learner, max_gap=1).fit(other, y, d).predict_proba(X), model.predict_proba(X)
        )
        pd.testing.assert_frame_equal(other, untouched)
    with pytest.warns(FairnessWarning, match="'skill'.*unseen"):
        assert np.isfinite(model.predict_proba(X.assign(skill="new"))).all()


def test_columns_that_are_empty_in_some_folds_or_all(rows):
    X = rows.X.assign(empty=np.nan, once=[1] + [np.nan] * 599)
    expected = FairClassifier().fit(*rows).predict(rows.X)
    assert_array_equal(FairClassifier().fit(X, rows.y, rows.d).predict(X), expected)


def test_dates_in_another_unit(rows):
    dates = pd.Timestamp("2020") + pd.to_timedelta(rows.X.skill, "D")
    model = FairClassifier(max_gap=1).fit(dates.dt.as_unit("s").to_frame(), rows.y, rows.d)
    assert model.score(dates.dt.as_unit("ns").to_frame(), rows.y) > 0.75


def test_a_learners_own_encoder_sees_the_raw_columns(rows):
    X = rows.X.astype(str)
    learner = make_pipeline(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["skill"])), LogisticRegression()
    )
    assert FairClassifier(learner, max_gap=1).fit(X, rows.y, rows.d).score(X, rows.y) > 0.75


@pytest.mark.parametrize("learner", [None, LogisticRegression()])
def test_sparse_equals_dense(rows, learner):
    X = rows.X.to_numpy()
    dense, thin = (
        FairClassifier(learner).fit(one, *rows[1:]).predict(one) for one in (X, sparse.csr_array(X))
    )
    assert np.mean(dense == thin) > 0.99


def test_rows_of_zero_weight_have_no_effect(model, rows):
    expected = model.fit(*rows).predict_proba(rows.X)
    X, y, d = pd.concat([rows.X + 1, rows.X]), np.r_[rows.y + 5, rows.y], np.r_[rows.d + 5, rows.d]
    assert_array_equal(model.fit(X, y, d, np.repeat([0, 1], len(rows.y))).predict_proba(rows.X), expected)


def test_weights_count_in_the_rule_where_the_learner_takes_none(rows):
    plain, weighted = (
        FairClassifier(KNeighborsClassifier(30), max_gap=1).fit(*rows, sample_weight=1 + more * rows.y)
        for more in (0, 4)
    )
    assert weighted.predict(rows.X).mean() > plain.predict(rows.X).mean() + 0.1


@pytest.mark.parametrize("d, message", [(None, "was not passed"), (["all"] * 600, "only one group")])
def test_nothing_to_constrain(model, rows, d, message):
    with pytest.warns(FairnessWarning, match=message):
        assert model.fit(rows.X, rows.y, d).score(rows.X, rows.y) > 0.78


def test_stated_type_of_the_attribute(rows):
    codes = np.arange(600) % 24
    assert len(DiscreteFairClassifier().fit(rows.X, rows.y, codes).groups_) == 5
    assert len(DiscreteFairClassifier(sensitive_type="categorical").fit(rows.X, rows.y, codes).groups_) == 24


@pytest.mark.parametrize("argument", ["y", "sensitive_features"])
@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
@pytest.mark.parametrize("container", [list, pd.Series, lambda values: np.array(values, dtype=object)])
def test_missing_label_or_attribute(model, rows, argument, missing, container):
    values = container(["a", missing] + ["a", "b"] * 299)
    with pytest.raises(ValueError, match=f"{argument} has 1 missing.*position 1"):
        model.fit(rows.X, **{"y": rows.y, "sensitive_features": rows.d, argument: values})


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"sensitive_features": [0, 1] * 10}, "X has 600.*sensitive_features has 20"),
        ({"sensitive_features": pd.RangeIndex(600)}, "plain index"),
        ({"sensitive_features": "sex"}, "one value a row"),
        ({"sensitive_features": (np.arange(600) % 300).astype(str)}, "300 groups"),
        ({"y": np.ones(600)}, "only one class"),
        ({"y": np.linspace(0, 1, 600)}, "y looks continuous"),
        ({"y": np.arange(600) % 70}, "y looks continuous"),
        ({"sample_weight": np.r_[-1, np.ones(599)]}, "sample_weight has 1 negative"),
        ({"sample_weight": np.zeros(600)}, "all are zero"),
        ({"sample_weight": np.ones(5)}, "sample_weight has length 5"),
        ({"X": np.full((600, 1), np.inf)}, "X has 600 infinite"),
    ],
)
def test_bad_data(model, rows, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": rows.X, "y": rows.y, "sensitive_features": rows.d} | arguments)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"criterion": "parity"}, "independence.*separation.*sufficiency.*'parity'"),
        ({"max_gap": 0.1, "strength": 1}, "not both"),
        ({"max_gap": -0.1}, "max_gap"),
        ({"max_gap": 5}, "max_gap"),
        ({"strength": np.nan}, "strength"),
        ({"n_folds": 0}, "n_folds"),
        ({"estimator": LinearRegression()}, "classifier"),
        ({"estimator": LogisticRegression}, "instance"),
    ],
)
def test_bad_settings(rows, settings, message):
    with pytest.raises(ValueError, match=message):
        FairClassifier(**settings).fit(*rows)


def test_bad_prediction(model, rows):
    with pytest.raises(NotFittedError):
        model.predict(rows.X)
    with pytest.raises(ValueError, match="talent"):
        model.fit(*rows).predict(rows.X.rename(columns={"skill": "talent"}))


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(0, 2)), max_size=25),
    st.sampled_from(["independence", "separation", "sufficiency"]),
    st.sampled_from([{"max_gap": 0.05}, {"strength": 3}]),
)
def test_any_tiny_table_gives_probabilities(more, criterion, setting):
    x, y, d = np.transpose([(0, 0, 0), (1, 1, 1), *more])
    model = FairClassifier(LogisticRegression(), criterion=criterion, **setting).fit(x[:, None], y, d)
    assert_allclose(model.predict_proba(x[:, None]).sum(axis=1), 1)
    assert np.isfinite(model.frontier_).all(axis=None)
