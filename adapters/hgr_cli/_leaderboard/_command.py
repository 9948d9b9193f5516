"""``hgr leaderboard``: a leaderboard for each data set, or for each attribute of a user's file."""

import re
from pathlib import Path
from typing import Any

from hgr_cli._leaderboard._leaderboard import leaderboard
from hgr_cli._options import pop_reading
from hgr_cli._reader._table import read_table


def run_leaderboards(file: Path | None, dataset: list[str] | None, **options: Any) -> int:
    reading = pop_reading(options)
    if options["slow_seeds"] is None and not (options["sweep"] or options["only"]):
        options["slow_seeds"] = 1
    if file is None:
        column_options = options.keys() & {"attribute", "decision", "score", "label_positive"}
        if column_options or reading.keys() - {"needed"}:
            raise ValueError("The options for a file's columns, and for reading it, need a file.")
        tables = [leaderboard(name, **options) for name in dataset or ["adult"]]
    elif dataset:
        raise ValueError("Give a file or --dataset, not both.")
    else:
        tables = _file_leaderboards(file, reading, **options)
    if failed := sorted({name for rows in tables for name in rows["method"][rows["status"] != "ok"]}):
        raise ValueError(f"some fits of {', '.join(failed)} failed; the status column says why.")
    return 0


def _file_leaderboards(file: Path, reading: dict[str, Any], **options: Any) -> list[Any]:
    """Run one for each attribute. No model reads an attribute, the decision or the score."""
    if not {"label", "attribute"} <= options.keys():
        raise ValueError("A file needs --label and --attribute.")
    attributes = list(dict.fromkeys(options.pop("attribute")))
    if len(attributes) > 1 and "privileged" in options:
        raise ValueError("--privileged is for one attribute; name only that one.")
    unread = [options.pop(role) for role in ("decision", "score") if role in options]
    options["ignore"] = [*options.get("ignore", ()), *unread, *attributes]
    options["positive"] = options.pop("label_positive", options.get("positive"))
    table, stem = read_table(file, **reading), file.name.partition(".")[0] or "custom"
    endings = ["-" + re.sub(r"\W+", "_", one) for one in attributes] if len(attributes) > 1 else [""]
    return [
        leaderboard(table, attribute=one, name=stem + ending, **options)
        for one, ending in zip(attributes, endings, strict=True)
    ]
