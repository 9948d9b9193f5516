import numpy as np
import pytest
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from sklearn.metrics import mutual_info_score

from hgr_plugins.core import mutual_information

A, B, C = np.random.default_rng(0).normal(size=(3, 4000))


@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_gaussian_with_and_without_a_common_cause(rho):
    y, truth = rho * A + np.sqrt(1 - rho**2) * B, -np.log(1 - rho**2) / 2
    assert mutual_information(A, y) == pytest.approx(truth, abs=0.03)
    assert mutual_information(A + C, y + C, given=C) == pytest.approx(truth, abs=0.04)
    assert mutual_information(A + C, y + C) > truth + 0.1


def test_agrees_with_scikit_learn():
    y = A**2 + B
    expected = mutual_info_regression(A[:, None], y, n_neighbors=5, random_state=0)[0]
    assert mutual_information(A, y) == pytest.approx(expected, abs=1e-3)
    expected = mutual_info_classif(A[:, None], y > 1, n_neighbors=5, random_state=0)[0]
    assert mutual_information(A, y > 1) == pytest.approx(expected, abs=0.01)


def test_discrete_variables_give_the_tables_value():
    x, y = A.round(), np.where(A + B > 0, "up", "down")
    assert mutual_information(x, y) == pytest.approx(mutual_info_score(x, y), abs=0.005)
    assert mutual_information(A > 0, B > 0, given=A * B > 0) == pytest.approx(np.log(2), abs=0.005)


@pytest.mark.parametrize("n_neighbors", [0, 4000])
def test_bad_neighbour_count(n_neighbors):
    with pytest.raises(ValueError, match="n_neighbors"):
        mutual_information(A, B, n_neighbors=n_neighbors)
