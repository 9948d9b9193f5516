import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from hgr_plugins.fairness import audit_representation


def test_the_attacker_nears_the_best_possible_scores():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 5000))
    group = random.integers(2, size=5000)
    d = pd.DataFrame({"group": np.where(group, "f", "m"), "age": b + c})
    scores = audit_representation(np.column_stack([a + group, b]), b > 0, sensitive_features=d)
    assert scores["attacker_auc"] == pytest.approx(norm.cdf(0.5**0.5), abs=0.025)
    assert scores["attacker_r2"] == pytest.approx(0.5, abs=0.04)
    assert scores["accuracy"] > 0.99
    assert audit_representation(b, sensitive_features=group)["attacker_auc"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("d, message", [([0] * 30, "only one group"), ([1] + [0] * 29, "too few rows")])
def test_groups_that_cannot_be_scored(d, message):
    with pytest.raises(ValueError, match=message):
        audit_representation(np.linspace(0, 1, 30), sensitive_features=d)
