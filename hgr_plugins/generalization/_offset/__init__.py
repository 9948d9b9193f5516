"""The offset learner and its parts.

A *draw* is one row of one batch. Under augmentation, many draws are copies of one *original* row. A frozen
*extractor* gives a draw's *features*. The *probe* fits linear models to them, and the *critic* a network.
"""

from hgr_plugins.generalization._offset._learner import OffsetLearner
from hgr_plugins.generalization._offset._report import ShortcutReport
from hgr_plugins.generalization._offset._reservoir import input_keys

__all__ = ["OffsetLearner", "ShortcutReport", "input_keys"]
