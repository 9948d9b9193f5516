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


class LinearFit(NamedTuple):
    """Each map has a row for each output, with the intercept last."""

    status: str
    head: Floats  # to the classes' logits
    reader: Floats  # to the cue's log-likelihoods
    offsets: Floats  # log P(cue, class | domain) up to a constant: (domains, values, classes)
    loss: float  # the head's on held-out rows


def fit_linear(
    x: Floats, y: Codes, domains: Codes, held: np.ndarray, sizes: tuple[int, int], final: Collection[str]
) -> LinearFit | None:
    """Search all rows, and fit a head without the cue. Give None where they are too few to search.

    If there is a cue, the head leaves out the ``held`` rows. ``sizes`` counts the domains and the classes.
    Unless the status is among the ``final`` ones, the fit is cautious: it removes the likeliest cue even
    where it finds none, as more rows might confirm it.
    """
    rows = FeatureRows.from_codes(x, y, domains)
    search = CueSearch(rows, rows.groups)
    with expecting(ShortcutWarning):  # the learner has more to try, and speaks for itself
        status, cues, *_ = search.across_domains(np.random.RandomState(0))
    if status == "not searched":
        return None
    if (cautious := status not in final) and not cues.any():
        cues = search.likeliest()[0]
    kept = ~held if cues.any() and not cautious else slice(None)
    head = fit_head(rows.x, rows.y, rows.groups, cues, rows.weights, kept)
    if head.gain < MIN_GAIN and not cautious:
        status, cues = "unclear", search.no_cue
        head = fit_head(rows.x, rows.y, rows.groups, cues, rows.weights)
    logits = np.zeros((sizes[1], x.shape[1] + 1))
    logits[:, -1] = _ABSENT
    shares = np.log(np.bincount(rows.y) / len(y)) * cues.any()  # which the offsets took from the head
    logits[rows.classes] = np.column_stack(rows.in_users_units(head.coef, head.intercept + shares))
    offsets = class_offsets(y, domains, cues, rows.weights, sizes)
    return LinearFit(status, logits, np.column_stack(search.reader(cues)), offsets, head.loss)
