"""Every name, argument and flag of format version 1 is still offered."""

import json
import pickle
from pathlib import Path

import pytest

import interface

RELEASED = json.loads((Path(__file__).parent / "v1/interface.json").read_text())
# No object that a user could store held one of these.
NEVER_STORED = {
    "hgr_plugins.fairness._metrics:_Rows",
    "hgr_plugins.fairness._selective:_Decisions",
    "hgr_plugins.generalization._offset:_Phase",
    "hgr_plugins.neural._base:BaseNetwork",
    "hgr_plugins.neural._data:Rows",
    "hgr_plugins.neural._privacy:_Encoder",
    "hgr_plugins.neural._variables:Variable",
}


def breaks(old, new):
    """List the calls that the old parameters allowed and the new ones do not, or mean otherwise."""
    now = {name: (position, kind, default) for position, (name, kind, default) in enumerate(new)}
    found = []
    for position, (name, kind, default) in enumerate(old):
        if name not in now:
            found.append(f"{name} is gone")
        elif kind != "KEYWORD_ONLY" and now[name][:2] != (position, kind):
            found.append(f"{name} has moved")
        elif default is not None and now[name][2] != default:
            found.append(f"{name} has another default")
    added = [one for one in new if one[0] not in {name for name, _, _ in old}]
    return found + [
        f"{name} is required" for name, kind, default in added if not default and "VAR" not in kind
    ]


@pytest.mark.parametrize(
    "new, expected",
    [
        (lambda a, b=1, d=3, *, c=2: None, []),
        (lambda a, b=1: None, ["c is gone"]),
        (lambda a, *, b=1, c=2: None, ["b has moved"]),
        (lambda a, b=0, *, c=2: None, ["b has another default"]),
        (lambda a, b=1, *, c=2, d: None, ["d is required"]),
    ],
)
def test_the_comparison_sees_each_kind_of_break(new, expected):
    assert breaks(interface.parameters(lambda a, b=1, *, c=2: None), interface.parameters(new)) == expected


@pytest.mark.parametrize("module", [module for module in interface.PUBLIC if module in RELEASED])
def test_names_and_signatures(needs_host, module):
    needs_host(module)
    today = interface.names(module)
    assert not RELEASED[module].keys() - today.keys()
    found = {name: breaks(old or [], today[name] or []) for name, old in RELEASED[module].items()}
    assert not {name: problems for name, problems in found.items() if problems}


def test_flags():
    today = interface.flags()
    for flag, (default, count, choices) in RELEASED["flags"].items():
        assert today[flag][:2] == [default, count], flag
        assert set(choices) <= set(today[flag][2]), flag


def test_hyperparameters_and_their_draws(needs_host):
    needs_host("domainbed")
    today = interface.hyperparameters()
    for draw, values in RELEASED["hyperparameters"].items():
        assert {name: today[draw][name] for name in values} == pytest.approx(values), draw


@pytest.mark.parametrize("package", interface.PACKAGES)
def test_pickle_finds_every_class_and_public_function(needs_host, package):
    needs_host(package)
    for path in RELEASED["paths"]:
        if path.startswith(package) and path not in NEVER_STORED:
            module, name = path.split(":")
            assert callable(pickle.loads(f"c{module}\n{name}\n.".encode())), path
