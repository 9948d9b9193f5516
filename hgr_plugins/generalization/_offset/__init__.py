"""The offset learner and its parts."""

from hgr_plugins.generalization._offset._learner import OffsetLearner
from hgr_plugins.generalization._offset._report import ShortcutReport
from hgr_plugins.generalization._offset._reservoir import input_keys

__all__ = ["OffsetLearner", "ShortcutReport", "input_keys"]
