import gzip
import importlib
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import hgr_plugins.datasets
from hgr_cli import main, unconstrained
from hgr_cli._leaderboard._tasks import load_task

pytestmark = pytest.mark.end_to_end


def leaderboard(folder, *options):
    return main(
        ["leaderboard", "--seeds", "1", "--jobs", "1", "--output-dir", str(folder), *map(str, options)]
    )


def test_demo_needs_no_data_directory(tmp_path):
    assert leaderboard(tmp_path, "--data-dir", tmp_path / "absent", "--only") == 0
    rows = pd.read_csv(tmp_path / "adult-independence.csv", index_col="method")
    assert rows.gap["HGRIndependence"] < 0.04 < 0.15 < rows.gap["Unconstrained"]
    assert rows.accuracy["HGRIndependence"] > 0.84


@pytest.mark.slow
def test_demo_with_its_peers_on_part_of_adult(tmp_path, capsys):
    (tmp_path / "adult").mkdir()
    for packed in Path(hgr_plugins.datasets.__file__).with_name("adult").glob("*.gz"):
        lines = gzip.decompress(packed.read_bytes()).splitlines(keepends=True)
        (tmp_path / "adult" / packed.stem).write_bytes(b"".join(lines[:1500]))
    assert leaderboard(tmp_path, "--data-dir", tmp_path) == 0
    rows = pd.read_csv(tmp_path / "adult-independence.csv", index_col="method")
    assert {"HGRReduction", "Reweighing", "ExponentiatedGradientReduction", "GridSearchReduction"} < set(
        rows.index
    )
    assert rows.gap["ExponentiatedGradientReduction"] < rows.gap["Unconstrained"] / 2

    printed = capsys.readouterr().out
    for text in (printed, (tmp_path / "adult-independence.md").read_text(encoding="utf-8")):
        assert all(f"{accuracy:.3f}" in text for accuracy in rows.accuracy)
    assert ("pip install tensorflow" in printed) != ("AdversarialDebiasing" in rows.index)
    assert ("AdversarialDebiasing" in rows.index) == bool(find_spec("tensorflow"))
    assert matplotlib.image.imread(tmp_path / "adult-independence.png").std() > 0.05
    frontier = pd.read_csv(tmp_path / "adult-independence-frontier.csv", index_col="max_gap")
    assert frontier.gap[0.02] == rows.gap["HGRIndependence"]


@pytest.mark.parametrize("criterion", ["separation", "sufficiency"])
@pytest.mark.slow
def test_other_criteria_are_repeatable(tmp_path, data_folder, criterion):
    options = "--dataset", "german", "--criterion", criterion, "--data-dir", data_folder("german").parent
    runs = []
    for jobs in (1, 2):
        assert leaderboard(tmp_path, *options, "--max-gap", 0.2, "--jobs", jobs) == 0
        runs.append(pd.read_csv(tmp_path / f"german-{criterion}.csv").drop(columns="fit_seconds"))
    pd.testing.assert_frame_equal(*runs)
    assert f"HGR{criterion.capitalize()}" in set(runs[0].method)
    assert runs[0].notna().all(axis=None)


def test_a_column_that_restates_the_label_is_named_and_left_out(loans, tmp_path, capsys):
    status = loans["repaid"].map({"yes": "Closed", "no": "Written off"})
    loans[["sex", "skill", "repaid"]].assign(status=status).to_csv(
        file := tmp_path / "loans.csv", index=False
    )
    for keep, (low, high) in (([], (0.7, 0.9)), (["--keep", "status"], (0.99, 1))):
        assert leaderboard(tmp_path, file, "--label", "repaid", "--attribute", "sex", *keep, "--only") == 0
        rows = pd.read_csv(tmp_path / "loans-independence.csv", index_col="method")
        assert low < rows.accuracy["Unconstrained"] <= high
        printed = capsys.readouterr().out
        assert ("No new model reads 'status'" in printed) == ("name it in --keep." in printed) == (not keep)


def test_a_users_file_with_the_line_of_an_audit(loans, tmp_path, capsys):
    loans.assign(id=range(len(loans))).to_csv(
        file := tmp_path / "loans.csv", sep=";", decimal=",", index=False
    )
    roles = "--label repaid --decision approved --score score --positive yes --attribute sex race"
    assert leaderboard(tmp_path, file, *roles.split(), "--separator", ";", "--decimal", ",", "--only") == 0
    rows = pd.read_csv(tmp_path / "loans-sex-independence.csv", index_col="method")
    assert rows.gap["HGRIndependence"] < 0.15 < 0.3 < rows.gap["Unconstrained"]
    assert rows.accuracy["Unconstrained"] > 0.8
    printed = capsys.readouterr().out
    assert re.match("Method +loans-sex +loans-race\n", printed)
    assert "40 rows without 'race'" in printed and "['id']" in printed and "'A' stands against" in printed
    assert "'sex' of 'Female' stands against 'Male'" in printed and "{'" not in printed


