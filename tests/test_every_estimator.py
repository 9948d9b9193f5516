"""What must hold for every public estimator, whatever form its rows come in."""

import copy
import datetime
import io
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from hgr_plugins import FairClassifier

pl, pa = (pytest.importorskip(name, reason="needs the dev extra") for name in ("polars", "pyarrow"))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"estimator": GaussianNB(var_smoothing=0.01), "n_folds": 3}
LINEAR = {"estimator": LogisticRegression()}
REACHABLE = {"max_gap": 0.2}  # for one model of 90 rows; the groups' rates differ by a third
TINY = {"epochs": 3, "lr": 0.05, "hidden_layer_sizes": (4,)}


class Case(NamedTuple):
    path: str
    settings: dict
    method: str = "predict_proba"
    attribute: str | None = "sensitive_features"
    mixed: bool = True  # whether X may hold text and missing values
    times: bool = True  # whether such an X may also hold times
    variant: str = ""  # tells apart two cases of one class

    def new(self):
        module, _, name = self.path.rpartition(".")
        if "hidden_layer_sizes" in self.settings or name == "HGRNetwork":
            pytest.importorskip("torch", reason="needs the torch extra")
        if name == "HGRNetwork":
            return import_module(module).HGRNetwork(CASES["NeuralFairClassifier"].new())
        return getattr(import_module(module), name)(**self.settings)

    def fit(self, X, y, d):
        return self.new().fit(X, y, **{self.attribute: d} if self.attribute else {})

    def result(self, X, y, d):
        return getattr(self.fit(X, y, d), self.method)(X)


CASES = {
    case.path.rpartition(".")[2] + case.variant: case
    for case in [
        Case("hgr_plugins.FairClassifier", QUICK),
        Case("hgr_plugins.fairness.FairRegressor", {"n_folds": 1}, "predict"),
        Case("hgr_plugins.fairness.FairReduction", LINEAR | REACHABLE, mixed=False),
        Case("hgr_plugins.fairness.FairReduction", REACHABLE, times=False, variant="-boosting"),
        Case("hgr_plugins.DiscreteFairClassifier", {}),
        Case("hgr_plugins.ModalDecomposition", {}, attribute=None, mixed=False),
        Case("hgr_plugins.MCWClassifier", {}, attribute=None, mixed=False),
        Case("hgr_plugins.fairness.SelectiveClassifier", {"estimator": FairClassifier(**QUICK), "cv": 2}),
        Case("hgr_plugins.fairness.ConceptEraser", {}, "transform", mixed=False),
        Case("hgr_plugins.shortcuts.ShortcutFreeClassifier", {}, attribute="cues", mixed=False),
        Case("hgr_plugins.neural.NeuralFairClassifier", TINY),
        Case("hgr_plugins.neural.NeuralFairRegressor", TINY, "predict"),
        Case("hgr_plugins.neural.PrivacyFunnel", TINY, "transform"),
        Case("hgr_plugins.neural.InformationBottleneck", TINY, "transform", None),
        Case("hgr_plugins.generalization.EIILClassifier", TINY, attribute="environments"),
        Case("hgr_plugins.outliers.HGROutlierDetector", TINY | {"n_clusters": 3}, "score_samples", None),
        Case("hgr_aif360.sklearn.HGRIndependence", QUICK | {"strength": 1}),  # the other solver
        Case("hgr_aif360.sklearn.HGRSeparation", QUICK),
        Case("hgr_aif360.sklearn.HGRSufficiency", QUICK | {"max_gap": 0.35}),  # 0.02 is out of reach
        Case("hgr_aif360.sklearn.HGRReduction", LINEAR | REACHABLE, mixed=False),
        Case("hgr_aif360.sklearn.HGRNetwork", {}),
    ]
}
every = pytest.mark.parametrize("name", CASES)
with_groups = pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.attribute])


def rows(mixed=False, times=True):
    """Return the columns of X as lists, the labels and three groups."""
    random = np.random.default_rng(1)
    d, a, b = random.integers(3, size=(3, 90))
    columns = {"a": (a + d % 2).tolist(), "b": (b / 2).tolist()}
    if mixed:
        columns["job"] = random.choice(np.array(["cook", "nurse", None]), 90).tolist()
        columns["children"] = [None if one == 2 else one for one in random.permutation(a).tolist()]
    if mixed and times:
        columns["day"] = [datetime.date(2020, 1, 1 + one) for one in random.permutation(b)]
    return columns, (a + d + random.normal(size=90) > 2) * 1, np.array(["x", "y", "z"])[d]


