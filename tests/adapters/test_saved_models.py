import joblib
from aif360.datasets import BinaryLabelDataset
from numpy.testing import assert_array_equal

import hgr_aif360.sklearn

RELOAD = """
import sys, joblib
classic, data, modern, X = joblib.load(sys.argv[1])
scores = classic.predict(data).scores, modern.predict_proba(X), modern.at(max_gap=0.2).predict_proba(X)
joblib.dump(scores, sys.argv[2])
"""


def test_both_apis_load_in_a_new_process(small, python, tmp_path):
    X = small.X.assign(sex=small.d)
    data = BinaryLabelDataset(df=X.assign(y=small.y), label_names=["y"], protected_attribute_names=["sex"])
    classic = hgr_aif360.HGRSeparation([{"sex": 0}], [{"sex": 1}]).fit(data)
    modern = hgr_aif360.sklearn.HGRSeparation("sex").fit(X, small.y)
    joblib.dump((classic, data, modern, X), tmp_path / "models")
    python(RELOAD, tmp_path / "models", tmp_path / "scores")
    loaded = joblib.load(tmp_path / "scores")
    assert_array_equal(loaded[0], classic.predict(data).scores)
    assert_array_equal(loaded[1], modern.predict_proba(X))
    assert_array_equal(loaded[2], modern.at(max_gap=0.2).predict_proba(X))
