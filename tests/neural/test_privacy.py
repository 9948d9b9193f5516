import warnings

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from hgr_plugins.neural import InformationBottleneck, PrivacyFunnel

QUICK = {"epochs": 15, "lr": 0.02, "hidden_layer_sizes": (16,)}


def test_the_funnel_keeps_y_and_defeats_a_fresh_attacker(train, biased):
    X, y, d = biased(4000, seed=2)
    before, after = (
        PrivacyFunnel(strength=strength, **QUICK).fit(*train).audit(X, y, sensitive_features=d)
        for strength in (0, 10)
    )
    assert before["attacker_auc"] > 0.8 and after["attacker_auc"] < 0.6
    assert after["information_d"] < before["information_d"] / 4
    assert after["accuracy"] > 0.64


def test_without_y_the_funnel_keeps_what_it_can_of_x(train):
    X, y, d = train
    funnel = PrivacyFunnel(**QUICK).set_output(transform="pandas")
    U = funnel.fit_transform(X, sensitive_features=d)
    assert list(U) == ["privacyfunnel0", "privacyfunnel1"]
    assert LinearRegression().fit(U, X["noise"]).score(U, X["noise"]) > 0.8
    assert funnel.audit(X, sensitive_features=d)["attacker_auc"] < 0.6
    assert funnel.set_params(keep="X").fit_transform(X, y, sensitive_features=d).equals(U)
    with pytest.raises(ValueError, match="keep='y' requires y"):
        PrivacyFunnel(keep="y").fit(X, sensitive_features=d)


def test_the_bottleneck_reaches_the_gaussian_optimum():
    X = np.random.default_rng(0).normal(size=(8000, 3))
    last = InformationBottleneck(1, strength=0.5, **QUICK).fit(X, X[:, 0]).history_.iloc[-1]
    # The least of D + β·½ log(1/D) is at the distortion D = β/2.
    assert last["loss"] == pytest.approx(0.25, abs=0.04)
    assert last["penalty"] == pytest.approx(np.log(4) / 2, abs=0.08)


def test_the_default_width_warns_on_an_embedding_without_a_task():
    X, d = np.random.default_rng(0).normal(size=(60, 40)), np.arange(60) % 2
    with pytest.warns(UserWarning, match="looks like an embedding.*ConceptEraser"):
        PrivacyFunnel(epochs=1).fit(X, sensitive_features=d)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*embedding")
        PrivacyFunnel(16, epochs=1).fit(X, sensitive_features=d)
        PrivacyFunnel(epochs=1).fit(X[:, :8], sensitive_features=d)
