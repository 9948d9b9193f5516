"""Fair classifiers and a regressor, their metrics and their plots."""

from hgr_plugins.exceptions import FairnessWarning
from hgr_plugins.fairness._audit import audit_representation
from hgr_plugins.fairness._baseline import constant_errors, warn_if_no_better
from hgr_plugins.fairness._classifier import FairClassifier, out_of_fold_probabilities
from hgr_plugins.fairness._criteria import (
    CRITERIA,
    EQUAL_OPPORTUNITY,
    INDEPENDENCE,
    SEPARATION,
    SUFFICIENCY,
    Criterion,
    read_criterion,
)
from hgr_plugins.fairness._discrete import DiscreteFairClassifier
from hgr_plugins.fairness._environments import as_logits, exact_environments, scale_derivatives
from hgr_plugins.fairness._eraser import ConceptEraser
from hgr_plugins.fairness._frozen import FrozenClasses
from hgr_plugins.fairness._inferred import GroupPredictor
from hgr_plugins.fairness._inspection import constrained_widths
from hgr_plugins.fairness._learners import default_learner, seeded_clone
from hgr_plugins.fairness._metrics import (
    discrimination,
    equal_opportunity_difference,
    fairness_distance,
    fairness_gap,
    fairness_gap_interval,
    fairness_hgr,
    fairness_ratio,
)
from hgr_plugins.fairness._plots import CorrelationFunctionsDisplay, FrontierDisplay
from hgr_plugins.fairness._policy import BOUNDS, OPTIONS
from hgr_plugins.fairness._rates import (
    difference_limits,
    effective_rows,
    normal_limits,
    rate_limits,
    rate_variance,
    table_hgr,
)
from hgr_plugins.fairness._regressor import FairRegressor
from hgr_plugins.fairness._selective import (
    SelectiveClassifier,
    confidence,
    coverage_curves,
    margins,
    selective_areas,
)
from hgr_plugins.fairness._selective_plots import CoverageDisplay, MarginDisplay

__all__ = [
    "ConceptEraser",
    "CorrelationFunctionsDisplay",
    "CoverageDisplay",
    "DiscreteFairClassifier",
    "FairClassifier",
    "FairRegressor",
    "FairnessWarning",
    "FrontierDisplay",
    "MarginDisplay",
    "SelectiveClassifier",
    "audit_representation",
    "confidence",
    "coverage_curves",
    "discrimination",
    "equal_opportunity_difference",
    "fairness_distance",
    "fairness_gap",
    "fairness_gap_interval",
    "fairness_hgr",
    "fairness_ratio",
    "margins",
    "selective_areas",
]
