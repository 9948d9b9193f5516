"""Small programs in two halves: one makes ``model``, and the other uses it after it has been stored.

Each must keep its text, because the files that it wrote are never replaced.
"""

from functools import cache
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from aif360.datasets import BinaryLabelDataset, RegressionDataset
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn

PACKAGES = "core exceptions fairness shortcuts transfer neural generalization outliers".split()  # noqa: SIM905


class Program(NamedTuple):
    make: str
    use: str
    repeatable: bool = True  # whether ``make`` gives the same model on any processor


def batches(seed):
    """Two domains. Column 0 is the signal, and column 1 a cue that is reversed in the second."""
    generator = torch.Generator().manual_seed(seed)
    y = torch.randint(2, (128,), generator=generator)
    return [
        (torch.randn(128, 2, generator=generator) + y[:, None] * torch.tensor([1, s]), y) for s in (2, -2)
    ]


def layers():
    return nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4, affine=False), nn.Tanh()), nn.Linear(4, 2)


def trained(learner, steps, start=0):
    for seed in range(start, start + steps):
        learner.train().update(batches(seed))
    return learner.eval()


def logits(learner):
    return getattr(learner.eval(), "predict", learner)(batches(999)[0][0][:8]).detach()


def called(loss, times):
    """Call a penalty, or a loss of outliers, on a few batches. Return its values."""
    values = []
    for seed in range(times):
        (x, y), (other, _) = batches(seed)
        if hasattr(loss, "n_clusters"):
            values.append(loss(other, x, y.where(x[:, 0] < 2, -1)).item())
        else:
            values.append(loss(x, (other[:, 1] > -1).long(), y).item())
    return values


def algorithm(name, **changes):
    from domainbed import algorithms, hparams_registry

    small = {"mlp_width": 4, "mlp_depth": 2, "mlp_dropout": 0.0}
    hparams = hparams_registry.default_hparams(name, "Debug28") | small | changes
    return algorithms.get_algorithm_class(name)((2,), 2, 2, hparams)


def reloaded(module, state):
    module.load_state_dict(state)
    return module


@cache
def shared_names():
    random = np.random.default_rng(0)
    d, age = random.integers(2, size=120), random.uniform(20, 70, size=120)
    X = pd.DataFrame({"a": random.normal(size=120) + d, "b": random.normal(size=120) + age / 30})
    y = (X.a + random.normal(size=120) > 0.5).to_numpy() * 1
    table = X.assign(job=random.choice(["cook", "nurse", "clerk"], 120), b=X.b.where(np.arange(120) % 9 > 0))
    hot = pd.get_dummies(table.fillna(0), prefix_sep="=", dtype=float).assign(d=d, y=y)
    names = {"X": X, "y": y, "d": d, "age": age, "table": table, "words": np.array(["no", "yes"])[y]}
    wide = np.random.default_rng(1).normal(size=(120, 100)) + np.c_[y, 3 * d, np.zeros((120, 98))]
    names |= {
        "wide": wide,
        "ridge": Ridge(),
        "frozen": FrozenEstimator(LogisticRegression(C=0.05).fit(X, y)),
        "data": BinaryLabelDataset(df=hot, label_names=["y"], protected_attribute_names=["d"]),
        "amounts": RegressionDataset(X.assign(d=d), "b", ["d"], [[1]]),
        "groups": {"unprivileged_groups": [{"d": 0}], "privileged_groups": [{"d": 1}]},
        "small": {"hidden_layer_sizes": (4,), "epochs": 3},
        "sizes": {"n_classes": 2, "n_domains": 2},
        "linear": LogisticRegression(),
        "classic": import_module("hgr_aif360"),
        "modern": import_module("hgr_aif360.sklearn"),
    }
    for package in PACKAGES:
        module = import_module(f"hgr_plugins.{package}")
        names |= {name: getattr(module, name) for name in module.__all__}
    return names


def namespace():
    names = globals() | shared_names()
    torch.manual_seed(0)
    return names


