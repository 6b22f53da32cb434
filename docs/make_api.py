"""Writes api.md from the docstrings. Needs the plot and torch extras."""

import inspect
from pathlib import Path

import itlkit as itl

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

Written from the docstrings by `python docs/make_api.py`. The examples assume `import numpy as np`
and `import itlkit as itl`. `itlkit.reference` has the formulas in plain NumPy under the same names.
"""
WARNING = "A solver stopped at its limit of iterations. It is scikit-learn's own class."


def signature(member):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def own_members(cls):
    """The public methods and properties that itlkit itself defines and documents."""
    members = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("itlkit"):
            members.update(vars(base))
    return {
        name: member
        for name, member in members.items()
        if not name.startswith("_")
        and (isinstance(member, property) or inspect.isfunction(member))
        and member.__doc__
        and getattr(member, "__module__", "itlkit").startswith("itlkit")
    }


def describe(name, member, indent=""):
    has_arguments = callable(member) and not (
        inspect.isclass(member) and issubclass(member, Warning)
    )
    lines = [indent + name + (signature(member) if has_arguments else "")]
    text = WARNING if member is itl.ConvergenceWarning else inspect.cleandoc(member.__doc__)
    lines += [f"{indent}    {line}".rstrip() for line in text.splitlines()]
    if inspect.isclass(member):
        for own_name, own in own_members(member).items():
            lines += ["", describe(f".{own_name}", own, indent + "    ")]
    return "\n".join(lines)


def page():
    parts = [INTRODUCTION]
    for module in (itl, itl.filters, itl.plot, itl.torch):
        parts.append(f"## {module.__name__}\n")
        for name in module.__all__:
            if callable(member := getattr(module, name)):
                parts.append(f"### {name}\n\n```text\n{describe(name, member)}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
