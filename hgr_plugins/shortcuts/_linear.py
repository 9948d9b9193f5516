"""The search and the head in one call, for a learner that has its rows as arrays."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.warn import expecting
from hgr_plugins.exceptions import ShortcutWarning
from hgr_plugins.shortcuts._head import MIN_GAIN, class_offsets, fit_head
from hgr_plugins.shortcuts._rows import FeatureRows
from hgr_plugins.shortcuts._search import CueSearch

_ABSENT = -30.0  # the logit of a class that no row has


class CueModel(NamedTuple):
    """A cue, and a head that does without it. Each map has a row for each output, with the intercept last."""

    head: Floats  # to the classes' logits
    reader: Floats  # to the cue's log-likelihoods
    offsets: Floats  # log P(cue, class | domain) up to a constant: (domains, values, classes)


class LinearFit(NamedTuple):
    status: str | None  # None while more rows are needed
    has_style: bool
    cue: CueModel | None  # the one that was found, or until there is a status the one that is suspected


def fit_linear(
    x: Floats, y: Codes, domains: Codes, held: np.ndarray, sizes: tuple[int, int], final: Collection[str]
) -> LinearFit:
    """Search all rows. The status counts only if it is among the ``final`` ones.

    With a cue that is found, the head leaves out the ``held`` rows. ``sizes`` counts domains and classes.
    """
    rows, random = FeatureRows.from_codes(x, y, domains), np.random.RandomState(0)
    search = CueSearch(rows, rows.groups)
    with expecting(ShortcutWarning):  # the learner has more to try, and speaks for itself
        if search.obstacle:
            return LinearFit("not searched" if "not searched" in final else None, False, None)
        verdict = search.across_domains(random) if final else None
    status = verdict.status if verdict and verdict.status in final else None
    cues = verdict.cues if verdict and (status or verdict.cues.any()) else search.suspect(random)
    if not cues.any():
        return LinearFit(status, search.has_style, None)
    head = fit_head(rows.x, rows.y, rows.groups, cues, rows.weights, ~held if status else slice(None))
    if status and head.gain < MIN_GAIN:  # the cue may be the class itself
        return LinearFit("unclear", search.has_style, None)
    logits = np.zeros((sizes[1], x.shape[1] + 1))
    logits[:, -1] = _ABSENT
    logits[rows.classes] = np.column_stack(rows.in_users_units(head.coef, head.intercept))
    offsets = class_offsets(y, domains, cues, rows.weights, sizes)
    return LinearFit(
        status, search.has_style, CueModel(logits, np.column_stack(search.reader(cues)), offsets)
    )
