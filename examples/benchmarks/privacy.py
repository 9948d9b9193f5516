"""PrivacyFunnel with each penalty, judged by gradient boosting on held-out rows."""

import argparse
import sys
from typing import Any

import pandas as pd
from sklearn.model_selection import train_test_split

from hgr_plugins.datasets import load_adult, load_compas
from hgr_plugins.neural import InformationBottleneck, PrivacyFunnel

# Each penalty has its own scale, so each gets three strengths that span its own trade-off.
STRENGTHS = {"hgr": (1, 10, 40), "chi2": (1, 10, 40), "mmd": (10, 100, 400), "laftr": (0.5, 2, 8)}


def tables(data_dir: str | None) -> dict[str, tuple[pd.DataFrame, pd.Series, pd.Series]]:
    adult, income = load_adult(data_dir)
    compas, offence = load_compas(data_dir)
    two = compas["race"].isin(["African-American", "Caucasian"])
    return {
        "Adult": (adult.drop(columns="sex"), income, adult["sex"]),
        "COMPAS": (compas[two].drop(columns="race"), offence[two], compas["race"][two]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--plot", help="a file for I(Y; U) against I(D; U), as in the thesis's Figure 5-9")
    options = parser.parse_args()
    models: list[tuple[str, Any]] = [
        ("none", PrivacyFunnel(strength=0)),
        *((name, PrivacyFunnel(penalty=name, strength=s)) for name in STRENGTHS for s in STRENGTHS[name]),
        ("hgr, keep X", PrivacyFunnel(keep="X")),
        ("bottleneck", InformationBottleneck()),
    ]
    rows = []
    for table, columns in tables(options.data_dir).items():
        for seed in options.seeds:
            X, X_test, y, y_test, d, d_test = train_test_split(*columns, test_size=0.3, random_state=seed)
            majority = y_test.value_counts(normalize=True).max()
            for name, model in models:
                model.set_params(random_state=seed).fit(*((X, y) if name == "bottleneck" else (X, y, d)))
                scores = model.audit(X_test, y_test, sensitive_features=d_test).to_dict()
                rows.append(
                    {"table": table, "penalty": name, "strength": model.strength, "majority": majority}
                    | scores
                )
                print(rows[-1], file=sys.stderr)
    points = pd.DataFrame(rows).groupby(["table", "penalty", "strength"], sort=False).mean().reset_index()
    print(points.to_markdown(index=False, floatfmt=".3f"))
    if options.plot:
        import matplotlib.pyplot as plt

        figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
        for ax, (table, part) in zip(axes, points.groupby("table"), strict=True):
            for name, curve in part.groupby("penalty", sort=False):
                ax.plot(curve["information_d"], curve["information_y"], "o-", label=name)
            ax.set(title=table, xlabel="I(D; U), nats", ylabel="I(Y; U), nats")
        axes[0].legend()
        figure.savefig(options.plot)


if __name__ == "__main__":
    main()
