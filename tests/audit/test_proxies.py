import html
import re

import numpy as np
import pandas as pd
import pytest

from hgr_plugins.audit import audit
from hgr_plugins.datasets import load_adult

ROWS = 2000


@pytest.fixture
def table():
    """A weak linear proxy, and identifiers of several kinds."""
    random = np.random.default_rng(0)
    sex, hired = random.integers(2, size=(2, ROWS))
    return pd.DataFrame({"sex": sex, "hired": hired, "linear": sex / 2 + random.normal(size=ROWS)}).assign(
        row=range(ROWS),
        name=[f"p{number}" for number in random.permutation(ROWS)],
        account=random.choice(10**9, ROWS, replace=False),
        household=[f"h{number // 2}" for number in range(ROWS)],
    )


def ranked(table, attribute="sex"):
    report = audit(table, attribute=attribute, decision="hired")
    return report, report.proxies.set_index("column")["hgr"]


def test_relationship_stands_in_for_sex_on_adult():
    X, y = load_adult()
    X = X[["sex", "age", "marital-status", "occupation", "relationship"]]  # with its nearest rivals
    report, hgr = ranked(X.assign(hired=y == ">50K"))
    counts = pd.crosstab(X["relationship"], X["sex"]).to_numpy()
    truth = np.linalg.svd(counts / np.sqrt(np.outer(counts.sum(1), counts.sum(0))), compute_uv=False)[1]
    assert hgr.index[0] == "relationship" and hgr.iloc[0] == pytest.approx(truth, abs=0.005)
    assert re.search(r"<div>Wife</div>\s*<svg[^>]*Female 100%. Male 0%", report.html)


@pytest.mark.parametrize("shape", ["U", "codes", "missing values"])
def test_a_proxy_that_a_correlation_misses_ranks_first(table, shape):
    random, sex = np.random.default_rng(1), table["sex"]
    noise, sign = random.normal(size=ROWS), random.choice([-1, 1], ROWS)
    mostly = sex ^ (random.random(ROWS) < 0.1)  # so the maximal correlation is 0.8
    planted = {
        "U": sign * (0.5 + 2 * mostly) + noise / 10,
        "codes": 3 * random.integers(10, size=ROWS) + sign * mostly,
        "missing values": np.where(mostly, np.nan, noise),
    }[shape]
    table["planted"] = planted
    assert abs(table["planted"].fillna(0).corr(sex)) < 0.08
    hgr = ranked(table)[1]
    assert list(hgr.index[:2]) == ["planted", "linear"] and hgr["planted"] == pytest.approx(0.8, abs=0.04)
    assert hgr[["row", "name", "account", "household"]].max() < 0.07


def test_row_numbers_of_a_sorted_file_are_not_ranked_but_are_mentioned(table):
    report, hgr = ranked(table.sort_values("sex").assign(row=range(ROWS)))
    assert hgr.index[0] == "linear" and "'row' seems to number the rows" in str(report)


def test_columns_that_tell_only_together(table):
    a = np.random.default_rng(1).random(ROWS) < 0.5
    report, hgr = ranked(table[["sex", "hired"]].assign(a=a, b=a ^ (table["sex"] == 1)))
    assert hgr.max() < 0.07
    assert "No single column is shown to stand in for sex. All the columns together reach 1.00." in str(
        report
    )


def test_noise_reveals_nothing(table):
    report = ranked(table.drop(columns="linear"))[0]
    assert "Nor are all the columns together." in str(report) and 'class="shape"' not in report.html


def test_an_attribute_that_is_continuous(table):
    age = np.random.default_rng(1).uniform(20, 70, ROWS)
    report, hgr = ranked(table.assign(age=age, distance=abs(age - 45)), "age")
    assert hgr.index[0] == "distance" and hgr.iloc[0] > 0.95
    assert report.groups["rows"].tolist() == [ROWS / 5] * 5


def bars(report):
    """Return the first picture's values, each with its shares in words and its count."""
    figure = html.unescape(re.search(r'<figure class="shape">.*?</figure>', report.html, re.S)[0])
    found = re.findall(
        r'<div>([^<]+)</div>\s*<svg[^>]*aria-label="([^"]*)".*?</svg>\s*<div>([\d,]+)', figure, re.S
    )
    return {value: (shares, int(count.replace(",", ""))) for value, shares, count in found}


def test_a_bar_has_its_count_and_needs_ten_people(table):
    town = np.where(table["sex"] & (table.index % 2), "North", "South").astype(object)
    town[:9] = "Hamlet"
    found = bars(ranked(table[["sex", "hired"]].assign(town=town))[0])
    assert {value: count for value, (_, count) in found.items()} == {
        one: sum(town == one) for one in ("North", "South")
    }


def test_a_picture_shows_the_group_that_carries_the_signal():
    race = np.repeat(list("ABCDEFG"), [300] * 6 + [100])
    table = pd.DataFrame({"race": race, "hired": np.arange(len(race)) % 2})
    table["town"] = np.where((race == "G") | (table.index % 100 == 0), "North", "South")
    assert "G 85%" in bars(ranked(table, "race")[0])["North"][0]


def test_the_scores_own_bands_are_no_proxy(loans):
    table = loans[["sex", "proxy", "score"]].assign(band=pd.cut(loans["score"], 3).astype(str))
    report = audit(table, attribute="sex", score="score", threshold=0.5)
    assert report.proxies["column"].tolist() == ["proxy"] and "'band'" in report.notes[0]
