"""The thesis's Figures 5-1 and 5-2: AUC against J and DEO, on a few discrete columns of COMPAS and Adult.

J and DEO are those of deciding at random with each model's probability, as in Calmon et al. (2017).
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from aif360.algorithms.inprocessing import AdversarialDebiasing
from aif360.algorithms.preprocessing import OptimPreproc
from aif360.algorithms.preprocessing.optim_preproc_helpers import distortion_functions
from aif360.algorithms.preprocessing.optim_preproc_helpers.opt_tools import OptTools
from aif360.datasets import BinaryLabelDataset
from cvxpy import SolverError
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from hgr_plugins import DiscreteFairClassifier
from hgr_plugins.datasets import load_adult, load_compas
from hgr_plugins.fairness import discrimination, equal_opportunity_difference

Scorer = Callable[[pd.DataFrame, pd.Series], np.ndarray]


class Table(NamedTuple):
    """Columns and values are named as AIF360's distortion functions expect."""

    X: pd.DataFrame
    y: pd.Series
    d: pd.Series
    labels: dict[float, str]
    distortion: Callable[..., float]


def adult(data_dir: str | None) -> Table:
    X, y = load_adult(data_dir)
    years, decades = X["education-num"].clip(5, 13), X["age"].clip(upper=70) // 10 * 10
    columns = pd.DataFrame({"Age (decade)": decades, "Education Years": years}).astype(str)
    y, d = (y == ">50K").rename("Income Binary"), X["sex"] == "Male"
    return Table(columns, y * 1, d * 1, {0: "<=50K", 1: ">50K"}, distortion_functions.get_distortion_adult)


def compas(data_dir: str | None) -> Table:
    X, y = load_compas(data_dir)
    X = X[X["race"].isin(["Caucasian", "African-American"])]
    priors = pd.cut(X["priors_count"], [-1, 0, 3, np.inf], labels=["0", "1 to 3", "More than 3"])
    columns = X[["age_cat", "c_charge_degree"]].assign(priors_count=priors).astype(str)
    columns, d = columns.replace("25 - 45", "25 to 45"), X["race"] == "Caucasian"
    labels = {0.0: "No recid.", 1.0: "Did recid."}
    return Table(columns, y[X.index], d * 1, labels, distortion_functions.get_distortion_compas)


def as_dataset(X: pd.DataFrame, y: pd.Series, d: pd.Series, **options: Any) -> BinaryLabelDataset:
    table = pd.concat([pd.get_dummies(X, prefix_sep="="), d, y], axis=1)
    return BinaryLabelDataset(df=table, label_names=[y.name], protected_attribute_names=[d.name], **options)


def hgr(criterion: str, strength: float, train: Table) -> Scorer:
    model = DiscreteFairClassifier(criterion=criterion, strength=strength).fit(train.X, train.y, train.d)
    return lambda X, d: model.predict_proba(X)[:, 1]


def plain(learner: Any, train: Table, weights: Any = None) -> Scorer:
    model = make_pipeline(OneHotEncoder(sparse_output=False), learner())
    model.fit(train.X, train.y, **{f"{model.steps[-1][0]}__sample_weight": weights})
    return lambda X, d: model.predict_proba(X)[:, 1]


def optimised(epsilon: float, train: Table) -> Scorer:
    """Logistic regression after AIF360's ``OptimPreproc``, with the limits on distortion of its tutorial.

    Both steps read the attribute. Its ``transform`` fails on recent pandas, so the fitted mapping is
    applied here, in expectation.
    """
    limits = {"clist": [0.99, 1.99, 2.99], "dlist": [0.1, 0.05, 0]}
    data = as_dataset(*train[:3], metadata={"label_maps": [train.labels]})
    fitted = OptimPreproc(OptTools, {"distortion_fun": train.distortion, "epsilon": epsilon} | limits).fit(
        data
    )
    mapping = fitted.OpT.dfP.astype(float).clip(lower=0)
    rows = pd.concat([train.d, train.X, train.y.map(train.labels)], axis=1)
    counts = rows[mapping.index.names].value_counts().reindex(mapping.index, fill_value=0)
    flow, targets = mapping.mul(counts + 1e-9, axis=0), mapping.columns.to_frame(index=False)
    X, y = targets[train.X.columns], targets[train.y.name] == train.labels[1]
    by_group = flow.groupby(train.d.name).sum()
    inputs = pd.concat([X.assign(group=group) for group in by_group.index])
    mapped = train._replace(X=inputs, y=np.tile(y, 2))
    scores = plain(LogisticRegression, mapped, by_group.to_numpy().ravel())(inputs, train.d).reshape(2, -1)
    flow = flow.groupby([train.d.name, *X], observed=True).sum()
    expected = (flow * scores[flow.index.get_level_values(0).astype(int)]).sum(axis=1) / flow.sum(axis=1)
    return lambda X, d: expected[pd.MultiIndex.from_frame(pd.concat([d, X], axis=1))].to_numpy()


