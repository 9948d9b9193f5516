"""Learners for domain generalisation, on any featuriser and device. They need the ``torch`` extra."""

import hgr_plugins._torch  # first, because its error says how to install torch
from hgr_plugins.generalization._eiil import EIILLearner
from hgr_plugins.generalization._environments import infer_environments
from hgr_plugins.generalization._learner import BaseLearner, Learner, Minibatches
from hgr_plugins.generalization._mcw import MCWLearner
from hgr_plugins.generalization._offset import OffsetLearner, ShortcutReport
from hgr_plugins.generalization._penalised import MIBoundLearner, SeparationLearner, SoftHGRLearner
from hgr_plugins.generalization._pipeline import EIILClassifier

__all__ = [
    "EIILClassifier",
    "EIILLearner",
    "MCWLearner",
    "MIBoundLearner",
    "OffsetLearner",
    "SeparationLearner",
    "SoftHGRLearner",
    "infer_environments",
]
