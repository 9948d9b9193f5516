"""Fair classifiers, their metrics and their plots."""

from hgr_plugins.fairness._classifier import FairClassifier
from hgr_plugins.fairness._discrete import DiscreteFairClassifier
from hgr_plugins.fairness._metrics import (
    discrimination,
    equal_opportunity_difference,
    fairness_gap,
    fairness_gap_interval,
    fairness_hgr,
)
from hgr_plugins.fairness._plots import CorrelationFunctionsDisplay, FrontierDisplay
from hgr_plugins.fairness._sample import FairnessWarning

__all__ = [
    "CorrelationFunctionsDisplay",
    "DiscreteFairClassifier",
    "FairClassifier",
    "FairnessWarning",
    "FrontierDisplay",
    "discrimination",
    "equal_opportunity_difference",
    "fairness_gap",
    "fairness_gap_interval",
    "fairness_hgr",
]
