"""Keep users' names as text in Markdown."""

import re


def as_markdown(text: str) -> str:
    """Escape what Markdown would take for markup."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
