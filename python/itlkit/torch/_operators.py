"""The pairwise losses as custom operators, which a compiler takes as single nodes.

Each returns its value and, since the same pair sums give them, its gradients in both batches. A
gradient that is not wanted is empty. The wishes are integers, since `torch.jit.trace` cannot record
a list of flags.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from .._base.validation import FloatArray, as_matrix, as_samples, check_finite
from .._engine.width import as_width
from .._measures import quadratic
from .._measures.quadratic import Array
from .._measures.width_factors import divergence_factor, information_factor
from .._measures.widths import shared_scales
from .._native import stats
from ._modes import has_tangent, is_tracing, is_transforming, is_watched
from ._pairwise import like, operand, sums_for
from ._tensors import on_host

Found = tuple[float, list[Array | None]]
Results = tuple[Tensor, Tensor, Tensor]


def _results(found: Found, *batches: Tensor) -> Results:
    value, gradients = found
    model = batches[0]
    sizes = [abs(value), *(abs(g).max() for g in gradients if g is not None)]
    if not all(size <= torch.finfo(model.dtype).max for size in sizes):
        raise ValueError(
            f"the loss or its gradient overflows {model.dtype}: "
            "scale the data and the bandwidth towards 1"
        )
    first, second = (
        model.new_empty(0) if gradient is None else like(gradient.reshape(batch.shape), model)
        for gradient, batch in zip(gradients, batches, strict=True)
    )
    return model.new_full((), value), first.contiguous(), second.contiguous()


def _shapes(x: Tensor, y: Tensor, wanted: list[int], *settings: Any) -> Results:
    first, second = (
        t.new_empty(t.shape if w else (0,)) for t, w in zip((x, y), wanted, strict=True)
    )
    return x.new_empty(()), first, second


def _keep(ctx: Any, inputs: tuple[Any, ...], results: Results) -> None:
    ctx.wanted, ctx.settings = inputs[2], len(inputs) - 2
    ctx.save_for_backward(*results[1:])


def _set_up(ctx: Any, inputs: tuple[Any, ...], output: Results) -> None:
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*output[1:])
    _keep(ctx, inputs, output)


def _backward(ctx: Any, upstream: Tensor | None, *unused: None) -> tuple[Tensor | None, ...]:
    if torch.is_grad_enabled():
        raise RuntimeError("the pairwise losses have no second derivative (create_graph=True)")
    needed = ctx.needs_input_grad[:2]
    if any(need and not wanted for need, wanted in zip(needed, ctx.wanted, strict=True)):
        raise RuntimeError("this loss was recorded for a batch that did not require a gradient")
    gradients = [
        gradient * upstream if need and upstream is not None else None
        for gradient, need in zip(ctx.saved_tensors, needed, strict=True)
    ]
    return *gradients, *[None] * ctx.settings


def _is_plain(values: Tensor) -> bool:
    return values.is_cpu and type(values) in (Tensor, torch.nn.Parameter)


def _operator(settings: str) -> Callable[[Callable[..., Found]], Callable[..., Tensor]]:
    """Register a function of two batches, the gradients wanted and these settings, by its name."""

    def register(evaluate: Callable[..., Found]) -> Callable[..., Tensor]:
        def kernel(x: Tensor, y: Tensor, *rest: Any) -> Results:
            with np.errstate(over="ignore", invalid="ignore"):  # `_results` reports an overflow.
                return _results(evaluate(x, y, *rest), x, y)

        name = f"itlkit::{evaluate.__name__}"
        schema = f"(Tensor x, Tensor y, int[] wanted, {settings}) -> (Tensor, Tensor, Tensor)"
        # The kernels wait for the device, which a CUDA graph cannot replay.
        tags = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []
        torch.library.define(name, schema, tags=tags)
        torch.library.impl(name, "default", kernel)
        torch.library.register_fake(name, _shapes)
        torch.library.register_autograd(name, _backward, setup_context=_set_up)
        operator = getattr(torch.ops.itlkit, evaluate.__name__).default

        # The same without the dispatcher, which would take as long as a small batch's sums.
        class Direct(torch.autograd.Function):
            @staticmethod
            def forward(ctx: Any, *inputs: Any) -> Tensor:
                results = kernel(*inputs)
                _keep(ctx, inputs, results)
                return results[0]

            backward = staticmethod(_backward)

        def call(x: Tensor, y: Tensor, *rest: Any) -> Tensor:
            if is_transforming() or has_tangent(x) or has_tangent(y):
                raise RuntimeError(
                    "the pairwise losses have no forward-mode derivative, and the transforms of "
                    "torch.func cannot take them: use backward() or torch.autograd.grad"
                )
            # A trace may be run later on batches that require a gradient.
            traced = is_tracing()
            wanted = [int(traced or (t.requires_grad and torch.is_grad_enabled())) for t in (x, y)]
            if _is_plain(x) and _is_plain(y) and not is_watched():
                return cast(Tensor, Direct.apply(x, y, wanted, *rest))  # type: ignore[no-untyped-call]
            return cast(Tensor, operator(x, y, wanted, *rest)[0])

        return call

    return register


class _Batch:
    """One sample, as a tensor, on the host, and as the pair sums take it."""

    def __init__(self, tensor: Tensor, name: str, wanted: int) -> None:
        self.tensor = tensor
        self.host = as_matrix(as_samples(on_host(tensor), name))
        self.rows = operand(tensor, self.host)
        self.wanted = bool(wanted)

    def measure(self, with_slopes: bool) -> FloatArray:
        """Return each column's standard deviation, and keep its logarithm's gradient."""
        found = stats.trimmed_deviations(self.host, with_slopes)
        self._slopes = found["slopes"]
        return found["deviations"]

    def moments(self, gradient: Array, origin: Array) -> FloatArray:
        """Return the value's derivative in the logarithm of a stretch of each column."""
        moments = (gradient * (self.rows - origin)).sum(0)
        return on_host(moments) if isinstance(moments, Tensor) else np.asarray(moments)

    def through_widths(self, gradient: Array, rates: FloatArray) -> Array:
        """Add the gradient that flows through the deviations, from the rates in their logs."""
        extra = self._slopes * rates
        return gradient + (like(extra, gradient) if isinstance(gradient, Tensor) else extra)


