"""Upgrades of the pickles that hold torch modules. ``_checkpoints`` has those of ``state_dict`` files."""

import math
from copy import deepcopy
from typing import Any

from hgr_plugins._stored._checkpoints import PROBE_HEADS, predictor_code
from hgr_plugins._stored._format import add, new_attributes, rename, upgrades
from hgr_plugins.fairness import read_criterion
from hgr_plugins.generalization._head import SolvedHead
from hgr_plugins.generalization._offset._probe import Probe
from hgr_plugins.generalization._offset._validation import NETWORK_ALONE
from hgr_plugins.outliers._loss import _ClusterCritic

new_attributes("MIBoundLearner", version=1, heads="trained")
new_attributes("Scorer", version=1, of_neighbours=None)


@upgrades("Stateful", version=1)
def _stateful_1(module: Any) -> None:
    for name in module._buffers.keys() & module._saved:  # counters were buffers
        setattr(module, name, int(module._buffers.pop(name)))


@upgrades("Penalty", version=1)
def _penalty_1(penalty: Any) -> None:
    if penalty._critic and "layout" in (critic := vars(penalty._critic)):
        layout = critic.pop("layout")
        critic["kinds"] = {name: one for name, one in penalty._kinds.items() if isinstance(one, list)}
        critic.update(criterion=read_criterion(penalty.criterion), widths=layout[0] if layout else [])


@upgrades("ClusterLoss", version=1)
def _cluster_loss_1(loss: Any) -> None:
    if not isinstance(loss._critic, _ClusterCritic):
        loss._critic = _ClusterCritic(*loss._critic or ())


@upgrades("Reservoir", version=2)
def _reservoir_2(sample: Any) -> None:
    rename(
        vars(sample), audit="validation", audit_keys="validation_keys", most_audited="most_validation_rows"
    )
    rename(vars(sample), view="extractor")
    add(sample, most_validation_rows=math.inf, most_batches=math.inf)


@upgrades("Probe", "Shortcut", version=2)
def _extractor_2(module: Any) -> None:
    rename(module._modules, view="extractor")


@upgrades("Probe", version=2)
def _probe_2(probe: Any) -> None:
    buffers = {name: probe._buffers.pop(name) for name in ("head", "reader", "bar")}
    for name, buffer in PROBE_HEADS.items():
        probe.add_module(name, head := SolvedHead())
        head.weights = buffers[buffer]
    rename(vars(probe), n_sources="n_originals", next_look="next_search")
    add(probe, predicts=True, has_style=False, interim_predictor=None)


@upgrades("EIILClassifier", version=2)
def _eiil_classifier_2(model: Any) -> None:
    rename(vars(model), environments_="_environments")


@upgrades("OffsetLearner", version=2)
def _offset_learner_2(learner: Any) -> None:
    state = vars(learner)
    rename(state, _audit_rows="_validation_rows", _since_audit="_since_validation")
    rename(learner._modules, audited="validated")
    state.pop("probe", None)  # a learner without one had None there
    if not hasattr(learner, "probe"):
        extractor, sizes = learner.shortcut.extractor, (learner.n_classes, learner.n_domains)
        learner.probe = Probe(extractor, *sizes, predicts=False).to(learner.prior)
    learner.register_buffer("blend", learner.prior.new_tensor(NETWORK_ALONE))
    learner.predictor_code = predictor_code(learner.phase_code, vars(learner.probe).pop("leads", False))
    add(learner, _has_critic=True, _search_draws=0, _first_weights=deepcopy(learner.validated.state_dict()))
    learner._fine_tunes = not learner._has_critic
