"""Fair regression on Communities and Crime: HGR against chi-squared, on all rows and from a few."""

import argparse
import sys
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from hgr_plugins.core import mutual_information
from hgr_plugins.datasets import load_communities
from hgr_plugins.neural import NeuralFairRegressor

NETWORK: dict[str, Any] = {"hidden_layer_sizes": (50,), "batch_size": 200, "epochs": 40, "lr": 0.001}
STRENGTHS = {"independence": (0.3, 0.7, 1.3, 2, 3, 5, 10), "separation": (0.3, 1, 3, 6, 12)}
LEVELS = (0.020, 0.022, 0.025, 0.028, 0.032)
PENALTIES = ("hgr", "chi2")


def one_fold(X: pd.DataFrame, y: pd.Series, d: pd.Series, split: Any, seed: int) -> list[Any]:
    train, test = split

    def score(model: NeuralFairRegressor, task: str) -> dict[str, Any]:
        predicted = model.predict(X.iloc[test])
        given = y.iloc[test] if task == "separation" else None
        return {
            "task": task,
            "penalty": model.penalty,
            "strength": model.strength,
            "mse": np.mean((predicted - y.iloc[test]) ** 2),
            "information": mutual_information(predicted, d.iloc[test], given=given),
        }

    def rows(which: Any) -> tuple[Any, Any, Any]:
        return X.iloc[which], y.iloc[which], d.iloc[which]

    plain = NeuralFairRegressor(strength=0, random_state=seed, **NETWORK).fit(*rows(train))
    random = np.random.default_rng(seed)
    draws = [random.choice(train, size, replace=False) for size in (10, 10, 50)]
    results = []
    for penalty in PENALTIES:
        for criterion, strengths in STRENGTHS.items():
            results.append(score(plain.set_params(penalty=penalty, strength=0), criterion))
            for strength in strengths:
                model = NeuralFairRegressor(
                    criterion=criterion, penalty=penalty, strength=strength, random_state=seed, **NETWORK
                )
                results.append(score(model.fit(*rows(train)), criterion))
        for few in draws:
            plain.set_params(strength=10, epochs=10)
            for lr in (0.03, 0.1, 0.2):  # the length of the steps, not the strength, moves this frontier
                adapted = plain.adapt(*rows(few), steps=5, lr=lr)
                results.append(score(adapted, f"{len(few)} rows alone") | {"strength": lr})
            for strength in (0.3, 1, 3):
                adapted = plain.set_params(strength=strength).adapt(*rows(few), training_data=rows(train)[:2])
                results.append(score(adapted, f"{len(few)} rows, inferred"))
    print(f"fold {seed} done", file=sys.stderr)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    X, y = load_communities(parser.parse_args().data_dir)
    d = X.pop("racepctblack")
    folds = enumerate(KFold(5, shuffle=True, random_state=0).split(X))
    runs = pd.DataFrame([row for seed, split in folds for row in one_fold(X, y, d, split, seed)])
    points = runs.groupby(["task", "penalty", "strength"]).agg(
        mse=("mse", "mean"), information=("information", "mean"), error=("information", "sem")
    )
    print(points.reset_index().to_markdown(index=False, floatfmt=".4f"), end="\n\n")
    at_equal_error = {
        key: np.interp(LEVELS, curve["mse"], curve["information"], left=np.nan, right=np.nan)
        for key, curve in points.sort_values("mse").groupby(["task", "penalty"])
    }
    print(pd.DataFrame(at_equal_error, index=LEVELS).T.to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    main()
