import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score

from hgr_plugins.core import divergence_transfer_matrix, local_mutual_information

COUNTS = np.array([[30, 5, 1], [4, 20, 9], [2, 3, 40], [7, 7, 7]])


def test_dtm_follows_its_definition():
    joint = COUNTS / COUNTS.sum()
    expected = (joint / np.sqrt(np.outer(joint.sum(axis=1), joint.sum(axis=0)))).T
    for counts in (COUNTS, joint, sparse.coo_array(COUNTS)):
        assert_allclose(divergence_transfer_matrix(counts).toarray(), expected)


def test_absent_category_gives_zeros():
    dtm = divergence_transfer_matrix([[1, 2], [0, 0], [3, 1]]).toarray()
    assert not dtm[:, 1].any()
    assert np.linalg.norm(dtm, 2) == pytest.approx(1)


def test_local_information_is_half_the_mean_square_contingency():
    assert local_mutual_information(COUNTS) == pytest.approx(chi2_contingency(COUNTS)[0] / COUNTS.sum() / 2)


def test_local_information_approaches_the_exact_one_for_weak_dependence():
    counts = np.array([[1020, 980, 1000], [990, 1025, 985]])
    exact = mutual_info_score(None, None, contingency=counts)
    assert local_mutual_information(counts) == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("counts", [[[1, -1], [1, 1]], [[0, 0]], [[np.nan, 1]], [1, 2]])
def test_bad_counts(counts):
    with pytest.raises(ValueError, match="counts must be"):
        divergence_transfer_matrix(counts)
