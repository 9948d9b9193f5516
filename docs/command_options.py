"""A MkDocs hook that lists the commands' options, each under a heading that the search can find."""

import contextlib
import html
import io
import os
import re
from collections.abc import Iterator
from typing import Any
from unittest import mock

from mkdocs.structure.pages import Page

import hgr_cli

_MARKER = "<!-- options -->"
_OPTION = re.compile(r"^  (\S.*?)(?: {2,}|\n {3,})(\S.*)", re.M)
_UNNAMED_GROUPS = ("positional arguments", "options")


def on_page_markdown(markdown: str, *, page: Page, **_: Any) -> str:
    if _MARKER not in markdown:
        return markdown
    page.meta["search"] = {"boost": 2}  # so that --given leads here, and not to the parameter `given`
    commands = re.findall(r"\{(\S+)\}", _help())[0].split(",")
    return markdown.replace(_MARKER, "\n\n".join(block for one in commands for block in _blocks(one)))


def _help(*command: str) -> str:
    """Return the help, with no line wrapped."""
    with (
        mock.patch.dict(os.environ, COLUMNS="10000", PYTHON_COLORS="0"),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        contextlib.suppress(SystemExit),
    ):
        hgr_cli.main([*command, "--help"])
    return printed.getvalue()


def _blocks(command: str) -> Iterator[str]:
    yield f"## `hgr {command}`"
    for group, body in re.findall(r"^(\S.*):\n((?:(?:  .*)?\n)+)", _help(command), re.M):
        owner = f"hgr {command}"
        if group not in _UNNAMED_GROUPS:
            owner += f" ({group})"
            yield f"### {group.capitalize()}"
            yield html.escape(_OPTION.sub("", body).strip())
        for usage, text in _OPTION.findall(body):
            name, _, values = usage.partition(" ")
            if name != "-h,":
                yield (
                    f'<div class="entry"><h5 id="{command}-{name.lstrip("-")}"><code>{name}</code>'
                    f'<span class="owner"> in {owner}</span></h5> '
                    f'<span class="entry-type" data-search-exclude>{html.escape(values)}</span>'
                    f"<p>{html.escape(text)}</p></div>"
                )
