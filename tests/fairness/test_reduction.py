"""One ordinary model: the bound on new rows, the model's independence of this package, and the refusals."""

import pickle
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from hgr_plugins.datasets import load_adult, load_hmda
from hgr_plugins.exceptions import UnreachableBoundError
from hgr_plugins.fairness import FairReduction, fairness_gap

from sampling import ERROR

LINEAR = LogisticRegression()


def people(n_rows, seed=0, n_groups=2, cut=0.8, proxy=1.5, effect=1.5):
    """The class follows skill and the group. Each group but the first has a noisy proxy."""
    random = np.random.default_rng(seed)
    d = random.integers(n_groups, size=n_rows)
    X = pd.DataFrame(random.normal(size=(n_rows, n_groups)) + proxy * np.eye(n_groups)[d]).add_prefix("proxy")
    X["proxy0"] = random.normal(size=n_rows)
    X = X.rename(columns={"proxy0": "skill"})
    return (
        X,
        (1.5 * X["skill"] + effect * d / (n_groups - 1) + random.normal(size=n_rows) > cut).to_numpy(int),
        d,
    )


@cache
def adult():
    X, y = load_adult()
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")).sample(frac=1, random_state=0)
    parts = X.drop(columns="sex"), (y[X.index] == ">50K").astype(int), X["sex"]
    return [part[:30_000] for part in parts], [part[30_000:] for part in parts]


@cache
def boosted():
    """LightGBM on Adult, monotone in three columns."""
    lightgbm = pytest.importorskip("lightgbm", reason="needs the dev extra")
    signs = [int(name in ("education-num", "capital-gain", "hours-per-week")) for name in adult()[0][0]]
    learner = lightgbm.LGBMClassifier(monotone_constraints=signs, verbose=-1, n_jobs=1)
    return FairReduction(learner, max_gap=0.02).fit(*adult()[0])


@pytest.mark.parametrize("n_groups", [2, 4])
@pytest.mark.parametrize("criterion", ["independence", "separation", "equal_opportunity"])
def test_the_bound_holds_on_new_rows(criterion, n_groups):
    X, y, d = people(20_000, n_groups=n_groups, proxy=3, effect=2.5)
    model = FairReduction(LINEAR, criterion=criterion, max_gap=0.03).fit(X, y, d)
    new, truth, groups = people(200_000, 1, n_groups, proxy=3, effect=2.5)
    plain, fair = (
        fairness_gap(truth, one.predict(new), sensitive_features=groups, criterion=criterion)
        for one in (LogisticRegression().fit(X, y), model)
    )
    error = 0.007 if (criterion, n_groups) == ("independence", 2) else 0.014  # of a difference, on these rows
    assert fair < 0.03 + 2 * error < plain - 0.02 and abs(model.gap_ - fair) < 2.5 * error
    assert balanced_accuracy_score(truth, model.predict(new)) > 0.7


def test_a_small_table_is_not_overcorrected():
    lightgbm = pytest.importorskip("lightgbm", reason="needs the dev extra")
    training, (new, _, sex) = adult()
    model, leads = FairReduction(lightgbm.LGBMClassifier(verbose=-1, n_jobs=1), max_gap=0.02), []
    for start in range(0, 4000, 1000):
        selected = model.fit(*(part[start : start + 1000] for part in training)).predict(new)
        leads.append(selected[sex == "Male"].mean() - selected[sex == "Female"].mean())
    assert abs(np.mean(leads)) < 0.02 + 2 * 0.024 / np.sqrt(
        4
    )  # 0.024 is the standard error of one table's gap


def test_a_shallow_trees_own_gap_is_within_the_bound(recwarn):
    """Its gap jumps from fit to fit, so that of the folds says little about the final tree's."""
    (X, y, d), (new, truth, groups) = adult()
    X, new = (one.apply(lambda c: c.cat.codes if c.dtype == "category" else c) for one in (X, new))
    model, gaps = FairReduction(DecisionTreeClassifier(max_depth=7), max_gap=0.03), []
    for seed in range(6):
        rows = np.random.default_rng(seed).permutation(len(X))[:25_000]
        with suppress(UnreachableBoundError):
            decisions = model.fit(X.iloc[rows], y.iloc[rows], d.iloc[rows]).predict(new)
            gaps.append(demographic_parity_difference(truth, decisions, sensitive_features=groups))
    assert len(gaps) >= 4 and np.mean(gaps) < 0.03 + 2 * 0.009  # the standard error on the validation rows
    assert any("its own gap is counted on the other 8," in str(one.message) for one in recwarn)