# Later releases add columns to a frontier, at its end.
FRONTIER = (
    "np.r_[model.at(max_gap=0.2).predict_proba({0})[:, 1], model.frontier_.loc[:, :'hgr'].to_numpy().ravel()]"
)
OOD = "import_module('hgr_pytorch_ood')"
PROGRAMS = {
    "FairClassifier": Program(
        "FairClassifier(linear).fit(table, words, pd.DataFrame({'d': d, 'age': age}))",
        FRONTIER.format("table"),
    ),
    "FairClassifier-boosting": Program(
        "FairClassifier(criterion='separation').fit(table[:40], y[:40], d[:40])", FRONTIER.format("table")
    ),
    "FairClassifier-strength": Program(
        "FairClassifier(linear, criterion='sufficiency', strength=1).fit(X, y, d, age)", FRONTIER.format("X")
    ),
    "FairClassifier-unconstrained": Program("FairClassifier(linear).fit(X, y)", "model.predict_proba(X)"),
    "DiscreteFairClassifier": Program(
        "DiscreteFairClassifier().fit(table.round(), y, d)", "model.predict_proba(table.round())"
    ),
    "SelectiveClassifier": Program(
        "SelectiveClassifier(FairClassifier(linear)).fit(X, y, sensitive_features=d)",
        "model.decide(X).filled(2)",
    ),
    "ModalDecomposition": Program(
        "ModalDecomposition().fit(table.job, y)", "model.partial_fit(table.job, d).predict_proba(table.job)"
    ),
    "MCWClassifier": Program(
        "MCWClassifier(priors='observed').fit(X, y)", "model.partial_fit(X, d).predict_proba(X)"
    ),
    "MCWClassifier-thesis": Program(
        "MCWClassifier({'net': nn.Linear(2, 3)}, method='thesis', priors='observed').fit(X, words)",
        "model.predict_proba(X)",
    ),
    "NeuralFairClassifier": Program(
        "NeuralFairClassifier(criterion='separation', **small).fit(table, words, d, age)",
        "model.adapt(table[:50], words[:50], d[:50]).predict_proba(table)",
    ),
    "NeuralFairClassifier-critic": Program(
        "NeuralFairClassifier(nn.Linear(2, 2), penalty=HGRPenalty(critic='neural'), epochs=3).fit(X, y, d)",
        "np.r_[model.predict_proba(X), model.fit(X, y, d).predict_proba(X)]",
    ),
    "NeuralFairRegressor": Program("NeuralFairRegressor(**small).fit(X, X.b, age)", "model.predict(X)"),
    "PrivacyFunnel": Program("PrivacyFunnel(**small).fit(table, words, d)", "model.transform(table)"),
    "InformationBottleneck": Program("InformationBottleneck(**small).fit(X, age)", "model.transform(X)"),
    "EIILClassifier": Program("EIILClassifier(**small).fit(table, words)", "model.predict_proba(table)"),
    "HGROutlierDetector": Program(
        "HGROutlierDetector(n_clusters=3, strength=1, **small).fit(X, y, X + 5)", "model.decision_function(X)"
    ),
    "pytorch_ood.HGRDetector": Program(
        f"{OOD}.HGRDetector(nn.Linear(2, 3), n_clusters=3, strength=1, **small).fit(batches(0))",
        "model.predict(batches(1)[0][0])",
    ),
    "aif360.InferredGroups": Program(
        "classic.InferredGroups(estimator=linear).fit(data)", "model.transform(data).protected_attributes"
    ),
    "aif360.HGRIndependence-indicators": Program(
        "classic.HGRIndependence(**groups).fit(data.subset(range(40)))", "model.predict(data).scores"
    ),
    "aif360.HGRSeparation-regression": Program(
        "classic.HGRSeparation(**groups, estimator=NeuralFairRegressor(**small)).fit(amounts)",
        "model.predict(amounts).scores",
    ),
    "aif360.sklearn.HGRNetwork": Program(
        "modern.HGRNetwork(NeuralFairClassifier(**small), 'd').fit(X.assign(d=d), y)",
        "model.predict_proba(X.assign(d=d))",
    ),
    "results": Program(
        "[maximal_correlation(X.b, age, given=d), fairness_gap_interval(y, y, sensitive_features=d), "
        "selective_areas(coverage_curves(y, age / 100, sensitive_features=d)), JointCounts.from_data(y, d), "
        "maximal_correlation(X, y).confidence_interval(), FairnessWarning('text'), fairness_hgr]",
        "[*model[0], *model[1], *model[2], *model[3].table.data, *model[4], "
        "isinstance(model[5], FairnessWarning), "
        "model[6](y, X.a, sensitive_features=d, criterion='sufficiency')]",
    ),
}
for name in ("HGRIndependence", "HGRSeparation", "HGRSufficiency"):
    PROGRAMS[f"aif360.{name}"] = Program(
        f"classic.{name}(**groups, estimator=linear).fit(data)", "model.at(max_gap=0.2).predict(data).scores"
    )
    PROGRAMS[f"aif360.sklearn.{name}"] = Program(
        f"modern.{name}('d', estimator=linear).fit(table.assign(d=d), y)",
        FRONTIER.format("table.assign(d=d)"),
    )

