"""Fill in the page's template, which escapes all that it is given."""

from functools import cache, partial
from importlib import metadata
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from hgr_plugins._input.spellings import as_text
from hgr_plugins.audit._measures._proxies import LEARNER_ROWS
from hgr_plugins.audit._measures._section import SELECTION, Section
from hgr_plugins.audit._page import _pictures
from hgr_plugins.audit._page._findings import Findings, points
from hgr_plugins.audit._table._columns import FEWEST_SHOWN, listed
from hgr_plugins.audit._table._sample import AuditSample


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": _figure, "points": points, "pvalue": _pvalue}
    environment.filters["rows"] = lambda table: table.to_dict("records")
    return environment


def render_page(
    sample: AuditSample, sections: list[Section], findings: list[Findings], facts: dict[str, Any]
) -> str:
    drawings = {name: one for name, one in vars(_pictures).items() if name.startswith("draw_")}
    cases, roles = sections[0].cases, sample.roles
    selected = f"{roles.get('score')!r} is at least {as_text(cases.threshold)}"
    if sample.decision:
        selected = f"{roles['decision']!r} is {listed(sample.decision.positive)}"
    template = _environment().get_template("report.html")
    return template.render(
        facts | {name: partial(_pictures.picture, draw) for name, draw in drawings.items()},
        parts=list(zip(sections, findings, strict=True)),
        question=sections[0].question,
        controls=sections[0].controls,
        n_rows=round(cases.weights.sum()),
        counted="count" in roles,
        selected=selected,
        label=sample.label and f"{roles['label']!r} is {listed(sample.label.positive)}",
        score=roles.get("score"),
        threshold=cases.threshold,
        largest_groups=_largest_groups,
        pictured_groups=_pictured_groups,
        fewest=FEWEST_SHOWN,
        learner_rows=LEARNER_ROWS,
        version=metadata.version("hgr-plugins"),
    )


def _figure(value: float, spec: str) -> str:
    """Format a number, or give a dash for a missing one."""
    return "–" if pd.isna(value) else format(value, spec)


def _pvalue(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _largest_groups(section: Section) -> list[str]:
    """Name the largest compared groups, as many as a picture has lines for."""
    compared = section.groups[section.grouping.compared]
    return compared.nlargest(_pictures.MOST_LINES, "rows").sort_index()["group"].tolist()


def _pictured_groups(section: Section, worst: int) -> pd.DataFrame:
    """Return the summary's groups, the worst off first: the two that it names, and then the largest."""
    groups, reference = section.groups, section.contrasts[SELECTION].comparison.references[worst]
    largest = groups["rows"][section.grouping.compared].nlargest(_pictures.MOST_LINES).index
    shown = list(dict.fromkeys([worst, reference, *largest]))[: _pictures.MOST_LINES]
    return groups.loc[shown].sort_values(SELECTION, ascending=not section.question.adverse, kind="stable")
