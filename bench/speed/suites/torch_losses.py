"""Forward plus backward of the PyTorch losses, beside HuberLoss or the usual dense float32 code.

Run this file itself for the peak memory of both, and the operations that ZEDMLoss launches.
"""

import itertools
import math
import resource
import subprocess
import sys
from functools import partial

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import itlkit as itl
from itlkit._measures.width_factors import divergence_factor, information_factor
from itlkit.bench import Case

WIDTH = 1.5
ZEDM_SHAPES = [(32, 1), (512, 1), (512, 10), (4096, 1), (4096, 16), (256, 1000), (1_000_000, 1)]


def kernel_by_differences(x, y, width):
    squares = (x - y.T) ** 2 if x.shape[1] == 1 else ((x[:, None] - y) ** 2).sum(2)
    return torch.exp(squares * (-0.25 / width**2))


def kernel_by_products(x, y, width):
    x, y = x / (2 * width), y / (2 * width)
    return torch.exp(torch.addmm(-(x * x).sum(1, keepdim=True) - (y * y).sum(1), x, y.T, alpha=2))


def dense_entropy(kernel, width, x, y):
    errors = x - y
    volume = x.shape[1] * math.log(2 * width * math.sqrt(math.pi))
    return volume - kernel(errors, errors, width).mean().log()


def dense_divergence(kernel, width, x, y):
    pp, qq, pq = (kernel(a, b, width).mean().log() for a, b in [(x, x), (y, y), (x, y)])
    return pp + qq - 2 * pq


def dense_information(kernel, width, x, y):
    a, b = kernel(x, x, width), kernel(y, y, width)
    return torch.log((a * b).mean() * a.mean() * b.mean() / (a.mean(1) * b.mean(1)).mean() ** 2)


def batch(rows, columns):
    x, y = torch.randn(2, rows, columns, generator=torch.Generator().manual_seed(0))
    return (0.6 * x + 0.5 * y).requires_grad_(), y


def step(loss, x, y):
    def call():
        x.grad = None
        value = loss(x, y)
        value.backward()
        return value.item()

    return call


def gap(values):
    return f"values within {max(values.values()) - min(values.values()):.0e}"


def beside_dense(name, loss, dense, rows, columns, width, target=None):
    x, y = batch(rows, columns)
    kernels = {"dense, by products": kernel_by_products}
    if columns == 1:
        kernels["dense, by differences"] = kernel_by_differences
    peers = {k: partial(step, partial(dense, f, width), x, y) for k, f in kernels.items()}
    return Case(f"{name}, {rows:,} x {columns}", step(loss, x, y), peers, target, gap)


def beside_huber(device, rows, columns):
    x, y = (half.detach().to(device) for half in batch(rows, columns))
    x.requires_grad_()
    labels = y.argmax(1) if columns > 1 else (y[:, 0] > 0).long()
    weight = torch.linspace(1, 2, max(columns, 2), device=device)
    zedm, huber = itl.torch.ZEDMLoss, torch.nn.HuberLoss

    def summed(loss):
        return lambda *pair: loss(*pair).sum()

    for kind, ours, targets, theirs in [
        ("", zedm(), y, huber()),
        (", weight", zedm(weight=weight[:columns]), y, huber()),
        (", unreduced", summed(zedm(reduction="none")), y, summed(huber(reduction="none"))),
        (", classes", zedm(), labels, huber()),
        (", weighted classes", zedm(weight=weight), labels, huber()),
    ]:
        name = f"ZEDMLoss on {device}, {rows:,} x {columns}{kind}"
        yield Case(name, step(ours, x, targets), {"HuberLoss": partial(step, theirs, x, y)}, 0.25)


def function_of(measure):
    return lambda bandwidth="auto": partial(measure, bandwidth=bandwidth)


def cases():
    entropy = itl.torch.ErrorEntropyLoss
    divergence = function_of(itl.torch.cs_divergence)
    information = function_of(itl.torch.quadratic_mutual_information)
    for rows, columns, target in [(10, 1, None), (512, 1, 3), (4096, 1, 20), (4096, 16, 3)]:
        width = WIDTH * math.sqrt(columns)
        yield beside_dense(
            "ErrorEntropyLoss", entropy(width), dense_entropy, rows, columns, width, target
        )
    yield beside_dense("ErrorEntropyLoss", entropy(20.0), dense_entropy, 1024, 200, 20.0)
    yield beside_dense("ErrorEntropyLoss", entropy(8.0), dense_entropy, 1024, 128, 8.0, 3)
    yield beside_dense("torch.cs_divergence", divergence(8.0), dense_divergence, 1024, 128, 8.0, 3)
    for name, make, dense in [
        ("torch.cs_divergence", divergence, dense_divergence),
        ("torch.quadratic_mutual_information", information, dense_information),
    ]:
        for rows, columns in [(10, 1), (512, 1), (2048, 1), (2048, 16)]:
            width = 0.25 * math.sqrt(columns)
            yield beside_dense(name, make(width), dense, rows, columns, width)

    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    for device, shape in itertools.product(devices, ZEDM_SHAPES):
        yield from beside_huber(device, *shape)

    # A narrow kernel costs more than a wide one, so the fixed width is about the automatic one.
    for name, make, width_for in [
        ("ErrorEntropyLoss", partial(entropy, elementwise=True), lambda n, d: WIDTH),
        ("torch.cs_divergence", divergence, lambda n, d: divergence_factor(n, n, d)),
        ("torch.QMI", information, lambda n, d: information_factor(n, d)),
    ]:
        for rows, columns in [(32, 1), (512, 1), (4096, 1), (200_000, 1), (512, 16)]:
            x, y = batch(rows, columns)
            peers = {"a fixed width": partial(step, make(width_for(rows, columns)), x, y)}
            yield Case(
                f"automatic width: {name}, {rows:,} x {columns}", step(make(), x, y), peers, 0.5
            )


def print_peak_memory(which):
    """Print how far one step raises this process's peak memory."""
    if which == "dense":
        loss, rows = partial(dense_entropy, kernel_by_products, WIDTH), 20_000
    else:
        loss, rows = itl.torch.ErrorEntropyLoss(), 1_000_000
    step(loss, *batch(100, 1))()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    step(loss, *batch(rows, 1))()
    after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{which}, a batch of {rows:,}: {(after - before) / 1024:,.0f} MiB more at its peak")


class Launches(TorchDispatchMode):
    """Counts the tensor operations that are not views. On a GPU, most launch one kernel."""

    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += not operation.is_view
        return operation(*args, **kwargs or {})


def print_operations():
    zedm = itl.torch.ZEDMLoss
    for name, loss, columns, classes in [
        ("HuberLoss", torch.nn.HuberLoss(), 1, False),
        ("ZEDMLoss, a given width", zedm(WIDTH), 1, False),
        ("ZEDMLoss, one output", zedm(), 1, False),
        ("ZEDMLoss, ten outputs", zedm(), 10, False),
        ("ZEDMLoss, two classes", zedm(), 2, True),
        ("ZEDMLoss, ten classes", zedm(), 10, True),
    ]:
        x, y = batch(512, columns)
        y = y.argmax(1) if classes else y
        with Launches() as launches:
            torch.autograd.grad(loss(x, y), x)
        print(f"{name}: {launches.count} operations")


if __name__ == "__main__":
    if sys.argv[1:]:
        print_peak_memory(sys.argv[1])
    else:
        print_operations()
        for contender in ("itlkit", "dense"):
            subprocess.run([sys.executable, __file__, contender], check=True)
