"""Tables as users hold them give the clean result, and bad ones an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hgr_plugins import FairnessWarning
from hgr_plugins.audit import audit


@pytest.fixture
def table(loans):
    return loans[["sex", "proxy", "approved"]][:300].copy()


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
    ],
)
def test_other_types_give_the_same_tables(table, recode, positive):
    before, other = table.copy(), run(recode(table), positive=positive)
    clean = run(table)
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
            {"positive": "Yes"},
            "positive='Yes' never occurs in 'approved', which holds '(yes|no)', '(yes|no)'",
        ),
        ({"positive": None}, "Pass positive="),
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
        (lambda t: t.assign(proxy=np.inf), "proxy"),
        (lambda t: t.assign(notes=[[1]] * len(t)), "ignore='notes'"),
        (lambda t: t.rename(columns={"proxy": "sex"}), "Several columns are named 'sex'"),
        (lambda t: t.replace({"approved": {"no": "YES"}}), "Spell them alike"),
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
        ("sex", "?", "counts as a group like any other"),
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
