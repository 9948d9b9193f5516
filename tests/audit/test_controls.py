"""Comparisons among people who are alike, and tables of counts."""

import numpy as np
import pandas as pd
import pytest

from hgr_plugins.audit import audit

ROLES = {"attribute": "sex", "decision": "admit", "positive": "Admitted", "min_ratio": 0.8}


@pytest.mark.parametrize(
    "reshape",
    [
        lambda t: t,
        lambda t: t.rename(columns={"Freq": "students"}).assign(share=t["Freq"] / t["Freq"].sum()),
        lambda t: t.rename(columns={"Freq": "students"}).assign(dept=t.index // 4, row=t.index),
        lambda t: t.groupby(["sex", "admit"], as_index=False)["Freq"].sum(),
        lambda t: t[t["Freq"] > 20],
    ],
)
def test_counts_are_not_taken_for_people(berkeley, reshape):
    with pytest.raises(ValueError, match="count='(Freq|students)'"):
        audit(reshape(berkeley), **ROLES)


def test_counts_give_the_figures_of_a_row_for_each_person(berkeley):
    counted = audit(berkeley, **ROLES, count="Freq", given="dept")
    rows = berkeley.loc[berkeley.index.repeat(berkeley["Freq"])].drop(columns="Freq")
    pd.testing.assert_frame_equal(counted.groups, audit(rows, **ROLES, given="dept").groups)
    assert counted.groups["selection_rate"].tolist() == pytest.approx([557 / 1835, 1198 / 2691])
    millions = audit(berkeley.assign(Freq=berkeley["Freq"] * 10**6), **ROLES, count="Freq").groups
    assert millions["rows"].tolist() == [1835 * 10**6, 2691 * 10**6]
    assert millions["selection_rate_low"].tolist() == pytest.approx([557 / 1835, 1198 / 2691], abs=1e-4)


@pytest.mark.parametrize("count", [-1, 2.5, np.nan, "many"])
def test_a_count_is_a_whole_number_that_is_not_negative(berkeley, count):
    with pytest.raises(ValueError, match="count='Freq' must hold whole numbers that are not negative"):
        audit(berkeley.assign(Freq=[count, *berkeley["Freq"][1:]]), **ROLES, count="Freq")


def test_berkeley_has_no_gap_against_women_within_departments(berkeley):
    report = audit(berkeley, **ROLES, count="Freq", given="dept")
    counts = berkeley["Freq"].to_numpy().reshape(6, 2, 2)
    sizes = counts.sum(axis=2)
    men, women = np.average(counts[..., 0] / sizes, axis=0, weights=sizes.prod(axis=1) / sizes.sum(axis=1))
    assert report.groups["adjusted_rate"].tolist() == pytest.approx([women, men]) and women > men
    assert not report.broken and not report.criteria["adjusted_beyond_chance"][0]
    assert "can itself be a proxy" in str(report) and "30.4%" in report.html and "33.4%" in report.html


def test_a_gap_in_one_department_is_the_conditional_maximal_correlation(berkeley):
    (a, b), (c, d) = berkeley["Freq"].to_numpy().reshape(6, 2, 2)[0]
    phi = abs(a * d - b * c) / np.sqrt((a + b) * (c + d) * (a + c) * (b + d))
    found = audit(berkeley, **ROLES, count="Freq", given="dept").criteria["adjusted_hgr"][0]
    assert found == pytest.approx(phi, abs=0.02)


def test_gaps_that_cancel_show_in_the_conditional_maximal_correlation():
    sex, job, draw = np.indices((2, 2, 500)).reshape(3, -1)
    table = pd.DataFrame({"sex": sex, "job": job, "hired": draw < np.where(sex == job, 350, 150)})
    row = audit(table, attribute="sex", decision="hired", given="job").criteria.iloc[0]
    assert row["adjusted_gap"] == pytest.approx(0) and row["adjusted_hgr"] == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize("effect", [0, 0.2])
@pytest.mark.parametrize("width", [1, 4])
def test_continuous_controls_leave_the_direct_effect(effect, width):
    random = np.random.default_rng(0)
    sex = random.integers(2, size=3000)
    X = pd.DataFrame(random.normal(size=(3000, width)) + sex[:, None] / width**0.5).add_prefix("x")
    hired = random.random(3000) < 0.7 * (X.sum(axis=1) > 0.5) + effect * sex
    report = audit(
        X.assign(sex=sex, hired=hired), attribute="sex", decision="hired", given=list(X), max_gap=0.1
    )
    row = report.criteria.iloc[0]
    assert row["gap"] > 0.2 + effect and row["adjusted_gap"] == pytest.approx(effect, abs=0.035)
    assert (
        row["adjusted_beyond_chance"] == bool(report.broken) == (row["adjusted_hgr"] > 0.15) == bool(effect)
    )


def test_a_limit_on_errors_applies_to_the_adjusted_ones():
    cells = [("a", "x", 90, 10), ("a", "y", 200, 200), ("b", "x", 360, 40), ("b", "y", 50, 50)]
    rows = [
        (sex, job, hired, able, n)
        for sex, job, *two in cells
        for hired, n in zip((1, 0), two, strict=True)
        for able in (0, 1)
    ]
    table = pd.DataFrame(rows, columns=["sex", "job", "hired", "able", "n"])
    roles = {"attribute": "sex", "decision": "hired", "label": "able", "count": "n"}
    limit = {"criterion": "equal_opportunity", "max_gap": 0.01}
    assert "is 0.240" in audit(table, **roles, **limit).broken[0]
    assert not audit(table, **roles, **limit, given="job").broken


@pytest.mark.parametrize(
    "apart", [lambda sex, noise: np.where(sex, "x", "y"), lambda sex, noise: 9 * sex + noise]
)
def test_a_control_that_parts_the_groups_passes_no_limit(apart):
    sex, noise = np.arange(1000) % 2, np.random.default_rng(0).normal(size=1000)
    table = pd.DataFrame({"sex": sex, "hired": np.arange(1000) % 5 > 0, "job": apart(sex, noise)})
    (line,) = audit(table, attribute="sex", decision="hired", given="job", min_ratio=0.8).broken
    assert "cannot be checked: too few of" in line


def test_a_third_group_in_one_department_hides_no_gap_in_another():
    cells = [
        ("a", "x", 50, 50),
        ("b", "x", 50, 50),
        ("c", "x", 50, 50),
        ("a", "y", 80, 20),
        ("b", "y", 20, 80),
    ]
    rows = [(race, job, hired, n) for race, job, *two in cells for hired, n in zip((1, 0), two, strict=True)]
    table = pd.DataFrame(rows, columns=["race", "job", "hired", "n"])
    report = audit(table, attribute="race", decision="hired", count="n", given="job")
    assert report.groups["adjusted_impact_ratio"].tolist() == pytest.approx([1, 35 / 65, 1])


def test_a_small_group_with_nobody_alike_is_not_excused():
    cells = [("a", "x", 1500, 1000), ("b", "x", 1500, 1000), ("c", "y", 0, 95)]
    rows = [(race, job, hired, n) for race, job, *two in cells for hired, n in zip((1, 0), two, strict=True)]
    table = pd.DataFrame(rows, columns=["race", "job", "hired", "n"])
    (line,) = audit(table, attribute="race", decision="hired", count="n", given="job", min_ratio=0.8).broken
    assert "cannot be checked: too few of 'c'" in line


def test_counts_of_each_score_are_not_taken_for_people():
    table = pd.DataFrame({"sex": ["F", "M"] * 50, "score": np.arange(100) // 2, "n": np.arange(100) % 7})
    with pytest.raises(ValueError, match="count='n'"):
        audit(table, attribute="sex", score="score", threshold=20)
    people = table.assign(score=np.arange(100))
    assert audit(people, attribute="sex", score="score", threshold=20).groups["rows"].tolist() == [50, 50]


def test_rare_strata_do_not_decide_the_conditional_maximal_correlation():
    random = np.random.default_rng(0)
    race, job = random.integers(4, size=4000), random.geometric(0.2, 4000).astype(str)
    table = pd.DataFrame({"race": race, "job": job, "site": random.integers(2, size=4000)})
    table["hired"] = random.random(4000) < 0.3 + 0.4 * (race > 1)  # a correlation of 0.4 in every stratum
    row = audit(table, attribute="race", decision="hired", given=["job", "site"]).criteria.iloc[0]
    assert row["adjusted_hgr"] == pytest.approx(0.4, abs=0.05)
