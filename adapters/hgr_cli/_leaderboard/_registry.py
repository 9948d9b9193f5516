"""Who takes part in a leaderboard, and at which strengths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

from hgr_cli._leaderboard import _algorithms, _sweep_algorithms
from hgr_cli._leaderboard._algorithms import Entrant, Terms
from hgr_plugins.fairness import Criterion

BOUNDS = (0.005, 0.03, 0.08)
_INSTALL = "To add {}, install {} in this environment: pip install {}"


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

    References
    ----------
    - Bellamy et al. (2018). AI Fairness 360.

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

    def __call__(self, terms: Terms, train: Any) -> Any:
        model = self.make(terms.strength, terms.seed, **terms.task.groups)
        model.fit(train)
        return model


class Entry(NamedTuple):
    entrant: Entrant
    default: float
    swept: Sequence[float]
    one_hot: bool = False
    any_criterion: bool = False  # so that one fit serves them all
    slow: bool = False  # tens of times the learner alone


def roster(
    criterion: Criterion, max_gap: float, sweep: bool, own: dict[str, Algorithm]
) -> tuple[dict[str, Entry], list[str]]:
    """Return the algorithms that can run, by name, and a line about those that cannot."""
    notes, unable = [], []
    found = {
        "Unconstrained": Entry(_algorithms.Unconstrained, 0, [0], any_criterion=True),
        criterion.aif360_algorithm: Entry(_algorithms.hgr, max_gap, BOUNDS),
        "Reweighing": Entry(_algorithms.reweighing, 1, (1, 2, 3), any_criterion=True),
    }
    if not criterion.fairlearn_moment:
        unable += ["ExponentiatedGradientReduction", "GridSearchReduction"]
    else:
        found["ExponentiatedGradientReduction"] = Entry(
            _algorithms.ExponentiatedGradient, max_gap, BOUNDS, slow=True
        )
        found["GridSearchReduction"] = Entry(_algorithms.grid_search, 0.5, (0.1, 0.5, 0.9), slow=True)
    if find_spec("tensorflow"):
        found["AdversarialDebiasing"] = Entry(
            _algorithms.Adversarial, 0.1, (0.1, 0.5, 2), one_hot=True, any_criterion=True, slow=True
        )
    else:
        notes.append(_INSTALL.format("AdversarialDebiasing", "TensorFlow", "tensorflow"))
    if sweep:
        found["PrejudiceRemover"] = Entry(
            _sweep_algorithms.PrejudiceRemover, 1, (5, 25, 100), one_hot=True, any_criterion=True
        )
        others = {
            "OxonFair": (criterion.oxonfair_metric, Entry(_sweep_algorithms.OxonFair, max_gap, BOUNDS)),
            "fairret": (
                criterion.fairret_statistics,
                Entry(_sweep_algorithms.Fairret, 0.3, (0.1, 0.5, 1.5), one_hot=True),
            ),
        }
        for name, (constraint, entry) in others.items():
            if constraint and find_spec(name.lower()):
                found[name] = entry
            elif constraint:
                notes.append(_INSTALL.format(name, "it", name.lower()))
            else:
                unable.append(name)
    if unable:
        notes.append(f"{', '.join(unable)}: no constraint for {criterion.name}, and so left out.")
    for name, algorithm in own.items():
        if not isinstance(name, str) or name in found:
            raise ValueError(f"algorithms needs names that are text and not yet taken; got {name!r}.")
        if not isinstance(algorithm, Algorithm) or not len(algorithm.strengths):
            raise ValueError(f"algorithms[{name!r}] must be an Algorithm with a strength; got {algorithm!r}.")
        found[name] = Entry(
            algorithm, algorithm.strengths[0], algorithm.strengths, one_hot=True, any_criterion=True
        )
    return found, notes
