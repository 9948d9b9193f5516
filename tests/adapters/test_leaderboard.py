"""The leaderboard from Python, with a user's own data and algorithms."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from aif360.datasets import BinaryLabelDataset
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import hgr_cli
from hgr_cli import Algorithm, leaderboard
from hgr_cli._leaderboard._algorithms import reweighing
from hgr_cli._leaderboard._comparison import accuracy_at, compare
from hgr_cli._leaderboard._formats import as_latex
from hgr_cli._leaderboard._learner import shared_learner
from hgr_cli._leaderboard._table import Cell, Table

pytestmark = pytest.mark.end_to_end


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
    rows = run(algorithms={"mine": Algorithm(Threshold, [0, 99])}, sweep=True, name="loans")
    mine = rows[rows.method == "mine"].set_index("strength")
    assert mine.accuracy[0] > 0.75 and mine.gap[0] > 0.2
    assert (mine.balanced_accuracy[99], mine.gap[99]) == (0.5, 0)
    assert rows.gap[rows.method == "HGRIndependence"].min() < 0.15
    assert len(pd.read_csv(tmp_path / "loans-independence-sweep.csv")) == len(rows) == 6
    assert len(list(tmp_path.iterdir())) == 5


def test_our_rows_come_first_and_a_slow_peer_is_compared_on_its_own_splits(run, monkeypatch, capsys):
    monkeypatch.setattr("hgr_cli._leaderboard._algorithms.grid_search", reweighing)  # which is quicker
    rows = run(only=["GridSearchReduction"], seeds=2, slow_seeds=1, max_gap=0.1).set_index(["method", "seed"])
    assert list(rows.loc["GridSearchReduction"].index) == [0]
    printed, ours = capsys.readouterr().out, rows.loc["HGRIndependence"]
    assert printed.startswith(f"HGRIndependence at max_gap=0.1: accuracy {ours.accuracy.mean():.3f}")
    lead = rows.accuracy["GridSearchReduction", 0] - ours.accuracy[0]
    assert re.search(rf"GridSearchReduction \(1 of 2 splits\) [^*\n]* {re.escape(f'{lead:+.3f}')} ", printed)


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
    log = tmp_path / "seeds"  # a list would be part of the method, which would then have changed

    def make(strength, seed, **groups):
        with log.open("a") as file:
            file.write(str(seed))
        if log.read_text() == "01":
            raise KeyboardInterrupt
        return Threshold(strength, seed, **groups)

    options = {"algorithms": {"mine": Algorithm(make)}, "only": ["mine"], "seeds": 2}
    with pytest.raises(KeyboardInterrupt):
        run(**options)
    assert not list(tmp_path.glob("*.csv"))
    resumed = run(**options)
    assert log.read_text() == "011"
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


def test_an_interval_is_nadeau_and_bengios_with_bonferronis_level():
    best = np.array([0.8, 0.7, 0.9, 0.6, 0.8])
    behind = np.array([0.08, 0.09, 0.1, 0.11, 0.12])  # with a variance of 0.00025
    scores = pd.DataFrame({"best": best, "behind": best - behind, "unfair": best + 0.05}).T
    compared = compare(scores, pd.Series([True, True, False], scores.index))
    margin = 3.4954 * np.sqrt(
        0.00025 * (1 / 5 + 3 / 7)
    )  # Student's t at 1 − 0.05/4, with 4 degrees of freedom
    np.testing.assert_allclose(
        compared.loc["behind", ["low", "high"]].tolist(), [-0.1 - margin, -0.1 + margin], 1e-4
    )
    assert compared.best.tolist() == compared.unbeaten.tolist() == [True, False, False]


def test_equally_good_methods_are_seldom_called_different():
    """Nearest centroids, each on one of two columns that are equally good, on overlapping splits."""
    random, called, naive = np.random.default_rng(0), [], []
    for _ in range(200):
        y = random.choice([-1, 1], 400)
        X, scores = y[:, None] / 2 + random.normal(size=(400, 2)), {}
        for split in range(10):
            train, test = np.split(random.permutation(400), [280])
            middle = (X[train][y[train] > 0].mean(axis=0) + X[train][y[train] < 0].mean(axis=0)) / 2
            scores[split] = (np.sign(X[test] - middle) == y[test, None]).mean(axis=0)
        scores = pd.DataFrame(scores)
        called.append(not compare(scores, pd.Series(True, scores.index)).unbeaten.all())
        naive.append(stats.ttest_rel(*scores.to_numpy()).pvalue < 0.05)
    assert np.mean(called) <= 0.05 and np.mean(naive) > 0.2


def test_accuracy_at_an_equal_gap_is_that_of_the_best_mixture():
    points = {"strength": [1, 2, 3], "gap": [0.2, 0.1, 0.02], "accuracy": [0.9, 0.7, 0.72]}
    rows = pd.DataFrame(points).assign(method="a", seed=0)
    assert accuracy_at(rows, 0.01) is None
    assert np.allclose([accuracy_at(rows, gap)[0] for gap in (0.02, 0.11, 0.5)], [0.72, 0.81, 0.9])


@pytest.mark.parametrize("given", [Threshold, Algorithm(Threshold, []), "mine:make"])
def test_a_method_that_cannot_be_called_is_named(run, tmp_path, given):
    with pytest.raises(ValueError, match="^The method 'mine' must be a function"):
        run(algorithms={"mine": given})
    assert not list(tmp_path.iterdir())


def test_several_data_sets_share_one_table(run, data, loans, tmp_path):
    named = {"first": data, "second": loans.rename(columns={"sex": "age"})[["age", "skill", "repaid"]]}
    rows = run(dataset=named, label="repaid", attribute="age", algorithms={"Mine": LogisticRegression()})
    lines = (tmp_path / "first+second-independence.md").read_text("utf-8").replace(" ", "").splitlines()
    accuracy, gap = (rows[rows.method == "Mine"].set_index("dataset")[one] for one in ("accuracy", "gap"))
    assert lines[0] == "|Method|first|second|"
    assert [line for line in lines if line.startswith("|Mine")] == [
        f"|Mine|{accuracy['first']:.3f}|{accuracy['second']:.3f}|",
        f"|Mine|{gap['first']:.3f}†|{gap['second']:.3f}†|",
    ]


def test_only_the_unbeaten_within_the_bound_are_bold(run, train, tmp_path):
    table = train.X.assign(sex=train.d, hired=train.y)
    options = {"dataset": table, "label": "hired", "attribute": "sex", "sample": 2000, "seeds": 3}
    rows = run(**options, algorithms={"Constant": DummyClassifier()}, max_gap=0.1)
    assert rows.groupby("method").accuracy.mean().idxmax() == "Unconstrained"
    page, latex = ((tmp_path / f"custom-independence.{end}").read_text("utf-8") for end in ("md", "tex"))
    assert re.findall(r"\| (\w+) +\| +\*\*", page) == ["HGRIndependence"]
    assert re.findall(r"{(\w+)} & .textbf", latex) == ["HGRIndependence"]
    assert re.search(r"Unconstrained .*† ", page) and re.search(r"Constant .* -0.\d+ to -0.\d+ ", page)


@pytest.mark.parametrize("copies", [1, 8])
def test_the_latex_compiles_and_names_stay_text(tmp_path, copies):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex with booktabs, and pdftotext")
    names = ["a_b 5% R&D #1 $x$", "\\input{none} ~ ^", "[first] <b> |", "*starred", "crédit"]
    cells = pd.DataFrame({name: pd.Series([Cell("-0.5†", False)] * 5, names) for name in names[:2]})
    (tmp_path / "table.tex").write_text(
        latex := as_latex(Table({f"Panel {one}": cells for one in range(copies)}, "95% †")), "utf-8"
    )
    preamble = latex.splitlines()[0].removeprefix("% Needs ")
    paper = rf"\documentclass{{article}}{preamble}\begin{{document}}\input{{table}}\end{{document}}"
    subprocess.run(["pdflatex", "-halt-on-error", "-jobname=paper", paper], cwd=tmp_path, check=True)
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "paper.pdf", "-"], encoding="utf-8")
    for shown in (
        "5% R&D #1 $x$",
        "\\input{none}",
    ):  # the font draws the other three signs as rules or accents
        assert text.count(shown) > copies
    assert text.count("[first] <b> |") == text.count("*starred") == copies


def test_a_bound_that_no_rule_meets_costs_only_its_own_point(run, tmp_path):
    assert (run(criterion="sufficiency", max_gap=0.4).status == "ok").all()
    assert pd.read_csv(tmp_path / "custom-sufficiency-frontier.csv").max_gap.tolist() == [0.4, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"name": "../up"},
        {"attribute": "sex"},
        {"only": ["Nobody"]},
        {"algorithms": {"Reweighing": Algorithm(Threshold)}},
        {"algorithms": [Threshold]},
        {"costs": "unequal"},
        {"criterion": []},
        {"dataset": []},
        {"dataset": pd.DataFrame()},
    ],
)
def test_bad_arguments_are_named(run, tmp_path, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        run(**options)
    assert not list(tmp_path.iterdir())


def test_a_bound_that_the_reduction_cannot_reach_does_not_fail_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("hgr_plugins.fairness._reduction._search.GainSearch.is_acceptable", lambda *_: False)
    flags = ["--sample", "1500", "--seeds", "1", "--jobs", "1", "--only", "HGRReduction"]
    assert hgr_cli.main(["leaderboard", *flags, "--output-dir", str(tmp_path)]) == 0
    status = pd.read_csv(tmp_path / "adult-independence.csv", index_col="method")["status"]
    assert status["HGRReduction"].startswith("refused") and status["HGRIndependence"] == "ok"
