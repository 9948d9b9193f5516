"""A MkDocs hook that links each public name in code font to its entry in the API page."""

import re
from collections import defaultdict
from typing import Any

from mkdocs.structure.files import File, Files

_ENTRY = re.compile(r'<h([34]) id="(hgr_[\w.]+)"')
_PARAMETER = re.compile(r'<h5 id="[\w.]+\((\w+)\)"')
# Headings, links and blocks of code are matched whole, so that the names in them are left as they are.
_SPAN = re.compile(r"<(h\d|a|pre)\b.*?</\1>|<code>([\w.]+)(?:\(\))?</code>", re.S)


def on_env(_: Any, *, files: Files, **__: Any) -> None:
    """MkDocs calls this when every page is HTML, and before any is written."""
    api = files.src_uris["api.md"]
    index = _Index(api.page.content)
    for file in files.documentation_pages():
        file.page.content = _linked(file, api, index)


class _Index:
    def __init__(self, page: str) -> None:
        self.paths = {path for _, path in _ENTRY.findall(page)}
        self.by_name = defaultdict(list)
        for level, path in _ENTRY.findall(page):
            self.by_name[".".join(path.split(".")[2 - int(level) :])].append(path)  # Class, or Class.method
        for name in _PARAMETER.findall(page):  # `confidence` is a function, but mostly means the parameter
            self.by_name.pop(name, None)

    def find(self, name: str, within: str) -> str | None:
        """Return the path that a name means in the entry ``within``, unless it is unknown or ambiguous."""
        for path in (name, f"{within}.{name}"):
            if path in self.paths:
                return path
        paths = self.by_name.get(name, [])
        ours = [path for path in paths if path.startswith("hgr_plugins.")]
        beside = [path for path in paths if path == f"{within.rpartition('.')[0]}.{name}"]
        return next((found[0] for found in (ours, beside, paths) if len(found) == 1), None)


def _linked(file: File, api: File, index: _Index) -> str:
    url, within = "" if file is api else api.url_relative_to(file), ""

    def link(span: re.Match[str]) -> str:
        nonlocal within
        if (entry := _ENTRY.match(span[0])) and entry[1] == "3":
            within = entry[2]
        path = span[2] and index.find(span[2], within)
        return f'<a href="{url}#{path}">{span[0]}</a>' if path and path != within else span[0]

    return _SPAN.sub(link, file.page.content)
