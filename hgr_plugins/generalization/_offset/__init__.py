"""The offset learner and its parts."""

from hgr_plugins.generalization._offset._learner import OffsetLearner

__all__ = ["OffsetLearner"]
