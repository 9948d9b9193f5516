"""Readers for the benchmark tables. Adult is bundled; nothing is ever downloaded."""

from hgr_plugins.datasets._tables import (
    data_directory,
    load_acs_income,
    load_adult,
    load_communities,
    load_compas,
    load_german,
    load_hmda,
)

__all__ = [
    "data_directory",
    "load_acs_income",
    "load_adult",
    "load_communities",
    "load_compas",
    "load_german",
    "load_hmda",
]

# Those with two classes, by the names that the leaderboard gives them.
BENCHMARKS = {
    "adult": load_adult,
    "compas": load_compas,
    "german": load_german,
    "acs_income": load_acs_income,
    "hmda": load_hmda,
}
