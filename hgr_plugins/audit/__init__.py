"""From a table of decisions to a report that a reviewer can read."""

from hgr_plugins.audit._audit import audit
from hgr_plugins.audit._files import as_csv, check_writable, write_together
from hgr_plugins.audit._records import MAX_ROWS, YES, as_list, check_size, listed, read_outcome, read_records
from hgr_plugins.audit._report import FILE_NAMES, AuditReport

__all__ = ["AuditReport", "audit"]
