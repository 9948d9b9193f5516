"""Recognise the fair networks, without importing torch."""


def is_fair_network(estimator: object) -> bool:
    return getattr(estimator, "_trains_with_penalty", False)