@cache
def fitted(name, mixed):
    """Return the case's model of ``rows``, fitted to pandas objects. No test may change it."""
    columns, y, d = rows(mixed, CASES[name].times)
    return CASES[name].fit(pd.DataFrame(columns), pd.Series(y), pd.Series(d))


@pytest.mark.parametrize("name", ["FairClassifier", "FairRegressor", "HGRSeparation", "HGRSufficiency"])
def test_the_bound_binds_on_these_rows(name):
    """Otherwise the other tests would not reach the solver."""
    model = fitted(name, True)
    assert model.gap_ < model.at(max_gap=1).gap_ - 0.05


@every
def test_any_librarys_table_gives_the_same_result(name):
    case = CASES[name]
    columns, y, d = rows(case.mixed, case.times)
    frame = pd.DataFrame(columns)
    expected = getattr(fitted(name, case.mixed), case.method)(frame)
    forms = [
        (pl.DataFrame(columns), pl.Series(y), pl.DataFrame({"d": d}).cast(pl.Categorical)),
        (pa.table(columns), pa.chunked_array([y]), pa.table({"d": d})),
        (
            pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
            pd.array(y, "int64[pyarrow]"),
            pl.Series(d),
        ),
        (frame.to_numpy(), y, d),
    ]
    for form in forms:
        assert_allclose(case.result(*form), expected, atol=1e-6)


@with_groups
def test_renaming_or_reordering_the_groups_changes_nothing(name):
    columns, y, d = rows()
    X, other, names = pd.DataFrame(columns), np.arange(90) % 2, [7, -2, 0]
    renamed = pd.Series(d).map(dict(zip("xyz", names, strict=True)))
    reordered = pd.DataFrame({"other": other == 0, "d": pd.Categorical(renamed, names[::-1])})
    expected = CASES[name].result(X, y, pd.DataFrame({"d": d, "other": other}))
    assert_array_equal(CASES[name].result(X, y, reordered), expected)


@pytest.fixture
def switching():
    """Change threads often, so that a race shows."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@every
def test_nothing_is_changed_and_threads_agree(name, switching):
    case = CASES[name]
    columns, y, d = rows(case.mixed, case.times)
    X = pd.DataFrame(columns, index=np.arange(90)[::-1])
    before = copy.deepcopy((X, y, d))
    model = case.fit(X, y, d)
    state, call = pickle.dumps(model), getattr(model, case.method)
    parts = [X[start : start + 10] for start in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(call, parts))
    assert_array_equal(together, [call(part) for part in parts])
    assert pickle.dumps(model) == state
    pd.testing.assert_frame_equal(X, before[0])
    np.testing.assert_equal((y, d), before[1:])


@every
def test_an_array_at_prediction_gets_the_same_answer(name):
    X, call = pd.DataFrame(rows()[0]), getattr(fitted(name, False), CASES[name].method)
    assert_allclose(call(X.to_numpy()), call(X))


@every
def test_an_index_in_another_order_is_refused(name):
    case, (columns, y, d) = CASES[name], rows()
    X, backwards = pd.DataFrame(columns), np.arange(90)[::-1]
    if name != "ConceptEraser":  # which reads no y
        with pytest.raises(ValueError, match=r"^y has the index labels of X in another order.*y\.loc"):
            case.fit(X, pd.Series(y, backwards), d)
    if case.attribute:
        with pytest.raises(ValueError, match=f"^{case.attribute} has the index labels of X"):
            case.fit(X, y, pd.Series(d, backwards))


@every
def test_a_shuffled_table_with_its_own_columns_draws_no_warning_about_them(name, recwarn):
    case, (columns, y, d) = CASES[name], rows()
    table = pd.DataFrame(columns | {"y": y, "d": d}).sample(frac=1, random_state=0)
    case.fit(table[list(columns)], table["y"], table["d"])
    assert not [
        one for one in recwarn if any(word in str(one.message) for word in ("index", "column", "spell"))
    ]


@with_groups
def test_spellings_of_one_group_make_no_difference(name):
    columns, y, _ = rows()
    clean, typed = (
        CASES[name].result(pd.DataFrame(columns), y, d * 18)
        for d in (list("FFFMM"), ["F", "f", "F ", "M", " m"])
    )
    assert_array_equal(typed, clean)


# FairReduction's plain model gets X as it is given.
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].mixed and "Reduction" not in name])
def test_spellings_in_x_make_no_difference(name):
    case = CASES[name]
    columns, y, d = rows(True, case.times)
    X = pd.DataFrame(columns)
    typed = X.assign(job=X["job"].mask(np.arange(90) % 7 == 0, X["job"].str.upper() + " "))
    call = getattr(fitted(name, True), case.method)
    assert_array_equal(call(typed), call(X))
    assert_array_equal(case.result(typed, y, d), call(X))


def marked_rows(case):
    """Return 301 rows, and what no saved model may hold: pairs of a row's values, and each rare text."""
    random = np.random.default_rng(0)
    d, x = random.integers(2, size=301), random.normal(size=(301, 120 if "Outlier" in case.path else 3))
    X = pd.DataFrame(x + d[:, None]).add_prefix("x")
    marks = [row[:2].astype(kind).tobytes() for row in X.to_numpy() for kind in (np.float32, np.float64)]
    if case.mixed and "Outlier" not in case.path:
        towns = np.where(np.arange(301) % 50, "London", [f"hamlet{row}" for row in range(301)])
        X = X.assign(email=[f"person{row}@example.org" for row in range(301)], town=pd.Categorical(towns))
    return X, (x[:, 0] + random.normal(size=301) > 0) * 1, d, [*marks, b"hamlet", b"@example.org"]


