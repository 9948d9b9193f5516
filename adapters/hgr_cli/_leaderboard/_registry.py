"""Which algorithms take part in a leaderboard, and at which strengths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

from hgr_cli._leaderboard import _algorithms
from hgr_cli._leaderboard._algorithms import Setup
from hgr_plugins.fairness import Criterion

_SWEEP_BOUNDS = (0.005, 0.03, 0.08)  # each a little under one of the gaps in a sweep's table


@dataclass(frozen=True)
class Algorithm:
    """One of your own AIF360 algorithms, for ``leaderboard``.

    Parameters
    ----------
    make : callable
        ``make(strength, seed, unprivileged_groups=..., privileged_groups=...)`` returns an object with
        ``fit(dataset)`` and ``predict(dataset)``. Its data is one-hot and standardised, attribute included.
    strengths : sequence of float
        A sweep tries them all, and a plain run the first.

    Examples
    --------
    >>> from hgr_aif360 import HGRSeparation
    >>> from hgr_cli import Algorithm
    >>> def make(strength, seed, **groups):
    ...     return HGRSeparation(**groups, max_gap=strength, seed=seed)
    >>> mine = {"Mine": Algorithm(make, strengths=[0.02, 0.05])}  # for leaderboard(algorithms=mine)
    >>> mine["Mine"].make(0.05, 0, unprivileged_groups=[{"sex": 0}], privileged_groups=[{"sex": 1}]).max_gap
    0.05
    """

    make: Callable[..., Any]
    strengths: Sequence[float] = (1.0,)

    def __call__(self, setup: Setup, train: Any) -> Any:
        model = self.make(setup.strength, setup.seed, **setup.task.groups)
        model.fit(train)
        return model


class Method(NamedTuple):
    """How the leaderboard runs one algorithm."""

    fit: Callable[[Setup, Any], Any]
    strength: float  # in a plain run
    sweep_strengths: Sequence[float]
    constraint: str | None = None  # the field of ``Criterion`` that it needs; with None, one fit serves all
    package: str | None = None  # an optional package that it needs
    one_hot: bool = False  # whether it needs one-hot, standardised columns
    slow: bool = False  # whether it takes tens of times as long as the learner alone


def available_methods(
    criterion: Criterion, max_gap: float, sweep: bool, own: dict[str, Algorithm]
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
    for name, algorithm in own.items():
        if not isinstance(name, str) or name in methods:
            raise ValueError(f"algorithms needs names that are text and not yet taken; got {name!r}.")
        if not isinstance(algorithm, Algorithm) or not len(algorithm.strengths):
            raise ValueError(f"algorithms[{name!r}] must be an Algorithm with a strength; got {algorithm!r}.")
        methods[name] = Method(algorithm, algorithm.strengths[0], algorithm.strengths, one_hot=True)
    return methods, notes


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
