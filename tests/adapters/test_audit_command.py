import html
import re
from pathlib import Path

import pandas as pd
import pytest

from hgr_cli import main
from hgr_plugins.audit import audit

pytestmark = pytest.mark.end_to_end

ROLES = ["--decision", "approved", "--positive", "yes", "--attribute", "sex"]


@pytest.fixture
def table(loans):
    return loans[["sex", "proxy", "approved"]][:300].copy()


@pytest.fixture
def run(table, tmp_path, monkeypatch):
    """Save a table, and audit it into ``out``. A later option replaces an earlier one."""
    monkeypatch.chdir(tmp_path)

    def command(*options, table=table, **saving):
        table.to_csv("loans.csv", index=False, **saving)
        return main(["audit", "loans.csv", *ROLES, "--output-dir", "out", *options])

    return command


def written():
    return {file.name: file.read_bytes() for file in Path("out").iterdir()}


def test_the_whole_command_without_torch(loans, python, tmp_path, monkeypatch):
    loans.to_csv(file := tmp_path / "loans.csv", sep=";", decimal=",", index=False)
    code = "import sys, hgr_cli; assert not hgr_cli.main(); assert not {'torch', 'aif360'} & set(sys.modules)"
    reading = "--ignore", "score", "race"
    done = python(code, "audit", file, *ROLES, "--label", "repaid", *reading, "--output-dir", tmp_path)
    assert "The column that best stands in for sex is 'proxy'" in done.stdout and "Auditing" in done.stderr
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert str(tmp_path) not in page
    monkeypatch.chdir(tmp_path)
    exec(html.unescape(re.search(r"<pre><code>(.*?)</code>", page, re.S)[1]), found := {})
    assert f"With a gap of {100 * found['model'].gap_:.1f} points" in done.stdout


def test_the_files_hold_what_python_returns(run, table):
    assert run(sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n") == 0
    report = audit(table, attribute="sex", decision="approved", positive="yes")
    for name in ("groups", "criteria", "proxies"):
        pd.testing.assert_frame_equal(
            pd.read_csv(f"out/{name}.csv"), getattr(report, name), check_dtype=False
        )
    assert list(report.groups)[:5] == ["attribute", "group", "rows", "selection_rate", "impact_ratio"]
    assert list(report.proxies)[:3] == ["attribute", "column", "hgr"]


@pytest.mark.parametrize(
    "yes, no", [("1", "2"), ("01", "1.5"), ("TRUE", "FALSE"), ("None", "NA"), ("-1", "+1")]
)
def test_positive_is_the_text_in_the_file(run, table, yes, no):
    table.loc[0, "approved"] = None
    assert run("--positive", yes, table=table.replace({"yes": yes, "no": no})) == 0
    truth = table.dropna().groupby("sex")["approved"].agg(lambda one: (one == "yes").mean())
    assert pd.read_csv("out/groups.csv")["selection_rate"].tolist() == pytest.approx(truth.tolist())


@pytest.mark.parametrize(
    "limit, status", [("--min-ratio=0.8", 3), ("--max-gap=0.1", 3), ("--max-gap=0.9", 0)]
)
def test_a_broken_limit_has_its_own_status(run, capsys, limit, status):
    assert run(limit) == status
    assert ("Limit: By sex" in capsys.readouterr().out) == (b"A limit is not met" in written()["report.html"])
    assert (b"are within the limits" in written()["report.html"]) == (status == 0)


@pytest.mark.parametrize(
    "option, message",
    [
        ("--decision=aproved", "--decision 'aproved' is not a column. Did you mean 'approved'"),
        ("--positive=ja", "--positive 'ja' never occurs in 'approved', which holds '(yes|no)', '(yes|no)'"),
        ("--separator=;", "Pass --separator ';'"),
        ("--output-dir=loans.csv/out", "--output-dir 'loans.csv/out' is not a folder"),
    ],
)
def test_an_error_is_one_line_in_the_commands_own_words(run, capsys, option, message):
    assert run(option) == 1
    assert re.fullmatch(f"hgr: error: .*{message}.*\n", capsys.readouterr().err) and not Path("out").exists()


def test_the_pages_notes_name_flags_and_its_code_keeps_keywords(run, loans):
    table = loans.drop(columns=["score", "race"])
    assert run("--label", "repaid", table=table.assign(status=table["repaid"] + "!")) == 0
    page = html.unescape(written()["report.html"].decode())
    assert "name it in --keep." in page and "keep=" not in page
    assert "criterion='independence'" in page


def test_the_report_does_not_replace_its_own_input(run, table, capsys):
    table.to_csv("groups.csv")
    assert main(["audit", "groups.csv", *ROLES, "--output-dir", "."]) == 1
    assert "would replace groups.csv" in capsys.readouterr().err


def test_names_are_no_formulas(run, table):
    assert run(table=table.replace({"Male": "=1+1", "Female": "@A1"}).rename(columns={"proxy": "-x"})) == 0
    assert pd.read_csv("out/groups.csv")["group"].tolist() == ["'=1+1", "'@A1"]
    assert pd.read_csv("out/proxies.csv")["column"].tolist() == ["'-x"]


@pytest.mark.parametrize("step", ["write_bytes", "replace"])
@pytest.mark.parametrize("trouble, status", [(KeyboardInterrupt, 130), (PermissionError, 1)])
def test_a_failure_at_the_last_file_leaves_the_earlier_report(run, monkeypatch, step, trouble, status):
    def failing(path, argument):
        if path.name == "report.html":
            raise trouble
        return working(path, argument)

    assert run() == 0
    before, working = written(), getattr(Path, step)
    monkeypatch.setattr(Path, step, failing)
    assert run("--positive", "no") == status
    assert written() == before and len(before) == 4


def test_a_table_of_counts_with_and_without_its_control(berkeley, tmp_path, capsys):
    berkeley.to_csv(file := tmp_path / "berkeley.csv", sep=";")
    command = ["audit", str(file), "--output-dir", str(tmp_path)]
    command += ["--attribute=sex", "--decision=admit", "--positive=admitted", "--min-ratio=0.8"]
    assert main(command) == 1 and "pass --count 'Freq'" in capsys.readouterr().err
    assert main([*command, "--count=freq"]) == 3
    assert "30.4% of 'Female' are selected, against 44.5% of 'Male'" in capsys.readouterr().out
    assert main([*command, "--count=freq", "--given=dept"]) == 0


def test_percentages_beside_fractions_and_a_doubtful_column(run, table):
    scores = (table["proxy"].rank(pct=True)).round(2)
    typed = [f"{one:.0%}" if row % 2 else one for row, one in enumerate(scores)]
    results = []
    for saved in (table.assign(s=scores), table.assign(s=typed, code=["950", "1.234"] * 150)):
        saved.to_csv("scores.csv", index=False)
        assert not main(
            ["audit", "scores.csv", "--attribute=sex", "--score=s", "--threshold=0.52", "--output-dir=out"]
        )
        results.append(written()["groups.csv"])
    assert results[0] == results[1]
