"""Show parameters that share a description as one entry. Griffe would give each the first one's type.

Sphinx's roles also become plain names here, which ``api_links.py`` links.
"""

import re
from itertools import groupby
from typing import Any

import griffe

_ROLE = re.compile(r":(?:class|func|meth):`(?:~[\w.]+\.)?([\w.]+)`")


class SharedParameters(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if not obj.docstring:
            return
        obj.docstring.value = _ROLE.sub(r"``\1``", obj.docstring.value)
        for section in obj.docstring.parsed:
            if section.kind.value in ("parameters", "attributes"):
                runs = groupby(section.value, lambda entry: entry.description or entry.name)
                section.value = [_joined(*run) for _, run in runs]


def _joined(first: Any, *others: Any) -> Any:
    if others:
        first.name = ", ".join(entry.name for entry in (first, *others))
        first.annotation = first.value = None
    return first
