"""Times, missing values, names and groups as real tables have them."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from hgr_plugins import DiscreteFairClassifier, FairClassifier, FairnessWarning, fairness, maximal_correlation
from hgr_plugins.core import mutual_information

START = pd.Timestamp("2020-01-01")
TIMES = {
    "datetime": lambda days: START + days,
    "zone": lambda days: (START + days).dt.tz_localize("Asia/Tokyo"),
    "date": lambda days: (START + days).dt.date,
    "period": lambda days: (START + days).dt.to_period("D"),
    "duration": lambda days: days,
    "time": lambda days: (START + datetime.timedelta(hours=12) + days / 1440).dt.time,
    "timestamp[ms][pyarrow]": lambda days: (START + days).astype("timestamp[ms][pyarrow]"),
    "date32[pyarrow]": lambda days: (START + days).astype("date32[pyarrow]"),
}


@pytest.mark.parametrize("kind", TIMES)
def test_times_are_numbers_on_the_scale_of_the_rest(small, kind):
    if "pyarrow" in kind:
        pytest.importorskip("pyarrow", reason="needs the dev extra")
    X, y, d = small
    days = (100 * X.skill).round().mask(X.noise > 2)
    timed = X.assign(skill=TIMES[kind](pd.to_timedelta(days, "D")))
    plain = X.assign(skill=(days - days.mean()) / days.std(ddof=0))
    ours, expected = (
        FairClassifier(LogisticRegression(), strength=0).fit(one, y, d).class_probabilities(one)
        for one in (timed, plain)
    )
    assert_allclose(ours, expected, atol=1e-3)
    assert maximal_correlation(timed.skill, y) == maximal_correlation(days, y, x_type="continuous")


def test_times_must_stay_times(small):
    X = small.X.assign(noise=START + pd.to_timedelta(small.X.noise, "D"))
    with pytest.raises(ValueError, match="'noise'.* held times in fit"):
        FairClassifier(LogisticRegression(), strength=0).fit(X, *small[1:]).predict(small.X)


def test_an_array_after_a_frame_with_the_default_learner(small):
    model = FairClassifier(strength=1).fit(*small)
    with pytest.warns(UserWarning, match="does not have valid feature names") as caught:
        assert_array_equal(model.predict_proba(small.X.to_numpy()), model.predict_proba(small.X))
    assert len(caught) == 1


@pytest.mark.parametrize(
    "values", [lambda x: x, lambda x: (x > 0).map(str), lambda x: START + pd.to_timedelta(x, "D")]
)
def test_a_hole_can_reveal_the_attribute(small, values):
    holed = values(small.X.noise).mask(small.d == 1)
    assert maximal_correlation(holed, small.d).statistic > 0.99
    assert maximal_correlation(small.X.proxy, small.d, given=holed).pvalue > 0.01
    assert mutual_information(holed, small.d) == pytest.approx(np.log(2), abs=0.03)
    assert fairness.audit_representation(holed, sensitive_features=small.d)["attacker_auc"] > 0.99


def test_holes_at_random_are_no_dependence_and_are_drawn(small):
    holed = small.X.noise.mask(np.arange(600) % 3 == 0)
    assert maximal_correlation(holed, small.d).pvalue > 0.01
    shown = fairness.CorrelationFunctionsDisplay.from_data(holed, small.d)
    assert [text.get_text() for text in shown.axes_[0].get_legend().get_texts()] == ["Missing"]


def test_binned_groups_are_ordered_rounded_and_counted(small):
    income = pd.Series(np.random.default_rng(0).permutation(np.linspace(1, 1200, 600) / 7), name="income")
    groups = DiscreteFairClassifier(n_bins=3).fit(small.X.round(), small.y, income).groups_
    assert groups.to_dict("list") == {
        "income": ["0.143 to 57", "57.3 to 114", "115 to 171"],
        "rows": [200] * 3,
    }
    close = DiscreteFairClassifier(n_bins=2).fit(small.X.round(), small.y, 1 + income / 1e6).groups_
    assert close["income"].tolist() == ["1 to 1.0001", "1.0001 to 1.0002"]
    days = (START + pd.to_timedelta(np.arange(600) % 30, "D")).date
    assert (
        DiscreteFairClassifier().fit(small.X.round(), small.y, days).groups_[0][0]
        == "2020-01-01 to 2020-01-06"
    )


def test_messages_name_the_group(small):
    d = pd.Series(np.where(np.arange(600) < 9, "other", np.where(small.d, "f", "m")), name="sex")
    with pytest.raises(ValueError, match=r"has 9 row\(s\): sex='other'"):
        FairClassifier(LogisticRegression(), max_gap=0.2, confidence=0.95).fit(small.X, small.y, d)
    with pytest.warns(FairnessWarning, match="sex='other', at 1"):
        fairness.fairness_gap(small.y * (d != "other"), small.y, sensitive_features=d, criterion="separation")


@pytest.mark.parametrize(
    "call",
    [
        lambda y, d: fairness.fairness_gap(y, y, sensitive_features=d),
        lambda y, d: fairness.fairness_gap(y, y, sensitive_features=y, sample_weight=d + 1),
        lambda y, d: fairness.coverage_curves(y, y / 2, sensitive_features=d),
        lambda y, d: fairness.audit_representation(y, sensitive_features=d),
        maximal_correlation,
        mutual_information,
    ],
)
def test_measures_refuse_an_index_in_another_order(small, call):
    with pytest.raises(ValueError, match="in another order"):
        call(pd.Series(small.y), pd.Series(small.d).sample(frac=1, random_state=0))


def test_metrics_merge_spellings():
    assert fairness.fairness_gap([0, 1, 1], [0, 1, 1], sensitive_features=[1, "1", 2]) == 0.5
    true, predicted = ["yes", "Yes", "no", "yes ", "yes", "no"], ["YES", "yes", "no", "Yes", "No", "no"]
    asked = {"sensitive_features": list("aaabbB"), "pos_label": "Yes"}
    assert fairness.fairness_gap(true, predicted, criterion="equal_opportunity", **asked) == 0.5
    assert fairness.equal_opportunity_difference(true, predicted, privileged="A", **asked) == -0.5


def test_legends_show_names_as_typed(small):
    names, frontier = ["_mine", r"$5 to $\x"], pd.DataFrame({"gap": [0, 0.1], "accuracy": [0.7, 0.8]})
    ax = fairness.FrontierDisplay(frontier, name=names[0]).plot().ax_
    fairness.FrontierDisplay(frontier, name=names[1]).plot(ax)
    groups = {"sensitive_features": np.take(names, small.d)}
    others = [
        fairness.MarginDisplay.from_predictions(small.y, small.y / 2, **groups).ax_,
        fairness.CoverageDisplay.from_predictions(small.y, small.y / 2, **groups).axes_[0],
    ]
    for one in (ax, *others):
        one.figure.canvas.draw()
        assert sorted(text.get_text() for text in one.get_legend().get_texts()) == sorted(names)
