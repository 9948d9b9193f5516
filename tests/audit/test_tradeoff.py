"""The models that the page offers."""

import html
import re

import numpy as np
import pandas as pd
import pytest

from hgr_plugins.audit import audit
from hgr_plugins.fairness import fairness_gap

ROLES = {"attribute": "sex", "decision": "approved", "label": "repaid"}


@pytest.fixture
def table(loans):
    return loans[["sex", "skill", "proxy", "approved", "repaid"]].copy()


@pytest.mark.parametrize(
    "reshape, options",
    [
        (lambda t: t, {}),
        (
            lambda t: t.replace({"sex": {"Male": "male"}})[:200].combine_first(t),
            {"criterion": "equal_opportunity", "adverse": True},
        ),
        (
            lambda t: t.assign(
                sex=t["sex"].where(t.index > 50, "?"), repaid=t["repaid"].where(t.index < 850, "n/a")
            ),
            {},
        ),
        (lambda t: t.assign(n=t.index % 3), {"count": "n"}),
    ],
)
def test_the_pages_code_prints_the_pages_figures(table, capsys, reshape, options):
    report = audit(table := reshape(table), **ROLES, **options)
    exec(
        html.unescape(re.search(r"<pre><code>(.*?)</code>", report.html, re.S)[1]), found := {"table": table}
    )
    figures = re.findall(r"[\d.]+(?:%| points)", capsys.readouterr().out)
    assert len(figures) == 6 and all(one in report.findings[-1] and one in report.html for one in figures)
    model, y, decisions = found["model"], found["y"], found["decisions"]
    pd.testing.assert_frame_equal(model.frontier_, report.frontier.drop(columns="attribute"))
    asked = {
        "sensitive_features": found["rows"]["sex"],
        "criterion": model.criterion,
        "pos_label": model.pos_label,
    }
    assert [
        f"{100 * fairness_gap(y, decisions, **asked):.1f} points",
        f"{np.mean(y == decisions):.1%}",
    ] == figures[3:5]


@pytest.mark.parametrize(
    "later",
    [
        lambda repaid, noise: np.where(repaid ^ (noise > 2), "Closed", "Written off"),
        lambda repaid, noise: 100 * ~repaid + 10 * noise,
        lambda repaid, noise: np.where(repaid & (noise > 0), noise, np.nan),
        lambda repaid, noise: np.where(repaid & (noise > 0), noise, 0),
    ],
    ids=["status", "days late", "filled for one outcome", "zero for the other"],
)
def test_a_column_recorded_after_the_outcome_is_named_and_left_out(table, later):
    column = later((table["repaid"] == "yes").to_numpy(), np.random.default_rng(0).normal(size=len(table)))
    report = audit(table.assign(later=column), **ROLES)
    assert (
        report.notes[0].startswith("No new model reads 'later'.")
        and "rows[[&#39;skill&#39;, &#39;proxy&#39;]]" in report.html
    )


def test_columns_that_give_the_label_away_together_give_no_model(table):
    start = np.random.default_rng(0).integers(3, size=len(table))
    report = audit(table.assign(start=start, end=start + (table["repaid"] == "yes")), **ROLES)
    assert report.frontier.empty and "together give the label away" in report.html


def test_no_constant_model_is_offered(table):
    rare = table.assign(repaid=table["skill"] + np.random.default_rng(0).normal(size=len(table)) > 3)
    frontier = audit(rare, **ROLES).frontier
    assert rare["repaid"].mean() < 0.06 and frontier["recall"].min() > 0.2
    report = audit(rare.assign(skill=1, proxy=2), **ROLES)
    assert report.frontier.empty and "No other model is offered" in report.html
