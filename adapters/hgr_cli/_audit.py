"""``hgr audit``: a file in, and a report out."""

import warnings
from pathlib import Path
from typing import Any

from hgr_cli._options import in_flags
from hgr_cli._reader._table import read_table
from hgr_plugins.audit import FILE_NAMES, audit, check_writable
from hgr_plugins.exceptions import FairnessWarning

LIMIT_BROKEN = 3


def audit_file(file: Path, reading: dict[str, Any], output_dir: Path, **options: Any) -> int:
    """Write the report and print its findings. Return the exit status."""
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
    written = report.save(output_dir)
    print(in_flags(str(report)))
    print("\nWrote", *written, sep="\n  ")
    return LIMIT_BROKEN if report.broken else 0
