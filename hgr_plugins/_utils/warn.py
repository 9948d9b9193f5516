"""Warn at the user's own line, however deep the cause lies."""

import inspect
import warnings

from hgr_plugins.exceptions import FairnessWarning

_LIBRARIES = ("hgr_plugins", "hgr_aif360", "hgr_domainbed", "hgr_pytorch_ood", "sklearn", "aif360", "torch")


def warn(message: str, category: type[Warning] = FairnessWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
