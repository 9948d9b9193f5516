"""Penalties, fair networks and private representations. This needs the ``torch`` extra."""

import hgr_plugins._torch  # first, because its error says how to install torch
from hgr_plugins.neural._closed_form import regress
from hgr_plugins.neural._critics import CRITIC_RATE, GroupHeads, SoftHGRCritic
from hgr_plugins.neural._estimators import NeuralFairClassifier, NeuralFairRegressor
from hgr_plugins.neural._group_dro import GroupDRO
from hgr_plugins.neural._penalties import HGRPenalty, Penalty, make_penalty
from hgr_plugins.neural._privacy import InformationBottleneck, PrivacyFunnel
from hgr_plugins.neural._soft_hgr import conditional_soft_hgr, soft_hgr, unchecked_soft_hgr

__all__ = [
    "HGRPenalty",
    "InformationBottleneck",
    "NeuralFairClassifier",
    "NeuralFairRegressor",
    "Penalty",
    "PrivacyFunnel",
    "soft_hgr",
]
