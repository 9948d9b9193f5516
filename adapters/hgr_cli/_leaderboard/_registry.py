"""Which algorithms take part in a leaderboard, and at which strengths."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

from hgr_cli._leaderboard import _algorithms
from hgr_cli._leaderboard._algorithms import Setup
from hgr_cli._leaderboard._own import Algorithm, OwnMethod
from hgr_plugins.fairness import Criterion

_SWEEP_BOUNDS = (0.005, 0.03, 0.08)  # each a little under one of the gaps in a sweep's table


class Method(NamedTuple):
    """How the leaderboard runs one algorithm."""

    fit: Callable[[Setup, Any], Any]
    strength: float  # in a plain run
    sweep_strengths: Sequence[float]
    constraint: str | None = None  # the field of ``Criterion`` that it needs; with None, one fit serves all
    package: str | None = None  # an optional package that it needs
    one_hot: bool = False  # whether it needs one-hot, standardised columns
    slow: bool = False  # whether it takes tens of times as long as the learner alone
    fingerprint: str | None = None  # of a user's method; its finished fits count only while this is the same


def available_methods(
    criterion: Criterion, max_gap: float, sweep: bool, own: dict[str, Method]
) -> tuple[dict[str, Method], list[str]]:
    """Return the methods that can run, by name, and notes about those that cannot."""
    methods, notes, unsupported = {}, [], []
    for name, method in _built_in_methods(criterion, max_gap, sweep).items():
        if method.constraint and not getattr(criterion, method.constraint):
            unsupported.append(name)
        elif method.package and not find_spec(method.package):
            notes.append(f"To add {name}, run in this environment: pip install {method.package}")
        else:
            methods[name] = method
    if unsupported:
        notes.append(f"{', '.join(unsupported)}: no constraint for {criterion.name}, and so left out.")
    if taken := [name for name in own if not isinstance(name, str) or name in methods]:
        raise ValueError(f"algorithms needs names that are text and not yet taken; got {taken[0]!r}.")
    return methods | own, notes


def own_method(name: str, given: Any, max_gap: float) -> Method:
    """Describe a user's method. A function is swept if it takes the bound, and refitted if the criterion."""
    fit = OwnMethod(name, given)
    if isinstance(given, Algorithm):
        strength, strengths = given.strengths[0], given.strengths
    else:
        strength, strengths = max_gap, _SWEEP_BOUNDS if "max_gap" in fit.wanted else [max_gap]
    constraint = "name" if "criterion" in fit.wanted else None
    return Method(fit, strength, strengths, constraint, one_hot=True, fingerprint=fit.fingerprint())


def _built_in_methods(criterion: Criterion, max_gap: float, sweep: bool) -> dict[str, Method]:
    """List HGR and its peers. A peer's strengths run from weak to strong, and are tuned to no data set."""
    methods = {
        "Unconstrained": Method(_algorithms.unconstrained, 0, [0]),
        criterion.aif360_algorithm: Method(_algorithms.hgr, max_gap, _SWEEP_BOUNDS, "aif360_algorithm"),
        "HGRReduction": Method(_algorithms.hgr_reduction, max_gap, _SWEEP_BOUNDS, "has_reduction"),
        "Reweighing": Method(_algorithms.reweighing, 1, (1, 2, 3)),
        "ExponentiatedGradientReduction": Method(
            _algorithms.exponentiated_gradient, max_gap, _SWEEP_BOUNDS, "fairlearn_moment", slow=True
        ),
        "GridSearchReduction": Method(
            _algorithms.grid_search, 0.5, (0.1, 0.5, 0.9), "fairlearn_moment", slow=True
        ),
        "AdversarialDebiasing": Method(
            _algorithms.adversarial_debiasing, 0.1, (0.1, 0.5, 2), None, "tensorflow", one_hot=True, slow=True
        ),
    }
    if sweep:
        methods["PrejudiceRemover"] = Method(_algorithms.prejudice_remover, 1, (5, 25, 100), one_hot=True)
        methods["OxonFair"] = Method(
            _algorithms.oxonfair_thresholds, max_gap, _SWEEP_BOUNDS, "oxonfair_metric", "oxonfair"
        )
        methods["fairret"] = Method(
            _algorithms.fairret_network, 0.3, (0.1, 0.5, 1.5), "fairret_statistics", "fairret", one_hot=True
        )
    return methods
