"""Tables as AIF360 data sets, and their scores. Adult, COMPAS and German are prepared as AIF360 does."""

from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from hgr_cli._options import in_flags
from hgr_cli._quiet import quiet_host
from hgr_plugins._input.columns import as_numbers, fill_with_median, is_numeric
from hgr_plugins._input.encoding import MAX_CATEGORIES, TableEncoder
from hgr_plugins._input.kinds import is_continuous
from hgr_plugins._input.repeats import find_subjects
from hgr_plugins._utils.codes import joint_codes
from hgr_plugins.audit import EMPTY, YES, listed, read_audit_sample, read_outcome
from hgr_plugins.datasets import BENCHMARKS
from hgr_plugins.fairness import Criterion

with quiet_host():
    from aif360.datasets import BinaryLabelDataset
    from aif360.metrics import ClassificationMetric


TEST_SHARE = 0.3
_LABEL = "the label is favourable"
_FEWEST_ROWS = 20  # of each group and label; a rule of thumb, so that the test rows hold some of each
# Below this share of the rarer label, the most accurate rule tends to give everyone the other. It is a rule
# of thumb, between HMDA's 10% and Adult's 25%.
_RARE_LABEL = 0.2
_GROUPS = {"adult": "Men", "compas": "Caucasians", "german": "Those over 25"}  # the privileged ones


class Task(NamedTuple):
    """Features with the attribute coded 1 for the privileged group, and whether each label is favourable."""

    features: pd.DataFrame
    favourable: pd.Series
    attribute: str
    notes: list[str]  # what was left out, or assumed
    weights: np.ndarray | None = None
    costs: str = "equal"
    source: str = ""  # the file that it came from, if any

    @property
    def source_id(self) -> str:
        """Tells this file and attribute from others of the same name, without showing a folder."""
        return f"id{joblib.hash(repr((self.source, self.attribute))):.8}"

    def with_costs(self, costs: str | None) -> "Task":
        """Return the task with these costs. By default they are equal, unless one label is rare."""
        share = np.average(self.favourable, weights=self.weights)
        if costs is not None or (rarer := min(share, 1 - share)) >= _RARE_LABEL:
            return self._replace(costs=costs or "equal")
        note = f"One label has {rarer:.0%} of the rows; --costs equal compares plain accuracy."
        return self._replace(costs="balanced", notes=[note, *self.notes])

    def gap_error(self, criterion: Criterion) -> float:
        """Return the standard error of a test set's gap at rates of one half, where it is largest.

        Where the decision is given, the labels' counts stand in for those of the decisions.
        """
        rows = pd.crosstab(self.favourable, self.features[self.attribute]).to_numpy() * TEST_SHARE
        strata = rows[-1:] if criterion.needs_positive else rows if criterion.given else rows.sum(axis=0)
        return float(np.sqrt((0.25 / np.maximum(strata, 1)).sum(axis=-1).max()))

    def fingerprint(self) -> list[Any]:
        """Return what a saved result depends on, for hashing."""
        rows = pd.util.hash_pandas_object(pd.concat([self.features, self.favourable], axis=1)).to_numpy()
        return [rows, list(self.features), self.attribute, self.weights, self.costs]

    def sampled(self, most: int) -> "Task":
        """Return the task with a random sample of at most this many rows."""
        if len(self.features) <= most:
            return self
        rows = np.sort(np.random.default_rng(0).permutation(len(self.features))[:most])
        X, y = (part.iloc[rows].reset_index(drop=True) for part in (self.features, self.favourable))
        note = f"The rows are a random sample of {len(self.features):,}; --sample sets its size."
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(features=X, favourable=y, notes=[*self.notes, note], weights=weights)

    def coded_features(self) -> pd.DataFrame:
        """Return the features with categories as codes, which boosting reads faster than one-hot columns."""
        coded: pd.DataFrame = TableEncoder(self.features, native=True, impute=False).transform(self.features)
        # The encoder gives a rare category NaN, which an AIF360 data set cannot hold.
        for name, column in coded.select_dtypes("category").items():
            coded[name] = column.astype(float).fillna(len(column.cat.categories)).astype("category")
        return coded

    @property
    def groups(self) -> dict[str, Any]:
        return {"unprivileged_groups": [{self.attribute: 0}], "privileged_groups": [{self.attribute: 1}]}

    def split(self, seed: int, features: pd.DataFrame | None = None) -> list[BinaryLabelDataset]:
        """Split numeric ``features`` 70/30; by default, the table one-hot and standardised.

        The favourable label is always 1, because AIF360's reductions mistake other codings.
        """
        standardise = features is None
        if features is None:
            features = pd.get_dummies(self.features, prefix_sep="=")
        parts = [features.iloc[rows].astype(float) for rows in self._split_rows(seed)]
        if standardise:
            scaler = StandardScaler().set_output(transform="pandas").fit(parts[0])
            parts = [scaler.transform(one).assign(**{self.attribute: one[self.attribute]}) for one in parts]
        return [self._as_dataset(part) for part in parts]

    def _as_dataset(self, part: pd.DataFrame) -> BinaryLabelDataset:
        """Add the labels and weights to some rows of the features."""
        df = pd.concat([part, self.favourable.iloc[part.index].rename(_LABEL)], axis=1)
        dataset = BinaryLabelDataset(df=df, label_names=[_LABEL], protected_attribute_names=[self.attribute])
        if self.weights is not None:
            dataset.instance_weights = self.weights[part.index]
        return dataset

    def _split_rows(self, seed: int) -> list[np.ndarray]:
        """Return the training rows and the test rows. Copies and a person's rows stay on one side."""
        X, attribute = self.features.drop(columns=self.attribute), self.features[[self.attribute]]
        subjects = find_subjects(X, attribute, self.favourable).subjects
        order = np.argsort(subjects, kind="stable")
        rows_of = np.split(order, np.cumsum(np.bincount(subjects))[:-1])
        return [
            np.concatenate(part)
            for part in train_test_split(rows_of, test_size=TEST_SHARE, random_state=seed)
        ]

    def score(
        self, test: BinaryLabelDataset, predicted: BinaryLabelDataset, criterion: Criterion
    ) -> dict[str, float]:
        """Return AIF360's own measures of a prediction."""
        metric = ClassificationMetric(test, predicted, **self.groups)
        with np.errstate(invalid="ignore"):
            differences = [getattr(metric, name)() for name in criterion.aif360_metrics]
        return {
            "accuracy": metric.accuracy(),
            "balanced_accuracy": (metric.true_positive_rate() + metric.true_negative_rate()) / 2,
            # A decision that a group never gets has no rate to compare.
            "gap": float(np.nanmax(np.abs([0, *differences]))),
        }


