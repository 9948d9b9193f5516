"""A user's own methods: import them, call them with a run's settings, and tell when they have changed."""

import sys
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from inspect import getmodule, signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4

import joblib

from hgr_cli._leaderboard._algorithms import FittedModel, Setup
from hgr_cli._leaderboard._estimators import fit_estimator
from hgr_plugins.fairness import CRITERIA

_SETTINGS = ("criterion", "max_gap", "costs", "seed", "prot_attr", "unprivileged_groups", "privileged_groups")


@dataclass(frozen=True)
class Algorithm:
    """One of your own methods with a strength to sweep, for ``leaderboard``.

    Parameters
    ----------
    make : callable
        ``make(strength, seed, unprivileged_groups=..., privileged_groups=...)`` returns an unfitted
        estimator, or any object with ``fit(dataset)`` and ``predict(dataset)``. Its data is one-hot and
        standardised, and a data set includes the attribute.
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


class OwnMethod:
    """Fits an ``Algorithm``, a copy of an estimator, or the estimator that a function returns."""

    def __init__(self, name: str, given: Any) -> None:
        self.given, self.wanted = given, []
        self.is_estimator = hasattr(given, "fit") and not isinstance(given, type)
        if self.is_estimator or (isinstance(given, Algorithm) and len(given.strengths)):
            return
        try:
            parameters = signature(given).parameters
            self.wanted = [key for key in _SETTINGS if key in parameters]
            # A tree's criterion, such as "gini", is another matter.
            default = parameters["criterion"].default if "criterion" in parameters else None
            if isinstance(default, str) and default not in CRITERIA:
                self.wanted.remove("criterion")
            signature(given).bind(**dict.fromkeys(self.wanted))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The method {name!r} must be a function that returns an estimator, and needs no argument "
                f"but {', '.join(_SETTINGS)}: {error}. In Python, algorithms also takes an estimator, or an "
                "Algorithm with a strength."
            ) from None

    def __call__(self, setup: Setup, train: Any) -> FittedModel:
        task = setup.task
        if isinstance(self.given, Algorithm):
            model = self.given.make(setup.strength, setup.seed, **task.groups)
        elif self.is_estimator:
            model = deepcopy(self.given)
        else:
            values = (setup.criterion.name, setup.strength, task.costs, setup.seed, task.attribute)
            settings = dict(zip(_SETTINGS, (*values, *task.groups.values()), strict=True))
            model = self.given(**{key: settings[key] for key in self.wanted})
        return fit_estimator(model, setup, train, has_costs="costs" in self.wanted)

    def fingerprint(self) -> str:
        """Hash the method, the Python files beside its own, and the modules imported from their folder."""
        maker = getattr(self.given, "make", self.given)
        file = getattr(getmodule(getattr(maker, "func", maker)), "__file__", None)  # a partial has a func
        folder = Path(file).parent if file else Path.cwd()
        loaded = (
            Path(str(getattr(one, "__dict__", {}).get("__file__"))) for one in list(sys.modules.values())
        )
        # An environment may lie in that folder.
        own = {one for one in loaded if one.is_relative_to(folder) and "site-packages" not in one.parts}
        sources = [one.read_bytes() for one in sorted({*own, *folder.glob("*.py")}) if one.is_file()]
        try:
            return str(joblib.hash([joblib.wrap_non_picklable_objects([self.given]), sources]))
        except Exception:  # what cannot be pickled cannot be recognised, and so is fitted again
            return uuid4().hex


def import_method(name: str) -> Any:
    """Return what ``MODULE:FUNCTION`` names. The current folder is searched first, as by ``python -m``."""
    module, _, function = name.partition(":")
    if not module or not function:
        raise ValueError(f"--method must be MODULE:FUNCTION, such as mine:make for mine.py; got {name!r}.")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))  # it stays, since the workers copy it
    try:
        return resolve_name(f"{module.removesuffix('.py')}:{function}")
    except (Exception, SystemExit) as error:
        raise ValueError(f"--method {name!r} cannot be imported: {type(error).__name__}: {error}") from error
