"""All that is measured for one grouping of the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._utils import Floats
from hgr_plugins.audit._measures._contrasts import Contrasts, Side, pair_tail
from hgr_plugins.audit._measures._controls import Controls
from hgr_plugins.audit._measures._dependence import dependence, kind_of
from hgr_plugins.audit._measures._proxies import Proxies
from hgr_plugins.audit._measures._rates import (
    RATES,
    calibration_table,
    case_counts,
    compared_rates,
    measure_rate,
    shown_limits,
    threshold_table,
)
from hgr_plugins.audit._measures._tradeoff import Tradeoff
from hgr_plugins.audit._table._cases import Cases, Question
from hgr_plugins.audit._table._groupings import AuditGrouping
from hgr_plugins.audit._table._outcomes import EMPTY
from hgr_plugins.core import MaximalCorrelationResult
from hgr_plugins.fairness import Criterion, table_hgr

SELECTION = "selection_rate"
_MOST_ROWS = 200_000  # which give a score's maximal correlation to within 0.005
_COLUMNS = ["attribute", "criterion", "rows", "gap", "gap_low", "gap_high", "hgr", "pvalue", "beyond_chance"]


@dataclass
class Section:
    """The report's part for one grouping. A table is None without the score or the label that it needs.

    Crossed attributes have no ``proxies`` and no ``tradeoff``.
    """

    grouping: AuditGrouping
    cases: Cases
    question: Question
    controls: Controls | None
    share: float  # of the report's chance of a false finding
    proxies: Proxies | None = None
    tradeoff: Tradeoff | str | None = None  # or why there is none

    @cached_property
    def contrasts(self) -> dict[str, Contrasts]:
        """Each rate that some criterion compares."""
        found, columns = {}, self.grouping.compared
        for name in self._tested if columns.any() else ():
            rates, people = self._rates[name]
            own = Side(rates[:, None], people[:, None])
            other = Side(rates[None, columns], people[None, columns])
            found[name] = self._contrast(name, own, other)
        return found

    @cached_property
    def adjusted(self) -> dict[str, Contrasts]:
        """The same among people who are alike in the controls, for the rates that a limit can apply to."""
        if not self.controls or not self.contrasts:
            return {}
        limited = compared_rates(self.question.criterion, self.question.adverse)
        found, strata = {}, self.controls.strata(self.grouping)
        for name in dict.fromkeys([SELECTION, *limited]):
            own, other = self.controls.sides(name, self.grouping, strata, self._rates[name][1])
            found[name] = self._contrast(name, own, other)
        return found

    @property
    def limited(self) -> dict[str, Contrasts]:
        """The contrasts that the limits apply to."""
        return self.adjusted if self.controls else self.contrasts

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A row for each group. A rate over fewer than ten people is NaN."""
        grouping = self.grouping
        shown = {name: shown_limits(*one, self._tail(name)) for name, one in self._rates.items()}
        figures = {SELECTION: shown[SELECTION], "impact_ratio": self._impact_ratios(self.contrasts)} | shown
        table = {"attribute": grouping.name, "group": grouping.names, "rows": grouping.rows.astype(int)}
        table |= {name: stacked[1] for name, stacked in figures.items()} | {"status": grouping.status}
        for name, (low, _, high) in figures.items():
            table |= {f"{name}_low": low, f"{name}_high": high}
        if self.adjusted:
            comparison = self.adjusted[SELECTION].comparison
            rates = shown_limits(comparison.rates, comparison.people, self._tail(SELECTION))
            ratios = self._impact_ratios(self.adjusted)
            for name, (low, value, high) in {"adjusted_rate": rates, "adjusted_impact_ratio": ratios}.items():
                table |= {name: value, f"{name}_low": low, f"{name}_high": high}
            references = pd.Series(grouping.names[comparison.references])
            table["compared_with"] = references.mask(np.isnan(comparison.rates))
            table["compared_rate"] = comparison.reference_rates
        return pd.DataFrame(table)

    @cached_property
    def criteria(self) -> pd.DataFrame:
        """A row for each criterion on which two of the groups can be compared."""
        pvalues = {name: one.pvalue() for name, one in self.contrasts.items() if one.main.any()}
        rows = [row for criterion in self.cases.criteria if (row := self._criterion_row(criterion, pvalues))]
        columns = dict.fromkeys([*_COLUMNS, *(key for row in rows for key in row)])
        table = pd.DataFrame(rows, columns=list(columns))
        if self.conditional_hgr is not None:
            table.loc[table["criterion"] == "independence", "adjusted_hgr"] = self.conditional_hgr
        return table

    @cached_property
    def conditional_hgr(self) -> float | None:
        if not self.controls or self.grouping.crossed or self.grouping.compared.sum() < 2:
            return None
        return self.controls.conditional_hgr(self.grouping)

    @cached_property
    def thresholds(self) -> pd.DataFrame | None:
        if self.cases.score is None or self.grouping.compared.sum() < 2:
            return None
        return threshold_table(self.grouping, self.cases)

    @cached_property
    def calibration(self) -> pd.DataFrame | None:
        if self.thresholds is None or (self.cases.labels == EMPTY).all():
            return None
        return calibration_table(self.grouping, self.cases)

    @property
    def frontier(self) -> pd.DataFrame | None:
        if not isinstance(self.tradeoff, Tradeoff):
            return None
        return self.tradeoff.frontier.assign(attribute=self.grouping.name)

    @cached_property
    def _counts(self) -> Floats:
        return case_counts(self.cases.decided, 2, self.grouping, self.cases)

    @cached_property
    def _rates(self) -> dict[str, tuple[Floats, Floats]]:
        """Each measurable rate by group, with its effective sample sizes."""
        return {
            name: measure_rate(rate, self.grouping, self.cases, self._counts)
            for name, rate in RATES.items()
            if rate.criterion in self.cases.criteria
        }

    @cached_property
    def _tested(self) -> list[str]:
        """The names of the rates that some criterion compares."""
        names = (name for one in self.cases.criteria for name in compared_rates(one, self.question.adverse))
        return list(dict.fromkeys(names))

    def _tail(self, name: str) -> float:
        """Return each limit's chance of error. Half of the section's share goes to the selection rate."""
        n_others = len(self._tested) - 1
        part = 1 if not n_others else 0.5 if name == SELECTION else 0.5 / n_others
        return pair_tail(self.grouping, self.share * part)

    def _contrast(self, name: str, own: Side, other: Side) -> Contrasts:
        """Compare a rate. One that counts a harmful outcome is turned into that of the better outcome."""
        harmful = name != SELECTION or self.question.adverse
        if harmful:
            own, other = Side(1 - own.rates, own.people), Side(1 - other.rates, other.people)
        return Contrasts(self.grouping, own, other, harmful, self._tail(name))

    def _impact_ratios(self, contrasts: dict[str, Contrasts]) -> Floats:
        """Return each group's impact ratio between its limits, or NaN if the best rate is zero."""
        if not contrasts or not contrasts[SELECTION].other.rates.any():
            return np.full((3, len(self.grouping.names)), np.nan)
        return contrasts[SELECTION].comparison.ratios

    def _criterion_row(self, criterion: Criterion, pvalues: dict[str, float]) -> dict[str, Any] | None:
        """Return one row of ``criteria``, or None if none of the criterion's rates has a p-value."""
        grouping, cases, adjusted = self.grouping, self.cases, self.adjusted
        names = compared_rates(criterion, self.question.adverse)
        if not (measured := [name for name in names if name in pvalues]):
            return None
        cells = np.any([RATES[name].among for name in names], axis=0)
        table = (self._counts * cells[..., None])[..., grouping.compared]
        row = {"attribute": grouping.name, "criterion": criterion.name, "rows": round(table.sum())}
        row |= _gap_columns([self.contrasts[name] for name in measured], "")
        row |= {"hgr": table_hgr(table, criterion), "pvalue": min(pvalues[name] for name in measured)}
        if cases.score is not None:
            rows = np.flatnonzero(cells[cases.decided, cases.labels] & grouping.compared[grouping.codes])
            row["score_hgr"], row["score_pvalue"] = self._score_hgr(criterion, cases.score, rows)
        if set(names) <= set(adjusted) and any(adjusted[name].main.any() for name in names):
            row |= _gap_columns([adjusted[name] for name in names], "adjusted_")
        return row

    def _score_hgr(self, criterion: Criterion, score: Floats, rows: np.ndarray) -> MaximalCorrelationResult:
        """Measure the criterion on these rows, with the score in place of the decision."""
        if len(rows) > _MOST_ROWS:
            rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
        outcome, given = criterion.roles(score[rows], self.cases.labels[rows])
        # A score has too many values to condition on one by one. For a label, the kind changes nothing.
        kinds = {"x_type": kind_of(outcome), "y_type": "categorical", "given_type": "continuous"}
        subjects = None if self.cases.subjects is None else self.cases.subjects[rows]
        return dependence(outcome, self.grouping.codes[rows], given=given, subjects=subjects, **kinds)


def _gap_columns(contrasts: list[Contrasts], prefix: str) -> dict[str, Any]:
    """Return the largest gap in any of these rates, its interval, and whether that excludes zero."""
    low, gap, high = np.max([one.gap() for one in contrasts], axis=0)
    figures = {"gap": gap, "gap_low": low, "gap_high": high, "beyond_chance": bool(low > 0)}
    return {prefix + name: value for name, value in figures.items()}
