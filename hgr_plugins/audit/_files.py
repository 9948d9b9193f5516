"""Write result files, all or none, in a form that is safe to open in a spreadsheet."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from shutil import copy2
from tempfile import TemporaryDirectory

import pandas as pd


def check_writable(folder: Path) -> None:
    """Raise before the long part of a run if its results would have nowhere to go."""
    nearest = next(one for one in (folder.absolute(), *folder.absolute().parents) if one.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PermissionError(f"output_dir={str(folder)!r} is not a folder that can be written to.")


def write_together(folder: Path, contents: Mapping[str, bytes]) -> list[Path]:
    """Replace all the files or none. The last may turn out to be locked, as by a spreadsheet."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder) as scratch, ExitStack() as undo:
        for name, content in contents.items():
            Path(scratch, name).write_bytes(content)
        for name in contents:
            if (path := folder / name).exists():
                undo.callback(os.replace, copy2(path, Path(scratch, f"{name}.earlier")), path)
            else:
                undo.callback(path.unlink, missing_ok=True)
            Path(scratch, name).replace(path)
        undo.pop_all()
    return [folder / name for name in contents]


def as_csv(table: pd.DataFrame) -> bytes:
    """Put an apostrophe before any text that a spreadsheet would take for a formula."""
    escaped = table.replace(r"^(?=\s*[=+\-@])", "'", regex=True)
    return escaped.to_csv(index=False, lineterminator="\r\n").encode()
