"""``hgr audit``: a file in, and a report out."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from markupsafe import escape

from hgr_cli._options import in_flags, pop_reading
from hgr_cli._reader._table import read_table
from hgr_plugins.audit import FILE_NAMES, audit, check_writable
from hgr_plugins.exceptions import FairnessWarning

LIMIT_BROKEN = 3  # the exit status


def audit_file(file: Path, output_dir: Path, **options: Any) -> int:
    """Write the report and print its findings. Return the exit status."""
    reading = pop_reading(options)
    check_writable(output_dir)
    if file.resolve() in [(output_dir / name).resolve() for name in FILE_NAMES]:
        raise ValueError(f"The report would replace {file} itself. Pass another output_dir=.")
    arguments = "".join(f", {name}={value!r}" for name, value in reading.items())
    # The page may be passed on, so it names no folder.
    source = f"from hgr_cli import read_table\n\ntable = read_table({file.name!r}{arguments})"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FairnessWarning)  # they are printed below, as notes
        report = audit(
            read_table(file, **reading), title=f"Audit of {file.name}", source=source, verbose=True, **options
        )
    # The page's notes name options as the command line has them. Its Python code keeps its keywords.
    page = report.html
    for line in report.notes + report.broken:
        page = page.replace(escape(line), escape(in_flags(line)))
    written = replace(report, html=page).save(output_dir)
    print(in_flags(str(report)))
    print("\nWrote", *written, sep="\n  ")
    return LIMIT_BROKEN if report.broken else 0
