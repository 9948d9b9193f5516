"""Write result files whole, and so that users' names stay text."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd


def check_writable(folder: Path) -> None:
    """Raise before the long part of a run if its results would have nowhere to go."""
    nearest = next(one for one in (folder.absolute(), *folder.absolute().parents) if one.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PermissionError(f"output_dir={str(folder)!r} is not a folder that can be written to.")


def write_together(contents: Mapping[Path, bytes]) -> list[Path]:
    """Replace no file until all are written."""
    drafts = {path: path.with_name(f".{path.name}.part") for path in contents}
    try:
        for path, draft in drafts.items():
            draft.write_bytes(contents[path])
        return [draft.replace(path) for path, draft in drafts.items()]
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> Path:
    return write_together({path: content})[0]


def as_csv(table: pd.DataFrame) -> bytes:
    """Put an apostrophe before any text that a spreadsheet would take for a formula."""
    return (
        table.replace(r"^(?=\s*[=+\-@])", "'", regex=True).to_csv(index=False, lineterminator="\r\n").encode()
    )