def load_task(dataset: str, data_dir: str | Path | None = None) -> Task:
    """Read Adult or ACSIncome (protecting sex), COMPAS or HMDA (race), or German credit (age over 25)."""
    if dataset not in BENCHMARKS:
        raise ValueError(f"dataset must be one of {list(BENCHMARKS)}, or your own data; got {dataset!r}.")
    X, y = BENCHMARKS[dataset](data_dir)
    if dataset == "acs_income":
        return table_task(X.assign(PINCP=y), "SEX", "PINCP", privileged=1)
    if dataset == "hmda":
        # The other flags of race would give the attribute away, and those of sex and age are protected too.
        flags = X.loc[:0, "asian":"agelt62"].columns
        return table_task(X.assign(high_priced=y), "black", "high_priced", 0, privileged=0, ignore=flags)
    complete = X.notna().all(axis=1)
    X, y = (part[complete].reset_index(drop=True) for part in (X, y))
    if dataset == "adult":
        X, y, attribute = X.assign(race=X["race"] == "White", sex=X["sex"] == "Male"), y == ">50K", "sex"
    elif dataset == "compas":
        X, y, attribute = X.assign(race=X["race"] == "Caucasian", sex=X["sex"] == "Female"), y == 0, "race"
    else:
        X, y, attribute = X.assign(age=X["age"] > 25, sex=X["sex"] == "male"), y == 1, "age"
    note = f"As in AIF360, {(~complete).sum():,} rows with a missing value are left out."
    groups = f"{_GROUPS[dataset]} stand against the rest."
    return Task(X, y, attribute, [groups] if complete.all() else [note, groups])


