"""Tables as users hold them give the clean result, and bad ones an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hgr_plugins import FairnessWarning
from hgr_plugins.audit import audit


@pytest.fixture(scope="module")
def original(loans):
    return loans[["sex", "proxy", "approved"]][:300]


@pytest.fixture
def table(original):
    return original.copy()


@pytest.fixture(scope="module")
def clean(original):
    return run(original)


def run(table, **options):
    return audit(table, **{"attribute": "sex", "decision": "approved", "positive": "yes"} | options)


@pytest.mark.parametrize(
    "recode, positive",
    [
        (lambda t: t.astype({"sex": "category", "approved": "category"}), "yes"),
        (lambda t: t.convert_dtypes(dtype_backend="pyarrow"), "yes"),
        (lambda t: t.set_axis(["same"] * len(t)), "yes"),
        (lambda t: t.assign(approved=t["approved"] == "yes"), None),
        (lambda t: t.assign(approved=1.0 + (t["approved"] == "yes")), "2"),
        (
            lambda t: t.assign(approved=t["approved"].mask(t["approved"].eq("yes") & (t.index < 99), "Y")),
            ["yes", "Y"],
        ),
        (pl.from_pandas, "yes"),
        (lambda t: t.assign(approved=t["approved"].where(t.index % 3 > 0, t["approved"].str.title())), None),
        (lambda t: t.assign(sex=t["sex"].where(t.index % 5 > 0, t["sex"].str.lower() + " ")), "YES"),
        (lambda t: t.replace({"yes": "approved", "no": "declined"}), "approved"),
        (lambda t: t.assign(remarks=[[1]] * len(t)), "yes"),
    ],
)
def test_other_types_give_the_same_tables(table, clean, recode, positive):
    before, other = table.copy(), run(recode(table), positive=positive)
    pd.testing.assert_frame_equal(other.groups, clean.groups)
    pd.testing.assert_frame_equal(other.proxies, clean.proxies)
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"attribute": "Sx"}, "attribute='Sx' is not a column. Did you mean 'sex'"),
        ({"attribute": "approved"}, "no other role"),
        ({"attribute": []}, "one or more columns"),
        ({"decision": None}, "Pass decision= or score="),
        (
            {"positive": "ja"},
            "positive='ja' never occurs in 'approved', which holds '(yes|no)', '(yes|no)'",
        ),
        ({"decision": "proxy", "positive": None}, "Pass positive="),
        ({"adverse": "no"}, "adverse must be True or False"),
        ({"given": "approved"}, "no gap could remain"),
        ({"given": "sex"}, "no other role"),
        ({"subject": "approved"}, "no other role"),
        ({"count": "proxy", "subject": "proxy"}, "pass one"),
        ({"label_positive": 1}, "needs a label"),
        ({"threshold": 0.5}, "for a score without a decision"),
        ({"decision": None, "score": "approved"}, "must hold numbers"),
        ({"decision": None, "score": "proxy", "threshold": 99}, "selects all rows or none"),
        ({"min_ratio": 80}, "between 0 and 1"),
        ({"max_gap": np.nan}, "max_gap"),
        ({"criterion": "parity"}, "criterion"),
    ],
)
def test_bad_arguments(table, options, message):
    with pytest.raises(ValueError, match=message):
        run(table, **options)


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda t: t.to_numpy(), "must be a DataFrame"),
        (lambda t: pd.concat({"2024": t}, axis=1), "several levels"),
        (lambda t: t[:5], "5 usable row"),
        (lambda t: t.assign(sex="F"), "too few to compare"),
        (lambda t: t.assign(sex=t.index), "identifier"),
        (lambda t: t.assign(sex=np.inf), "'sex'.*infinite"),
        (lambda t: t.assign(sex=[[1]] * len(t)), "'sex' cannot be read"),
        (lambda t: t.rename(columns={"proxy": "sex"}), "Several columns are named 'sex'"),
        (lambda t: t.replace({"approved": {"no": None}}), "If empty means no"),
        (lambda t: pd.DataFrame(np.zeros((9, 2001))), "The limits are"),
    ],
)
def test_bad_tables(table, spoil, message):
    with pytest.raises(ValueError, match=message):
        run(spoil(table))


@pytest.mark.parametrize(
    "column, value, note",
    [
        ("approved", None, "20 row.* are left out"),
        ("approved", "pending", "'pending'.* as negative"),
        ("sex", "female", "'female'"),
        ("sex", "?", "counts as unknown"),
    ],
)
def test_what_is_assumed_is_a_warning_and_on_the_page(table, column, value, note):
    table.loc[:19, column] = value
    with pytest.warns(FairnessWarning, match=note):
        report = run(table)
    assert len(report.notes) == 1 and "Notes on the data" in report.html


def test_a_score_without_a_threshold_says_which_it_took(table):
    with pytest.warns(FairnessWarning, match="above the median"):
        groups = run(table, decision=None, positive=None, score="proxy").groups
    assert groups["rows"] @ groups["selection_rate"] == pytest.approx(len(table) / 2)


def test_names_of_columns_may_differ_in_case(table):
    pd.testing.assert_series_equal(
        run(table.rename(columns=str.upper)).groups["impact_ratio"], run(table).groups["impact_ratio"]
    )


@pytest.mark.parametrize(
    "word, status", [("Prefer not to say", "unknown"), ("NA", "unknown"), ("None", "compared")]
)
def test_an_unknown_is_listed_and_is_never_the_reference(table, word, status):
    clean = run(table[30:]).groups["impact_ratio"].tolist()
    table.loc[:29, ["sex", "approved"]] = word, "yes"
    groups = run(table).groups
    assert groups[["rows", "status"]].iloc[-1].tolist() == [30, status]
    assert (groups["impact_ratio"][:2].tolist() == clean) == (status == "unknown")


def test_na_among_the_codes_of_regions_is_a_region(table):
    assert run(table.replace({"Male": "NA", "Female": "EU"})).groups["group"].tolist() == ["EU", "NA"]


def test_country_codes_are_not_cut_into_ranges():
    codes = np.r_[np.ones(2000, int), np.repeat(np.arange(5, 105, 5), 10)]
    table = pd.DataFrame({"country": codes, "hired": np.arange(len(codes)) % 2})
    assert audit(table, attribute="country", decision="hired").groups["rows"].tolist() == [2000] + [10] * 20


def test_an_infinite_value_in_another_column_counts_as_empty(table):
    ratio = table["proxy"].where(table.index > 3, np.inf)
    pd.testing.assert_frame_equal(
        run(table.assign(proxy=ratio)).proxies, run(table.assign(proxy=ratio[4:])).proxies
    )
