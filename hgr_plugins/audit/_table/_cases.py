"""What is asked of an audit, and the decisions that it is asked about."""

from typing import NamedTuple

import numpy as np

from hgr_plugins._input.repeats import squared_weights
from hgr_plugins._input.spellings import as_text
from hgr_plugins._utils import Codes, Floats, count_table
from hgr_plugins.audit._table._columns import MIN_ROWS
from hgr_plugins.audit._table._outcomes import EMPTY, NO
from hgr_plugins.audit._table._sample import AuditSample
from hgr_plugins.fairness import CRITERIA, INDEPENDENCE, SUFFICIENCY, Criterion, effective_rows


class Question(NamedTuple):
    """The criterion and the limits that the user asked about."""

    criterion: Criterion
    adverse: bool  # whether being selected is a harm
    min_ratio: float | None
    max_gap: float | None

    @property
    def has_limit(self) -> bool:
        return self.min_ratio is not None or self.max_gap is not None


class Cases(NamedTuple):
    """The rows that have a decision."""

    decided: Codes
    labels: Codes
    score: Floats | None
    weights: Floats
    subjects: Codes | None
    criteria: list[Criterion]  # those that can be measured with these labels
    threshold: float | None
    guessed: bool  # whether the threshold is the default one, at the median

    def people(self, cells: Codes, n_cells: int, rows: np.ndarray | slice = slice(None)) -> Floats:
        """Return each cell's effective sample size, in people, counting only ``rows``."""
        cells, weights = cells[rows], self.weights[rows]
        subjects = None if self.subjects is None or not len(cells) else self.subjects[rows]
        squares = weights * squared_weights(np.ones(len(cells)), subjects, cells)
        totals = (count_table((cells,), (n_cells,), one) for one in (weights, squares))
        return effective_rows(*totals).round(6)  # so that rounding error leaves a whole number whole


def decided_rows(sample: AuditSample, notes: list[str]) -> np.ndarray:
    """Mark the rows that have a decision and a score, where the audit has those."""
    kept = np.ones(len(sample.table), bool)
    missing = {}
    if sample.decision:
        missing["decision"] = sample.decision.codes == EMPTY
    if sample.score is not None:
        missing["score"] = np.isnan(sample.score)
    for role, rows in missing.items():
        if count := sample.weights[kept & rows].sum():
            name = sample.roles[role]
            notes.append(f"{count:,.0f} row(s) have no value of {name!r}, and are left out of every figure.")
            kept &= ~rows
    if kept.sum() < MIN_ROWS:
        raise ValueError(f"The table has {kept.sum()} usable row(s), and needs at least {MIN_ROWS}.")
    return kept


def read_cases(sample: AuditSample, threshold: float | None, notes: list[str]) -> Cases:
    guessed = sample.decision is None and threshold is None
    if sample.decision:
        decided = sample.decision.codes
    else:
        assert sample.score is not None
        threshold = _checked_threshold(sample.score, threshold, notes)
        decided = (sample.score >= threshold).astype(np.intp)
    labels = sample.label.codes if sample.label else np.full(len(decided), EMPTY)
    criteria = _measurable_criteria(sample, decided, labels, notes)
    return Cases(decided, labels, sample.score, sample.weights, sample.subjects, criteria, threshold, guessed)


def _checked_threshold(score: Floats, threshold: float | None, notes: list[str]) -> float:
    """Return the threshold, by default the least score above the median. It must divide the rows."""
    if threshold is None:
        threshold = float(score[score > np.median(score)].min(initial=score.max()))
        notes.append(
            f"Scores of {threshold:g} or more, those above the median, count as selected. "
            "Pass threshold= to choose."
        )
    if not score.min() < threshold <= score.max():
        raise ValueError(
            f"threshold={as_text(threshold)} selects all rows or none: the scores run "
            f"from {score.min():g} to {score.max():g}."
        )
    return float(threshold)


def _measurable_criteria(
    sample: AuditSample, decided: Codes, labels: Codes, notes: list[str]
) -> list[Criterion]:
    """Return the criteria that can be measured with these labels, and add a note on missing labels."""
    if not (labelled := labels != EMPTY).any():
        return [INDEPENDENCE]
    if labelled.all():
        return list(CRITERIA.values())
    notes.append(
        f"{sample.weights[~labelled].sum():,.0f} row(s) have no value of {sample.roles['label']!r}, "
        f"{sample.weights[~labelled & (decided == NO)].sum():,.0f} of them not selected. They count in the "
        "selection rates, but not in any figure that needs a label."
    )
    if np.ptp(decided[labelled]):
        return list(CRITERIA.values())
    notes.append("All the rows with a label got the same decision, so error rates cannot be measured.")
    return [INDEPENDENCE, SUFFICIENCY]
