"""The names under which the public objects are known, now and in saved files."""

import importlib.util
import sys
from collections.abc import Callable
from typing import Any, TypeVar

Named = TypeVar("Named")

# The private modules that format 1 pickles name, and the public one that now holds their contents.
_FORMAT_1_MODULES = {
    "itlkit": (
        "_bandwidth",
        "_classifier",
        "_config",
        "_density",
        "_fit",
        "_kernel_sum",
        "_likelihood",
        "_measures",
        "_regressor",
        "_trackers",
        "_zedm",
    ),
    "itlkit.filters": ("_filter",),
}


def public(module: str = "itlkit") -> Callable[[Named], Named]:
    """Make a class or function report the module that users import it from, as pickles then do."""

    def rename(member: Named) -> Named:
        member.__module__ = module
        return member

    return rename


def resolve_format_1_modules() -> None:
    """Let `pickle` find the public objects under the module names of format 1."""
    for module, old_names in _FORMAT_1_MODULES.items():
        for name in old_names:
            _forward(f"itlkit.{name}", sys.modules[module])


def _forward(old_name: str, home: Any) -> None:
    if importlib.util.find_spec(old_name) is None:
        sys.modules[old_name] = home
        return

    # The name now belongs to a topic's package.
    def member(name: str) -> Any:
        if name not in home.__all__:
            raise AttributeError(f"module {old_name!r} has no attribute {name!r}")
        return getattr(home, name)

    vars(importlib.import_module(old_name))["__getattr__"] = member
