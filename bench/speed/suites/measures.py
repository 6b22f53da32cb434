"""The measures beside their NumPy reference, and the cost of their automatic widths."""

from functools import partial

import numpy as np
import pandas as pd

import itlkit as itl
from itlkit.bench import Case

OF_ONE = ("information_potential", "renyi_entropy", "shannon_entropy")
OF_TWO = ("correntropy", "cs_divergence", "quadratic_mutual_information")


def call(module, name, x, y, bandwidth):
    samples = (x,) if name in OF_ONE else (x, y)
    order = {"alpha": 3} if name == "renyi_entropy" else {}
    return partial(getattr(module, name), *samples, bandwidth=bandwidth, **order)


def gap(values):
    return f"gap {abs(values['itlkit'] - values['NumPy']):.0e}"


def cases():
    rng = np.random.default_rng(0)
    kinds = {
        "10 x 1": rng.normal(size=(2, 10)),
        "1,000 x 1": rng.normal(size=(2, 1000)),
        "1,000 x 2, Cauchy": rng.standard_cauchy((2, 1000, 2)),
        "1,000 x 3, float32": rng.normal(size=(2, 1000, 3)).astype(np.float32),
        "1,000 x 5, DataFrame": [pd.DataFrame(half) for half in rng.normal(size=(2, 1000, 5))],
        "300 x 200, strided": rng.normal(size=(2, 300, 400))[:, :, ::2],
    }
    for name in OF_ONE + OF_TWO:
        short = name.replace("quadratic_mutual_information", "QMI")
        for kind, (x, y) in kinds.items():
            width = 0.3 * np.sqrt(np.size(x) / len(x))
            peers = {"NumPy": partial(call, itl.reference, name, x, y, width)}
            yield Case(f"{short}, {kind}", call(itl, name, x, y, width), peers, remark=gap)
        for shape in [(10,), (1000,), (1000, 5), (1_000_000,)]:
            x, y = rng.normal(size=(2, *shape))
            size = " x ".join(f"{length:,}" for length in shape)
            yield Case(f"{short}, automatic width, {size}", call(itl, name, x, y, "auto"), {})
    x, y = rng.normal(size=(2, 1_000_000))
    peers = {"NumPy": partial(call, itl.reference, "correntropy", x, y, 1.0)}
    yield Case("correntropy, 1,000,000 x 1", call(itl, "correntropy", x, y, 1.0), peers, remark=gap)
