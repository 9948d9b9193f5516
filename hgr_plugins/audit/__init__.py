"""From a table of decisions to a report that a reviewer can read."""

from hgr_plugins.audit._audit import audit
from hgr_plugins.audit._files import as_csv, check_writable, write_together
from hgr_plugins.audit._report import FILE_NAMES, AuditReport
from hgr_plugins.audit._table._columns import (
    MAX_ROWS,
    MIN_ROWS,
    PLACEHOLDERS,
    as_list,
    check_size,
    column_named,
    listed,
)
from hgr_plugins.audit._table._outcomes import EMPTY, YES, read_outcome
from hgr_plugins.audit._table._sample import read_audit_sample

__all__ = ["AuditReport", "audit"]
