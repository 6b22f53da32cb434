"""The saved form of `KernelDensity`."""

from .._base.estimators import with_description
from .._base.saving import Fields
from .estimate import Parts


def fields_of_parts(parts: Parts | None, owner: str) -> Fields:
    """Make each part a field of its own, where the checksum covers the arrays among them."""
    return {f"{owner}.{name}": value for name, value in (parts or {}).items()}


def parts_of_fields(fields: Fields, owner: str) -> Parts | None:
    """Take those parts out of the fields again."""
    names = [name for name in fields if name.startswith(f"{owner}.")]
    return {name.removeprefix(f"{owner}."): fields.pop(name) for name in names} or None


def add_adaptive(fields: Fields) -> Fields:
    """Version 2 had a single width only. It kept the rows that had weight, one column sorted."""
    fields = {"adaptive": "auto", "discrete": "auto", "nan_policy": "raise", **fields}
    if "data_" not in fields:
        return fields
    rows, weights = fields.pop("data_"), fields.pop("weights_")
    training = {"rows": rows, "weights": weights, "levels": (None,) * rows.shape[1]}
    training["is_vector"] = False  # Only a selection that is yet to be made asks.
    return {**fields, "adaptive": False, **fields_of_parts(training, "training")}


def add_description(fields: Fields) -> Fields:
    """Version 3 knew only the levels of its columns."""
    fields = dict(fields)
    return with_description(fields, fields.pop("training.levels", ()))
