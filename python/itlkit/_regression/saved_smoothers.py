"""Opens the smoothers that 0.2.0 saved."""

import numpy as np

from .._base.estimators import with_description
from .._base.saving import Fields
from .._base.validation import FloatArray
from .._native import smoothing
from .gaps import Gaps
from .surface import Surface

_OLD_FIELDS = "_levels _degree _widths _centre _unit _spread _box _margins _sites _offsets _curve"
_SITE_VALUES = 5  # Below the axes: the weights, the means, and three rows for the band.


def from_version_2(fields: Fields) -> Fields:
    """A curve is kept as it is. A table is fitted again, to the rows and at the widths it holds."""
    fields = {"nan_policy": "raise", **fields}
    if "_sites" not in fields:
        return fields
    old = {name[1:]: fields.pop(name) for name in _OLD_FIELDS.split()}
    levels = [0 if known is None else len(known) for known in old["levels"]]
    kept: Fields = {name: old[name] for name in Surface._fields if name in old} | {"levels": levels}
    surface = Surface(**kept, model={}, held_out=None)
    if not surface.curve.size:
        axes, (weights, means, *_) = np.split(old["sites"], [-_SITE_VALUES])
        found = smoothing.fit(
            _table_of(axes, levels),
            surface.centre + surface.unit * (means + old["offsets"] @ axes),
            np.ascontiguousarray(weights),
            levels=levels,
            degree=surface.degree,
            widths=old["widths"].tolist(),
            robust=False,  # The weights hold what was kept.
            stacked=False,
            threads=0,
        )
        model = found["model"]
        model["effects"] = old["offsets"] * (surface.unit / (found["unit"] or 1))
        model["means"] -= model["ladders"][0]["places"] @ model["effects"]
        surface = Surface.of(found, levels, surface.degree, surface.box)
    fields |= {"_surface": surface._asdict(), "_gaps": Gaps([], [], levels)._asdict()}
    return with_description(fields, old["levels"])


def _table_of(axes: FloatArray, levels: list[int]) -> FloatArray:
    """A column of three or more levels had an axis for each."""
    blocks = np.split(axes, np.cumsum([count if count > 2 else 1 for count in levels])[:-1])
    columns = [own.argmax(axis=0) if len(own) > 1 else own[0] for own in blocks]
    return np.column_stack(columns).astype(np.float64)