# From format version 2.
POLICIES = (
    "np.concatenate([one.predict_proba({0})[:, 1] for one in (model, model.at(max_gap=0.1), "
    "model.at(min_ratio=0.7), model.at(costs=[[0, 1], [9, 0]]), model.at(criterion='separation'), "
    "model.at(criterion='sufficiency', max_gap=0.01))])"
)
SCORES = "np.r_[model.predict({0}), model.at(max_gap=0.13).predict({0}), model.frontier_.to_numpy().ravel()]"
PROGRAMS |= {
    "FairClassifier-small-groups": Program(
        "FairClassifier().fit(table, words, np.where(np.arange(120) < 4, 2, d))", POLICIES.format("table")
    ),
    "FairClassifier-rare-class": Program(
        "FairClassifier(linear).fit(table, (X.a > 1.5) * 1, d)", POLICIES.format("table")
    ),
    "FairClassifier-frozen": Program(
        "FairClassifier(frozen, adjustment_excludes='b').fit(X, y, d)", POLICIES.format("X")
    ),
    "FairClassifier-policy": Program(
        "FairClassifier(linear, min_ratio=0.8, costs=[[0, 1], [3, 0]], selection_rate=0.5).fit(X, words, d)",
        "np.r_[model.explain(X).adjustment, model.at(min_ratio=0.5).rates_.selection_rate, "
        "model.frontier_.loc[:, :'selection_rate'].to_numpy().ravel()]",
    ),
    "FairClassifier-group-probabilities": Program(
        "FairClassifier(linear).fit(X, y, group_probabilities=np.eye(2)[d] * 0.6 + 0.2)", FRONTIER.format("X")
    ),
    "FairClassifier-attribute-in-X": Program(
        "FairClassifier(linear).fit(table.assign(d=d, row=range(120)), y, d)",
        FRONTIER.format("table.assign(d=1 - d, row=range(120), job=table.job.str.upper())"),
    ),
    "FairClassifier-deployable": Program(
        "FairClassifier().fit(table, words, d).deployable()", "model.predict_proba(table)"
    ),
    "FairRegressor": Program("FairRegressor().fit(table, X.a + X.b, d)", SCORES.format("table")),
    "FairRegressor-small-groups": Program(
        "FairRegressor(ridge).fit(X, X.a + age / 20, np.where(np.arange(120) < 4, 2, d))", SCORES.format("X")
    ),
    "FairRegressor-risk": Program(
        "FairRegressor(linear).fit(X, words, d)", f"np.r_[{SCORES.format('X')}, model.score(X, words)]"
    ),
    "FairRegressor-deployable": Program(
        "FairRegressor().fit(table, X.a + X.b, d).deployable()", "model.predict(table)"
    ),
    "ConceptEraser": Program(
        "ConceptEraser().fit(wide[:, :5], sensitive_features=d)", "model.transform(wide[:, :5])"
    ),
    "ShortcutFreeClassifier": Program(
        "ShortcutFreeClassifier().fit(wide[:, :5], words, cues=d)",
        "np.c_[model.predict_proba(wide[:, :5]), model.shortcut_.cues, model.shortcut_.scores]",
    ),
    "find_shortcut": Program(
        "find_shortcut(wide[:, :5], y, domains=d)", "np.r_[model.pvalue, model.score_rows(wide[:, :5])[:, 0]]"
    ),
    "HGROutlierDetector-unlabelled": Program(
        "HGROutlierDetector(n_clusters=3, **small).fit(wide)", "model.decision_function(wide + 0.5)"
    ),
    "aif360.HGREqualOpportunity": Program(
        "classic.HGREqualOpportunity(**groups).fit(data)", "model.at(max_gap=0.2).predict(data).scores"
    ),
    "aif360.HGRIndependence-deployable": Program(
        "classic.HGRIndependence(**groups).fit(data).deployable()", "model.predict(data).scores"
    ),
    "aif360.sklearn.HGREqualOpportunity": Program(
        "modern.HGREqualOpportunity(d).fit(table, y)", FRONTIER.format("table")
    ),
    "aif360.sklearn.FairRegressor": Program(
        "modern.FairRegressor('d').fit(table.assign(d=d), X.a + X.b)", SCORES.format("table.assign(d=d)")
    ),
    "aif360.sklearn.HGRIndependence-deployable": Program(
        "modern.HGRIndependence(d).fit(table, y).deployable()", "model.predict_proba(table)"
    ),
}

