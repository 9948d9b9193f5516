import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from hgr_plugins import ModalDecomposition
from hgr_plugins.core import JointCounts, local_mutual_information

both_solvers = pytest.mark.parametrize("solver", ["svd", "ace"])


def pairs(n_rows=3000, n_x=9, n_y=5):
    random = np.random.default_rng(0)
    joint = random.dirichlet(np.full(n_x * n_y, 0.5))
    return np.divmod(random.choice(n_x * n_y, n_rows, p=joint), n_y)


@both_solvers
def test_binary_symmetric_channel(solver):
    model = ModalDecomposition(solver=solver).fit([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=[9, 1, 1, 9])
    assert_allclose(model.correlations_, [1 - 2 * 0.1])


@both_solvers
def test_modes_of_a_gaussian_are_powers_of_its_correlation(solver):
    x, y = (axis.ravel() for axis in np.mgrid[-60:61, -60:61])
    density = np.exp(-(x**2 - 2 * 0.6 * x * y + y**2) / 100 / (2 * (1 - 0.6**2)))
    model = ModalDecomposition(3, solver=solver).fit(x, y, sample_weight=density)
    assert_allclose(model.correlations_, 0.6 ** np.arange(1, 4), atol=1e-3)


@both_solvers
def test_functions_are_orthonormal_and_carry_the_correlations(solver):
    x, y = pairs()
    model = ModalDecomposition(3, solver=solver).fit(x, y)
    f, g = model.transform(x), model.y_functions_.loc[y].to_numpy()
    assert_allclose([f.mean(axis=0), g.mean(axis=0)], 0, atol=1e-8)
    assert_allclose([f.T @ f / len(x), g.T @ g / len(x)], [np.eye(3)] * 2, atol=1e-8)
    assert_allclose(f.T @ g / len(x), np.diag(model.correlations_), atol=1e-8)


@pytest.mark.parametrize("shape", [(9, 5), (600, 120)], ids=["dense", "sparse"])
def test_ace_agrees_with_the_svd(shape):
    x, y = pairs(50_000, *shape)
    svd, ace = (ModalDecomposition(3, solver=solver).fit(x, y) for solver in ("svd", "ace"))
    assert_allclose(ace.correlations_, svd.correlations_, atol=1e-8)
    assert_allclose(ace.x_functions_, svd.x_functions_, atol=1e-4)


@both_solvers
def test_all_modes_give_back_the_table(solver):
    x, y = pairs()
    model = ModalDecomposition(7, solver=solver).fit(x, y)
    assert_allclose(model.predict_proba(np.arange(9)), pd.crosstab(x, y, normalize="index"), atol=1e-7)
    assert_array_equal(model.predict(np.arange(9)), pd.crosstab(x, y).idxmax(axis=1))
    assert model.mutual_information_ == pytest.approx(local_mutual_information(pd.crosstab(x, y)))
    assert not model.correlations_[4:].any()


def test_few_modes_still_give_probabilities():
    x, y = pairs()
    proba = ModalDecomposition(1).fit(x, y).predict_proba(x)
    assert proba.min() == 0
    assert_allclose(proba.sum(axis=1), 1)


@both_solvers
def test_a_table_in_blocks_has_correlations_of_one(solver):
    model = ModalDecomposition(2, solver=solver).fit(list("aabbcc"), [0, 1, 2, 2, 3, 4])
    assert_allclose(model.correlations_, 1)
    assert_allclose(model.transform(list("aabbcc")).mean(axis=0), 0, atol=1e-9)


@both_solvers
@pytest.mark.parametrize("shape", [(3, 1), (3, 4), (400, 200)])
def test_independent_table_has_no_mode(solver, shape):
    x, y = (axis.ravel() for axis in np.indices(shape))
    assert not ModalDecomposition(2, solver=solver).fit(x, y).correlations_.any()


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.integers(0, 3)), min_size=2, max_size=60), st.data())
def test_chunks_and_merged_counts_equal_one_fit(rows, data):
    table = pd.DataFrame(rows, columns=["x", "y"])
    cut = data.draw(st.integers(1, len(table) - 1))
    whole, chunked = ModalDecomposition(2).fit(table.x, table.y), ModalDecomposition(2)
    for part in (table[:cut], table[cut:]):
        chunked.partial_fit(part.x.astype("category"), part.y).correlations_  # noqa: B018
    late, early = (JointCounts.from_data(part.x, part.y) for part in (table[cut:], table[:cut]))
    for other in (chunked, ModalDecomposition(2).fit_counts(late + early)):
        assert_array_equal(other.counts_.table.toarray(), pd.crosstab(table.x, table.y))
        assert_allclose(other.correlations_, whole.correlations_)


def test_several_columns_are_one_symbol():
    X = pd.DataFrame({"a": [0, 0, 1, 1] * 5, "b": list("uvuv") * 5})
    y = [0, 1, 1, 0] * 5
    model = pickle.loads(pickle.dumps(ModalDecomposition().fit(X, y)))
    assert_array_equal(model.predict(X), y)
    assert make_pipeline(ModalDecomposition(), LogisticRegression()).fit(X, y).score(X, y) == 1
    with pytest.raises(ValueError, match="columns"):
        model.predict(X[["b", "a"]])


def test_unseen_category_gets_the_prior():
    model = ModalDecomposition().fit(list("aaab"), [0, 0, 0, 1])
    with pytest.warns(UserWarning, match="unseen"):
        assert_allclose(model.predict_proba(["z"]), [[0.75, 0.25]])


@pytest.mark.parametrize(
    "settings, x, y, message",
    [
        ({"solver": "qr"}, [0, 1], [0, 1], "solver"),
        ({"n_components": 0}, [0, 1], [0, 1], "n_components"),
        ({}, [0, None], [0, 1], "X has 1 missing"),
        ({}, [0, 1, 1], [0, 1], "X has 3, y has 2"),
        ({}, np.linspace(0, 1, 50), [0, 1] * 25, "X is continuous"),
    ],
)
def test_bad_input(settings, x, y, message):
    with pytest.raises(ValueError, match=message):
        ModalDecomposition(**settings).fit(x, y)


def test_use_before_fit():
    with pytest.raises(NotFittedError):
        ModalDecomposition().transform([0])
