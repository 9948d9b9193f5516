"""Find a shortcut in pretrained features, show it, and learn without it. Nothing here needs torch."""

from hgr_plugins.shortcuts._classifier import ShortcutFreeClassifier
from hgr_plugins.shortcuts._finder import ShortcutResult, find_shortcut
from hgr_plugins.shortcuts._linear import CueModel, LinearFit, fit_linear
from hgr_plugins.shortcuts._metrics import worst_group_accuracy
from hgr_plugins.shortcuts._plots import ShortcutDisplay

__all__ = ["ShortcutDisplay", "ShortcutFreeClassifier", "find_shortcut", "worst_group_accuracy"]
