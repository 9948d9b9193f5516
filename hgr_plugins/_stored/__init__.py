"""Everything about stored files: the format version, the classes that have moved, and the upgrades.

The upgrades may import any package's private modules. ``docs/contributing.md`` says how to add one.
"""

from hgr_plugins._stored._format import Stored, upgrade_checkpoint
from hgr_plugins._stored._moves import former_names
from hgr_plugins._stored._rows import RowsNotKeptError, SavedWithoutRows
