"""Remove an attribute from embeddings."""

from hgr_plugins.fairness._eraser._estimator import ConceptEraser

__all__ = ["ConceptEraser"]
