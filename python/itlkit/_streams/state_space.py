"""Checks the matrices and functions of a state-space model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.validation import FloatArray, as_floats, check_finite

Function = Callable[..., ArrayLike]

# Of a correlation. Matrices that were computed in single precision stay within it.
_ROUNDING = 1e-6
# The default covariance over each state's own scale: so wide that the measurements alone decide.
DIFFUSE = 1e10


def _own_copy(array: FloatArray) -> FloatArray:
    copy = np.array(array, order="C")
    copy.flags.writeable = False
    return copy


def size_of(matrix: Any, name: str, axis: int) -> int | None:
    """Return a matrix's rows (axis -2) or columns (-1); None for a function."""
    if callable(matrix):
        return None
    shape = np.atleast_2d(as_floats(matrix, name)).shape
    if 0 in shape:
        raise ValueError(f"{name} must not be empty; got shape {shape}")
    return int(shape[axis])


def as_matrices(
    values: ArrayLike, name: str, rows: int, columns: int, *, by_step: bool = True
) -> FloatArray:
    """Return one matrix, or one for each step. A vector stands for a lone row or column."""
    given = as_floats(values, name)
    matrices = given[:, None] if given.ndim == columns == 1 else np.atleast_2d(given)
    if matrices.ndim > 2 + by_step or matrices.shape[-2:] != (rows, columns):
        varying = f", or (steps, {rows}, {columns}) to vary by step" * by_step
        raise ValueError(
            f"{name} must have shape ({rows}, {columns}){varying}; got shape {given.shape}"
        )
    check_finite(matrices, name)
    return _own_copy(matrices)


def as_covariances(
    values: ArrayLike, name: str, size: int, *, definite: bool, by_step: bool = True
) -> FloatArray:
    """Return one covariance, or one for each step. A number or a vector gives the diagonal."""
    given = as_floats(values, name)
    if given.shape in ((), (size,)):
        given = np.diag(np.broadcast_to(given, size))
    matrices = as_matrices(given, name, size, size, by_step=by_step)
    variances = np.diagonal(matrices, axis1=-2, axis2=-1)
    # Judged as correlations, so that the states' units do not matter.
    units = np.sqrt(np.where(variances > 0, variances, np.inf))
    with np.errstate(over="ignore"):
        scaled = np.clip(matrices / units[..., None] / units[..., None, :], -2, 2)
    mirrored = scaled.swapaxes(-2, -1)
    _refuse(np.abs(scaled - mirrored).max(axis=(-2, -1)) > _ROUNDING, f"{name} must be symmetric")
    least = np.linalg.eigvalsh(scaled)[..., 0]
    if definite:
        _refuse(least < 1e-15, f"{name} must be positive definite: no sensor may be free of noise")
    stray = ((variances <= 0)[..., None] & (matrices != 0)).any(axis=(-2, -1))
    _refuse(
        stray | (least < -_ROUNDING),
        f"{name} must be a covariance, with no negative variance in any direction",
    )
    return _own_copy(matrices / 2 + matrices.swapaxes(-2, -1) / 2)


def _refuse(wrong: Any, message: str) -> None:
    if np.any(wrong):
        raise ValueError(
            message + (f"; it is not at step {np.argmax(wrong)}" if wrong.ndim else "")
        )


def as_vector(values: ArrayLike, name: str, size: int) -> FloatArray:
    """Return finite values of shape (size,), from that shape, a column, or a lone number."""
    vector = as_floats(values, name)
    if vector.shape not in ((size,), (size, 1)) and (vector.shape, size) != ((), 1):
        raise ValueError(f"{name} must have shape ({size},); got shape {vector.shape}")
    check_finite(vector.reshape(size), name)
    return _own_copy(vector.reshape(size))


def as_rows(values: ArrayLike, name: str, size: int, *, single: bool) -> FloatArray:
    """Return shape (steps, size) or (tracks, steps, size), with NaN for what is missing.

    `single` takes one step.
    """
    rows = as_floats(values, name)
    many = rows.ndim == 3 and not single
    shape = rows.shape if single else rows.shape[1 + many :]
    fits = shape == (size,) or (shape, size) == ((), 1) or (single and shape == (size, 1))
    if not fits or not (single or rows.ndim):
        wanted = f"({size},). Use run for many steps" if single else f"(steps, {size})"
        raise ValueError(f"{name} has shape {rows.shape}, but must have shape {wanted}")
    rows = rows if many else rows.reshape(-1, size)
    if np.isinf(rows).any():
        check_finite(np.where(np.isnan(rows), 0, rows), name, values)
    return rows


def linearization(
    function: Function, jacobian: Function, name: str, shape: tuple[int, int], controls: Any = None
) -> Callable[[int, FloatArray], tuple[FloatArray, FloatArray]]:
    """Return what the core calls: the checked value and Jacobian at a step's state."""

    def at(step: int, state: FloatArray) -> tuple[FloatArray, FloatArray]:
        extra = () if controls is None else (controls[step],)
        value = as_vector(
            function(state.copy(), *extra), f"{name}'s result at step {step}", shape[0]
        )
        label = f"{name}_jacobian's result at step {step}"
        return value, as_matrices(jacobian(state, *extra), label, *shape, by_step=False)

    return at


def resolutions(transition: Any, observation: Any, noise: FloatArray) -> FloatArray:
    """Return the variance to which one reading tells each state, or 0 if none tells it."""
    transition, observation, noise = map(_first, (transition, observation, noise))
    # A state that no sensor reads, such as a velocity, shows in the readings that follow.
    rows = observation / np.sqrt(np.diag(noise))[:, None]
    information = np.zeros(len(transition))
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in transition:
            information = np.fmax(information, (rows**2).sum(axis=0))
            rows = rows @ transition
            if information.all():
                break
    return 1 / np.where(information > 0, information, np.inf)


def as_diagonal(variances: FloatArray) -> FloatArray:
    """Return a diagonal matrix, where a state without a scale of its own borrows the largest."""
    return np.diag(np.where(variances > 0, variances, variances.max() or 1))


def diffuse_covariance(resolution: FloatArray, process_noise: FloatArray) -> FloatArray:
    """Return a covariance that says nothing of the first state, in each state's own unit."""
    return DIFFUSE * as_diagonal(np.maximum(np.diag(_first(process_noise)), resolution))


def _first(matrices: FloatArray) -> FloatArray:
    return matrices if matrices.ndim == 2 else matrices[0]
