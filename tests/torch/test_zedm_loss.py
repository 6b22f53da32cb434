"""What ZEDMLoss alone has: reductions, class indices, weights and second derivatives."""

import math
from functools import partial

import numpy as np
import pytest

import itlkit as itl
from batches import batches, with_gradients

torch = pytest.importorskip("torch")

from torch.autograd import forward_ad  # noqa: E402

from itlkit.torch import ZEDMLoss  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:::torch")  # Forward mode's own notices.


def test_reductions():
    x, y = batches(6, 3)
    each = ZEDMLoss(2.0, "none")(x, y)
    torch.testing.assert_close(each, 4 * (1 - torch.exp(-((x - y) ** 2).sum(1) / 8)))
    torch.testing.assert_close(ZEDMLoss(2.0, "sum")(x, y), each.sum())
    torch.testing.assert_close(ZEDMLoss(1e9)(x, y), ((x - y) ** 2).sum(1).mean() / 2)


def test_class_indices_are_targets_of_plus_and_minus_one():
    x, loss = batches(5, 3)[0], ZEDMLoss(1.5)
    labels = torch.tensor([0, 2, 1, 1, 0])
    torch.testing.assert_close(loss(x, labels), loss(x, 2.0 * torch.eye(3)[labels] - 1))
    for output in (x[:, 0], x[:, :1]):
        torch.testing.assert_close(loss(output, labels % 2), loss(x[:, 0], 2.0 * (labels % 2) - 1))


@pytest.mark.parametrize("shape", [(9,), (130, 3), (9001, 2)])
@pytest.mark.parametrize("options", [{}, {"elementwise": True}, {"elementwise": False}])
def test_the_module_agrees_with_zedm_loss(shape, options):
    x, y = batches(*shape)
    value, _, on_targets = with_gradients(ZEDMLoss(0.7, **options), x, y)
    expected, gradient = itl.zedm_loss((y - x).detach().numpy(), 0.7, **options)
    assert value.item() == pytest.approx(expected, rel=1e-12)
    np.testing.assert_allclose(on_targets, gradient, atol=1e-15)


@pytest.mark.parametrize("width", [1e-12, 1e-3, 1.0, 1e8, 1e15])
def test_float32_keeps_its_digits_at_every_size_of_error(width):
    errors = (width * torch.logspace(-9, 1, 5003)).requires_grad_()
    loss = ZEDMLoss(width, "sum")
    for part in (*errors[::100], errors):
        value, gradient = itl.zedm_loss(part.detach().reshape(-1).numpy(), width)
        found = loss(part, torch.zeros_like(part))
        assert found.item() == pytest.approx(value * part.numel(), rel=2e-6, abs=1e-37)
    found.backward()
    np.testing.assert_allclose(errors.grad / width, gradient * 5003 / width, 1e-5, 1e-16)
    for cell in (math.inf, math.nan):
        assert loss(torch.tensor([0, cell]), torch.zeros(2)).isnan()


