"""The versioned format in which trackers, filters and estimators are pickled."""

import pickle
import zlib
from typing import Any

FORMAT_VERSION = 1


def seal(state: dict[str, Any]) -> dict[str, Any]:
    """Wrap an object's state with the format version and a checksum, for ``__getstate__``.

    The state holds plain values and arrays, never an object of the compiled core.
    """
    payload = pickle.dumps(state, protocol=5)
    return {"format_version": FORMAT_VERSION, "checksum": zlib.crc32(payload), "payload": payload}


def unseal(saved: object, owner: object) -> dict[str, Any]:
    """Return the state that `seal` wrapped, for ``__setstate__``, or refuse it."""
    problem = f"cannot load this saved {type(owner).__name__}"
    if not isinstance(saved, dict) or type(saved.get("format_version")) is not int:
        raise ValueError(f"{problem}: its state is damaged (it has no format version)")
    if saved["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"{problem}: it has format version {saved['format_version']}, "
            f"and this release of itlkit reads version {FORMAT_VERSION}"
        )
    payload = saved.get("payload")
    if not isinstance(payload, bytes) or saved.get("checksum") != zlib.crc32(payload):
        raise ValueError(f"{problem}: its state is damaged (the checksum does not match)")
    state: dict[str, Any] = pickle.loads(payload)
    return state


class SavedEstimator:
    """Pickles a scikit-learn estimator's attributes in this format. List it before the bases.

    It replaces scikit-learn's own version stamp: the state holds nothing of scikit-learn's, so a
    saved estimator stays valid when scikit-learn is upgraded.
    """

    def __getstate__(self) -> dict[str, Any]:
        return seal(vars(self))

    def __setstate__(self, saved: object) -> None:
        vars(self).update(unseal(saved, self))
