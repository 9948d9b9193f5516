"""Who is flagged on Adult as an AIF360 data set. Every row is an inlier, and 5% of them may be flagged."""

import pandas as pd
from aif360.datasets import BinaryLabelDataset
from sklearn.ensemble import IsolationForest

from hgr_plugins.datasets import load_adult
from hgr_plugins.outliers import HGROutlierDetector, false_alarm_report


def main() -> None:
    X, y = load_adult()
    attributes = {"sex": X["sex"] == "Male", "race": X["race"] == "White"}
    table = pd.get_dummies(X.assign(**attributes, rich=y == ">50K"), prefix_sep="=")
    data = BinaryLabelDataset(df=table, label_names=["rich"], protected_attribute_names=list(attributes))
    train, test = data.split([0.7], shuffle=True, seed=0)
    groups = pd.DataFrame(test.protected_attributes, columns=["male", "white"]).astype(bool)
    for detector in (HGROutlierDetector(), IsolationForest(contamination=0.05, random_state=0)):
        detector.fit(train.features, train.labels.ravel())
        report = false_alarm_report(detector, test.features, sensitive_features=groups)
        print(detector, report.reset_index().to_markdown(index=False, floatfmt=".3f"), sep="\n")


if __name__ == "__main__":
    main()
