"""Leaves out of a class's page what it inherits from scikit-learn, PyTorch or Python."""

import inspect

from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata


def skip_foreign(app: Sphinx, what: str, name: str, member: object, *_: object) -> bool | None:
    defined = member.fget if isinstance(member, property) else member
    is_code = inspect.isroutine(defined) or inspect.isclass(defined)
    own = is_code and (getattr(defined, "__module__", None) or "").startswith("itlkit")
    return None if own else True


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("autodoc-skip-member", skip_foreign)
    return {"parallel_read_safe": True}
