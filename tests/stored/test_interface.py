"""Pickle finds every class and public function under the name that each format version gave it."""

import pickle
from pathlib import Path

import pytest

import interface

RELEASED = {path for file in Path(__file__).parent.glob("v*/paths.txt") for path in file.read_text().split()}
# No object that a user could store held one of these.
NEVER_STORED = {
    "hgr_plugins._moved:_StandIn",
    "hgr_plugins.fairness._metrics:_Rows",
    "hgr_plugins.fairness._selective:_Decisions",
    "hgr_plugins.generalization._offset:_Phase",
    "hgr_plugins.generalization._offset._learner:_Phase",
    "hgr_plugins.neural._base:BaseNetwork",
    "hgr_plugins.neural._data:Rows",
    "hgr_plugins.neural._privacy:_Encoder",
    "hgr_plugins.neural._variables:Variable",
    "hgr_plugins.outliers._scores:Seen",
}
# Nor anything from these modules: the audit's report and the leaderboard's results are plain tables.
NEVER_STORED |= {
    path
    for path in RELEASED
    if path.startswith(("hgr_plugins.audit._", "hgr_cli._"))
    and not path.endswith((":audit", ":AuditReport", ":main", ":leaderboard", ":read_table"))
}


@pytest.mark.parametrize("package", interface.PACKAGES)
def test_pickle_finds_every_class_and_public_function(needs_host, package):
    needs_host(package)
    for path in sorted(RELEASED):
        if path.startswith(package) and path not in NEVER_STORED:
            module, name = path.split(":")
            assert callable(pickle.loads(f"c{module}\n{name}\n.".encode())), path
