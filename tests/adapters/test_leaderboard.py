"""The leaderboard from Python, with a user's own data and algorithms."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from sklearn.ensemble import HistGradientBoostingClassifier

from hgr_cli import Algorithm, leaderboard
from hgr_cli._leaderboard._algorithms import reweighing
from hgr_cli._leaderboard._learner import shared_learner
from hgr_cli._leaderboard._report import accuracy_at


@pytest.fixture(scope="module")
def data(small):
    table = small.X.assign(age=7 + small.d, label=2 - small.y)
    return BinaryLabelDataset(
        favorable_label=1,
        unfavorable_label=2,
        df=table,
        label_names=["label"],
        protected_attribute_names=["age"],
    )


@pytest.fixture
def run(data, tmp_path):
    return lambda **options: leaderboard(
        **{"dataset": data, "seeds": 1, "jobs": 1, "output_dir": tmp_path, "only": []} | options
    )


class Threshold:
    """Selects by the first feature."""

    def __init__(self, strength, seed, unprivileged_groups, privileged_groups):
        self.strength = strength

    def fit(self, dataset):
        pass

    def predict(self, dataset):
        dataset.labels = (dataset.features[:, :1] > self.strength).astype(float)
        return dataset


def test_own_data_and_algorithm(run, tmp_path):
    rows = run(algorithms={"mine": Algorithm(Threshold, [0, 99])}, only=["mine"], sweep=True, name="loans")
    mine = rows[rows.method == "mine"].set_index("strength")
    assert mine.accuracy[0] > 0.75 and mine.gap[0] > 0.2
    assert (mine.balanced_accuracy[99], mine.gap[99]) == (0.5, 0)
    assert rows.gap[rows.method == "HGRIndependence"].min() < 0.15
    assert len(pd.read_csv(tmp_path / "loans-independence-sweep.csv")) == len(rows) == 6
    assert len(list(tmp_path.iterdir())) == 4


def test_our_rows_come_first_and_again_on_a_slow_peers_splits(run, monkeypatch, capsys):
    monkeypatch.setattr("hgr_cli._leaderboard._algorithms.grid_search", reweighing)  # which is quicker
    rows = run(only=["GridSearchReduction"], seeds=2, slow_seeds=1).set_index(["method", "seed"])
    assert list(rows.loc["GridSearchReduction"].index) == [0]
    printed, ours = capsys.readouterr().out, rows.loc["HGRIndependence"]
    assert printed.startswith(f"HGRIndependence at max_gap=0.02: accuracy {ours.accuracy.mean():.3f}")
    assert f"There HGRIndependence has accuracy {ours.accuracy[0]:.3f} and gap {ours.gap[0]:.3f}" in printed


def test_the_shared_learner_remembers_nothing_of_other_rows_or_fits(small):
    X, y, d = small
    learner = shared_learner(len(X), [], 0).set_params(max_iter=5)
    plain = HistGradientBoostingClassifier(**learner.get_params())
    for labels in (y, d):
        learner.fit(X, labels), plain.fit(X, labels)
        for rows in (X, X[::-1], X[::-1], X):
            np.testing.assert_array_equal(learner.predict_proba(rows), plain.predict_proba(rows))


def test_result_files_begin_with_the_columns_of_stored_ones(run, tmp_path):
    run()
    for end in (".csv", "-frontier.csv"):
        stored = pd.read_csv(Path(__file__).parents[1] / f"stored/leaderboard{end}").dtypes
        written = pd.read_csv(tmp_path / f"custom-independence{end}").dtypes
        pd.testing.assert_series_equal(written.iloc[: len(stored)], stored)


def test_an_interrupted_run_resumes(run, tmp_path):
    seeds = []

    def make(strength, seed, **groups):
        seeds.append(seed)
        if seeds == [0, 1]:
            raise KeyboardInterrupt
        return Threshold(strength, seed, **groups)

    options = {"algorithms": {"mine": Algorithm(make)}, "only": ["mine"], "seeds": 2}
    with pytest.raises(KeyboardInterrupt):
        run(**options)
    assert not list(tmp_path.glob("*.csv"))
    resumed = run(**options)
    assert seeds == [0, 1, 1]
    pd.testing.assert_frame_equal(*(rows.drop(columns="fit_seconds") for rows in (resumed, run(**options))))


def test_a_failure_is_a_marked_row_and_names_stay_text(run, tmp_path):
    def make(*_, **__):
        raise RuntimeError("no <licence>")

    name = "=SUM(1) | <b>*"
    rows = run(algorithms={name: Algorithm(make)}, only=[name]).set_index("method")
    assert rows.status.to_dict() == {
        "Unconstrained": "ok",
        "HGRIndependence": "ok",
        name: "failed: RuntimeError: no <licence>",
    }
    assert pd.read_csv(tmp_path / "custom-independence.csv").method[2] == f"'{name}"
    page = (tmp_path / "custom-independence.md").read_text(encoding="utf-8")
    assert "<" not in page and re.search(r"=SUM\(1\) \\\| &lt;b>\\\* +\| +failed", page)


def test_other_data_does_not_resume_from_these_fits(run, data):
    failing = {"algorithms": {"mine": Algorithm(None)}, "only": ["mine"]}  # so the finished fits are kept
    other = data.copy(deepcopy=True)
    other.features[:, :2] = 0
    assert run(**failing).accuracy[0] > run(dataset=other, **failing).accuracy[0] + 0.1


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_rows(run):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster:
        remote = run(scheduler=cluster.scheduler_address)
        assert cluster.scheduler.transition_counter >= 2
    pd.testing.assert_frame_equal(*(rows.drop(columns="fit_seconds") for rows in (remote, run())))


@pytest.mark.parametrize(
    "peer", [pytest.param("PrejudiceRemover", marks=pytest.mark.slow), "OxonFair", "fairret"]
)
def test_a_peers_strength_lowers_its_gap(run, peer):
    if peer != "PrejudiceRemover":
        pytest.importorskip(peer.lower(), reason="needs the benchmarks extra")
    rows = run(only=[peer], sweep=True)
    assert (rows.status == "ok").all()
    assert rows.gap[rows.method == peer].min() < rows.gap[0] - 0.15


def test_accuracy_at_an_equal_gap_is_that_of_the_best_mixture():
    points = {"strength": [1, 2, 3], "gap": [0.2, 0.1, 0.02], "accuracy": [0.9, 0.7, 0.72]}
    rows = pd.DataFrame(points).assign(method="a", seed=0)
    assert accuracy_at(rows, 0.01) is None
    assert np.allclose([accuracy_at(rows, gap)[0] for gap in (0.02, 0.11, 0.5)], [0.72, 0.81, 0.9])


@pytest.mark.parametrize(
    "options",
    [
        {"name": "../up"},
        {"attribute": "sex"},
        {"only": ["Nobody"]},
        {"algorithms": {"Reweighing": Algorithm(Threshold)}},
        {"algorithms": {"mine": Threshold}},
        {"dataset": pd.DataFrame()},
    ],
)
def test_bad_arguments_are_named(run, tmp_path, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        run(**options)
    assert not list(tmp_path.iterdir())
