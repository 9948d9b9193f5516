"""``hgr leaderboard``: one leaderboard for the named data sets, or for each attribute of a user's files."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from hgr_cli._leaderboard._leaderboard import leaderboard
from hgr_cli._leaderboard._own import import_method
from hgr_cli._leaderboard._tasks import Task, table_task
from hgr_cli._options import pop_reading
from hgr_cli._reader._formats import EXCEL, PARQUET
from hgr_cli._reader._table import read_table

_FORMATS = "|".join(map(re.escape, (".csv", ".tsv", ".txt", ".data", *EXCEL, *PARQUET)))
_ENDINGS = re.compile(rf"({_FORMATS})?(\.(gz|bz2|xz|zip|zst))?$", re.IGNORECASE)
_COLUMNS = ("label", "positive", "privileged", "categorical", "ignore", "keep")


def run_leaderboards(file: list[Path], dataset: list[str] | None, method: list[str], **options: Any) -> int:
    algorithms = {name: import_method(name) for name in method}
    reading = pop_reading(options)
    if options["slow_seeds"] is None and not (options["sweep"] or options["only"]):
        options["slow_seeds"] = 1
    if file and dataset:
        raise ValueError("Give a file or --dataset, not both.")
    column_options = options.keys() & {"attribute", "decision", "score", "label_positive"}
    if not file and (column_options or reading.keys() - {"needed"}):
        raise ValueError("The options for a file's columns, and for reading it, need a file.")
    data = _file_tasks(file, reading, options) if file else dataset or "adult"
    rows = leaderboard(data, algorithms=algorithms, **options)
    if failed := sorted(set(rows["method"][rows["status"].str.startswith("failed")])):
        raise ValueError(f"some fits of {', '.join(failed)} failed; the status column says why.")
    return 0


def _file_tasks(files: list[Path], reading: dict[str, Any], options: dict[str, Any]) -> dict[str, Task]:
    """Read a task for each file and attribute, and take the columns' options out of ``options``.

    No model reads an attribute, the decision or the score.
    """
    if not {"label", "attribute"} <= options.keys():
        raise ValueError("A file needs --label and --attribute.")
    attributes = list(dict.fromkeys(options.pop("attribute")))
    if len(attributes) > 1 and "privileged" in options:
        raise ValueError("--privileged is for one attribute; name only that one.")
    unread = [options.pop(role) for role in ("decision", "score") if role in options]
    options["ignore"] = [*options.get("ignore", ()), *unread, *attributes]
    options["positive"] = options.pop("label_positive", options.get("positive"))
    columns = {name: options.pop(name) for name in _COLUMNS if name in options}
    tasks = {}
    for file in files:
        table, source = read_table(file, **reading), str(file.resolve())
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            source = os.path.relpath(source, options["output_dir"].resolve())
        for attribute in attributes:
            name = _ENDINGS.sub("", file.name, count=1) or "custom"
            name += "-" + re.sub(r"\W+", "_", attribute) if len(attributes) > 1 else ""
            if name in tasks:
                raise ValueError(f"Two sets of results would be named {name!r}. Rename a file or a column.")
            tasks[name] = table_task(table, attribute, **columns)._replace(source=source)
    return tasks