def _as_width(bandwidth: Tensor | None, columns: int) -> FloatArray:
    assert bandwidth is not None
    width = as_width(on_host(bandwidth), columns)
    if width.ndim == 2:
        raise ValueError("bandwidth must be a number or one per column; got a matrix")
    return width


@_operator("Tensor bandwidth, bool by_cell, bool rescaled")
def error_entropy(
    outputs: Tensor,
    targets: Tensor,
    wanted: list[int],
    bandwidth: Tensor,
    by_cell: bool,
    rescaled: bool,
) -> Found:
    """`rescaled` multiplies the gradients by the squared widths, of which cells have one each."""
    errors = outputs - targets
    if errors.ndim > 2:
        errors = errors.movedim(1, -1)
    host = on_host(errors).reshape(-1, errors.shape[-1] if errors.ndim > 1 else 1)
    if not np.isfinite(host).all():
        check_finite(on_host(outputs), "input")
        check_finite(on_host(targets), "target")
        raise ValueError("the loss overflows: scale the errors and the bandwidth towards 1")
    rows, columns = operand(errors, host), host.shape[1]
    parts = [rows[:, k : k + 1] for k in range(columns)] if by_cell else [rows]
    sums, widths = sums_for(errors, parts[0].shape[1]), np.resize(on_host(bandwidth), len(parts))
    values: list[float] = []
    slopes: list[Array] = []
    for part, width in zip(parts, widths.tolist(), strict=True):
        value, slope = quadratic.entropy(sums, part, np.asarray(width), any(wanted))
        values.append(value)
        if slope is not None:
            slopes.append(slope * width * width if rescaled else slope)
    if not slopes:
        return sum(values), [None, None]
    gradient = sums.beside(*slopes) if len(slopes) > 1 else slopes[0]
    if errors.ndim > 2:
        gradient = like(gradient, errors).reshape(errors.shape).movedim(-1, 1)
    return sum(values), [gradient if wanted[0] else None, -gradient if wanted[1] else None]


@_operator("Tensor? bandwidth")
def cs_divergence(X: Tensor, Y: Tensor, flags: list[int], bandwidth: Tensor | None) -> Found:
    x, y = _Batch(X, "X", flags[0]), _Batch(Y, "Y", flags[1])
    quadratic.check_same_columns(x.host, y.host)
    (n, columns), auto, wanted = x.host.shape, bandwidth is None, (x.wanted, y.wanted)
    if auto:
        deviations = x.measure(x.wanted), y.measure(y.wanted)
        scales = shared_scales(*deviations, np.zeros(columns))
        factor = divergence_factor(n, len(y.host), columns)
        width = factor * scales
        wanted = (any(wanted),) * 2  # The width's part of either gradient needs both.
    else:
        factor, width = None, _as_width(bandwidth, columns)
    sums = sums_for(x.tensor, columns)
    value, gradients = quadratic.divergence(sums, x.rows, y.rows, width, wanted, factor)
    if auto and any(wanted):
        # Widening the kernel is the same as shrinking both batches.
        rates = -(x.moments(gradients[0], x.rows[0]) + y.moments(gradients[1], x.rows[0]))
        for k, batch in enumerate((x, y)):
            share = (deviations[k] / scales) ** 2 / 2
            gradients[k] = (
                batch.through_widths(gradients[k], rates * share) if batch.wanted else None
            )
    return value, gradients


@_operator("Tensor? bandwidth, str form")
def quadratic_mutual_information(
    X: Tensor, Y: Tensor, flags: list[int], bandwidth: Tensor | None, form: str
) -> Found:
    x, y = _Batch(X, "X", flags[0]), _Batch(Y, "Y", flags[1])
    quadratic.check_same_rows(x.host, y.host)
    (n, d), e, auto = x.host.shape, y.host.shape[1], bandwidth is None
    if auto:
        deviations = np.concatenate([x.measure(x.wanted), y.measure(y.wanted)])
        factors = np.repeat([information_factor(n, d), information_factor(n, e)], [d, e])
        width = factors * np.where(deviations > 0, deviations, 1.0)
    else:
        width = _as_width(bandwidth, d + e)
    sums, wanted = sums_for(x.tensor, d + e), (x.wanted, y.wanted)
    value, gradients = quadratic.mutual_information(sums, x.rows, y.rows, width, form, auto, wanted)
    for k, batch in enumerate((x, y)):
        if auto and batch.wanted:
            # The Euclidean form is also inversely proportional to each width.
            has_units = form == "euclidean" and quadratic.has_density_units((d, e)[k])
            rates = -batch.moments(gradients[k], batch.rows[0]) - has_units * value
            gradients[k] = batch.through_widths(gradients[k], rates)
    return value, gradients
