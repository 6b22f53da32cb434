"""The losses on a GPU, against their results on the CPU."""

import contextlib
import warnings
from functools import partial

import pytest

import itlkit as itl

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

NAMES = ["ZEDMLoss", "ErrorEntropyLoss", "cs_divergence", "quadratic_mutual_information"]


def loss_on(device, name, width="auto"):
    loss = getattr(itl.torch, name)
    return loss(width).to(device) if name.endswith("Loss") else partial(loss, bandwidth=width)


def step(loss, x, y):
    """The value and both gradients, as float64 on the CPU."""
    x, y = x.clone().requires_grad_(), y.clone().requires_grad_()
    value = loss(x, y)
    assert value.device == x.device
    return [part.double().cpu() for part in (value, *torch.autograd.grad(value, (x, y)))]


def batch(*shape):
    x, noise = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    return x + 100, 0.6 * x + noise + 100


def assert_near(found, expected, share):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).abs().max() <= share * theirs.abs().max()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("width", [1.5, "auto"])
@pytest.mark.parametrize("shape", [(40,), (500, 3), (6000, 1), (3000, 16)])
@pytest.mark.parametrize(("dtype", "share"), [(torch.float64, 1e-7), (torch.float32, 2e-3)])
def test_values_and_gradients_are_those_of_the_cpu(name, width, shape, dtype, share):
    x, y = batch(*shape)
    expected = step(loss_on("cpu", name, width), x.double(), y.double())
    found = step(loss_on("cuda", name, width), x.to("cuda", dtype), y.to("cuda", dtype))
    assert_near(found, expected, share)


@pytest.mark.parametrize("name", NAMES)
def test_autocast_changes_nothing(name):
    x, y = (half.cuda() for half in batch(500, 8))
    expected = step(loss_on("cuda", name), x, y)
    with torch.autocast("cuda"):
        assert_near(step(loss_on("cuda", name), x, y), expected, 1e-5)


@pytest.mark.parametrize("name", NAMES[:2])
def test_a_module_need_not_be_moved_to_the_device(name):
    x, y = (half.cuda() for half in batch(200, 2))
    moved, left = loss_on("cuda", name), loss_on("cpu", name)
    for scale in (1, 2):
        assert_near(step(left, scale * x, y), step(moved, scale * x, y), 1e-5)
    assert left.running_bandwidth.is_cuda


@pytest.mark.parametrize("name", NAMES[1:])
def test_memory_stays_far_below_that_of_all_pairs(name):
    x, y = (half.cuda() for half in batch(50_000, 2))
    torch.cuda.reset_peak_memory_stats()
    step(loss_on("cuda", name), x, y)
    assert torch.cuda.max_memory_allocated() < 0.1 * 4 * len(x) ** 2


@pytest.mark.parametrize("name", NAMES[1:])
def test_a_missing_value_is_reported_with_its_row(name):
    x, y = (half.cuda() for half in batch(50, 2))
    x[7, 1] = torch.nan
    with pytest.raises(ValueError, match="row 7"):
        loss_on("cuda", name)(x, y)


ZEDM_CASES = {
    "automatic": ({}, False),
    "fixed": ({"bandwidth": 1.5}, False),
    "weighted rows": ({"weight": [1, 0, 2], "elementwise": False, "reduction": "none"}, False),
    "classes": ({"weight": [1, 0.5, 2], "ignore_index": 1}, True),
}
every_case = pytest.mark.parametrize("case", ZEDM_CASES)


def zedm_training(
    case, device, shape=(300, 3), wrap=lambda loss: loss, guard=contextlib.nullcontext
):
    """The values and gradients of three steps, and the state after them."""
    options, classes = ZEDM_CASES[case]
    loss = itl.torch.ZEDMLoss(**options).to(device)
    call, found = wrap(loss), []
    for scale in (1, 3, 9):
        x, y = (scale * (half - 100).to(device) for half in batch(*shape))
        x, y = x.requires_grad_(), y.argmax(1) if classes else y
        with guard():
            value = call(x, y).sum()
            value.backward()
        found += [value.detach(), x.grad]
    return [part.double().cpu() for part in (*found, loss.running_bandwidth, loss.earned)]


def checkpointed(loss):
    from torch.utils.checkpoint import checkpoint

    return partial(checkpoint, loss, use_reentrant=False)


@contextlib.contextmanager
def no_synchronisation():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The mode calls itself a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_synchronisation_would_be_noticed():
    value = torch.ones((), device="cuda")
    with no_synchronisation(), pytest.raises(RuntimeError, match="synchroniz"):
        value.item()


@every_case
@pytest.mark.parametrize("shape", [(300, 3), (9000, 3), (4, 3, 40, 40)])
@pytest.mark.parametrize("wrap", [lambda loss: loss, checkpointed], ids=["plain", "checkpointed"])
def test_zedm_never_waits_for_the_device(case, shape, wrap):
    found = zedm_training(case, "cuda", shape, wrap, no_synchronisation)
    assert_near(found, zedm_training(case, "cpu", shape), 1e-4)


@every_case
def test_zedm_has_a_deterministic_form(case):
    torch.use_deterministic_algorithms(True)
    try:
        found = zedm_training(case, "cuda")
    finally:
        torch.use_deterministic_algorithms(False)
    assert_near(found, zedm_training(case, "cuda"), 1e-6)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:::torch")  # The compiler's own notices.
@pytest.mark.parametrize("case", ["automatic", "classes"])
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_zedm_equals_eager(case, backend):
    torch.compiler.reset()
    wrap = partial(torch.compile, backend=backend, fullgraph=True)
    assert_near(zedm_training(case, "cuda", wrap=wrap), zedm_training(case, "cuda"), 1e-4)


@pytest.mark.filterwarnings("ignore:::torch")
@pytest.mark.parametrize("name", NAMES)
def test_each_loss_compiles_into_one_graph(name):
    torch.compiler.reset()
    x, y = (half.cuda() for half in batch(200, 2))
    # The compiled module is left on the CPU, from where its state has to move.
    plain, left = loss_on("cuda", name), loss_on("cpu", name)
    compiled = torch.compile(left, backend="aot_eager", fullgraph=True)
    for scale in (1, 2, 3):
        assert_near(step(compiled, scale * x, y), step(plain, scale * x, y), 1e-4)


def test_zedm_passes_a_missing_value_through_and_keeps_its_width():
    loss, (x, y) = loss_on("cuda", "ZEDMLoss"), (half.cuda() for half in batch(50, 2))
    loss(x, y)
    before = loss.running_bandwidth.item()
    x[7, 1] = torch.nan
    assert loss(x, y).isnan()
    assert loss.running_bandwidth == before
