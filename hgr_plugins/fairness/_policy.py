"""What a classifier is asked for, read once into one value."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hgr_plugins._utils.settings import check_non_negative, check_share
from hgr_plugins._utils.types import Floats
from hgr_plugins._utils.warn import warn
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._comparisons import Comparison, Partition, partitions
from hgr_plugins.fairness._costs import as_gains, read_costs
from hgr_plugins.fairness._criteria import Criterion, read_criterion

DEFAULT_MAX_GAP = 0.02
BOUNDS = ("max_gap", "min_ratio", "strength")
OPTIONS = (
    "criterion",
    "pos_label",
    "costs",
    "selection_rate",
    "confidence",
    "intersections",
    "min_group_size",
)


@dataclass(frozen=True)
class Policy:
    """The settings that ``at`` can change. Classes are numbered as in the cohort."""

    criterion: Criterion
    max_gap: float | None = None
    min_ratio: float | None = None
    strength: float | None = None
    positive: int | None = None
    costs: tuple[tuple[float, ...], ...] | None = None
    selection_rate: float | None = None
    confidence: float | None = None
    intersections: bool = True
    min_group_size: float = 0

    @classmethod
    def read(cls, settings: Mapping[str, Any], labels: np.ndarray) -> "Policy":
        """Check the settings, and that they can hold together."""
        checks = {
            "max_gap": check_gap,
            "min_ratio": _check_ratio,
            "strength": check_non_negative,
            "selection_rate": check_share,
            "confidence": check_share,
            "costs": lambda costs, _: tuple(map(tuple, read_costs(costs, labels))),
        }
        given: dict[str, Any] = {
            name: check(settings[name], name) for name, check in checks.items() if settings[name] is not None
        }
        criterion = read_criterion(settings["criterion"])
        about_one_class: list[str] = [name for name in ("min_ratio", "selection_rate") if name in given]
        about_one_class += [f"criterion={criterion.name!r}"] * criterion.needs_positive
        if "strength" in given:
            if "max_gap" in given:
                raise ValueError(
                    f"Give max_gap or strength, not both; got {given['max_gap']!r} and {given['strength']!r}."
                )
            others = [*about_one_class, *(name for name in given if name != "strength")]
            others += ["intersections=False"] * (not settings["intersections"])
            refuse_with_strength(others + ["min_group_size"] * bool(settings["min_group_size"]))
        elif "min_ratio" not in given:
            given.setdefault("max_gap", DEFAULT_MAX_GAP)
        if about_one_class or settings["pos_label"] is not None:
            given["positive"] = find_positive(settings["pos_label"], labels.tolist(), about_one_class)
        return cls(criterion, **given, **{name: settings[name] for name in OPTIONS[-2:]})

    @property
    def bounds(self) -> dict[str, float]:
        """The bounds in force. The first is the one that a frontier varies."""
        return {name: getattr(self, name) for name in BOUNDS if getattr(self, name) is not None}

    @property
    def varied(self) -> str:
        return next(iter(self.bounds))

    @property
    def is_firm(self) -> bool:
        """Whether a request that cannot be met is an error. A gap by itself only draws a warning."""
        return any(one is not None for one in (self.min_ratio, self.selection_rate, self.confidence))

    @property
    def family(self) -> "Policy":
        """What is left without the value of the varied bound. Policies of one family share their rules."""
        return replace(self, min_ratio=1) if self.varied == "min_ratio" else self.at("max_gap", 0)

    def at(self, name: str, value: float) -> "Policy":
        changes: dict[str, Any] = {"strength": None, name: value}
        return replace(self, **changes)

    def described(self) -> str:
        named = self.bounds | {"selection_rate": self.selection_rate, "confidence": self.confidence}
        return " with ".join(f"{name}={value:g}" for name, value in named.items() if value is not None)

    def gains(self, n_classes: int) -> Floats:
        return np.eye(n_classes) if self.costs is None else as_gains(np.array(self.costs))

    def partitions(self, cohort: Cohort) -> list[Partition]:
        return partitions(cohort.group_table, cohort.group_rows, self.intersections, self.min_group_size)

    def comparison(self, cohort: Cohort, name: str = "max_gap") -> Comparison:
        """Return what the bound of this name limits."""
        positive = np.arange(cohort.n_classes) == self.positive
        return Comparison.of(
            self.criterion, self.partitions(cohort), (positive, positive), name == "min_ratio"
        )

    def check(self, cohort: Cohort) -> None:
        """Raise if these rows cannot serve the policy, whatever is learned from them."""
        self.partitions(cohort)
        if cohort.shares is not None and self.strength is not None:
            refuse_with_strength(["An attribute that is partly unknown, or given as probabilities,"])
        if self.confidence and cohort.shares is not None and (cohort.shares % 1).any():
            raise ValueError(
                "confidence cannot be given with group_probabilities, which do not show the true groups' "
                "gap. Pass the attribute where you know it, with missing_attribute='infer'."
            )


def as_spread(name: str, value: Any) -> Any:
    """Turn a bound into the most that its comparison may be, or the reverse."""
    return 1 - value if name == "min_ratio" else value


def refuse_with_strength(others: list[str]) -> None:
    if others:
        raise ValueError(
            f"{others[0]} cannot be met by strength, which weighs information. Give max_gap instead."
        )


def check_gap(value: Any, name: str) -> float:
    if check_non_negative(value, name) > 1:
        raise ValueError(f"{name} is a difference of rates, so at most 1; got {value!r}.")
    return float(value)


def _check_ratio(value: Any, name: str) -> float:
    if not 0 < check_non_negative(value, name) <= 1:
        raise ValueError(
            f"{name} is the lower rate over the higher, so above 0 and at most 1; got {value!r}."
        )
    return float(value)


def find_positive(pos_label: Any, labels: list[Any], needed_by: list[str]) -> int:
    """Return the place of the favourable class among the labels."""
    listed = sorted(labels, key=lambda label: (isinstance(label, str), label))
    if pos_label is None:
        if len(labels) > 2:
            raise ValueError(f"{needed_by[0]} needs pos_label, to say which of {listed} is favourable.")
        pos_label = listed[-1]
        if pos_label != 1:
            warn(f"{needed_by[0]} takes {pos_label!r} as the favourable one of {listed}. State pos_label.")
    if np.ndim(pos_label) or pos_label not in labels:
        raise ValueError(f"pos_label={pos_label!r} is not among the labels, which are {listed}.")
    return labels.index(pos_label)
