"""Who fares worst, whether that could be chance, and whether a limit holds."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from hgr_plugins.audit import audit
from hgr_plugins.fairness import INDEPENDENCE, fairness_gap_interval
from hgr_plugins.fairness._metrics._rates import exact_limits


def people(**groups):
    """Each group has its number selected, its number decided, and perhaps a number without a decision."""
    rows = [
        (group, hired)
        for group, (selected, decided, *blank) in groups.items()
        for hired in [1] * selected + [0] * (decided - selected) + [np.nan] * sum(blank)
    ]
    return pd.DataFrame(rows, columns=["group", "hired"])


def run(table, **options):
    return audit(table, **{"attribute": "group", "decision": "hired"} | options)


def test_without_a_direction_both_ends_are_named():
    finding = run(people(a=(20, 100), b=(60, 100))).findings[0]
    assert "a benefit, as this report assumes, 'a' fares worst. If it is a harm, 'b' does." in finding


def test_a_harm_is_the_other_decisions_benefit(loans):
    roles = {"attribute": "sex", "decision": "approved", "label": "repaid", "max_gap": 0.01, "min_ratio": 0.8}
    table = loans[["sex", "approved", "repaid"]]
    harm = audit(table, **roles, criterion="equal_opportunity", adverse=True)
    benefit = audit(table, **roles, criterion="equal_opportunity", positive="no")
    assert (
        "'Male' fares worst" in harm.findings[0] and harm.broken == benefit.broken and len(harm.broken) == 2
    )
    pd.testing.assert_frame_equal(harm.criteria, benefit.criteria)
    pd.testing.assert_frame_equal(*(one.groups.filter(like="impact") for one in (harm, benefit)))


def test_the_intervals_are_those_of_the_fair_models():
    table = people(a=(8, 40), b=(20, 50))
    report, counts = run(table), pd.crosstab(table["hired"], table["group"]).to_numpy(float)[:, None]
    ends = report.groups.loc[0, ["impact_ratio_high", "impact_ratio_low"]].tolist()
    assert ends == pytest.approx(1 - exact_limits(counts, counts, INDEPENDENCE, 0.95, True))
    assert ends[1] == pytest.approx(0.21, abs=0.005)
    table = people(a=(80, 400), b=(200, 500), c=(90, 300))
    interval = fairness_gap_interval(table["hired"], table["hired"], sensitive_features=table["group"])
    assert run(table).criteria.loc[0, ["gap_low", "gap_high"]].tolist() == pytest.approx(interval)


def test_the_sentence_the_intervals_and_the_test_agree():
    verdicts = []
    for selected in range(8, 17):
        report = run(people(a=(selected, 57), b=(18, 133), c=(8, 47), d=(112, 1182)))
        row = report.criteria.iloc[0]
        verdicts.append(verdict := "beyond chance" in report.findings[0])
        assert verdict == row["beyond_chance"] == (row["gap_low"] > 0) == (row["pvalue"] < 0.05)
        assert verdict == (report.groups["impact_ratio_high"].min() < 1)
    assert verdicts == sorted(verdicts) and verdicts[-1] and not verdicts[0]


def test_the_test_is_near_fishers():
    ours = run(people(a=(30, 100), b=(48, 100))).criteria["pvalue"][0]
    assert ours == pytest.approx(fisher_exact([[30, 70], [48, 52]]).pvalue, rel=0.2)


def test_equal_groups_are_seldom_said_to_differ():
    random = np.random.default_rng(0)
    tables = (
        pd.DataFrame({"group": random.integers(2 + draw % 9, size=600), "hired": random.random(600) < 0.4})
        for draw in range(45)
    )
    assert sum("beyond chance" in str(run(table)) for table in tables) <= 3


@pytest.mark.parametrize(
    "limit, broken",
    [({"min_ratio": 0.8}, 0), ({"min_ratio": 0.81}, 1), ({"max_gap": 0.1}, 0), ({"max_gap": 0.09}, 1)],
)
def test_a_limit_that_is_just_met_holds(limit, broken):
    assert len(run(people(a=(40, 100), b=(50, 100)), **limit).broken) == broken


def test_a_limit_sees_an_intersection_that_each_attribute_hides():
    a, b = np.tile([0, 0, 1, 1], 50), np.tile([0, 1, 0, 1], 50)
    table = pd.DataFrame({"a": a, "b": b, "hired": a ^ b})
    (line,) = audit(table, attribute=["a", "b"], decision="hired", min_ratio=0.8).broken
    assert line.startswith("By a & b, the impact ratio of '0, 0' is 0.000")


@pytest.mark.parametrize("limit", [{"min_ratio": 0.8}, {"max_gap": 0.1}])
@pytest.mark.parametrize(
    "third, line",
    [
        ((0, 95), "the whole interval of .* for 'c'"),
        ((95, 95), "the whole interval of .* for 'c'"),
        ((0, 9), "the whole interval of .* for a group of under 10 people"),
        ((8, 20), None),
        ((70, 100, 200), "cannot be checked: 66.7% of 'c' have no decision"),
        ((0, 0, 200), "cannot be checked: 100.0% of 'c' have no decision"),
        ((70, 100, 2), None),
    ],
)
def test_a_small_or_undecided_group(limit, third, line):
    broken = run(people(a=(1750, 2500), b=(1750, 2500), c=third), **limit).broken
    assert pd.Series(broken, dtype=str).str.contains(line or "").tolist() == [True] * bool(line)


def test_a_small_group_that_is_never_selected_heads_the_report():
    finding = run(people(a=(1500, 2500), b=(1490, 2500), c=(0, 95))).findings[0]
    assert finding.startswith("By group, 0.0% of 'c'") and "beyond chance" in finding


@pytest.mark.parametrize("low", [np.arange(1, 31, 2), [17]], ids=["every other", "one"])
def test_ranges_of_codes_hide_no_breach(low):
    codes = np.repeat(np.arange(1, 31), 100)
    table = pd.DataFrame(
        {"group": codes, "hired": np.arange(3000) % 100 < np.where(np.isin(codes, low), 20, 70)}
    )
    assert len(run(table, min_ratio=0.8).broken) == 1


def test_ages_that_are_treated_alike_pass():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"group": random.integers(18, 70, 5000), "hired": random.random(5000) < 0.5})
    assert not run(table, min_ratio=0.8).broken


def test_a_limit_is_not_checked_at_a_guessed_threshold():
    table = pd.DataFrame({"group": ["a", "b"] * 100, "score": np.arange(200) // 2})
    (line,) = audit(table, attribute="group", score="score", min_ratio=0.8).broken
    assert "cannot be checked" in line and "threshold=" in line
    assert not audit(table, attribute="group", score="score", threshold=50, min_ratio=0.8).broken


@pytest.mark.parametrize("criterion", ["separation", "equal_opportunity"])
def test_a_group_with_no_positive_label_cannot_be_checked(criterion):
    table = people(a=(100, 200), b=(0, 200)).assign(able=lambda rows: rows["hired"])
    (line,) = run(table, label="able", criterion=criterion, max_gap=0.05).broken
    assert line.endswith("cannot be checked: the false negative rate of 'b' rests on too few people.")


@pytest.mark.parametrize(
    "groups", [{"a": (0, 50), "b": (0, 50), "(unknown)": (5, 5)}, {"a": (4, 8), "b": (4, 8)}]
)
def test_nothing_to_compare_is_no_pass(groups):
    assert "cannot be checked" in run(people(**groups), min_ratio=0.8).broken[0]
