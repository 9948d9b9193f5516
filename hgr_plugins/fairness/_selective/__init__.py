"""Selective classification: deciding only the rows on which a classifier is confident."""
