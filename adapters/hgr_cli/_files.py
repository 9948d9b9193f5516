"""Write result files whole, and so that users' names stay text."""

import re
from pathlib import Path

import pandas as pd


def write_whole(path: Path, content: bytes) -> Path:
    draft = path.with_name(f".{path.name}.part")
    try:
        draft.write_bytes(content)
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_csv(table: pd.DataFrame) -> bytes:
    """Put an apostrophe before any text that a spreadsheet would take for a formula."""
    return (
        table.replace(r"^(?=\s*[=+\-@])", "'", regex=True).to_csv(index=False, lineterminator="\r\n").encode()
    )


def as_markdown(text: str) -> str:
    """Escape what Markdown would take for markup."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
