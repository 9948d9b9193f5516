"""A criterion is one definition: under another name, it does the same everywhere."""

from dataclasses import replace

import pytest
from aif360.datasets import BinaryLabelDataset
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression

import hgr_cli
from hgr_plugins import DiscreteFairClassifier, FairClassifier
from hgr_plugins.fairness import CRITERIA, fairness_gap, fairness_hgr


@pytest.fixture(params=[name for name, criterion in CRITERIA.items() if not criterion.needs_positive])
def names(request, monkeypatch):
    monkeypatch.setitem(CRITERIA, "new", replace(CRITERIA[request.param], name="new"))
    return request.param, "new"


def test_classifiers_and_metrics(small, names):
    X, y, d = small

    def results(name):
        models = (
            FairClassifier(LogisticRegression(), criterion=name, max_gap=0.3),
            DiscreteFairClassifier(criterion=name),
        )
        yield from (model.fit(X.round(), y, d).predict_proba(X.round()) for model in models)
        yield fairness_gap(y, X.skill > 0, sensitive_features=d, criterion=name)
        yield fairness_hgr(y, X.skill, sensitive_features=d, criterion=name)

    for old, new in zip(*map(results, names), strict=True):
        assert_array_equal(old, new)


def test_penalties(small, names):
    torch = pytest.importorskip("torch", reason="needs the torch extra")
    from hgr_plugins.neural import Penalty

    for method in ("hgr", "soft_hgr", "chi2"):
        old, new = (
            Penalty(method, name)(torch.tensor(small.X.to_numpy()), small.d, small.y) for name in names
        )
        assert old == new != 0


def test_the_leaderboard(small, tmp_path, monkeypatch):
    monkeypatch.setitem(CRITERIA, "new", replace(CRITERIA["separation"], name="new"))
    table = small.X.assign(d=small.d, y=small.y)
    data = BinaryLabelDataset(df=table, label_names=["y"], protected_attribute_names=["d"])
    rows = hgr_cli.leaderboard(data, None, ["separation", "new"], 0.1, 1, 1, tmp_path, only=[])
    gaps = rows.pivot(index="method", columns="criterion", values="gap")
    assert len(gaps) == 2 and gaps["new"].equals(gaps["separation"])
