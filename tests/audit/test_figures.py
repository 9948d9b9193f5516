"""The report's figures, against other libraries, published values and known answers."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from aif360.sklearn import metrics as aif360
from fairlearn import metrics as fairlearn
from scipy.stats import binomtest
from scipy.stats.contingency import association, relative_risk
from sklearn.metrics import precision_score, zero_one_loss

from hgr_cli import read_table
from hgr_plugins.audit import audit

RATES = {
    "rows": fairlearn.count,
    "selection_rate": fairlearn.selection_rate,
    "true_positive_rate": fairlearn.true_positive_rate,
    "false_positive_rate": fairlearn.false_positive_rate,
    "false_negative_rate": fairlearn.false_negative_rate,
    "precision": lambda y, decided: precision_score(y, decided, zero_division=np.nan),
    "error_rate": zero_one_loss,
}


def of(table, attribute, index="group"):
    return table[table["attribute"] == attribute].set_index(index)


def outcomes(loans):
    return [(loans[name] == "yes").astype(int) for name in ("repaid", "approved")]


@pytest.mark.parametrize("names", [["sex"], ["race"], ["sex", "race"]])
def test_every_groups_rates_are_fairlearns(loans, report, names):
    y, decided = outcomes(loans)
    groups = loans[names].fillna("(unknown)").agg(", ".join, axis=1)
    theirs = fairlearn.MetricFrame(
        metrics=RATES, y_true=y, y_pred=decided, sensitive_features=groups
    ).by_group
    ours = of(report.groups, " & ".join(names))[list(RATES)]
    assert sorted(ours.index) == sorted(theirs.index) and ours["rows"].sum() == len(loans)
    # Where a rate has no rows to be taken over, fairlearn gives 0.
    np.testing.assert_allclose(ours.fillna(0), theirs.loc[ours.index].fillna(0), atol=1e-12)


def test_ratios_and_gaps_are_the_hosts(loans, report):
    y, decided = outcomes(loans)
    ratio, gaps = of(report.groups, "sex")["impact_ratio"], of(report.criteria, "sex", "criterion")["gap"]
    sexes = {"prot_attr": loans["sex"], "priv_group": "Male"}
    assert ratio.tolist() == pytest.approx([aif360.disparate_impact_ratio(y, decided, **sexes), 1])
    assert gaps["independence"] == pytest.approx(-aif360.statistical_parity_difference(y, decided, **sexes))
    by_sex = {"sensitive_features": loans["sex"]}
    assert ratio.min() == pytest.approx(fairlearn.demographic_parity_ratio(y, decided, **by_sex))
    assert gaps["separation"] == pytest.approx(fairlearn.equalized_odds_difference(y, decided, **by_sex))
    assert gaps["sufficiency"] == pytest.approx(fairlearn.equalized_odds_difference(decided, y, **by_sex))


def test_intervals_and_hgr_are_scipys(loans, report):
    counts, women = pd.crosstab(loans["sex"], loans["approved"]), of(report.groups, "sex").loc["Female"]
    selected, rows = counts["yes"], counts.sum(axis=1)
    exact = binomtest(selected["Female"], rows["Female"]).proportion_ci()
    assert [women["selection_rate_low"], women["selection_rate_high"]] == pytest.approx(list(exact))
    risk = relative_risk(selected["Female"], rows["Female"], selected["Male"], rows["Male"])
    ends = [women["impact_ratio_low"], women["impact_ratio_high"]]
    assert ends == pytest.approx(list(risk.confidence_interval()), abs=0.003)
    by_sex, by_race = (of(report.criteria, one, "criterion").loc["independence"] for one in ("sex", "race"))
    assert by_sex["hgr"] == pytest.approx(association(counts), abs=0.01)
    assert by_sex["pvalue"] < 1e-6 < 0.01 < by_race["pvalue"]


def test_propublicas_error_rates(data_folder):
    table = read_table(data_folder("compas") / "compas-scores-two-years.csv")
    table = table[["race", "decile_score", "two_year_recid"]]
    report = audit(table, attribute="race", score="decile_score", threshold=5, label="two_year_recid")
    rates = 100 * of(report.groups, "race")[["false_positive_rate", "false_negative_rate"]]
    assert rates.loc["African-American"].round(2).tolist() == [44.85, 27.99]
    assert rates.loc["Caucasian"].round(2).tolist() == [23.45, 47.72]
    assert "44.85%" in report.html and "23.45%" in report.html


def test_unknown_and_small_groups_are_listed_but_not_compared(loans, report):
    races = of(report.groups, "race")
    assert races["status"].tolist() == ["compared", "compared", "small", "unknown"]
    assert races["rows"].tolist() == [500, 350, 10, 40]
    gap = of(report.criteria, "race", "criterion")["gap"]["independence"]
    assert gap == pytest.approx(np.ptp(races["selection_rate"][["A", "B"]].to_numpy()))
    assert "Listed, but too small to be compared: 'rare'." in report.findings
    assert "race is unknown in 40 row(s), 4.4% of all." in report.findings


def test_every_threshold_and_calibration(loans, report):
    y, curves = outcomes(loans)[0], of(report.thresholds, "sex", "threshold")
    assert sorted(set(curves.index)) == sorted(set(loans["score"]))
    for threshold in curves.index.unique()[[5, 50, -5]]:
        decided, ours = loans["score"] >= threshold, curves.loc[threshold]
        assert ours["selection_rate"].tolist() == pytest.approx(decided.groupby(loans["sex"]).mean().tolist())
        odds = fairlearn.equalized_odds_difference(y, decided.astype(int), sensitive_features=loans["sex"])
        assert ours["separation_gap"].tolist() == pytest.approx([odds, odds])
    for sex, points in of(report.calibration, "sex").groupby("group"):
        ordered = y[loans["score"][loans["sex"] == sex].sort_values().index].to_numpy()
        tenths = np.split(ordered, points["rows"].cumsum().to_numpy()[:-1])
        assert len(points) == 10 and points["base_rate"].tolist() == pytest.approx([p.mean() for p in tenths])


def test_the_pages_code_gives_the_pages_model(loans, report):
    exec(
        html.unescape(re.search(r"<pre><code>(.*?)</code>", report.html, re.S)[1]), found := {"table": loans}
    )
    frontier = of(report.frontier, "sex", "max_gap")
    pd.testing.assert_frame_equal(found["model"].frontier_.set_index("max_gap"), frontier.iloc[:, 1:])
    assert list(found["X"]) == ["skill", "proxy", "noise"]
    assert frontier["gap"][0.02] <= 0.02 < 0.3 < frontier["gap"].max()
    assert f"it is right in {frontier['accuracy'][0.02]:.1%}" in str(report)


@pytest.mark.parametrize(
    "limit, broken",
    [({"min_ratio": 0.8}, 0), ({"min_ratio": 0.81}, 1), ({"max_gap": 0.1}, 0), ({"max_gap": 0.09}, 1)],
)
def test_a_limit_that_is_just_met_holds(limit, broken):
    table = pd.DataFrame(
        {"sex": np.repeat(["F", "M"], 100), "hired": np.repeat([1, 0, 1, 0], [40, 60, 50, 50])}
    )
    assert len(audit(table, attribute="sex", decision="hired", **limit).broken) == broken


@pytest.mark.parametrize("copies, chance", [(1, True), (20, False)])
def test_a_difference_among_few_rows_is_called_chance(copies, chance):
    rows = {
        "sex": list("FFFFMMMMM"),
        "hired": [0, 0, 0, 0, 1, 1, 0, 0, 0],
        "able": [1, 1, 0, 0, 1, 1, 1, 0, 0],
    }
    report = audit(pd.concat([pd.DataFrame(rows)] * copies), attribute="sex", decision="hired", label="able")
    assert report.findings[1].startswith("Of those with a positive label, 100.0% of 'F' are not selected")
    assert ["could be chance" in line for line in report.findings[:2]] == [chance, chance]


def test_a_limit_sees_an_intersection_that_each_attribute_hides():
    a, b = np.tile([0, 0, 1, 1], 50), np.tile([0, 1, 0, 1], 50)
    table = pd.DataFrame({"a": a, "b": b, "hired": a ^ b})
    (line,) = audit(table, attribute=["a", "b"], decision="hired", min_ratio=0.8).broken
    assert line.startswith("By a & b, the impact ratio of '0, 0' is 0.000")


def test_labels_of_the_selected_alone_give_no_error_rates(loans):
    table = loans[["sex", "approved"]].assign(repaid=loans["repaid"].where(loans["approved"] == "yes"))
    roles = {"attribute": "sex", "decision": "approved", "label": "repaid", "positive": "yes"}
    report = audit(table, **roles)
    assert "false_positive_rate" not in report.groups and "cannot be measured" in report.notes[-1]
    assert report.groups["rows"].sum() == len(loans)
    precision = table.dropna().groupby("sex")["repaid"].agg(lambda one: (one == "yes").mean())
    assert report.groups["precision"].tolist() == pytest.approx(precision.tolist())
    with pytest.raises(ValueError, match="criterion='separation' needs a label"):
        audit(table, **roles, criterion="separation")