# A module is stored whole, when it must train on as if it had not been, and as its ``state_dict()``.
LOSSES = {
    "HGRPenalty": "HGRPenalty('sufficiency')",
    "HGRPenalty-neural": "HGRPenalty('separation', critic='neural')",
    "Penalty-laftr": "Penalty('laftr')",
    "Penalty-mi_bound": "Penalty('mi_bound', 'sufficiency')",
    "Penalty-chi2": "Penalty('chi2', 'sufficiency')",
    "Penalty-mmd": "Penalty('mmd', 'separation')",
    "ClusterLoss": "ClusterLoss(3, recluster_rows=200)",
    "pytorch_ood.HGRLoss": f"{OOD}.HGRLoss(3, outlier_term='thesis', recluster_rows=200)",
}
for name, new in LOSSES.items():
    used = f"[loss := {new}, called(loss, 3)][0]"
    PROGRAMS[name] = Program(used, "called(model, 3)")
    PROGRAMS[f"{name}.state"] = Program(f"{used}.state_dict()", f"called(reloaded({new}, model), 3)", False)
LEARNERS = {
    "OffsetLearner": "OffsetLearner(*layers(), input_shape=(2,), search_rows=2000, **sizes)",
    "OffsetLearner-searching": "OffsetLearner(*layers(), input_shape=(2,), search_rows=10**4, **sizes)",
    "SoftHGRLearner": "SoftHGRLearner(*layers(), n_features=4, **sizes)",
    "MIBoundLearner": "MIBoundLearner(*layers(), n_features=4, heads='trained', **sizes)",
    "EIILLearner": "EIILLearner(*layers(), reference_steps=5, **sizes)",
    "EIILLearner-group_dro": "EIILLearner(*layers(), reference_steps=5, learner='group_dro', **sizes)",
    "EIILLearner-hgr": "EIILLearner(*layers(), reference_steps=5, learner='hgr', **sizes)",
    "domainbed.HGRSufficiency": "algorithm('HGRSufficiency', hgr_search_rows=2000)",
    "domainbed.HGRSufficiency-soft_hgr": "algorithm('HGRSufficiency', hgr_objective='soft_hgr')",
    "domainbed.MISufficiency": "algorithm('MISufficiency')",
    "domainbed.EIIL": "algorithm('EIIL', eiil_reference_steps=5)",
}
for name, new in LEARNERS.items():
    searches = "search_rows" in new
    averaged = "model.averaged" if "searching" in name else "model"
    use = f"torch.cat([logits({averaged}), (trained(model, 4, 12), logits({averaged}))[1]])"
    PROGRAMS[name] = Program(f"trained({new}, 12)", use, "searching" in name or not searches)
    restored = f"reloaded({new}, model)" + ".averaged" * ("searching" in name)
    PROGRAMS[f"{name}.state"] = Program(f"trained({new}, 12).state_dict()", f"logits({restored})", False)
