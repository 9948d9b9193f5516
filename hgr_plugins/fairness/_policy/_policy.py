"""What a classifier is asked for, read once into one value."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np

from hgr_plugins._input.spellings import match_spelling
from hgr_plugins._stored import Stored
from hgr_plugins._utils import Floats, check_non_negative, check_share
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._policy._comparisons import Comparison, Partition, partitions
from hgr_plugins.fairness._policy._costs import as_gains, costs_of_weights, gain_scale, read_costs
from hgr_plugins.fairness._policy._criteria import Criterion, read_criterion

DEFAULT_MAX_GAP, FOUR_FIFTHS = 0.02, 0.8  # a choice of ours, and the rule of thumb of US employment law
# Classes² × groups, where each class or decision has rates of its own. On 5,000 rows and two groups, 20
# classes take 11 seconds, 25 take 46, and 30 take minutes.
_MAX_RATES = 1250
BOUNDS = ("max_gap", "min_ratio", "strength")
_GROUPING = ("intersections", "min_group_size")
POLICY_SETTINGS = (*BOUNDS, *_GROUPING, "criterion", "pos_label", "costs", "selection_rate", "confidence")


class ClassSummary(NamedTuple):
    """What a policy needs to know of y. Classes are numbered as in the sample."""

    labels: np.ndarray
    shares: Floats
    weights: Floats | None = None  # the learner's own trade-off, if it has one


@dataclass(frozen=True)
class Policy(Stored):
    """The settings that ``at`` can change. Classes are numbered as in the sample."""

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
    # "costs" asks for the least cost. The others ask for it among the rules that keep enough balanced
    # accuracy (see ``Floor``): "useful" with equal costs, and "learner" with the learner's own.
    objective: Literal["costs", "useful", "learner"] = "costs"
    is_default: bool = False  # whether no bound was given

    @classmethod
    def read(cls, settings: Mapping[str, Any], classes: ClassSummary) -> "Policy":
        """Check the settings, and that they can hold together."""
        labels = classes.labels
        checks: dict[str, Any] = {
            "max_gap": partial(check_share, ends="both"),
            "min_ratio": partial(check_share, ends="right"),
            "strength": check_non_negative,
            "selection_rate": check_share,
            "confidence": check_share,
            "costs": lambda costs, _: _as_tuples(read_costs(costs, labels, classes.shares)),
        }
        given: dict[str, Any] = {
            name: check(settings[name], name) for name, check in checks.items() if settings[name] is not None
        }
        if isinstance(settings["costs"], str) and settings["costs"] == "equal":
            del given["costs"]
        criterion = read_criterion(settings["criterion"])
        about_one_class: list[str] = [name for name in ("min_ratio", "selection_rate") if name in given]
        if criterion.needs_positive:
            about_one_class.append(f"criterion={criterion.name!r}")
        if "strength" in given:
            if "max_gap" in given:
                raise ValueError(
                    f"Give max_gap or strength, not both; got {given['max_gap']!r} and {given['strength']!r}."
                )
            if others := [*about_one_class, *(name for name in given if name != "strength")]:
                _refuse_with_strength(others[0])
            if not settings["intersections"]:
                _refuse_with_strength("intersections=False")
            if settings["min_group_size"]:
                _refuse_with_strength("min_group_size")
        elif not given.keys() & BOUNDS:
            given |= {"max_gap": DEFAULT_MAX_GAP, "is_default": True}
        if settings["costs"] is None:
            given["objective"] = "useful" if classes.weights is None else "learner"
            if classes.weights is not None:
                given["costs"] = _as_tuples(costs_of_weights(classes.weights))
        if about_one_class or settings["pos_label"] is not None:
            given["positive"] = find_positive(settings["pos_label"], labels.tolist(), about_one_class)
        return cls(criterion, **given, **{name: settings[name] for name in _GROUPING})

    @property
    def bounds(self) -> dict[str, float]:
        """The bounds in force. The first is the one that a frontier varies."""
        return {name: getattr(self, name) for name in BOUNDS if getattr(self, name) is not None}

    @property
    def varied(self) -> str:
        return next(iter(self.bounds))

    @property
    def family(self) -> "Policy":
        """What is left without the value of the varied bound. Policies of one family share their rules."""
        return replace(self, min_ratio=1) if self.varied == "min_ratio" else self.at("max_gap", 0)

    def at(self, name: str, value: float) -> "Policy":
        """Return the policy with this value for one bound."""
        changes: dict[str, Any] = {"strength": None, "is_default": False, name: value}
        return replace(self, **changes)

    def described(self) -> str:
        named = self.bounds | {"selection_rate": self.selection_rate, "confidence": self.confidence}
        return " with ".join(f"{name}={value:g}" for name, value in named.items() if value is not None)

    def cost_table(self, n_classes: int) -> Floats:
        return 1 - np.eye(n_classes) if self.costs is None else np.array(self.costs)

    def gains(self, n_classes: int) -> Floats:
        return as_gains(self.cost_table(n_classes))

    def gain_unit(self, costs: Floats) -> float:
        """The solver's constants are set for equal costs, so it works in units of what a near tie risks."""
        return gain_scale(costs)

    def partitions(self, sample: CodedSample) -> list[Partition]:
        return partitions(sample.group_table, sample.group_rows, self.intersections, self.min_group_size)

    def comparison(self, sample: CodedSample, name: str = "max_gap") -> Comparison:
        """Return what the bound of this name limits."""
        positive = np.arange(sample.n_classes) == self.positive
        widens = self.confidence is None and self.strength is None
        relative = name == "min_ratio"
        return Comparison.of(self.criterion, self.partitions(sample), (positive, positive), relative, widens)

    def spreads(self, comparisons: Collection[Comparison], tables: Floats, squares: Floats) -> list[Floats]:
        """Return what each bound limits. With a confidence, that is an upper limit for the population."""
        if not self.confidence:
            return [one.excess(tables, squares) for one in comparisons]
        level = 1 - (1 - self.confidence) / len(comparisons)
        return [one.limits(tables, squares, level)[1] for one in comparisons]

    def four_fifths(self, sample: CodedSample) -> list[Comparison]:
        """Return the ratios that the default bound also limits, since it says little about a rare decision.

        They are those of both decisions out of two, and else that of the favourable one.
        """
        if self.criterion.given or list(self.bounds) != ["max_gap"]:
            return []
        decisions = [0, 1] if sample.n_classes == 2 else [] if self.positive is None else [self.positive]
        return [replace(self, positive=one).comparison(sample, "min_ratio") for one in decisions]

    def check(self, sample: CodedSample) -> None:
        """Raise if these rows cannot serve the policy, whatever is learned from them."""
        self.partitions(sample)
        self._check_size(sample)
        if sample.shares is not None and self.strength is not None:
            _refuse_with_strength("An attribute that is partly unknown, or given as probabilities,")
        if self.confidence and sample.shares is not None and (sample.shares.round(9) % 1).any():
            raise ValueError(
                "confidence cannot be given with group_probabilities, which do not show the true groups' "
                "gap. Pass the attribute where you know it, with missing_attribute='infer'."
            )

    def _check_size(self, sample: CodedSample) -> None:
        has_many_rates = self.criterion.given in ("class", "decision")
        if self.strength is None and has_many_rates and sample.n_classes**2 * sample.n_groups > _MAX_RATES:
            raise ValueError(
                f"y has {sample.n_classes} classes and sensitive_features {sample.n_groups} groups, but with "
                f"criterion={self.criterion.name!r}, classes² × groups must not exceed {_MAX_RATES}. Merge "
                "rare classes, or pass criterion='equal_opportunity' with the pos_label that matters."
            )