def table_task(
    table: Any,
    attribute: Any,
    label: Any,
    positive: Any = None,
    privileged: Any = None,
    categorical: Any = (),
    ignore: Any = (),
    keep: Any = (),
) -> Task:
    """Read a table as an audit does, and fill in its missing values, which AIF360 cannot hold."""
    if attribute is None or label is None:
        raise ValueError(
            "dataset must be a name, a BinaryLabelDataset, or a table with label= and attribute=."
        )
    columns = {"categorical": categorical, "ignore": ignore, "keep": keep}
    sample = read_audit_sample(table, [attribute], {"label": label}, positive=positive, **columns)
    assert sample.label
    (attribute,), label = sample.attributes, sample.roles["label"]
    usable = sample.table[attribute].notna() & (sample.label.codes != EMPTY)
    rows, features = sample.table[usable], sample.features(attribute)
    notes = [in_flags(note) for note in sample.notes + sample.leak_notes()]
    if not usable.all():
        notes.append(f"{(~usable).sum():,} rows without {attribute!r} or {label!r} are left out.")
    if not features:
        raise ValueError(" ".join(["The table has no other column to predict from.", *sample.leak_notes()]))
    if unused := [name for name in sample.others if name not in features + sample.leaks]:
        notes.append(f"Left out as identifiers, or as the attribute in another form: {unused}.")
    is_privileged, note = _privileged_rows(rows[attribute], privileged)
    favourable = pd.Series(sample.label.codes[usable] == YES)
    fewest = min(np.bincount(one, minlength=2).min() for one in (is_privileged, favourable))
    if fewest < _FEWEST_ROWS:
        raise ValueError(
            f"Each side of {attribute!r} and of {label!r} needs {_FEWEST_ROWS} rows, but one has {fewest}."
        )
    filled = {key: one for name in features for key, one in _without_missing(rows[name]).items()}
    X = pd.DataFrame(filled).reset_index(drop=True).assign(**{str(attribute): is_privileged})
    return Task(X, favourable, str(attribute), [*notes, note])


def _privileged_rows(column: pd.Series, privileged: Any) -> tuple[pd.Series, str]:
    """Mark the privileged rows, since AIF360's algorithms need two groups. Also return a note on them."""
    if privileged is None and is_continuous(column):
        above = pd.Series(as_numbers(column)) > np.median(as_numbers(column))
        return above, f"The rows above the median of {column.name!r} stand against the rest."
    chosen = column.value_counts().index[0] if privileged is None else privileged
    outcome = read_outcome(column, chosen, "privileged", [])
    note = f"{column.name!r} of {listed(outcome.positive)} stands against {listed(outcome.negative)}."
    return pd.Series(outcome.codes == YES), note


def _without_missing(column: pd.Series) -> dict[str, Any]:
    """Return the columns that replace one. A missing number becomes the median and an indicator column.

    Text becomes codes, in which missing is a category and the rarest categories share one.
    """
    name = str(column.name)
    if is_numeric(column):
        filled, missing = fill_with_median(column)
        return {name: filled, f"{name} is missing": missing} if missing.any() else {name: filled}
    codes = pd.Series(joint_codes(column))
    common = codes.value_counts().index[: MAX_CATEGORIES - 1]
    return {name: codes.where(codes.isin(common), -1).astype("category")}


def dataset_task(dataset: BinaryLabelDataset, attribute: str | None) -> Task:
    """Read a user's data set. Its privileged values of ``attribute`` stand against all the others."""
    names = list(dataset.protected_attribute_names)
    attribute = names[0] if attribute is None and len(names) == 1 else attribute
    if attribute is None or attribute not in names:
        raise ValueError(f"attribute must be one of the protected attributes {names}; got {attribute!r}.")
    column = names.index(attribute)
    values = dataset.protected_attributes[:, column]
    privileged = np.isin(values, dataset.privileged_protected_attributes[column])
    if privileged.all() or not privileged.any():
        raise ValueError(f"attribute {attribute!r} needs both privileged and unprivileged rows.")
    features = pd.DataFrame(dataset.features, columns=dataset.feature_names).assign(**{attribute: privileged})
    favourable = pd.Series(dataset.labels.ravel() == dataset.favorable_label)
    return Task(features, favourable, attribute, [], dataset.instance_weights)