@pytest.mark.parametrize(
    "options, message",
    [
        ("{} --label repaid", "needs --label and --attribute"),
        ("{} --label repayed --attribute sex", "Did you mean 'repaid'?"),
        ("{} --label repaid --attribute sex --positive paid", "--positive 'paid' never occurs"),
        ("{} --label repaid --attribute race --positive yes --privileged rare", "needs 20 rows"),
        ("{} --dataset adult", "not both"),
        ("{0} {0} --label repaid --attribute sex", "would be named 'loans'"),
        ("--method math", "must be MODULE:FUNCTION"),
        ("--method no_such_module:make", "'no_such_module:make' cannot be imported"),
        ("--method math:make", "has no attribute 'make'"),
        ("--method math:pi", "'math:pi' must be a function"),
        ("--method textwrap:dedent", "missing a required argument: 'text'"),
        ("--attribute race", "need a file"),
        ("--label income", "for a table of your own"),
    ],
)
def test_a_users_file_with_bad_options(loans, tmp_path, capsys, monkeypatch, options, message):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    loans.to_csv(file := tmp_path / "loans.csv", index=False)
    assert leaderboard(tmp_path / "out", *(word.format(file) for word in options.split())) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("options, splits", [([], 1), (["--seeds", "5"], 1), (["--slow-seeds", "2"], 2)])
def test_slow_peers_get_one_split_unless_more_are_asked_for(loans, tmp_path, monkeypatch, options, splits):
    def interrupt(task, work, *_):
        planned.update(job.method for job in work)
        raise KeyboardInterrupt

    planned = Counter()
    monkeypatch.setattr("hgr_cli._leaderboard._leaderboard.run_all", interrupt)
    loans.to_csv(file := tmp_path / "loans.csv", index=False)
    roles = ["--label", "repaid", "--positive", "yes", "--attribute", "sex", "--output-dir", str(tmp_path)]
    assert main(["leaderboard", str(file), *roles, *options]) == 130
    assert planned["HGRIndependence"] == planned["HGRReduction"] == planned["Reweighing"] == 5
    assert planned["ExponentiatedGradientReduction"] == planned["GridSearchReduction"] == splits


@pytest.mark.parametrize("name, unread, accuracy", [("acs_income", "PINCP", 0.8), ("hmda", "white", 0.9)])
@pytest.mark.slow
def test_the_large_data_sets(tmp_path, data_folder, capsys, name, unread, accuracy):
    data_folder(f"{name}.csv.gz")
    assert unread not in load_task(name).features
    assert leaderboard(tmp_path, "--dataset", name, "--sample", 20_000, "--costs", "equal", "--only") == 0
    rows = pd.read_csv(tmp_path / f"{name}-independence.csv", index_col="method")
    assert rows.gap["HGRIndependence"] < 0.06
    assert rows.accuracy.tolist() == pytest.approx([accuracy] * 2, abs=0.02)
    assert "a random sample of" in capsys.readouterr().out


def test_hmda_is_a_useful_comparison_by_default(tmp_path, data_folder):
    data_folder("hmda.csv.gz")
    assert leaderboard(tmp_path, "--dataset", "hmda", "--sample", 6000, "--only") == 0
    free, ours = pd.read_csv(tmp_path / "hmda-independence.csv").itertuples()
    assert free.costs == "balanced" and free.balanced_accuracy > 0.7 and ours.balanced_accuracy > 0.55
    assert ours.gap < 0.1 < 0.2 < free.gap


