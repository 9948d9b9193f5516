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
    everyone = groups.value_counts()
    positive, selected = y.groupby(groups).sum(), decided.groupby(groups).sum()
    people = [everyone + 10, everyone, positive, everyone - positive, positive, selected, everyone]
    shown = pd.concat(people, axis=1, keys=RATES) >= 10
    np.testing.assert_allclose(ours, theirs.where(shown).loc[ours.index], atol=1e-12)


def test_ratios_and_gaps_are_the_hosts(loans, report):
    y, decided = outcomes(loans)
    ratio, gaps = of(report.groups, "sex")["impact_ratio"], of(report.criteria, "sex", "criterion")["gap"]
    sexes = {"prot_attr": loans["sex"], "priv_group": "Male"}
    assert ratio.tolist() == pytest.approx([aif360.disparate_impact_ratio(y, decided, **sexes), 1])
    assert gaps["independence"] == pytest.approx(-aif360.statistical_parity_difference(y, decided, **sexes))
    by_sex = {"sensitive_features": loans["sex"]}
    assert ratio.min() == pytest.approx(fairlearn.demographic_parity_ratio(y, decided, **by_sex))
    assert gaps["separation"] == pytest.approx(fairlearn.equalized_odds_difference(y, decided, **by_sex))
    assert gaps["equal_opportunity"] == pytest.approx(
        fairlearn.equal_opportunity_difference(y, decided, **by_sex)
    )
    assert gaps["sufficiency"] == pytest.approx(fairlearn.equalized_odds_difference(decided, y, **by_sex))


def test_intervals_and_hgr_are_scipys(loans):
    report = audit(loans[["sex", "approved"]], attribute="sex", decision="approved")
    counts, women = pd.crosstab(loans["sex"], loans["approved"]), of(report.groups, "sex").loc["Female"]
    selected, rows = counts["yes"], counts.sum(axis=1)
    exact = binomtest(selected["Female"], rows["Female"]).proportion_ci()
    assert [women["selection_rate_low"], women["selection_rate_high"]] == pytest.approx(list(exact))
    risk = relative_risk(selected["Female"], rows["Female"], selected["Male"], rows["Male"])
    ends = [women["impact_ratio_low"], women["impact_ratio_high"]]
    assert ends == pytest.approx(list(risk.confidence_interval()), abs=0.005)
    assert report.criteria["hgr"][0] == pytest.approx(association(counts))


def test_propublicas_error_rates(data_folder):
    table = read_table(data_folder("compas") / "compas-scores-two-years.csv")
    roles = {"attribute": "race", "score": "decile_score", "threshold": 5, "label": "two_year_recid"}
    report = audit(table, **roles, adverse=True)
    rates = 100 * of(report.groups, "race")[["false_positive_rate", "false_negative_rate"]]
    assert rates.loc["African-American"].round(2).tolist() == [44.85, 27.99]
    assert rates.loc["Caucasian"].round(2).tolist() == [23.45, 47.72]
    summary = html.unescape(report.html.partition("<nav")[0])
    assert "'African-American' fares worst" in summary
    assert re.search("negative label, 44.8% of 'African-American'.*23.5% of 'Caucasian'", summary)
    # Published models of what was known at the time reach 67 to 70%.
    assert 0.65 < report.frontier["accuracy"].max() < 0.72 and "'is_recid'" in report.notes[-1]
    assert "score_text" not in set(report.proxies["column"])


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
        hidden = len(ordered) - points["rows"].sum()  # the men in the lowest tenth, who are too few
        tenths = np.split(ordered[hidden:], points["rows"].cumsum().to_numpy()[:-1])
        assert hidden < 10
        assert len(points) >= 9 and points["base_rate"].tolist() == pytest.approx([p.mean() for p in tenths])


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