def arrays_in(model):
    found = []

    class Collector(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, np.ndarray) or type(value).__name__ == "Tensor":
                found.append(np.asarray(value.detach()) if hasattr(value, "detach") else value)
            return NotImplemented

    Collector(io.BytesIO()).dump(model)
    return found


# ModalDecomposition is a table of counts.
@pytest.mark.parametrize("name", [name for name in CASES if name != "ModalDecomposition"])
def test_a_saved_model_holds_no_row(name):
    X, y, d, marks = marked_rows(case := CASES[name])
    if name == "FairRegressor":
        case = case._replace(settings={"n_folds": 2})  # so that every row is held out
    model = case.new().set_params(prot_attr=d).fit(X, y) if "aif360" in case.path else case.fit(X, y, d)
    saved = pickle.dumps(model)
    assert not [mark for mark in marks if mark in saved]
    by_row = [one for one in arrays_in(model) if len(X) in one.shape]
    # DiscreteFairClassifier is a table of its predictions, by a hash of each distinct row.
    assert not by_row or (name == "DiscreteFairClassifier" and [one.dtype for one in by_row] == [np.uint64])
    assert_array_equal(getattr(pickle.loads(saved), case.method)(X), getattr(model, case.method)(X))
    if "keep_rows" in model.get_params(deep=False):
        kept = pickle.loads(pickle.dumps(copy.deepcopy(model).set_params(keep_rows=True)))
        assert len([one for one in arrays_in(kept) if len(X) in one.shape]) > len(by_row)


def test_an_outlier_detector_without_classes_holds_no_row():
    X, *_ = marked_rows(case := CASES["HGROutlierDetector"])
    model = case.new().set_params(n_clusters=50).fit(X)
    neighbours = model._scorer.of_neighbours
    rows = neighbours._directions(model._encoder(X)).numpy()
    stored = np.vstack([one for one in arrays_in(model) if one.shape[1:] == (120,)])
    assert (rows @ (stored / np.linalg.norm(stored, axis=1, keepdims=True)).T).max() < 0.9


@every
def test_tensors_on_a_gpu(name, gpu):
    case, (columns, y, d) = CASES[name], rows()
    arrays = pd.DataFrame(columns).to_numpy(), y, pd.factorize(d)[0]
    X, y, d = (import_module("torch").tensor(one).to(gpu) for one in arrays)
    if name == "SelectiveClassifier":
        X = arrays[0]  # its estimator gets X as it is
    model = case.fit(X, y, d)
    assert_allclose(getattr(model, case.method)(X), case.result(*arrays), atol=1e-6)
    if hasattr(model, "score"):
        assert model.score(X, y) == model.score(*arrays[:2])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "epochs" in case.settings])
def test_fits_in_threads_have_generators_of_their_own(name, switching):
    case, (columns, y, d) = CASES[name], rows()
    X, torch = pd.DataFrame(columns), import_module("torch") if case.new() else None
    expected = case.result(X, y, d)
    with ThreadPoolExecutor(2) as pool:
        fits = [pool.submit(case.result, X, y, d) for _ in range(2)]
        while not all(fit.done() for fit in fits):
            torch.rand(1000)
    assert_array_equal([fit.result() for fit in fits], [expected] * 2)