@pytest.fixture
def quick(loans, tmp_path, monkeypatch):
    """Write small files in the current folder, and return the options for them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("other").mkdir()
    for start, name in enumerate(["loans.2023.csv", "loans.2024.csv.gz", "other/loans.2023.csv"]):
        loans[["sex", "race", "skill", "proxy", "repaid"]][start::3].to_csv(name, index=False)
    return "--only", "--label", "repaid", "--attribute", "sex"


def test_a_file_does_not_replace_the_results_of_another(quick, capsys):
    assert leaderboard("out", "loans.2023.csv", *quick) == 0
    first = {file: file.read_bytes() for file in Path("out").iterdir()}
    assert leaderboard("out", "loans.2024.csv.gz", *quick) == 0
    assert len(list(Path("out").iterdir())) == 10 and Path("out/loans.2024-independence.tex").exists()
    for options in (["other/loans.2023.csv", *quick], ["loans.2023.csv", *quick[:-1], "race"]):
        assert leaderboard("out", *options) == 1
        assert "Pass another --output-dir" in capsys.readouterr().err
    assert first == {file: file.read_bytes() for file in first}


OWN_METHOD = """
from sklearn.dummy import DummyClassifier
from own_helper import ANSWER
def constant(): return DummyClassifier(strategy="constant", constant=ANSWER)
def broken(): raise SystemExit("no licence")
"""


@pytest.mark.parametrize("later_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_method_in_the_current_folder_runs_in_workers_and_again_once_changed(quick, capsys, later_jobs):
    Path("own_method.py").write_text(OWN_METHOD)
    options = "loans.2023.csv", *quick, "--method", "own_method:constant", "own_method:broken"
    accuracies = []
    for answer, jobs in (("0", 2), ("int(1)", later_jobs)):
        Path("own_helper.py").write_text(f"ANSWER = {answer}")
        importlib.invalidate_caches()
        assert leaderboard("out", *options, "--jobs", jobs) == 1  # and so the finished fits are kept
        rows = pd.read_csv("out/loans.2023-independence.csv", index_col="method")
        assert rows.status.tolist() == ["ok"] * 3 + ["failed: SystemExit: no licence"]
        assert re.search("own_method:broken +failed", capsys.readouterr().out)
        accuracies.append(rows.accuracy["own_method:constant"])
        del sys.modules["own_method"], sys.modules["own_helper"]  # as in a new process
    assert sum(accuracies) == pytest.approx(1) and accuracies[0] != 0.5


@pytest.mark.parametrize("name, status, swallowed", [("SIGTERM", 143, False), ("SIGINT", 130, True)])
def test_a_signal_stops_the_run_though_a_fit_catches_it(quick, monkeypatch, name, status, swallowed):
    def fit(*arguments):
        with suppress(BaseException):
            signal.raise_signal(getattr(signal, name))
        if swallowed:
            return unconstrained(*arguments)
        raise ValueError("as compiled code may raise in its place")

    monkeypatch.setattr("hgr_cli._leaderboard._algorithms.reweighing", fit)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(SystemExit, match=str(status)):
            sys.exit(leaderboard("out", "loans.2023.csv", *quick, "--only", "Reweighing"))
    finally:
        signal.signal(signal.SIGINT, before)
    assert not list(Path("out").glob("*.csv")) and len(list(Path("out/.finished").iterdir())) == 2


@pytest.mark.parametrize("name", ["adult", "compas", "german"])
def test_tasks_are_the_hosts_data_sets(host_dataset, data_folder, name):
    host, task = host_dataset(name), load_task(name, data_folder(name).parent)
    ours = pd.get_dummies(task.features, prefix_sep="=")
    assert sorted(ours.columns) == sorted(host.feature_names)
    np.testing.assert_array_equal(ours[host.feature_names].astype(float), host.features)
    np.testing.assert_array_equal(task.favourable, host.labels.ravel() == host.favorable_label)


def test_missing_data_names_the_file_its_place_and_its_source(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HGR_DATA_DIR", str(tmp_path))
    assert leaderboard(tmp_path / "out", "--dataset", "compas") == 1
    message = capsys.readouterr().err
    assert all(part in message for part in ("compas-scores-two-years.csv", str(tmp_path), "propublica"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("option", [("--seeds", 0), ("--max-gap", "nan"), ("--criterion", "parity")])
def test_bad_options(tmp_path, capsys, option):
    with pytest.raises(SystemExit, match="2"):
        leaderboard(tmp_path, *option)
    assert f"argument {option[0]}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "switch, state", [("1", "HGRIndependence, HGRSeparation"), ("0", "nothing registered")]
)
def test_doctor(python, tmp_path, switch, state):
    code = "import hgr_cli; exit(hgr_cli.main(['doctor']))"
    printed = python(code, HGR_PLUGINS_AUTOREGISTER=switch, DOMAINBED_DIR=str(tmp_path)).stdout
    assert f"aif360.algorithms.inprocessing: {state}" in printed
    assert f"aif360.sklearn.inprocessing: {state}" in printed
    assert "adult: 48,842 rows" in printed


def test_a_failed_fit_gives_a_status_and_the_files(tmp_path, data_folder, monkeypatch, capsys):
    monkeypatch.setattr("hgr_cli._leaderboard._algorithms.Reweighing", None)
    options = "--dataset", "german", "--data-dir", data_folder("german").parent, "--only", "Reweighing"
    assert leaderboard(tmp_path, *options) == 1
    assert "fits of Reweighing failed" in capsys.readouterr().err
    before = pd.read_csv(tmp_path / "german-independence.csv").query("status == 'ok'")

    monkeypatch.undo()
    for file, content in zip((tmp_path / ".finished").iterdir(), (b"", b'{"rows": ['), strict=True):
        file.write_bytes(content)
    assert leaderboard(tmp_path, *options) == 0
    assert pd.read_csv(tmp_path / "german-independence.csv").gap[:2].tolist() == before.gap.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_workers_end_with_the_command(tmp_path):
    def members():
        """The live processes of the command's session."""
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, _, session = stat.read_text().rpartition(")")[2].split()[:4]
                if int(session) == command.pid and state != "Z":
                    yield stat.with_name("cmdline").read_bytes()

    def wait_for(condition):
        return any(condition() or time.sleep(0.1) for _ in range(900))

    arguments = [sys.executable, "-m", "hgr_cli", "leaderboard", "--output-dir", tmp_path]
    command = subprocess.Popen(arguments, start_new_session=True, stderr=subprocess.PIPE)
    try:
        assert b"Fitting" in command.stderr.read1() and wait_for(
            lambda: sum(b"LokyProcess" in one for one in members()) == 2
        )
        command.terminate()
        assert command.wait(90) == 143
        assert wait_for(lambda: not list(members()))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)