def adversarial(weight: float, train: Table) -> Scorer:
    import tensorflow.compat.v1 as tf

    levels = {name: pd.CategoricalDtype(column.unique()) for name, column in train.X.items()}

    def blind(X: pd.DataFrame, y: pd.Series, d: pd.Series) -> BinaryLabelDataset:
        data = as_dataset(X.astype(levels), y, d)
        data.features = data.features[:, :-1]
        return data

    with tf.Graph().as_default():
        groups = [{train.d.name: 0}], [{train.d.name: 1}]
        model = AdversarialDebiasing(*groups, "net", tf.Session(), seed=1, adversary_loss_weight=weight)
        model.fit(blind(*train[:3]))
    return lambda X, d: model.predict(blind(X, (0 * d).rename("unknown"), d)).scores.ravel()


METHODS: dict[tuple[str, float], Callable[[Table], Scorer]] = {
    ("Logistic regression", 0): partial(plain, LogisticRegression),
    ("Random forest", 0): partial(plain, partial(RandomForestClassifier, random_state=0)),
    **{("OptimPreproc", bound): partial(optimised, bound) for bound in (0.01, 0.02, 0.03, 0.04, 0.05)},
    ("AdversarialDebiasing", 0.1): partial(adversarial, 0.1),
    **{
        (f"HGR, {criterion}", strength): partial(hgr, criterion, strength)
        for criterion in ("independence", "separation")
        for strength in (0, 0.25, 0.5, 1, 2.5, 5, 10, 30)
    },
}


def measure(method: Callable[[Table], Scorer], table: Table, seed: int) -> dict[str, float]:
    X, X_test, y, y_test, d, d_test = train_test_split(*table[:3], test_size=0.2, random_state=seed)
    start = time.perf_counter()
    try:
        scorer = method(table._replace(X=X, y=y, d=d))
    except (RuntimeError, SolverError):  # OptimPreproc, under too tight a bound
        return {}
    seconds, scores = time.perf_counter() - start, scorer(X_test, d_test)
    # Each row counts once for each decision, by its probability.
    decisions = np.tile(y_test, 2), np.repeat([1, 0], len(scores))
    rows: dict[str, Any] = {
        "sensitive_features": np.tile(d_test, 2),
        "sample_weight": np.r_[scores, 1 - scores],
    }
    return {
        "AUC": roc_auc_score(y_test, scores),
        "J": discrimination(*decisions, **rows),
        "DEO": abs(equal_opportunity_difference(*decisions, **rows)),
        "seconds": seconds,
    }


def draw(results: pd.DataFrame, path: str) -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, (name, rows) in zip(figure.subplots(2, 2), results.groupby("data", sort=False), strict=True):
        for ax, gap, other in zip(axes, ("J", "DEO"), ("separation", "independence"), strict=True):
            for (method, points), marker in zip(rows.groupby("method", sort=False), "sD^voo", strict=True):
                if other not in method:
                    ax.plot(points[gap], points["AUC"], marker=marker, label=method.split(",")[0], alpha=0.8)
            ax.set(xlabel=gap, ylabel="AUC", title=name, xlim=(0, None))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--plot", metavar="FILE")
    options = parser.parse_args()
    tables = {"COMPAS": compas(options.data_dir), "Adult": adult(options.data_dir)}
    warnings.simplefilter("ignore")
    runs = pd.DataFrame(
        {"data": name, "method": method, "setting": setting} | measure(fit, table, seed)
        for name, table in tables.items()
        for (method, setting), fit in METHODS.items()
        for seed in range(options.seeds)
    )
    by_setting = runs.groupby(["data", "method", "setting"], sort=False)
    results = by_setting.agg(lambda splits: splits.mean(skipna=False)).reset_index()
    print(results.to_markdown(index=False, floatfmt=".3f"))
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()
