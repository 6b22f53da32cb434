"""The losses on a GPU, against their results on the CPU."""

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


@pytest.mark.parametrize("name", NAMES[1:])
def test_memory_stays_far_below_that_of_all_pairs(name):
    x, y = (half.cuda() for half in batch(50_000, 2))
    torch.cuda.reset_peak_memory_stats()
    step(loss_on("cuda", name), x, y)
    assert torch.cuda.max_memory_allocated() < 0.1 * 4 * len(x) ** 2


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_value_is_reported_with_its_row(name):
    x, y = (half.cuda() for half in batch(50, 2))
    x[7, 1] = torch.nan
    with pytest.raises(ValueError, match="row 7"):
        loss_on("cuda", name)(x, y)
