"""Everything about stored files: the format version, the classes that have moved, and the upgrades.

No other package knows what an earlier release stored. ``docs/contributing.md`` says how to add an upgrade.
"""

from hgr_plugins._stored._format import FORMAT_VERSION, Stored, upgrade_checkpoint
from hgr_plugins._stored._moves import former_names
from hgr_plugins._stored._rows import RowsNotKeptError, SavedWithoutRows
