"""How trackers, filters, estimators and results are pickled: by field, each class in a version."""

import io
import pickle
import struct
import sys
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

Fields = dict[str, Any]


class Saved:
    """Pickles an object's attributes by name, with its class's version. List it before the bases.

    To change a class's fields, add a step to its `_migrations`, which raises its version.

    It replaces scikit-learn's own version stamp, so a saved estimator stays valid when scikit-learn
    is upgraded.
    """

    # The first step takes the fields of version 1 and returns those of version 2, and so on.
    _migrations: ClassVar[tuple[Callable[[Fields], Fields], ...]]

    @property
    def _version(self) -> int:
        return len(self._migrations) + 1

    def _fields(self) -> Fields:
        """Return plain values and arrays, never an object of the compiled core."""
        return dict(vars(self))

    def _restore(self, fields: Fields) -> None:
        vars(self).update(fields)

    def __getstate__(self) -> dict[str, Any]:
        fields = self._fields()
        return {"format_version": self._version, "checksum": checksum(fields), "fields": fields}

    def __setstate__(self, saved: object) -> None:
        problem = f"cannot load this saved {type(self).__name__}"
        if not isinstance(saved, dict) or type(version := saved.get("format_version")) is not int:
            raise ValueError(f"{problem}: its state is damaged (it has no format version)")
        if not 1 <= version <= self._version:
            raise ValueError(
                f"{problem}: it has format version {version}, "
                f"and this release of itlkit reads versions 1 to {self._version}"
            )
        fields = _unpack_format_1(saved) if "payload" in saved else _unpack(saved)
        if fields is None:
            raise ValueError(f"{problem}: its state is damaged (the checksum does not match)")
        self._migrate(fields, version)

    def _migrate(self, fields: Fields, version: int) -> None:
        for step in self._migrations[version - 1 :]:
            fields = step(fields)
        self._restore(fields)


def unchanged(fields: Fields) -> Fields:
    """A step that only keeps the numbering, past a version that no release wrote."""
    return fields


def checksum(fields: Fields) -> int:
    """Cover the numbers that were learned: the fields that are floats or arrays of them."""
    total = 0
    for value in fields.values():
        if type(value) is float:
            total = zlib.crc32(struct.pack("<d", value), total)
        elif type(value) in (np.ndarray, np.memmap) and value.dtype.type is np.float64:
            total = zlib.crc32(np.ascontiguousarray(value, "<f8"), total)  # type: ignore[arg-type]
    return total


def _unpack(saved: dict[str, Any]) -> Fields | None:
    fields = saved.get("fields")
    sound = isinstance(fields, dict) and saved.get("checksum") == checksum(fields)
    return dict(saved["fields"]) if sound else None


class _AnyNumPyUnpickler(pickle.Unpickler):
    """Reads arrays from either side of NumPy 2, which renamed the module that rebuilds them."""

    def find_class(self, module: str, name: str) -> Any:
        if module in ("numpy.core.numeric", "numpy._core.numeric"):
            module = np.ones(1).__reduce_ex__(5)[0].__module__
            # NumPy 1 lacks the new name, which the arrays saved beside this object use too.
            sys.modules.setdefault("numpy._core.numeric", sys.modules[module])
        return super().find_class(module, name)


def _unpack_format_1(saved: dict[str, Any]) -> Fields | None:
    """0.1.0 saved the fields as a pickle within the pickle."""
    payload = saved.get("payload")
    if not isinstance(payload, bytes) or saved.get("checksum") != zlib.crc32(payload):
        return None
    fields: Fields = _AnyNumPyUnpickler(io.BytesIO(payload)).load()
    return fields
