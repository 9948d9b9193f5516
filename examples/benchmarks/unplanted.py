"""Shortcuts that nobody planted: ``ShortcutFreeClassifier`` beside ERM, JTT and EIIL on the same features.

ERM is logistic regression with a cross-validated ridge. JTT repeats it with more weight on the rows that it
gets wrong out of fold. EIIL is ``EIILClassifier``. No group labels exist to tune those two by, so each is
given the best of three settings **on the test rows**. Ours has its defaults. ERM and ours are also
scored with classes that count equally, which suits the worst group.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from image_data import packed_images
from image_networks import backbone_features
from real_shortcuts import RIDGES
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict
from text_data import reviews, toxic_posts

from hgr_plugins.generalization import EIILClassifier
from hgr_plugins.shortcuts import ShortcutFreeClassifier, worst_group_accuracy

JTT_WEIGHTS = (2, 5, 20)
EIIL_LEARNERS = ({"strength": 1}, {"strength": 10}, {"learner": "group_dro"})


class Task(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    train: np.ndarray
    test: np.ndarray
    groups: np.ndarray  # the score is the worst one's accuracy
    known: dict[str, np.ndarray]


def bar(random: np.random.Generator) -> Iterator[Task]:
    """Actions in their usual places, and a test set in unusual ones. A seed drops a fifth of the first."""
    images, file = packed_images("bar224")
    X = backbone_features("resnet18", 224, np.array([image.resize((224, 224)) for image in images]))
    y, test = pd.factorize(file["label"])[0], file["split"] == "test"
    yield Task("BAR", X, y, ~test & (random.random(len(y)) < 0.8), test, 0 * y, {})


def hatexplain(random: np.random.Generator) -> Iterator[Task]:
    """Toxic or not. The cue is whether a post is about a race, a religion or an orientation."""
    X, y, cue = toxic_posts()
    train = random.permutation(len(y)) < 3200
    yield Task("HateXplain", X, y, train, ~train, 2 * y + cue, {"cues": cue})


def amazon(random: np.random.Generator) -> Iterator[Task]:
    """Sentiment in a fifth kind of product, from four fifths of 1,000 reviews of each of the other four."""
    X, y, domains = reviews()
    for name in np.unique(domains):
        train = (domains != name) & (random.random(len(y)) < 0.8)
        yield Task(f"Amazon, {name}", X, y, train, domains == name, 0 * y, {"domains": domains})


def compare(task: Task, seed: int) -> dict[str, Any]:
    turn = PCA().fit(task.X[task.train])  # changes no linear fit, and speeds up all
    Z, y = turn.transform(task.X) / np.sqrt(turn.explained_variance_.sum()), task.y[task.train]

    def score(model: Any, X: np.ndarray, **given: np.ndarray) -> float:
        decisions = model.fit(X[task.train], y, **given).predict(X[task.test])
        return worst_group_accuracy(task.y[task.test], decisions, groups=task.groups[task.test])

    erm = GridSearchCV(LogisticRegression(max_iter=300), {"C": 1 / RIDGES[:7]}, scoring="neg_log_loss")
    row: dict[str, Any] = {"case": task.name, "ERM": score(erm, Z)}
    row["ERM, equal priors"] = score(clone(erm).set_params(estimator__class_weight="balanced"), Z)
    wrong = cross_val_predict(erm.best_estimator_, Z[task.train], y) != y
    weights = [np.where(wrong, weight, 1) for weight in JTT_WEIGHTS]
    row["JTT"] = max(score(erm.best_estimator_, Z, sample_weight=one / one.mean()) for one in weights)
    row["EIIL"] = max(score(EIILClassifier(random_state=seed, **one), task.X) for one in EIIL_LEARNERS)
    for name, given in ({"guess": None} | task.known).items():
        model = ShortcutFreeClassifier(guess=given is None)
        known = {} if given is None else {name: given[task.train]}
        row[name] = score(model, task.X, **known)
        row[f"{name}: removed"] = model.shortcut_.status in ("found", "guessed", "given")
        row[f"{name}, equal priors"] = score(model.set_params(priors="equal"), task.X, **known)
    return row


def main() -> None:
    sets: dict[str, Callable[..., Iterator[Task]]] = {one.__name__: one for one in (bar, hatexplain, amazon)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=sets)
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    flags = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # of guesses, which are meant
    tasks = ((task, seed) for seed in flags.seeds for task in sets[flags.data](np.random.default_rng(seed)))
    cases = pd.DataFrame(compare(*one) for one in tasks).groupby("case")
    print(
        cases.mean().round(3).to_markdown(), cases.sem().round(3).to_markdown(), sep="\n\nStandard errors\n"
    )


if __name__ == "__main__":
    main()
