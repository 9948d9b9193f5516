"""An example that several classes share. ``docs/shared_examples.py`` puts it in the manual."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)


def with_example(template: str, **values: Any) -> Callable[[_Class], _Class]:
    """Return a decorator that ends a class's docstring with the template, given its ``name`` and values."""

    def decorate(algorithm: _Class) -> _Class:
        example = template.format(name=algorithm.__name__, **values)
        algorithm.__doc__ = f"{inspect.cleandoc(algorithm.__doc__ or '')}\n\nExamples\n--------{example}"
        return algorithm

    return decorate
