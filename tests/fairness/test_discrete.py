import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hgr_plugins import DiscreteFairClassifier, FairnessWarning

JOINT = np.random.default_rng(0).dirichlet(np.full(12 * 3 * 2, 0.6)).reshape(12, 3, 2)
X, Y, D = (axis.ravel() for axis in np.indices(JOINT.shape))
SYMBOLS = np.arange(12)[:, None]


def fit(**settings):
    return DiscreteFairClassifier(**settings).fit(X[:, None], Y, D, sample_weight=JOINT.ravel())


def information(table):
    """BᵀB over all values of X, without the constant mode."""
    product = np.outer(table.sum(axis=1), table.sum(axis=0))
    dtm = (table - product) / np.sqrt(product)
    return dtm @ dtm.T


@pytest.mark.parametrize("criterion", ["independence", "separation", "sufficiency"])
@pytest.mark.parametrize("strength", [0.5, 4])
def test_features_solve_the_full_eigenproblem(criterion, strength):
    y, d, both = map(information, (JOINT.sum(axis=2), JOINT.sum(axis=1), JOINT.reshape(12, -1)))
    matrix = {
        "independence": y - strength * d,
        "separation": (1 + strength) * y - strength * both,
        "sufficiency": (1 + strength) * y - strength * (both - d),
    }[criterion]
    expected = np.linalg.eigh(matrix)[1][:, :-3:-1] / np.sqrt(JOINT.sum(axis=(1, 2)))[:, None]
    features = fit(criterion=criterion, strength=strength).x_functions_.to_numpy()
    assert_allclose(features * np.sign(features[0] * expected[0]), expected, atol=1e-7)


def test_no_penalty_gives_the_empirical_posterior():
    table = JOINT.sum(axis=2)
    assert_allclose(fit(strength=0).predict_proba(SYMBOLS), table / table.sum(axis=1, keepdims=True))


def test_a_large_penalty_equalises_the_groups_means():
    mass = JOINT.sum(axis=1)
    free, fair = (
        np.ptp((mass / mass.sum(axis=0)).T @ fit(strength=s).x_functions_.to_numpy(), axis=0)
        for s in (0, 1e6)
    )
    assert free.max() > 0.1
    assert fair.max() < 1e-4


def test_missing_is_a_value_and_an_unseen_row_gets_the_prior():
    table = pd.DataFrame({"x": ["a", None, "a", "a"] * 5})
    model = DiscreteFairClassifier(strength=0).fit(table, [0, 1, 0, 0] * 5, [0, 1] * 10)
    assert list(model.predict(pd.DataFrame({"x": [np.nan, "a"]}))) == [1, 0]
    with pytest.warns(FairnessWarning, match="unseen"):
        assert_allclose(model.predict_proba(pd.DataFrame({"x": ["b"]})), [[0.75, 0.25]])


def test_warns_that_it_memorises_continuous_features(small):
    with pytest.warns(FairnessWarning, match="memorise"):
        DiscreteFairClassifier().fit(*small)