def test_it_is_as_accurate_as_exponentiated_gradient_at_the_same_gap():
    (X, y, d), (new, truth, groups) = people(20_000), people(200_000, 1)
    peer = ExponentiatedGradient(LINEAR, DemographicParity(difference_bound=0.025)).fit(
        X, y, sensitive_features=d
    )
    theirs = peer.predict(new, random_state=0)
    gap = demographic_parity_difference(truth, theirs, sensitive_features=groups)
    ours = FairReduction(LINEAR, max_gap=0.05).fit(X, y, d).predict(new)
    assert demographic_parity_difference(truth, ours, sensitive_features=groups) < gap + 0.005
    assert (ours == truth).mean() > (theirs == truth).mean() - 0.003


def test_a_ratio_and_a_confidence():
    (X, y, d), (new, truth, groups) = people(20_000), people(200_000, 1)
    ratio = FairReduction(LINEAR, min_ratio=0.9).fit(X, y, d).predict(new)
    assert demographic_parity_ratio(truth, ratio, sensitive_features=groups) == pytest.approx(0.91, abs=0.025)
    sure = FairReduction(LINEAR, max_gap=0.04, confidence=0.99).fit(X, y, d)
    assert (
        sure.gap_ < 0.025
        and demographic_parity_difference(truth, sure.predict(new), sensitive_features=groups) < 0.04
    )


def test_a_rare_outcome_gets_a_useful_model_within_four_fifths():
    (X, y, d), (new, truth, groups) = people(30_000, cut=4.5), people(200_000, 1, cut=4.5)
    scores = {}
    for costs in (None, "equal", "balanced"):
        decided = FairReduction(LINEAR, costs=costs).fit(X, y, d).predict(new)
        scores[costs] = balanced_accuracy_score(truth, decided) - 0.5
        assert demographic_parity_ratio(truth, decided, sensitive_features=groups) > 0.72
    assert scores["equal"] < 2 / 3 * scores["balanced"] < scores[None] < scores["balanced"]


@pytest.mark.parametrize(
    "learner",
    [LINEAR, LogisticRegression(class_weight={0: 1, 1: 5}), FixedThresholdClassifier(LINEAR, threshold=0.2)],
    ids=["plain", "class weights", "threshold"],
)
def test_a_learner_keeps_its_own_tradeoff(learner):
    X, y, d = people(8000)
    own = pickle.loads(pickle.dumps(learner)).fit(X, y).predict(X)
    assert_array_equal(FairReduction(learner, max_gap=1).fit(X, y, d).predict(X), own)
    fair = FairReduction(learner, max_gap=0.03).fit(X, y, d)
    assert fair.gap_ <= 0.03 and fair.predict(X).mean() == pytest.approx(own.mean(), abs=0.04)


