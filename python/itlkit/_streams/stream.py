"""What trackers and filters share: fixed settings, and a state that lives in the core."""

from typing import Any, Generic, TypeVar

from numpy.typing import ArrayLike

from .._base.saving import Fields, Saved
from .._base.validation import FloatArray, as_floats, check_finite
from .._native import streams

Core = TypeVar("Core", streams.Tracker, streams.Filter, streams.Predictor, streams.Kalman)

CORE = "_core."  # Begins the saved names of the core's fields.

# Windows and filters up to this length keep every size in the core far from overflow.
LONGEST = 2**26


def as_sample(value: ArrayLike, name: str) -> float:
    """Return one finite number."""
    sample = as_floats(value, name)
    if sample.shape not in ((), (1,)):
        raise ValueError(f"{name} must be one number; got shape {sample.shape}. Use run for many")
    check_finite(sample, name)
    return float(sample.item())


def as_signal(values: ArrayLike, name: str) -> FloatArray:
    """Return finite samples of shape (n,), from that shape or from one column."""
    signal = as_floats(values, name)
    if signal.ndim == 2 and signal.shape[1] == 1:
        signal = signal[:, 0]
    if signal.ndim != 1:
        raise ValueError(f"{name} must have shape (n,); got shape {signal.shape}")
    check_finite(signal, name)
    return signal


def setting(name: str) -> Any:
    """Make a read-only attribute for one of the constructor's arguments."""
    return property(lambda self: self._settings[name], doc=f"The constructor's `{name}`.")


class Stream(Saved, Generic[Core]):
    """Resets, pickles and prints an object from the checked arguments of its constructor."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._core: Core = self._fresh_core()

    def _new_core(self, state: Fields | None = None) -> Core:
        """Return a core that has seen no sample, of the kind that can load `state`."""
        raise NotImplementedError

    def _fresh_core(self, state: Fields | None = None) -> Core:
        try:
            return self._new_core(state)
        except MemoryError as error:
            sizes = " or ".join(name for name in ("n_taps", "window") if name in self._settings)
            raise MemoryError(f"{self!r} is too large: {error}. Lower {sizes}") from None

    def reset(self) -> None:
        """Forget every sample, as if newly made."""
        self._core.adopt(self._fresh_core())

    def _fields(self) -> Fields:
        fields = {name: value for name, value in vars(self).items() if name != "_core"}
        return fields | {CORE + name: values for name, values in self._core.save().items()}

    def _restore(self, fields: Fields) -> None:
        names = [name for name in fields if name.startswith(CORE)]
        state = {name.removeprefix(CORE): fields.pop(name) for name in names}
        super()._restore(fields)
        self._core = self._fresh_core(state)
        self._core.load(state)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._settings.items())
        return f"{type(self).__name__}({arguments})"
