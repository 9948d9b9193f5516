"""Maximal correlation weighting (MCW): transfer from frozen source models with a few labelled rows."""

from hgr_plugins.transfer._classifier import MCWClassifier
from hgr_plugins.transfer._domains import cell_numbers, domain_head, looks_like_counts, unit_roots
from hgr_plugins.transfer._plots import SourceRankingDisplay
from hgr_plugins.transfer._sources import checked_features
from hgr_plugins.transfer._statistics import MAX_SIDE, Summary

__all__ = ["MCWClassifier", "SourceRankingDisplay"]