@pytest.mark.parametrize("shape", [(12,), (12, 1), (12, 4), (3, 4, 5)])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_class_weights_and_ignore_index_work_as_in_cross_entropy(shape, reduction):
    x = batches(*shape)[0]
    classes = 4 if shape[1:2] == (4,) else 2
    weight = torch.arange(1.0, classes + 1).double()
    labels = torch.arange(x.numel() // (4 if classes == 4 else 1)).reshape(shape[:1] + shape[2:])
    labels %= classes
    each = ZEDMLoss(1.5, "none")(x, labels)
    labels[1] = -100
    # With a sample's loss in every class's place, nll_loss does the weighing alone.
    scores = -torch.stack([each] * classes, 1)
    expected = torch.nn.functional.nll_loss(scores, labels, weight, reduction=reduction)
    torch.testing.assert_close(ZEDMLoss(1.5, reduction, weight=weight)(x, labels), expected)


def test_ignored_samples_leave_no_trace():
    x = 9 * batches(20, 3)[0].detach()
    x[:12], labels = math.nan, torch.arange(20) % 3
    labels[:12] = 255
    padded, short = ZEDMLoss(ignore_index=255), ZEDMLoss()
    value = padded(x.requires_grad_(), labels.to(torch.uint8))
    torch.testing.assert_close(value, short(x[12:], labels[12:]))
    assert not torch.autograd.grad(value, x)[0][:12].any()
    nothing = padded(x[:12], labels[:12])
    assert nothing.isnan()
    assert not torch.autograd.grad(nothing, x)[0].any()
    torch.testing.assert_close(padded.state_dict(), short.state_dict())


def test_weights_of_real_targets_belong_to_the_outputs():
    x, y = batches(6, 3, 2)
    twice = [0, 0, 2]
    for options in ({"elementwise": True}, {"elementwise": False}):
        expected = ZEDMLoss(1.5, **options)(x[:, twice], y[:, twice])
        torch.testing.assert_close(ZEDMLoss(1.5, weight=[2, 0, 1], **options)(x, y), expected)
    wild = y * torch.tensor([[1], [3e307], [1]], dtype=torch.float64)
    torch.testing.assert_close(
        ZEDMLoss(weight=[1, 0, 1])(x, wild), ZEDMLoss()(x[:, ::2], y[:, ::2])
    )


def zedm_case(shape, dtype, classes, weighted):
    x, y = batches(*shape, dtype=dtype)
    count = max(shape[1] if len(shape) > 1 else 1, 1 + classes)
    if weighted and not classes and count > 1:  # The last output then has a width of its own.
        for batch in (x, y):
            batch.detach()[:, -1] *= 0.05
    if classes:
        y = torch.arange(math.prod(shape[:1] + shape[2:])).reshape(shape[:1] + shape[2:]) * 7
        y = torch.where(y % 5 == 3, -100, y % count)
    return x, y, [(k + 2) % 4 / 2 for k in range(count)] if weighted else None


@pytest.mark.parametrize("shape", [(), (37,), (50, 2), (3, 4, 30, 7)])
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("elementwise", [False, True])
def test_both_modes_of_differentiation_agree_in_training(shape, classes, weighted, elementwise):
    x, y, weight = zedm_case(shape, torch.float64, classes, weighted)
    make = partial(ZEDMLoss, reduction="none", weight=weight, elementwise=elementwise)
    value, direction = make()(x, y), torch.randn_like(x)
    upstream = torch.rand_like(value)
    expected = (torch.autograd.grad(value, x, upstream)[0] * direction).sum()
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(make()(forward_ad.make_dual(x, direction), y))
    assert value.shape == shape[:1] + shape[2:]
    torch.testing.assert_close(found.primal, value)
    torch.testing.assert_close((found.tangent * upstream).sum(), expected)


@pytest.mark.parametrize("shape", [(5,), (5, 3), (2, 3, 2)])
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("elementwise", [False, True])
def test_second_derivatives_of_the_zedm_loss(shape, classes, reduction, elementwise):
    x, y, weight = zedm_case(shape, torch.float64, classes, True)
    loss = ZEDMLoss(1.5, reduction, weight=weight, elementwise=elementwise)
    assert torch.autograd.gradgradcheck(loss, (x, y))
    # Also where the targets depend on the outputs.
    value = loss(x, y if classes else x * x).sum()
    once = torch.autograd.grad(value, x, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(value, x, create_graph=True), once)


@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_the_largest_float32_is_a_gross_error_like_any_other(reduction):
    x, y = torch.zeros(1, requires_grad=True), torch.tensor([torch.finfo(torch.float32).max])
    value = ZEDMLoss(0.5, reduction)(x, y).sum()
    assert (value, *torch.autograd.grad(value, x)) == (0.25, 0)


@pytest.mark.parametrize("cell", [math.nan, math.inf])
@pytest.mark.parametrize("target", [torch.zeros(2), torch.zeros(2).long()])
def test_an_overflow_reaches_the_gradient_where_a_scaler_looks_for_it(cell, target):
    x = torch.tensor([cell, 0.5], requires_grad=True)
    assert torch.autograd.grad(ZEDMLoss(1.0)(x, target), x)[0].isnan().tolist() == [True, False]


@pytest.mark.parametrize("classes", [False, True])
def test_targets_from_a_teacher_and_learned_weights(classes):
    x, y, weight = zedm_case((6, 3), torch.float64, classes, True)
    with torch.inference_mode():
        taught = y.clone()
    loss = ZEDMLoss(1.5, weight=weight)
    torch.testing.assert_close(*(torch.autograd.grad(loss(x, t), x) for t in (y, taught)))
    learned = (1 + torch.tensor(weight, dtype=torch.float64)).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda weight: torch.func.functional_call(loss, {"weight": weight}, (x, y)), learned
    )
