"""Selective classification: deciding only the rows on which a classifier is confident."""

from hgr_plugins._stored import former_names

__getattr__ = former_names(__name__)  # pickles name this as the module of its classes
