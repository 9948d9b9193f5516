"""Which columns stand in for an attribute, in what shape, and how well all of them do together."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from hgr_plugins._input.columns import as_numbers, is_fractional, is_numeric, is_time
from hgr_plugins._input.encoding import TableEncoder
from hgr_plugins._utils import Codes, Floats, first_rows
from hgr_plugins.audit._measures._contrasts import LEVEL
from hgr_plugins.audit._measures._dependence import NO_DEPENDENCE, dependence, kind_of
from hgr_plugins.audit._page._proxy_bars import proxy_shape
from hgr_plugins.audit._table._cases import Cases
from hgr_plugins.audit._table._columns import MIN_ROWS
from hgr_plugins.audit._table._groupings import AuditGrouping
from hgr_plugins.audit._table._sample import AuditSample
from hgr_plugins.core import MaximalCorrelationResult
from hgr_plugins.fairness import default_learner

PROXY_COLUMNS = ["attribute", "column", "hgr", "hgr_low", "hgr_high", "pvalue", "kind", "rows"]
# Rules of thumb. More rows or trees take longer, and may find a little more dependence. Halved or doubled,
# the next two changed no column's figure on Adult.
LEARNER_ROWS = 10_000
_TREES = 150  # in all, for a learner that grows one a round for each group
_ROWS_PER_CODE = 5  # on average, from which whole numbers are also tried as categories
_SHAPES = 3  # proxies that get a picture


class Proxies(NamedTuple):
    table: pd.DataFrame  # a row for each column, the strongest first
    strongest: tuple[Any, float] | None  # the first of those that pass the test, and its maximal correlation
    shapes: dict[Any, pd.DataFrame]  # for the first few, each group's share at each value
    together: float  # 0 unless it passes the test
    auc: float | None
    proxy_identifiers: dict[Any, float]  # those that follow the attribute, and how closely


def find_proxies(
    sample: AuditSample, cases: Cases, attribute: Any, grouping: AuditGrouping, step: Callable[[], Any]
) -> Proxies:
    """Measure on the rows whose attribute is known. ``step`` is called after each column, and at the end."""
    known = sample.table[attribute].notna().to_numpy()
    table, groups = sample.of_rows(known).table, grouping.codes[known]
    kind = kind_of(table[attribute])
    target = as_numbers(table[attribute]) if kind == "continuous" else groups
    subjects = None if cases.subjects is None else cases.subjects[known]
    rows, found = [], {}
    proxy_ids: dict[Any, float] = {}
    level, n_rows = LEVEL / max(len(sample.others), 1), round(cases.weights[known].sum())
    for name in sample.others:
        step()
        if name in sample.recodings:
            continue
        read_as, result = "identifier", NO_DEPENDENCE
        if name not in sample.identifiers:
            read_as, result = _best_kind(table[name], target, kind, subjects)
        elif is_numeric(table[name]) or 2 * table[name].nunique() <= len(table):
            # It could be a rank, a measure by which the rows are sorted, or a first name.
            hidden = _best_kind(table[name], target, kind, None)[1]
            if hidden.pvalue < level:
                proxy_ids[name] = hidden.statistic
        interval = result.confidence_interval()
        rows.append([grouping.name, str(name), result.statistic, *interval, result.pvalue, read_as, n_rows])
        if result.pvalue < level and result.statistic:
            found[name] = (result, read_as)
            found = dict(sorted(found.items(), key=lambda one: -one[1][0].statistic)[:_SHAPES])
    ranked = pd.DataFrame(rows, columns=PROXY_COLUMNS).sort_values("hgr", ascending=False, kind="stable")
    together, auc = _all_columns_score(table[sample.usable], target, kind, groups, subjects)
    step()
    shapes = {
        name: proxy_shape(table[name], read_as, result.x_scores, grouping, cases, known)
        for name, (result, read_as) in found.items()
    }
    strengths = [(name, result.statistic) for name, (result, _) in found.items()]
    # Each is a lower bound on what all the columns reveal.
    together = max([together, *(hgr for _, hgr in strengths)])
    drawn = {name: shape for name, shape in shapes.items() if len(shape) > 1}
    return Proxies(ranked, strengths[0] if strengths else None, drawn, together, auc, proxy_ids)


def _best_kind(
    column: pd.Series, target: np.ndarray, kind: str, subjects: Codes | None
) -> tuple[str, MaximalCorrelationResult]:
    """Return a column's kind and its dependence on the target. Whole numbers are tried as both kinds."""
    own = kind_of(column)
    result = dependence(column, target, x_type=own, y_type=kind, subjects=subjects)
    whole = own == "continuous" and not is_time(column) and not is_fractional(as_numbers(column.dropna()))
    if whole and column.nunique() * _ROWS_PER_CODE <= len(column):
        as_codes = dependence(column, target, x_type="categorical", y_type=kind, subjects=subjects)
        if as_codes.statistic > result.statistic + result.standard_error:
            return "categorical", as_codes
    return own, result


def _all_columns_score(
    table: pd.DataFrame, target: np.ndarray, kind: str, groups: Codes, subjects: Codes | None
) -> tuple[float, float | None]:
    """Let boosting guess the group from all columns, and score it on other rows: by HGR, and by AUC."""
    one_each = np.arange(len(table)) if subjects is None else first_rows(subjects)
    rows = np.random.default_rng(0).permutation(one_each)[: 2 * LEARNER_ROWS]
    table, target, groups = table.iloc[rows], target[rows], groups[rows]
    half = len(rows) // 2
    train, test = slice(half), slice(half, None)
    table = table.loc[:, table.iloc[train].notna().any()]
    shared = np.intersect1d(groups[train], groups[test])
    if table.empty or half < MIN_ROWS or len(shared) < 2:
        return 0.0, None
    encoded = TableEncoder(table, native=True, impute=False).transform(table)
    rounds = int(np.clip(_TREES // len(shared), 10, 50))
    learner = default_learner(half).set_params(max_iter=rounds, random_state=0)
    chances: Floats = learner.fit(encoded[train], groups[train]).predict_proba(encoded[test])
    areas = [roc_auc_score(groups[test] == one, chances[:, learner.classes_ == one][:, 0]) for one in shared]
    whose = None if subjects is None else subjects[rows[test]]
    result = dependence(chances[:, 1:], target[test], x_type="continuous", y_type=kind, subjects=whose)
    if result.pvalue >= LEVEL:
        return 0.0, None
    return result.statistic, float(np.average(areas, weights=np.bincount(groups[test])[shared]))
