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
    report, hgr = ranked(X.assign(hired=y == ">50K"))
    counts = pd.crosstab(X["relationship"], X["sex"]).to_numpy()
    truth = np.linalg.svd(counts / np.sqrt(np.outer(counts.sum(1), counts.sum(0))), compute_uv=False)[1]
    assert hgr.index[0] == "relationship" and hgr.iloc[0] == pytest.approx(truth, abs=0.005)
    assert re.search(r"<div>Wife</div>\s*<svg[^>]*Female 100%. Male 0%", report.html)


@pytest.mark.parametrize("shape", ["U", "codes", "holes"])
def test_a_proxy_that_a_correlation_misses_ranks_first(table, shape):
    random, sex = np.random.default_rng(1), table["sex"]
    noise, sign = random.normal(size=ROWS), random.choice([-1, 1], ROWS)
    mostly = sex ^ (random.random(ROWS) < 0.1)  # so the maximal correlation is 0.8
    planted = {
        "U": sign * (0.5 + 2 * mostly) + noise / 10,
        "codes": 3 * random.integers(10, size=ROWS) + sign * mostly,
        "holes": np.where(mostly, np.nan, noise),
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
    assert "No single column stands in for sex beyond chance. All the columns together reach 1.00." in str(
        report
    )


def test_noise_reveals_nothing(table):
    report = ranked(table.drop(columns="linear"))[0]
    assert "Nor do all the columns together." in str(report) and "<figure" not in report.html


def test_an_attribute_that_is_a_quantity(table):
    age = np.random.default_rng(1).uniform(20, 70, ROWS)
    report, hgr = ranked(table.assign(age=age, distance=abs(age - 45)), "age")
    assert hgr.index[0] == "distance" and hgr.iloc[0] > 0.95
    assert report.groups["rows"].tolist() == [ROWS / 5] * 5
