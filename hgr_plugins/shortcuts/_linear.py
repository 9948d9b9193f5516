"""The search and the head in one call, for a learner that has its rows as arrays."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from hgr_plugins._utils import Codes, Floats, ignoring_warnings
from hgr_plugins.exceptions import ShortcutWarning
from hgr_plugins.shortcuts._cue_search import CueSearch
from hgr_plugins.shortcuts._head import class_offsets, fit_head
from hgr_plugins.shortcuts._sample import FeatureSample

_ROWS_TO_RULE_OUT = 3000  # a cue at 90% and 80% then shows at about eight standard errors; half does alike
_ABSENT = -30.0  # the logit of a class that no row has


class CueModel(NamedTuple):
    """A cue, and a head that does without it. Each map has a row for each output, with the intercept last."""

    head: Floats  # to the classes' logits
    reader: Floats  # to the cue's log-likelihoods
    offsets: Floats  # log P(cue, class | domain) up to a constant: (domains, values, classes)


class LinearFit(NamedTuple):
    status: str  # of the rows so far
    has_style: bool
    cue: CueModel | None  # the one that was found or, if the status is not final, the one that is suspected


def fit_linear(
    x: Floats, y: Codes, domains: Codes, held: np.ndarray, sizes: tuple[int, int], final: Collection[str]
) -> LinearFit:
    """Search all rows. Unless the status is among the ``final`` ones, more rows might yet confirm a cue.

    With a final cue, the head leaves out the ``held`` rows. ``sizes`` counts the domains and the classes.
    """
    rows, random = FeatureSample.from_codes(x, y, domains), np.random.RandomState(0)
    search = CueSearch(rows, rows.groups)
    with ignoring_warnings(ShortcutWarning):  # the learner has more to try, and gives its own warnings
        if search.obstacle:
            return LinearFit("not searched", False, None)
        # With style, a cue that could be found is suspected too, and that takes less time.
        skips_test = search.has_style and not final
        status, cues, *_ = ("style", search.no_cue) if skips_test else search.across_domains(random)
    ruled_out = status == "none" and len(y) >= _ROWS_TO_RULE_OUT
    if not (status in final or ruled_out or cues.any()):
        cues = search.suspect(random)
    if not cues.any():
        return LinearFit(status, search.has_style, None)
    kept = ~held if status in final else slice(None)
    head = fit_head(rows, rows.groups, cues, kept)
    if status in final and not head.is_informative:  # the cue may be the class itself
        return LinearFit("unclear", search.has_style, None)
    logits = np.zeros((sizes[1], x.shape[1] + 1))
    logits[:, -1] = _ABSENT
    logits[rows.classes] = np.column_stack(rows.in_users_units(head.coef, head.intercept))
    offsets = class_offsets(y, domains, cues, rows.weights, sizes)
    cue = CueModel(logits, np.column_stack(search.reader(cues)), offsets)
    return LinearFit(status, search.has_style, cue)
