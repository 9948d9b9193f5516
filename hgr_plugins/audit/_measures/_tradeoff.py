"""What a smaller gap would cost: a fair classifier's frontier, and the lines that fit it again."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import is_time
from hgr_plugins._utils import ignoring_warnings, joint_codes
from hgr_plugins.audit._measures._dependence import kind_of
from hgr_plugins.audit._measures._proxies import LEARNER_ROWS
from hgr_plugins.audit._table._cases import Cases, Question
from hgr_plugins.audit._table._columns import FEWEST_SHOWN
from hgr_plugins.audit._table._groupings import SMALL_SHARE
from hgr_plugins.audit._table._outcomes import EMPTY, YES
from hgr_plugins.audit._table._sample import AuditSample
from hgr_plugins.exceptions import FairnessWarning
from hgr_plugins.fairness import FairClassifier, fairness_gap

# Rules of thumb that decide whether a model is offered, and change no rate. Halved or doubled, they left the
# offer for Adult standing, but for _USELESS at 0.68.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS, _MOST_GROUPS = 100, 10, 10
_USELESS, _LEAKING = 0.52, 0.99  # balanced accuracies that are hardly above chance, and too good to be true
_FOLDS = 3
_SUGGESTED_GAP = 0.02  # the bound, if the user sets no max_gap
_PRINTED = """
frontier = model.frontier_.set_index("max_gap")
for bound in (frontier.index[-1], model.max_gap):
    row = frontier.loc[bound]
    print(f"With a gap of {100 * row.gap:.1f} points, it is right in {row.accuracy:.1%}")
    print(f"Its balanced accuracy is {row.balanced_accuracy:.1%}")"""


class Tradeoff(NamedTuple):
    """The accuracy of new models at each bound on the gap, and the code that fits the one at ``max_gap``."""

    frontier: pd.DataFrame
    max_gap: float
    audited: tuple[float, float]  # the gap and the accuracy of the audited decisions, on the same rows
    code: str
    notes: list[str]
    omits_groups: bool  # whether small groups were left out

    @property
    def unbounded(self) -> pd.Series:
        return self.frontier.iloc[-1]

    @property
    def bounded(self) -> pd.Series:
        return self.frontier[self.frontier["max_gap"] == self.max_gap].iloc[0]


@contextmanager
def warnings_as_notes(notes: list[str]) -> Iterator[None]:
    """Add our warnings to the ``notes``, since the report's reader would never see them otherwise."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        yield
    notes += dict.fromkeys(str(one.message) for one in caught if issubclass(one.category, FairnessWarning))


def fit_tradeoff(sample: AuditSample, cases: Cases, attribute: Any, question: Question) -> Tradeoff | str:
    """Fit the frontier, or say why there is none.

    It starts from the table as it was given, and each step on the rows adds its own line to the code.
    """
    assert sample.label
    if not (features := sample.features(attribute)):
        return "the table has no other columns to predict from"
    notes: list[str] = []
    rows, lines = _training_rows(sample, cases, attribute, notes)
    omits_groups, label = bool(notes), sample.roles["label"]
    y, groups = rows[label].isin(sample.label.positive).to_numpy(bool), rows[attribute]
    if groups.nunique() < 2:
        return "it takes two groups with labels"
    if len(rows) < _FEWEST_ROWS or min(y.sum(), (~y).sum()) < _FEWEST_OF_A_CLASS:
        return f"it takes {_FEWEST_ROWS} rows with a label, and {_FEWEST_OF_A_CLASS} of each kind"

    types = {name: "category" for name in features if name in sample.categorical}
    X = rows[features].astype(types)
    lines.append(f"X = rows[{features!r}].astype({types!r})" if types else f"X = rows[{features!r}]")
    if X.select_dtypes(float).isin([np.inf, -np.inf]).any(axis=None):
        X = X.replace([np.inf, -np.inf], np.nan)
        lines.append("X = X.replace([float('inf'), -float('inf')], float('nan'))")
    subjects, subjects_code = None, ""
    if "count" in sample.roles:
        subjects, subjects_code = range(len(rows)), ", subjects=range(len(rows))"
    elif (name := _subject_column(sample)) is not None:
        subjects, subjects_code = rows[name], f", subjects=rows[{name!r}]"
    kind = kind_of(sample.table[attribute])
    asked: dict[str, Any] = {"criterion": question.criterion.name, "sensitive_type": kind}
    if question.adverse and question.criterion.needs_positive:
        asked["pos_label"] = False
    max_gap = _SUGGESTED_GAP if question.max_gap is None else float(question.max_gap)
    settings: dict[str, Any] = asked | {"max_gap": max_gap, "n_folds": _FOLDS}
    try:
        with warnings_as_notes(notes):
            model = FairClassifier(**settings).fit(X, y, sensitive_features=groups, subjects=subjects)
    except ValueError as error:  # the rest of the audit stands without it
        return str(error).rstrip(".")
    arguments = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    lines += [
        f"y = rows[{label!r}].isin({sample.label.positive!r})",
        f"model = FairClassifier({arguments})",
        "# Check these held-out decisions. model.predict(X) has seen the labels, and looks better.",
        f"decisions = model.fit_predict(X, y, sensitive_features=rows[{attribute!r}]{subjects_code})",
        _PRINTED,
    ]
    decisions = np.isin(rows.index, sample.origins[cases.decided == YES])
    with ignoring_warnings(FairnessWarning):  # the fit has said the same of these groups
        gap = fairness_gap(y, decisions, sensitive_features=groups, **asked)
    audited = gap, float(np.mean(y == decisions))
    notes.insert(0, f"The model was fitted and cross-validated on {len(rows):,} rows.")
    tradeoff = Tradeoff(model.frontier_, max_gap, audited, "\n".join(lines), notes, omits_groups)
    if tradeoff.unbounded["balanced_accuracy"] > _LEAKING and not sample.keep:
        return "the other columns together give the label away, so some must have been recorded after it"
    if tradeoff.bounded["balanced_accuracy"] < _USELESS:
        return "within the bound, no model on these columns is much better than one decision for everyone"
    return tradeoff