@pytest.mark.parametrize(
    "learner",
    [
        make_pipeline(StandardScaler(), LINEAR),
        LinearSVC(),
        VotingClassifier([("a", LINEAR), ("b", HistGradientBoostingClassifier(max_iter=10))], voting="soft"),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_any_learner_that_takes_weights(learner):
    X, y, d = people(6000)
    model = FairReduction(learner, max_gap=0.04).fit(X, np.array(["no", "yes"])[y], d)
    assert type(model.estimator_) is type(learner) and model.gap_ <= 0.04
    assert_array_equal(model.predict(X), model.estimator_.predict(X))
    assert fairness_gap(y, model.predict(X) == "yes", sensitive_features=d) < 0.06


def test_sparse_rows_give_the_dense_result():
    X, y, d = people(4000)
    dense, thin = (FairReduction(LINEAR).fit(one, y, d) for one in (X.to_numpy(), sparse.csr_array(X)))
    assert_allclose(dense.estimator_.coef_, thin.estimator_.coef_, atol=1e-3)


def test_several_attributes_and_a_tiny_group():
    X, y, d = people(12_000, n_groups=4)
    attributes = pd.DataFrame({"a": np.where(np.arange(len(d)) < 15, "rare", d // 2), "b": d % 2})
    model = FairReduction(LINEAR, max_gap=0.04).fit(X, y, attributes)
    large = model.rates_[model.rates_["rows"] > 1000]
    assert np.ptp(large["selection_rate"]) == pytest.approx(model.gap_) and model.gap_ <= 0.04
    assert len(large) == 4 and model.rates_["bound"].max() > 0.2 and model.score(X, y) > 0.75


@pytest.mark.parametrize("settings", [{"criterion": "separation"}, {"min_ratio": 0.8}, {}], ids=str)
def test_a_small_group_that_lacks_a_class(settings):
    X, y, d = people(6000)
    d = np.where((y == 0) & (np.arange(6000) < 30), 2, d)
    model = FairReduction(LINEAR, **settings).fit(X, y, d)
    assert np.isfinite(model.weights_["weight"]).all() and model.score(X, y) > 0.76


def test_the_gap_is_counted_out_of_fold_with_each_subject_in_one_fold():
    X, y, d = people(1500)
    rows = np.arange(1500).repeat(4)
    visits = X.iloc[rows] + np.random.default_rng(1).normal(scale=1e-3, size=(6000, 2))
    model = FairReduction(HistGradientBoostingClassifier(max_iter=30, learning_rate=0.5), max_gap=0.1)
    decided = model.fit_predict(visits, y[rows], d[rows], subjects=rows)
    assert demographic_parity_difference(y[rows], decided, sensitive_features=d[rows]) == pytest.approx(
        model.gap_
    )
    new, truth, _ = people(20_000, 1)
    assert (decided == y[rows]).mean() < model.score(new, truth) + 0.02 < model.score(visits, y[rows])


def test_weights_count_in_the_gap():
    X, y, d = people(10_000)
    weights = np.where((d == 0) & (X["skill"] < 0), 3.0, 1.0) * (np.arange(len(y)) % 50 > 0)
    decided = FairReduction(LINEAR, max_gap=0.03).fit_predict(X, y, d, weights)
    assert fairness_gap(y, decided, sensitive_features=d, sample_weight=weights) <= 0.03
    assert fairness_gap(y, decided, sensitive_features=d) > 0.1


def test_the_default_learner_takes_a_raw_table_and_stores_no_rare_text():
    X, y = (part[:8000] for part in load_adult())
    X = X.assign(email=[f"p{row}@example.org" for row in range(8000)], race=["only mine", *X["race"][1:]])
    model = FairReduction().fit(X, y, X["sex"])
    assert model.dropped_columns_ == {"sex": "attribute", "email": "identifier"} and model.score(X, y) > 0.83
    assert_array_equal(model.estimator_.predict(X.assign(sex="Male", email="")), model.predict(X))
    assert not any(text in pickle.dumps(model) for text in (b"example.org", b"only mine"))


def test_dropped_columns_are_ignored_or_refused():
    X, y, d = people(4000)
    wide = X.assign(row=np.arange(4000), group=d)
    model = FairReduction(LINEAR).fit(wide, y, d)
    assert set(model.dropped_columns_) == {"row", "group"} and not model.estimator_.coef_[0, 2:].any()
    encoder = make_column_transformer((OneHotEncoder(), ["group"]), remainder="passthrough")
    with pytest.raises(ValueError, match="'group': 'attribute'.*take them out of X"):
        FairReduction(make_pipeline(encoder, LINEAR)).fit(wide, y, d)


def test_a_model_that_reads_an_alternating_attribute_is_refused():
    X, y, _ = people(3000)
    X["sex"] = ["F", "M"] * 1500
    encoder = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")
    with pytest.raises(ValueError, match="take them out of X"):
        FairReduction(make_pipeline(encoder, LINEAR), max_gap=0.2).fit(X, y, X["sex"])


def test_weights_are_never_dropped_for_a_fit_parameter():
    X, y, d = people(2000)
    search = GridSearchCV(FixedThresholdClassifier(LINEAR), {"threshold": [0.5]}, cv=GroupKFold(2))
    with pytest.raises(ValueError, match="weights together with the fit parameter 'groups'"):
        FairReduction(search).fit(X, y, d, groups=np.arange(2000) % 10)


def test_the_weights_by_themselves_give_the_same_model():
    X, y, d = people(6000)
    age = 20 + 30 * d + np.random.default_rng(0).uniform(0, 30, 6000)
    attributes = pd.DataFrame({"age": age, "town": np.array(["North", "South"])[np.arange(6000) % 2]})
    model = FairReduction(LINEAR, max_gap=0.1, n_bins=3).fit(X, y, attributes)
    labels, weights = model.reweigh(
        y, attributes[["town", "age"]].assign(town=attributes["town"].str.lower())
    )
    assert_allclose(LogisticRegression().fit(X, labels, weights).coef_, model.estimator_.coef_)
    assert list(model.weights_) == ["age", "town", "class", "label", "weight"] and len(model.weights_) == 12
    with pytest.raises(ValueError, match="6000 row.*did not see.*'East'"):
        model.reweigh(y, attributes.assign(town="East"))


def test_a_large_table_is_searched_on_a_sample():
    sizes = []

    class Counting(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            sizes.append(len(y))
            return super().fit(X, y, sample_weight)

    X, y, d = people(400_000)
    model = FairReduction(Counting()).fit(X, y, np.r_[2, d[1:]])  # the sample misses that group
    assert sizes[-1] == 400_000 and max(sizes[:-1]) < 52_000 and sum(sizes) < 2 * 400_000
    assert fairness_gap(y, model.predict(X), sensitive_features=d) == pytest.approx(0.018, abs=0.008)


def test_lightgbm_on_two_dask_workers_meets_the_bound_with_weights_from_a_sample():
    lightgbm, distributed = (
        pytest.importorskip(name, reason="needs the dev extra") for name in ("lightgbm", "distributed")
    )
    import dask.array as da

    X, y, d = people(60_000)
    settings = {"n_estimators": 30, "num_leaves": 8, "verbose": -1}
    found = FairReduction(lightgbm.LGBMClassifier(**settings, n_jobs=1), max_gap=0.03).fit(
        X[:20_000], y[:20_000], d[:20_000]
    )
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**cluster) as client:
        rows, labels, groups = (da.from_array(one, chunks=15_000) for one in (X.to_numpy(), y, d))
        labels, weights = (
            da.map_blocks(lambda *part, at=at: found.reweigh(*part)[at], labels, groups, meta=np.zeros(0))
            for at in (0, 1)
        )
        model = lightgbm.DaskLGBMClassifier(**settings, client=client).fit(
            rows, labels, sample_weight=weights
        )
        local = model.to_local()
    new, truth, groups = people(100_000, 1)
    decided = local.predict(new.to_numpy())
    assert fairness_gap(truth, decided, sensitive_features=groups) < 0.045
    assert (decided == truth).mean() > found.score(new, truth) - 0.005


def test_on_adult_it_ranks_well_and_stays_monotone():
    model, (X, y, d) = boosted(), adult()[1]
    assert fairness_gap(y, model.predict(X), sensitive_features=d) < 0.032 and model.score(X, y) > 0.84
    scores = model.predict_proba(X)[:, 1]
    assert roc_auc_score(y, scores) > 0.9
    assert (
        model.predict_proba(X.assign(**{"hours-per-week": X["hours-per-week"] + 5}))[:, 1] >= scores
    ).all()


def test_a_rare_outcome_with_poor_features_never_flags_nearly_everybody(data_folder):
    """With costs that are almost balanced, the search can drift towards the other constant rule."""
    data_folder("hmda.csv.gz")
    X, y = load_hmda()
    known = X["black"].notna().to_numpy().nonzero()[0][::4]
    X, y, d = X.iloc[known, 11:], y.iloc[known], X["black"].iloc[known]
    model = FairReduction(LINEAR, criterion="separation", max_gap=0.03).fit(X, y, d)
    assert 0.002 < model.predict(X).mean() < 0.5 < balanced_accuracy_score(y, model.predict(X))


def test_logistic_regression_reaches_equalised_odds_on_adult():
    """The multipliers alone stall at a gap of .04 here, so the search must also move the threshold."""
    (X, y, d), (new, truth, groups) = adult()
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), list(X.select_dtypes("category"))),
        remainder=StandardScaler(),
    ).fit(X)
    model = FairReduction(LogisticRegression(max_iter=300), criterion="separation", max_gap=0.03)
    decided = model.fit(encoder.transform(X), y, d).predict(encoder.transform(new))
    assert (
        np.ptp(pd.Series(decided)[truth.to_numpy() == 0].groupby(groups.to_numpy()[truth == 0]).mean())
        < 0.036
    )
    assert (decided == truth).mean() > 0.835


def test_shap_explains_the_plain_model():
    shap, X = pytest.importorskip("shap", reason="needs the dev extra"), adult()[1][0][:200]
    explainer = shap.TreeExplainer(boosted().estimator_)
    margins = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_array_equal(margins > 0, boosted().predict(X))


def test_skops_and_onnx_export_the_plain_model():
    skops, skl2onnx, runtime = (
        pytest.importorskip(name, reason="needs the dev extra")
        for name in ("skops.io", "skl2onnx", "onnxruntime")
    )
    X, y, d = people(4000)
    X = X.to_numpy(np.float32)
    model = FairReduction(make_pipeline(StandardScaler(), LINEAR)).fit(X, y, d)
    assert_array_equal(skops.loads(skops.dumps(model.estimator_)).predict(X), model.predict(X))
    session = runtime.InferenceSession(skl2onnx.to_onnx(model.estimator_, X[:1]).SerializeToString())
    assert_array_equal(session.run(None, {"X": X})[0], model.predict(X))


def test_the_plain_model_loads_without_this_package(python, tmp_path):
    X, y = (part[:3000] for part in load_adult())
    model = FairReduction(max_gap=0.05).fit(X, y, X["sex"])
    (tmp_path / "model.pkl").write_bytes(pickle.dumps((model.estimator_, X)))
    code = """
import pickle, sys
sys.modules["hgr_plugins"] = None
model, X = pickle.load(open(sys.argv[1], "rb"))
print((model.predict(X) == ">50K").sum())
"""
    assert int(python(code, tmp_path / "model.pkl").stdout) == (model.predict(X) == ">50K").sum() > 0


class IgnoresWeights(DummyClassifier):
    def predict(self, X):
        return (np.asarray(X)[:, 1] > 0.7).astype(int)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"estimator": KNeighborsClassifier()}, "sample_weight"),
        ({"estimator": make_pipeline(StandardScaler(), KNeighborsClassifier())}, "sample_weight"),
        ({"estimator": FrozenEstimator(LogisticRegression().fit([[0, 0], [1, 1]], [0, 1]))}, "sample_weight"),
        ({"criterion": "sufficiency"}, "within each decision"),
        ({"estimator": IgnoresWeights()}, "No weights were found.*max_gap=0.02"),
        ({"estimator": LINEAR, "max_gap": 0.005, "confidence": 0.99}, "No weights were found"),
    ],
)
def test_what_it_cannot_do_is_refused_with_the_alternative(settings, cause):
    model = FairReduction(**settings)
    with pytest.raises(ValueError, match=f"(?s){cause}.*FairClassifier"):
        model.fit(*people(2000))
    assert not hasattr(model, "estimator_")


