"""Run every part of an audit."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from hgr_plugins._utils.settings import check_choice, check_count, check_non_negative
from hgr_plugins._utils.types import Codes
from hgr_plugins._utils.warn import warn
from hgr_plugins.audit._divisions import default_min_rows, divide
from hgr_plugins.audit._doubts import column_doubts
from hgr_plugins.audit._findings import broken_limits, section_findings
from hgr_plugins.audit._page import render_page
from hgr_plugins.audit._proxies import find_proxies
from hgr_plugins.audit._records import EMPTY, Records, listed, read_records, spelt
from hgr_plugins.audit._report import AuditReport, gather_tables
from hgr_plugins.audit._section import Section
from hgr_plugins.audit._tradeoff import noting, weigh_tradeoff
from hgr_plugins.exceptions import AuditWarning
from hgr_plugins.fairness import INDEPENDENCE, SEPARATION, SUFFICIENCY, Criterion

_THREE = {one.name: one for one in (INDEPENDENCE, SEPARATION, SUFFICIENCY)}
_SUGGESTED_GAP = 0.02


def audit(
    table: Any,
    *,
    attribute: Any,
    decision: Any = None,
    score: Any = None,
    label: Any = None,
    positive: Any = None,
    label_positive: Any = None,
    threshold: float | None = None,
    categorical: Any = (),
    ignore: Any = (),
    min_rows: int | None = None,
    min_ratio: float | None = None,
    max_gap: float | None = None,
    criterion: str = "independence",
    title: str = "Audit",
    source: str = "",
    verbose: bool = False,
) -> AuditReport:
    """Compare a table's decisions between groups, and find the columns that stand in for the groups.

    Parameters
    ----------
    table : DataFrame
        A row for each case. The other arguments name its columns; those not named are searched for proxies.
    attribute : name, or list of names
        The protected attributes. They are also crossed, and a quantity is cut into five ranges.
    decision, score : name
        One or both. A higher score means a positive decision.
    label : name, optional
        What turned out to be true. It may be missing in some rows.
    positive, label_positive : value, or list of values
        What counts as yes; by default 1 or True. The second is for a label that is coded otherwise.
    threshold : float, optional
        Without a decision, a score of at least this is selected; by default, one above the median.
    categorical, ignore : name, or list of names
        Columns whose numbers are codes, and columns to leave out.
    min_rows : int, optional
        A smaller group is listed, but not compared. The default is 2% of the rows, or 100 if that is less.
    min_ratio, max_gap : float, optional
        Limits on the impact ratios and on the criterion's gaps: see ``AuditReport.broken``.
    criterion : {"independence", "separation", "sufficiency"}, default="independence"
        For ``max_gap`` and the frontier.
    title, source : str
        The page's heading, and lines of Python that define ``table``, to go before the page's own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    AuditReport

    Warns
    -----
    FairnessWarning
        For each of the report's ``notes``.

    References
    ----------
    - Barocas, Hardt and Narayanan (2019). Fairness and Machine Learning.
    - Rényi (1959). On Measures of Dependence.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from hgr_plugins.audit import audit
    >>> hours, noise = np.random.default_rng(0).normal(size=(2, 400))
    >>> sex = np.where(abs(hours) > 0.7, "F", "M")  # no straight line shows this
    >>> table = pd.DataFrame({"noise": noise, "hours": hours, "sex": sex, "hired": hours > 0})
    >>> report = audit(table, attribute="sex", decision="hired")
    >>> report.proxies["column"].tolist()
    ['hours', 'noise']
    """
    if decision is None and score is None:
        raise ValueError("Pass decision= or score=. To audit past outcomes, name them as the decision.")
    if threshold is not None and (decision is not None or not isinstance(threshold, Real)):
        raise ValueError(f"threshold={threshold!r} must be a number, and is for a score without a decision.")
    for name, limit in (("min_ratio", min_ratio), ("max_gap", max_gap)):
        if limit is not None and check_non_negative(limit, name) > 1:
            raise ValueError(f"{name}={limit!r} must lie between 0 and 1.")
    asked = _THREE[check_choice(criterion, "criterion", _THREE)]
    roles = {"decision": decision, "score": score, "label": label}
    records = read_records(table, attribute, roles, positive, label_positive, categorical, ignore)
    n_rows, notes = len(records.table), list(records.notes)
    min_rows = default_min_rows(n_rows) if min_rows is None else check_count(min_rows, "min_rows", 1)
    with noting(notes):
        divisions = divide(records.table[records.attributes], min_rows, records.subjects)
    decided, threshold = _selected(records, threshold, notes)
    labels = records.label.codes if records.label else np.full(n_rows, EMPTY)
    criteria = _measurable(records, decided, labels, notes)
    if asked not in criteria:
        raise ValueError(f"criterion={criterion!r} needs a label, on rows with either decision.")
    notes += column_doubts(records)

    bound = _SUGGESTED_GAP if max_gap is None else float(max_gap)
    n_steps = len(divisions) + len(records.attributes) * (len(records.others) + 2)
    with noting(notes), tqdm(desc="Auditing", total=n_steps, leave=False, disable=not verbose) as bar:
        sections = []
        for division in divisions:
            sections.append(Section.measure(division, decided, labels, records.score, criteria))
            bar.update()
        for name, section in zip(records.attributes, sections, strict=False):  # the crossed ones come last
            section.proxies = find_proxies(records, name, section.division, bar.update)
            if records.label:
                section.tradeoff = weigh_tradeoff(records, name, decided, asked, bound)
            bar.update()

    broken = [line for one in sections for line in broken_limits(one, min_ratio, max_gap, asked)]
    findings = {one.division.name: list(section_findings(one, asked)) for one in sections}
    facts = {"title": title, "source": source, "min_rows": min_rows, "threshold": threshold}
    facts |= {"n_rows": n_rows, "selected": _selection_in_words(records, threshold), "criterion": asked}
    facts |= {"label": records.label and f"{label!r} is {listed(records.label.positive)}", "score": score}
    facts |= {"findings": findings, "notes": notes, "broken": broken, "limits": (min_ratio, max_gap)}
    for note in notes:
        warn(note, AuditWarning)
    sentences = [line for lines in findings.values() for line in lines]
    return AuditReport(sentences, notes, broken, render_page(sections, facts), **gather_tables(sections))


def _selected(records: Records, threshold: float | None, notes: list[str]) -> tuple[Codes, float | None]:
    if records.decision:
        return records.decision.codes, None
    score = records.score
    assert score is not None
    if threshold is None:
        threshold = score[score > np.median(score)].min(initial=score.max())
        notes.append(
            f"Scores of {threshold:g} or more, those above the median, count as selected. "
            "Pass threshold= to choose."
        )
    if not score.min() < threshold <= score.max():
        raise ValueError(
            f"threshold={threshold!r} selects all rows or none: the scores run "
            f"from {score.min():g} to {score.max():g}."
        )
    return (score >= threshold).astype(np.intp), float(threshold)


def _selection_in_words(records: Records, threshold: float | None) -> str:
    if records.decision:
        return f"{records.roles['decision']!r} is {listed(records.decision.positive)}"
    return f"{records.roles['score']!r} is at least {spelt(threshold)}"


def _measurable(records: Records, decided: Codes, labels: Codes, notes: list[str]) -> Sequence[Criterion]:
    """Return the criteria that these labels can speak to, and note what they cannot."""
    if not (labelled := labels != EMPTY).any():
        return [INDEPENDENCE]
    if labelled.all():
        return list(_THREE.values())
    notes.append(
        f"{(~labelled).sum():,} row(s) have no value of {records.roles['label']!r}, "
        f"{(~labelled & (decided == 0)).sum():,} of them not selected. They count in the selection rates, "
        "but not in any figure that needs a label."
    )
    if np.ptp(decided[labelled]):
        return list(_THREE.values())
    notes.append("All the rows with a label got the same decision, so error rates cannot be measured.")
    return [INDEPENDENCE, SUFFICIENCY]
