"""The options that the commands share: how to read a file, and what its columns are."""

import argparse
import re
from pathlib import Path
from typing import Any

_READING: dict[str, dict[str, Any]] = {
    "separator": {
        "type": lambda text: "\t" if text in ("tab", r"\t") else text,
        "metavar": "MARK",
        "help": "the mark between a CSV file's fields, such as ';' or tab",
    },
    "decimal": {"metavar": "MARK", "help": "the decimal mark"},
    "thousands": {"metavar": "MARK", "help": "the mark between thousands, if there is one"},
    "encoding": {"metavar": "NAME", "help": "the text's encoding, such as cp1252 or utf-16"},
    "date_format": {"metavar": "FORMAT", "help": "how dates are written, such as %%d/%%m/%%Y"},
    "sheet": {"metavar": "NAME", "help": "the sheet to read from a workbook"},
    "skip_rows": {"type": int, "metavar": "N", "help": "how many lines lie above the header"},
    "missing": {"nargs": "+", "metavar": "TEXT", "help": "values that mean unknown, besides an empty cell"},
}
_COLUMNS: dict[str, dict[str, Any]] = {
    "attribute": {"nargs": "+", "metavar": "COLUMN", "help": "the protected attributes"},
    "label": {"metavar": "COLUMN", "help": "what turned out to be true"},
    "decision": {"metavar": "COLUMN", "help": "what was decided"},
    "score": {"metavar": "COLUMN", "help": "a score, with or without a decision; higher means yes"},
    "positive": {"nargs": "+", "metavar": "TEXT", "help": "values that mean yes; default: 1, true or yes"},
    "label_positive": {
        "nargs": "+",
        "metavar": "TEXT",
        "help": "values that mean yes in the label, if they differ",
    },
    "categorical": {"nargs": "+", "metavar": "COLUMN", "help": "columns whose numbers are codes"},
    "ignore": {"nargs": "+", "metavar": "COLUMN", "help": "columns to leave out"},
    "keep": {
        "nargs": "+",
        "metavar": "COLUMN",
        "help": "columns to keep although they seem to have been recorded after the outcome",
    },
}
_ROLES = ["attribute", "label", "decision", "score", "given", "count", "subject"]
_OTHERS = ["threshold", "criterion", "min_ratio", "output_dir", "privileged", "sample", "slow_seeds"]
_NAMES = "|".join([*_READING, *_COLUMNS, *_ROLES, *_OTHERS])
# Matches quoted text, which is the user's own and stays as it is, or else ``name=`` and any value's start.
_KEYWORD = re.compile(rf"""(?<!\w)(?P<quoted>'[^']*'|"[^"]*")|\b(?P<name>{_NAMES})=(?=(?P<value>['"\w-])?)""")


def add_table_options(command: argparse.ArgumentParser, required: bool) -> Any:
    """Add the file and its options. Return the group for the columns, which a command may add to."""
    command.add_argument(
        "file", nargs=None if required else "*", type=Path, help="a CSV, Parquet or Excel file"
    )
    columns = command.add_argument_group("the file's columns")
    reading = command.add_argument_group("reading it", "These override what is found in the file.")
    for group, options in ((columns, _COLUMNS), (reading, _READING)):
        for name, settings in options.items():
            needed = required and name == "attribute"
            # Names and values are trimmed, as the file's cells are.
            trimmed: dict[str, Any] = {"type": str.strip} if group is columns else {}
            group.add_argument(_flag(name), default=argparse.SUPPRESS, required=needed, **settings | trimmed)
    return columns


def pop_reading(options: dict[str, Any]) -> dict[str, Any]:
    """Take the arguments of ``read_table`` out of a command's options."""
    reading = {name: options.pop(name) for name in _READING if name in options}
    text = [*options.get("categorical", ()), *options.get("ignore", ())]
    named = [options[role] for role in _ROLES if options.get(role)]
    needed = [name for one in named for name in ([one] if isinstance(one, str) else one)]
    text += [options["subject"]] if options.get("subject") else []
    return reading | {name: columns for name, columns in (("text", text), ("needed", needed)) if columns}


def in_flags(message: str) -> str:
    """Rewrite the keywords in a message as flags: ``keep='a'`` becomes ``--keep 'a'``."""

    def rewrite(match: re.Match[str]) -> str:
        return match["quoted"] or _flag(match["name"]) + (" " if match["value"] else "")

    return _KEYWORD.sub(rewrite, message)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