def test_more_classes_a_regressor_and_a_bound_met_only_by_a_constant_are_refused():
    X, y, d = people(4000)
    with pytest.raises(ValueError, match="3 classes.*FairClassifier"):
        FairReduction().fit(X, y + d, d)
    with pytest.raises(ValueError, match="must be an instance of a scikit-learn classifier"):
        FairReduction(LinearRegression()).fit(X, y, d)
    with pytest.raises(ValueError, match="No weights were found.*FairClassifier"):
        FairReduction(LINEAR, costs="equal").fit(X[["proxy1"]], (X["proxy1"] + d > 2) * 1, d)


@parametrize_with_checks(
    [FairReduction(LINEAR)],
    expected_failed_checks=lambda _: {"check_dtype_object": "a dict in X is a TypeError in other words"},
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_default_learner_takes_a_sparse_table_and_ignores_the_attribute_in_it(large, population):
    def with_attribute(rows, d):
        return sparse.csr_array(rows.X.assign(d=d).to_numpy())

    model = FairReduction(max_gap=0.05).fit(with_attribute(large, large.d), large.y, large.d)
    decided = model.predict(with_attribute(population, population.d))
    assert fairness_gap(population.y, decided, sensitive_features=population.d) < 0.05 + ERROR
    assert np.mean(decided == population.y) > 0.68
    assert_array_equal(decided, model.predict(with_attribute(population, 1 - population.d)))
