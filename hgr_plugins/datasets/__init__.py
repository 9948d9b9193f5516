"""Readers for the benchmark tables. Adult is bundled; nothing is ever downloaded."""

from hgr_plugins.datasets._tables import (
    data_directory,
    load_adult,
    load_communities,
    load_compas,
    load_german,
)

__all__ = ["data_directory", "load_adult", "load_communities", "load_compas", "load_german"]
