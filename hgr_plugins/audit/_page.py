"""Fill in the page's template, which escapes all that it is given."""

from functools import partial
from importlib import metadata
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from hgr_plugins.audit import _pictures
from hgr_plugins.audit._findings import points
from hgr_plugins.audit._proxies import LEARNER_ROWS
from hgr_plugins.audit._section import Section

_SMALLEST_PVALUE = 0.001


def render_page(sections: list[Section], facts: dict[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": _figure, "points": points, "pvalue": _pvalue, "records": _records}
    drawings = {name: one for name, one in vars(_pictures).items() if name.startswith("draw_")}
    return environment.get_template("report.html").render(
        facts | {name: partial(_pictures.picture, draw) for name, draw in drawings.items()},
        sections=sections,
        largest_groups=_largest_groups,
        learner_rows=LEARNER_ROWS,
        version=metadata.version("hgr-plugins"),
    )


def _figure(value: float, spelling: str) -> str:
    return "–" if pd.isna(value) else format(value, spelling)


def _pvalue(value: float) -> str:
    return f"p < {_SMALLEST_PVALUE}" if value < _SMALLEST_PVALUE else f"p = {value:.3f}"


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.to_dict("records")


def _largest_groups(section: Section) -> list[str]:
    return section.compared.nlargest(_pictures.MOST_LINES, "rows").sort_index()["group"].tolist()
