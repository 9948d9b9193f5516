"""A run's table as terminal text, Markdown and LaTeX. In each, a user's names stay text."""

import re
from collections.abc import Callable
from urllib.parse import quote

import pandas as pd

from hgr_cli._leaderboard._table import Cell, Table

_ROWS_ON_A_PAGE = 42  # of LaTeX's article class, under the caption
# What pandas leaves unescaped, and LaTeX's default font prints as other signs.
_LATEX_SIGNS = str.maketrans({"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"})


def as_text(table: Table, notes: list[str]) -> str:
    def show(cell: Cell) -> str:
        return f"*{cell.text}" if cell.bold else cell.text

    key = table.key.replace("Bold:", "Starred:")
    return "\n".join([_tabulated(_stacked(table, show, str, "{}"), "simple"), "", key, *notes])


def as_markdown(table: Table, notes: list[str], pictures: list[str]) -> str:
    def show(cell: Cell) -> str:
        return f"**{cell.text}**" if cell.bold else cell.text

    blocks = [_tabulated(_stacked(table, show, _escape_markdown, "*{}*"), "pipe")]
    blocks += map(_escape_markdown, [table.key, *notes])
    blocks += [f"![Accuracy against gap]({quote(picture)})" for picture in pictures]
    return "\n\n".join(blocks) + "\n"


def as_latex(table: Table) -> str:
    """Return a table to ``\\input``. One that is longer than a page is a ``longtable``."""

    def show(cell: Cell) -> str:
        text = cell.text.replace("-", "$-$")
        return rf"\textbf{{{text}}}" if cell.bold else text.replace("†", r"\rlap{\dag}")

    cells = _stacked(table, show, _escape_latex, r"\addlinespace\rlap{{\emph{{{}}}}}")
    is_long = len(cells) > _ROWS_ON_A_PAGE
    latex = cells.style.hide(axis="index").to_latex(
        column_format="l" + "r" * (cells.shape[1] - 1),
        hrules=True,
        caption=_escape_latex(table.key),
        environment="longtable" if is_long else "table",
    )
    latex = re.sub(
        r"(?s)\\begin{(tabular|longtable)}.*\\end{\1}", r"{\\smallskip\\footnotesize\n\g<0>}", latex
    )
    packages = "booktabs,longtable" if is_long else "booktabs"
    return f"% Needs \\usepackage{{{packages}}}\n{latex}"


def _stacked(
    table: Table, show: Callable[[Cell], str], escape: Callable[[str], str], heading: str
) -> pd.DataFrame:
    """Put the panels one under another, each after a row with its title in the format ``heading``."""
    rows = []
    for title, cells in table.panels.items():
        rows.append([heading.format(title), *[""] * cells.shape[1]])
        rows += [[escape(name), *map(show, row)] for name, row in cells.iterrows()]
    return pd.DataFrame(rows, columns=["Method", *map(escape, cells.columns)])


def _tabulated(cells: pd.DataFrame, style: str) -> str:
    alignment = ["left"] + ["right"] * (cells.shape[1] - 1)
    return cells.to_markdown(index=False, tablefmt=style, disable_numparse=True, colalign=alignment)


def _escape_latex(text: str) -> str:
    """Escape through pandas. The braces keep a leading ``[`` or ``*`` from the end of the row above."""
    styler = pd.DataFrame([" ".join(text.split())]).style.hide(axis=0).hide(axis=1).format(escape="latex")
    return "{" + styler.to_string().rstrip("\n").translate(_LATEX_SIGNS) + "}"


def _escape_markdown(text: str) -> str:
    """Escape what Markdown would take for markup."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
