"""Show the examples that ``with_example`` adds at run time. Griffe reads only the source."""

import ast
from typing import Any

import griffe

from hgr_plugins._utils import with_example


class SharedExamples(griffe.Extension):
    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        for decorator in cls.decorators:
            if decorator.callable_path == "hgr_plugins._utils.with_example":
                template, *keywords = decorator.value.arguments
                values = {one.name: ast.literal_eval(str(one.value)) for one in keywords}
                # Decorate a stand-in, since the class itself cannot be imported without its host.
                stand_in = type(cls.name, (), {"__doc__": cls.docstring.value})
                decorate = with_example(griffe.dynamic_import(template.canonical_path), **values)
                cls.docstring.value = decorate(stand_in).__doc__
