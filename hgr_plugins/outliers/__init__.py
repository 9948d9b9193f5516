"""Outlier detection by the maximal correlation between features and clusters. This needs torch."""

import hgr_plugins._torch  # first, because its error says how to install torch
from hgr_plugins.outliers._detector import HGROutlierDetector
from hgr_plugins.outliers._loss import ClusterLoss
from hgr_plugins.outliers._report import false_alarm_report

__all__ = ["ClusterLoss", "HGROutlierDetector", "false_alarm_report"]
