"""All that is measured for one grouping of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hgr_plugins._utils.types import Floats
from hgr_plugins.audit._measures._contrasts import Contrasts, Side, pair_tail
from hgr_plugins.audit._measures._controls import Controls
from hgr_plugins.audit._measures._criteria import criteria_table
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

SELECTION = "selection_rate"


@dataclass
class Section:
    """A part is None without the score or the label that it needs. Crossed attributes lack the last two."""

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
            own, other = (
                Side(rates[:, None], people[:, None]),
                Side(rates[None, columns], people[None, columns]),
            )
            found[name] = self._contrast(name, own, other)
        return found

    @cached_property
    def adjusted(self) -> dict[str, Contrasts]:
        """The same among people who are alike in the controls, for the rates that a limit can apply to."""
        if not self.controls or not self.contrasts:
            return {}
        strata = self.controls.strata(self.grouping)
        return {
            name: self._contrast(
                name, *self.controls.sides(name, self.grouping, strata, self._rates[name][1])
            )
            for name in dict.fromkeys(
                [SELECTION, *compared_rates(self.question.criterion, self.question.adverse)]
            )
        }

    @property
    def deciding(self) -> dict[str, Contrasts]:
        """The contrasts that the limits and the verdict go by."""
        return self.adjusted if self.controls else self.contrasts

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A row for each group. A rate over fewer than ten people is NaN."""
        grouping = self.grouping
        figures = {name: shown_limits(*one, self._tail(name)) for name, one in self._rates.items()}
        figures = {
            SELECTION: figures[SELECTION],
            "impact_ratio": self._impact_ratios(self.contrasts),
        } | figures
        table = {"attribute": grouping.name, "group": grouping.names, "rows": grouping.rows.astype(int)}
        table |= {name: stacked[1] for name, stacked in figures.items()} | {"status": grouping.status}
        for name, (low, _, high) in figures.items():
            table |= {f"{name}_low": low, f"{name}_high": high}
        if self.adjusted:
            standing = self.adjusted[SELECTION].standing
            rates = shown_limits(standing.rates, standing.people, self._tail(SELECTION))
            ratios = self._impact_ratios(self.adjusted)
            for name, (low, value, high) in {"adjusted_rate": rates, "adjusted_impact_ratio": ratios}.items():
                table |= {name: value, f"{name}_low": low, f"{name}_high": high}
            table["compared_with"] = pd.Series(grouping.names[standing.partners]).mask(
                np.isnan(standing.rates)
            )
            table["compared_rate"] = standing.partner_rates
        return pd.DataFrame(table)

    @cached_property
    def criteria(self) -> pd.DataFrame:
        table = criteria_table(
            self.grouping, self.cases, self._counts, self.contrasts, self.adjusted, self.question.adverse
        )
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

    @cached_property
    def _counts(self) -> Floats:
        return case_counts(self.cases.decided, 2, self.grouping, self.cases)

    @cached_property
    def _rates(self) -> dict[str, tuple[Floats, Floats]]:
        return {
            name: measure_rate(rate, self.grouping, self.cases, self._counts)
            for name, rate in RATES.items()
            if rate.criterion in self.cases.criteria
        }

    @cached_property
    def _tested(self) -> list[str]:
        names = (name for one in self.cases.criteria for name in compared_rates(one, self.question.adverse))
        return list(dict.fromkeys(names))

    def _tail(self, name: str) -> float:
        """The selection rate gets half of the section's share, and the rates that need a label the rest."""
        n_others = len(self._tested) - 1
        part = 1 if not n_others else 0.5 if name == SELECTION else 0.5 / n_others
        return pair_tail(self.grouping, self.share * part)

    def _contrast(self, name: str, own: Side, other: Side) -> Contrasts:
        return Contrasts.of(
            self.grouping, own, other, name != SELECTION or self.question.adverse, self._tail(name)
        )

    def _impact_ratios(self, contrasts: dict[str, Contrasts]) -> Floats:
        """There is no ratio to a rate of zero."""
        if not contrasts or not contrasts[SELECTION].other.rates.any():
            return np.full((3, len(self.grouping.names)), np.nan)
        return contrasts[SELECTION].standing.ratios
