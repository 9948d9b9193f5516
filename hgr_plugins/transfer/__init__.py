"""Maximal correlation weighting (MCW): transfer from frozen source models with a few labelled rows."""

from hgr_plugins.transfer._classifier import MCWClassifier
from hgr_plugins.transfer._plots import SourceRankingDisplay
from hgr_plugins.transfer._sources import checked_features

__all__ = ["MCWClassifier", "SourceRankingDisplay"]
