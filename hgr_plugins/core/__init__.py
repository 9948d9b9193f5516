"""Measures of dependence: the DTM and its modes, maximal correlation, and mutual information."""

from hgr_plugins.core._correlation import ConfidenceInterval, MaximalCorrelationResult, maximal_correlation
from hgr_plugins.core._counts import JointCounts
from hgr_plugins.core._dtm import (
    clip_to_probabilities,
    divergence_transfer_matrix,
    inverse_root,
    local_mutual_information,
    modal_scores,
    modes,
)
from hgr_plugins.core._information import mutual_information
from hgr_plugins.core._modal import ModalDecomposition

__all__ = [
    "JointCounts",
    "MaximalCorrelationResult",
    "ModalDecomposition",
    "divergence_transfer_matrix",
    "local_mutual_information",
    "maximal_correlation",
    "mutual_information",
]
