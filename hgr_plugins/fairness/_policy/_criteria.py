"""The criteria of fairness. A new one is one more entry of ``CRITERIA``: no other code knows their names."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from hgr_plugins._utils import Floats, check_choice

_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Criterion:
    """An outcome must not depend on the group, within each value of what is ``given``.

    The outcome is the decision, unless that is given: then it is the true class. Where ``"positive"`` is
    given, only the rows of the favourable class are compared.
    """

    name: str
    given: Literal["class", "decision", "positive"] | None
    aif360_algorithm: str  # our class in both of its APIs
    aif360_metrics: tuple[str, ...]  # the methods of its ClassificationMetric whose largest is the gap
    fairlearn_moment: str | None = None  # these three are empty where the library has no such constraint
    oxonfair_metric: str | None = None
    fairret_statistics: tuple[str, ...] = ()

    @property
    def needs_positive(self) -> bool:
        return self.given == "positive"

    @property
    def is_within_classes(self) -> bool:
        return self.given in ("class", "positive")

    @property
    def has_reduction(self) -> bool:
        """Whether weights of the training rows can aim at it. They cannot where the decision is given."""
        return self.given != "decision"

    def roles(self, decision: _Part, label: _Part) -> tuple[_Part, _Part | None]:
        """Return which of two things is the outcome, and which the condition."""
        if self.given == "decision":
            return label, decision
        return decision, label if self.given else None

    def stratify(self, table: Floats) -> Floats:
        """Rearrange counts from ``[..., decision, class, group]`` to ``[..., stratum, outcome, group]``."""
        if self.given is None:
            return table.sum(axis=-2)[..., None, :, :]
        return table if self.given == "decision" else table.swapaxes(-3, -2)

    @property
    def terms(self) -> dict[str, int]:
        """The sign with which a penalty counts the features' information about D, about Y, and about both.

        By the chain rule they add up to I(U; D), to I(U; D | Y), or to I(Y; D | U) less a constant.
        """
        if self.needs_positive:
            raise ValueError(f"criterion={self.name!r} has no penalty. Use FairClassifier with max_gap.")
        if self.given is None:
            return {"d": 1}
        return {"dy": 1, "y": -1} | ({"d": -1} if self.given == "decision" else {})

    def __reduce__(self) -> tuple[Any, ...]:
        return read_criterion, (self.name,)  # so that a stored model gains whatever fields are added


INDEPENDENCE = Criterion(
    "independence",
    given=None,
    aif360_algorithm="HGRIndependence",
    aif360_metrics=("statistical_parity_difference",),
    fairlearn_moment="DemographicParity",
    oxonfair_metric="demographic_parity",
    fairret_statistics=("PositiveRate",),
)
SEPARATION = Criterion(
    "separation",
    given="class",
    aif360_algorithm="HGRSeparation",
    aif360_metrics=("true_positive_rate_difference", "false_positive_rate_difference"),
    fairlearn_moment="EqualizedOdds",
    oxonfair_metric="equalized_odds_max",
    fairret_statistics=("TruePositiveRate", "FalsePositiveRate"),
)
SUFFICIENCY = Criterion(
    "sufficiency",
    given="decision",
    aif360_algorithm="HGRSufficiency",
    aif360_metrics=("false_discovery_rate_difference", "false_omission_rate_difference"),
)
EQUAL_OPPORTUNITY = Criterion(
    "equal_opportunity",
    given="positive",
    aif360_algorithm="HGREqualOpportunity",
    aif360_metrics=("true_positive_rate_difference",),
    fairlearn_moment="TruePositiveRateParity",
    oxonfair_metric="equal_opportunity",
    fairret_statistics=("TruePositiveRate",),
)
CRITERIA = {one.name: one for one in (INDEPENDENCE, SEPARATION, SUFFICIENCY, EQUAL_OPPORTUNITY)}


def read_criterion(name: Any) -> Criterion:
    return CRITERIA[check_choice(name, "criterion", CRITERIA)]
