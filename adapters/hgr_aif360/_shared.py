"""What the adapters for AIF360's two APIs share."""

from typing import Any


def is_fair_network(estimator: object) -> bool:
    """Recognise ``NeuralFairClassifier`` and ``NeuralFairRegressor`` without importing torch."""
    return getattr(estimator, "_trains_with_penalty", False)


def constructor_arguments(local_variables: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments by name, given ``locals()`` on the first line of an ``__init__``."""
    return {name: value for name, value in local_variables.items() if name not in ("self", "__class__")}
