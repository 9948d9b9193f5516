"""Run every part of an audit."""

from numbers import Real
from typing import Any

from tqdm.auto import tqdm

from hgr_plugins._utils import check_count, check_flag, check_non_negative, warn
from hgr_plugins.audit._measures._controls import Controls
from hgr_plugins.audit._measures._limits import broken_limits
from hgr_plugins.audit._measures._proxies import find_proxies
from hgr_plugins.audit._measures._section import Section
from hgr_plugins.audit._measures._tradeoff import fit_tradeoff, warnings_as_notes
from hgr_plugins.audit._page._findings import section_findings
from hgr_plugins.audit._page._render import render_page
from hgr_plugins.audit._report import AuditReport, gather_tables
from hgr_plugins.audit._table._cases import Question, decided_rows, read_cases
from hgr_plugins.audit._table._groupings import GroupingMaker, default_min_rows
from hgr_plugins.audit._table._sample import read_audit_sample
from hgr_plugins.exceptions import AuditWarning
from hgr_plugins.fairness import read_criterion

# The part of the report's chance of a false finding that all the crossed attributes share. It is a judgement
# that they matter less than the single ones. Halved or doubled, it moved intervals' ends by up to 2.4 points.
_CROSSED_SHARE = 0.2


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
    adverse: bool = False,
    given: Any = (),
    count: Any = None,
    subject: Any = None,
    categorical: Any = (),
    ignore: Any = (),
    keep: Any = (),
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
        The protected attributes. They are also crossed, and a continuous one is cut into five ranges.
    decision, score : name
        One or both. A higher score means a positive decision.
    label : name, optional
        What turned out to be true. It may be missing in some rows.
    positive, label_positive : value, or list of values
        What counts as yes; by default 1, True or "yes". The second is for a label that is coded otherwise.
    threshold : float, optional
        Without a decision, a score of at least this is selected; by default, one above the median.
    adverse : bool, default=False
        Whether being selected is a harm. Impact ratios are then of not being selected.
    given : name, or list of names
        Controls. People who are alike in them are also compared, and the limits apply to that comparison.
    count, subject : name, optional
        How many people each row stands for, or whose each row is.
    categorical, ignore : name, or list of names
        Columns whose numbers are codes, and columns to leave out.
    keep : name, or list of names
        Columns that were known before the decision, however closely they follow it or the label.
    min_rows : int, optional
        A smaller group is listed, but not compared. The default is 2% of the rows, from 10 to 100.
    min_ratio, max_gap : float, optional
        Limits on the impact ratios and on the criterion's gaps: see ``AuditReport.broken``.
    criterion : {"independence", "separation", "sufficiency", "equal_opportunity"}, default="independence"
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
    AuditWarning
        For each of the report's ``notes``.

    References
    ----------
    - Mantel and Haenszel (1959). Statistical Aspects of the Analysis of Data from Retrospective Studies of
      Disease.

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
    question = Question(read_criterion(criterion), check_flag(adverse, "adverse"), min_ratio, max_gap)
    roles = {"decision": decision, "score": score, "label": label, "count": count, "subject": subject}
    columns = {"given": given, "categorical": categorical, "ignore": ignore, "keep": keep}
    everyone = read_audit_sample(
        table, attribute, roles, positive=positive, label_positive=label_positive, **columns
    )
    notes = list(everyone.notes)
    decided = decided_rows(everyone, notes)
    sample = everyone.of_rows(decided)
    cases = read_cases(sample, threshold, notes)
    if question.criterion not in cases.criteria:
        raise ValueError(f"criterion={criterion!r} needs a label, on rows with either decision.")
    if min_rows is None:
        min_rows = default_min_rows(cases.weights.sum())
    maker = GroupingMaker(everyone, decided, cases, check_count(min_rows, "min_rows", 1))
    groupings, n_single = maker.groupings(), len(sample.attributes)
    controls = Controls(sample, cases) if sample.given else None
    notes += sample.column_notes()

    n_crossed = len(groupings) - n_single
    single_share = (1 - _CROSSED_SHARE if n_crossed else 1) / n_single
    sections = [
        Section(one, cases, question, controls, _CROSSED_SHARE / n_crossed if one.crossed else single_share)
        for one in groupings
    ]
    n_steps = len(sections) + n_single * (len(sample.others) + 2)
    bar = tqdm(desc="Auditing", total=n_steps, leave=False, disable=not verbose)
    with warnings_as_notes(notes), bar:
        for name, section in zip(sample.attributes, sections, strict=False):  # the crossed ones come last
            section.proxies = find_proxies(sample, cases, name, section.grouping, bar.update)
            if sample.label:
                section.tradeoff = fit_tradeoff(sample, cases, name, question)
            bar.update()
        tables = gather_tables(sections, bar.update)

    broken = [line for one in sections for line in broken_limits(one, min_rows)]
    if question.has_limit and not broken:
        for grouping in maker.by_value():
            section = Section(grouping, cases, question, controls, single_share)
            broken += broken_limits(section, min_rows, by_value=True)
    findings = [section_findings(one) for one in sections]
    facts = {"title": title, "source": source, "min_rows": min_rows, "notes": notes, "broken": broken}
    page = render_page(sample, sections, findings, facts)
    for note in notes:
        warn(note, AuditWarning)
    sentences = [str(line) for one in findings for line in (*one.summary, *one.details, *one.cost)]
    return AuditReport(sentences, notes, broken, page, **tables)
