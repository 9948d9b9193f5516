"""HGR in-processing algorithms for AIF360's classic API. ``hgr_aif360.sklearn`` has those for its other."""

from hgr_aif360._classic import HGREqualOpportunity, HGRIndependence, HGRSeparation, HGRSufficiency
from hgr_aif360._inferred import InferredGroups
from hgr_aif360._reduction import HGRReduction
from hgr_aif360._registration import attach, register

__all__ = [
    "HGREqualOpportunity",
    "HGRIndependence",
    "HGRReduction",
    "HGRSeparation",
    "HGRSufficiency",
    "InferredGroups",
    "register",
]
