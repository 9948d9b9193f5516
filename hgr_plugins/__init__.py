"""HGR maximal correlation for machine learning. Importing this package loads no host."""

from hgr_plugins.core import ModalDecomposition, maximal_correlation
from hgr_plugins.exceptions import FairnessWarning
from hgr_plugins.fairness import DiscreteFairClassifier, FairClassifier
from hgr_plugins.transfer import MCWClassifier

__all__ = [
    "DiscreteFairClassifier",
    "FairClassifier",
    "FairnessWarning",
    "MCWClassifier",
    "ModalDecomposition",
    "maximal_correlation",
]
