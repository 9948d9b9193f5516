"""Fair classifiers and a regressor, their metrics and their plots."""

from hgr_plugins.fairness._classifier import FairClassifier, out_of_fold_probabilities
from hgr_plugins.fairness._discrete import DiscreteFairClassifier
from hgr_plugins.fairness._environments._exact import as_logits, exact_environments, scale_derivatives
from hgr_plugins.fairness._environments._groups import GroupPredictor
from hgr_plugins.fairness._eraser._estimator import ConceptEraser
from hgr_plugins.fairness._metrics._constant_model import constant_errors, warn_if_no_better
from hgr_plugins.fairness._metrics._gaps import (
    discrimination,
    equal_opportunity_difference,
    fairness_distance,
    fairness_gap,
    fairness_gap_interval,
    fairness_hgr,
    fairness_ratio,
)
from hgr_plugins.fairness._metrics._plots import CorrelationFunctionsDisplay, FrontierDisplay
from hgr_plugins.fairness._metrics._rates import (
    difference_limits,
    effective_rows,
    normal_limits,
    rate_limits,
    rate_variance,
    table_hgr,
)
from hgr_plugins.fairness._metrics._representation import audit_representation
from hgr_plugins.fairness._policy._criteria import (
    CRITERIA,
    EQUAL_OPPORTUNITY,
    INDEPENDENCE,
    SEPARATION,
    SUFFICIENCY,
    Criterion,
    read_criterion,
)
from hgr_plugins.fairness._policy._policy import POLICY_SETTINGS
from hgr_plugins.fairness._posteriors._frozen import FrozenClasses, class_scores
from hgr_plugins.fairness._posteriors._inspection import constrained_widths, parts_of, states_tradeoff
from hgr_plugins.fairness._posteriors._learners import default_learner, seeded_clone
from hgr_plugins.fairness._reduction._estimator import FairReduction, fit_out_of_fold
from hgr_plugins.fairness._reduction._learner import as_given
from hgr_plugins.fairness._regressor import FairRegressor
from hgr_plugins.fairness._selective._classifier import SelectiveClassifier
from hgr_plugins.fairness._selective._curves import confidence, coverage_curves, margins, selective_areas
from hgr_plugins.fairness._selective._plots import CoverageDisplay, MarginDisplay

__all__ = [
    "ConceptEraser",
    "CorrelationFunctionsDisplay",
    "CoverageDisplay",
    "DiscreteFairClassifier",
    "FairClassifier",
    "FairReduction",
    "FairRegressor",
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
