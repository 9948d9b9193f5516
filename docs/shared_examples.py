"""Show the examples that ``with_example`` adds at run time. Griffe reads only the source."""

from typing import Any

import griffe


class SharedExamples(griffe.Extension):
    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        if any(one.callable_path == "hgr_aif360._examples.with_example" for one in cls.decorators):
            cls.docstring.value = griffe.dynamic_import(cls.path).__doc__
