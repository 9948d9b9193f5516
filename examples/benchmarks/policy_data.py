"""Tables for the benchmarks of policies and of regression. The favourable class is always 1."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from hgr_plugins.datasets import data_directory, load_adult, load_communities, load_compas
from hgr_plugins.fairness import default_learner

TABLES = ("Adult", "ACSIncome", "HMDA")
MOST_TRAINING_ROWS, MOST_TEST_ROWS = 35_000, 50_000


class Rows(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    d: np.ndarray

    def take(self, rows: Any) -> "Rows":
        return Rows(self.X.iloc[rows], self.y[rows], self.d[rows])

    def split(self, seed: int) -> tuple["Rows", "Rows"]:
        """Return training and test rows: 70% and 30%, or samples where the table is large."""
        order = np.random.default_rng(seed).permutation(len(self.y))
        cut = min(round(0.7 * len(order)), MOST_TRAINING_ROWS)
        return self.take(order[:cut]), self.take(order[cut : cut + MOST_TEST_ROWS])


@cache
def table(name: str) -> Rows:
    """Read Adult or ACSIncome by sex, or HMDA by whether the applicant is Black, where that is filed.

    For regression: ACSIncome's weekly hours, and Communities by whether over the median share is Black.
    """
    if name == "Adult":
        X, y = load_adult()
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        y, d = y == ">50K", X.pop("sex") == "Male"
    elif name == "ACSIncome":
        X = pd.read_csv(data_directory() / "acs_income.csv.gz").loc[:, "PINCP":"AGEP"]
        y, d = X.pop("PINCP"), X.pop("SEX") == 1
    elif name == "ACS hours":
        X = table("ACSIncome").X
        return Rows(X.drop(columns="WKHP"), X["WKHP"].to_numpy(float), table("ACSIncome").d)
    elif name == "COMPAS":
        X, y = load_compas()
        X, y, d = pd.get_dummies(X.drop(columns="race"), dtype=float), y == 0, X["race"] == "Caucasian"
    elif name == "Communities":
        X, y = load_communities()
        share = X.pop("racepctblack")
        return Rows(X, y.to_numpy(), (share > share.median()).to_numpy(int))
    else:
        X = pd.read_csv(data_directory() / "hmda.csv.gz").dropna(subset="black")
        X, y, d = X.loc[:, "term_360":"debt_to_income_ratio_std"], X["high_priced"] == 0, X["black"]
    return Rows(X, y.to_numpy(int), d.to_numpy(int))


def learner(rows: Rows) -> Any:
    """Return the default learner, for a peer."""
    return default_learner(len(rows.y)).set_params(random_state=0)


def oxonfair(rows: Rows, of_class: Any = None, of_group: Any = None) -> Any:
    """Fit OxonFair's models on 70% of the rows, and leave it the rest to choose thresholds on."""
    from oxonfair import DataDict, FairPredictor

    cut = round(0.7 * len(rows.y))
    train, (X, y, d) = rows.take(slice(cut)), rows.take(slice(cut, None))
    of_class = learner(train).fit(train.X, train.y) if of_class is None else of_class
    of_group = (learner(train) if of_group is None else clone(of_group)).fit(train.X, train.d)
    return FairPredictor(of_class, DataDict(y, X, d), inferred_groups=of_group)


def timed(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    """Return a call's result and its CPU seconds."""
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def show(rows: Any, digits: int = 3) -> None:
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=f".{digits}f"), end="\n\n", flush=True)