def _training_rows(
    sample: AuditSample, cases: Cases, attribute: Any, notes: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the source's rows that have a label, a decision and a large group, and the code for that."""
    needed = list(dict.fromkeys([attribute, *sample.roles.values()]))
    rows, lines = sample.source.dropna(subset=needed), [f"rows = table.dropna(subset={needed!r})"]
    wanted = {
        sample.roles[role]: outcome.positive + outcome.negative
        for role, outcome in (("label", sample.label), ("decision", sample.decision))
        if outcome
    }
    if kind_of(sample.table[attribute]) == "categorical" and not is_time(rows[attribute]):
        kept = _in_larger_groups(sample.table[attribute].where(cases.labels != EMPTY), cases, notes)
        wanted[attribute] = sample.source[attribute].iloc[sample.origins[kept]].unique().tolist()
    for name, values in wanted.items():
        if not (kept := rows[name].isin(values)).all():
            rows = rows[kept]
            lines.append(f"rows = rows[rows[{name!r}].isin({values!r})]")
    if (count := sample.roles.get("count")) is not None and len(rows):
        n_rows = min(int(rows[count].sum()), LEARNER_ROWS)
        shares = rows[count].cumsum() * n_rows / rows[count].sum()
        rows = rows.iloc[shares.searchsorted(range(n_rows), "right")].sample(frac=1, random_state=0)
        lines.append(f"shares = rows[{count!r}].cumsum() * {n_rows} / rows[{count!r}].sum()")
        lines.append(
            f"rows = rows.iloc[shares.searchsorted(range({n_rows}), 'right')].sample(frac=1, random_state=0)"
        )
    elif len(rows) > LEARNER_ROWS:
        rows = rows.sample(LEARNER_ROWS, random_state=0)
        lines.append(f"rows = rows.sample({LEARNER_ROWS}, random_state=0)  # delete this to use them all")
    return rows, lines


def _in_larger_groups(groups: pd.Series, cases: Cases, notes: list[str]) -> np.ndarray:
    """Mark the rows of the two largest groups, and of up to eight more that have 2% of the rows each."""
    codes = pd.factorize(groups)[0] + 1  # so that 0 is unknown
    sizes = cases.people(codes, codes.max() + 1)
    sizes[0] = 0
    ordered = np.sort(sizes[1:])[::-1][:_MOST_GROUPS]
    least = min(max(SMALL_SHARE * sizes.sum(), ordered.min(initial=np.inf)), ordered[:2].min(initial=np.inf))
    least = max(least, FEWEST_SHOWN)
    if small := np.sum(sizes[1:] < least):
        notes.append(f"It leaves out the {small} group(s) of under {least:,.0f} people.")
    return sizes[codes] >= least


def _subject_column(sample: AuditSample) -> Any:
    """Return the column that says whose each row is, whether it was named or found."""
    if "subject" in sample.roles or sample.subjects is None:
        return sample.roles.get("subject")
    subjects, table = joint_codes(sample.subjects), sample.table
    found = [name for name in sample.identifiers if np.array_equal(pd.factorize(table[name])[0], subjects)]
    return found[0] if found else None