def _as_tuples(table: Floats) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, table))


def as_disparity(name: str, value: Any) -> Any:
    """Turn a bound into the largest spread that it allows, which for a ratio is 1 − ratio, or the reverse."""
    return 1 - value if name == "min_ratio" else value


def _refuse_with_strength(setting: str) -> NoReturn:
    raise ValueError(f"{setting} cannot be met by strength, which weighs information. Give max_gap instead.")


def is_zero_or_one(labels: list[Any]) -> bool:
    """Tell whether the labels say by themselves which is positive: 1 or True, beside 0, −1 or False."""
    return set(labels) <= {0, 1} or set(labels) == {-1, 1}


def find_positive(pos_label: Any, labels: list[Any], needed_by: list[str]) -> int:
    """Return the index of the favourable class among the labels. An error names the first ``needed_by``."""
    listed = sorted(labels, key=lambda label: (isinstance(label, str), label))
    if pos_label is None:
        if not is_zero_or_one(labels):
            raise ValueError(f"{needed_by[0]} needs pos_label, to say which of {listed} is favourable.")
        pos_label = listed[-1]
    if np.ndim(pos_label) or (pos_label := match_spelling(pos_label, labels)) not in labels:
        raise ValueError(f"pos_label={pos_label!r} is not among the labels, which are {listed}.")
    return labels.index(pos_label)
