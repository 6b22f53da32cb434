"""The automatic mode: what it promises of the width and the gradient, and its saved state."""

import copy
import io
import math
import pickle

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from itlkit.torch import ErrorEntropyLoss, ZEDMLoss  # noqa: E402

both_modules = pytest.mark.parametrize("make", [ZEDMLoss, ErrorEntropyLoss])


def fitted(*shape, noise=1.0, dtype=torch.float64):
    """Outputs, and targets from which there is nothing more to learn."""
    outputs = torch.randn(shape, dtype=dtype)
    return outputs, outputs + noise * torch.randn(shape, dtype=dtype)


def width_after(loss, outputs, targets):
    for batch in zip(outputs, targets, strict=True):
        loss(*batch)
    return loss.running_bandwidth.item()


def pulls(loss, x, y):
    x = x.clone().requires_grad_()
    return len(x) * torch.autograd.grad(loss(x, y), x)[0]


def settled(make, **options):
    loss = make(**options)
    loss.earned.fill_(1)
    return loss


@pytest.mark.parametrize(("make", "unit"), [(ZEDMLoss, 1), (ErrorEntropyLoss, 0.5**0.5)])
def test_the_width_narrows_from_the_targets_spread_to_the_noise(make, unit):
    x, y = fitted(50, 100, noise=0.01)
    assert width_after(make(), x, y) > 2 * unit
    assert 0.015 * unit < width_after(settled(make), x, y) < 0.06 * unit


@both_modules
def test_small_errors_pull_as_under_squared_error_at_any_scale(make):
    (x, y), scales = fitted(100, 3, noise=0.01), torch.tensor([1, 1e3, 1e-3])
    errors = x - y if make is ZEDMLoss else x - y - (x - y).mean(0)
    found = pulls(make(), x * scales, y * scales) / scales
    torch.testing.assert_close(found, errors, rtol=0, atol=1e-5)


@both_modules
def test_many_gross_errors_do_not_pull_in_an_output_of_any_scale(make):
    (x, y), scales = fitted(100, 3, noise=0.1), torch.tensor([1, 1e3, 1e-3])
    y[:20] += 10 * torch.arange(1, 21)[:, None]
    found = pulls(settled(make), x * scales, y * scales).abs() / scales
    assert (found[:20].amax(0) < 1e-3 * found[20:].mean(0)).all()
    assert (found[20:].mean(0) > 0.03).all()


@both_modules
def test_a_few_far_rows_pull_on_their_outputs_and_not_on_the_offset(make):
    x = torch.randn(100, dtype=torch.float64)
    y = x + 1e3 * (torch.arange(100) < 4)
    y[4::2] += 0.01
    y[5::2] -= 0.01
    found = pulls(make(), x, y)
    assert (found[:4] < -1).all()
    assert found.sum().item() == pytest.approx(0, abs=1e-6)


@both_modules
@pytest.mark.parametrize("elementwise", [False, True])
def test_the_value_is_that_of_the_running_width(make, elementwise):
    loss, (x, y) = make(elementwise=elementwise), fitted(60, 1 if elementwise else 3)
    y[:3] += 50
    value = loss(x, y)
    torch.testing.assert_close(value, make(loss.running_bandwidth.item())(x, y))


@both_modules
def test_a_constant_output_shares_the_width(make):
    loss, (x, y) = make(), fitted(60, 2)
    x[:, 1], y[:, 1] = 1e-3 * x[:, 1], 0
    torch.testing.assert_close(loss(x, y), loss.eval()(x, y))


@both_modules
@pytest.mark.parametrize(("dtype", "factor"), [(torch.float64, 1e-150), (torch.float32, 1e12)])
def test_the_width_has_the_errors_units_and_ignores_wild_rows(make, dtype, factor):
    x, y = fitted(20, 400, 3, dtype=dtype)
    plain = width_after(make(), x, y)
    assert width_after(make(), factor * x, factor * y) / factor == pytest.approx(plain, rel=1e-4)
    y[:, -15:] += 1e4
    x[:, :15] += 1e6
    assert width_after(make(), x, y) == pytest.approx(plain, rel=0.3)


@pytest.mark.parametrize("rows", [150, 300, 450, 1000, 4096])
def test_gross_errors_at_even_intervals_do_not_widen_it(rows):
    for period in range(5, 18):
        x, y = fitted(1, rows)
        y[:, ::period] += 1e3
        assert width_after(ZEDMLoss(), x, y) < 30


@both_modules
@pytest.mark.parametrize("rows", [1, 2, 63, 64, 200])
def test_deterministic_algorithms_give_the_same_pulls(make, rows):
    x, y = fitted(rows, 4)
    y[: 2 * rows // 3, 1], y[:, 2], x[:, 3] = 0, 5, y[:, 3]  # Ties, which the medians leave out.
    expected = pulls(make(), x, y)
    torch.use_deterministic_algorithms(True)
    try:
        found = pulls(make(), x, y)
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_error_entropy_does_not_mistake_an_offset_for_large_errors():
    x, y = fitted(100, 2)
    moved = pulls(ErrorEntropyLoss(), x + torch.tensor([1e4, -30.0]), y)
    torch.testing.assert_close(moved, pulls(ErrorEntropyLoss(), x, y))


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_confident_outputs_silence_wrong_labels_and_hesitant_ones_do_not(classes):
    right = torch.arange(300) % classes
    labels = (right + (torch.arange(300) < 90)) % classes
    sure = 2 * torch.eye(classes)[right] - 1
    found = pulls(ZEDMLoss(), 0.9 * sure, labels).norm(dim=1)
    assert found[:90].max() < 0.2 * found[90:].min()
    found = pulls(ZEDMLoss(), sure.mean() + 0.01 * sure, labels).norm(dim=1)
    assert found.min() > 1


@both_modules
@pytest.mark.parametrize("frozen_by", ["eval", "no_grad", "inference_mode"])
def test_validation_leaves_the_state_alone(make, frozen_by):
    loss, (x, y) = make(), fitted(100, 2)

    def validate(*batch):
        loss.train(frozen_by != "eval")
        with getattr(torch, frozen_by, torch.enable_grad)():
            return loss(*batch).item()

    assert math.isfinite(validate(x, y))
    assert loss.running_bandwidth == 0
    loss.train()(x, y)
    before, fixed = copy.deepcopy(loss.state_dict()), loss.running_bandwidth.item()
    assert validate(9 * x, y) == pytest.approx(make(fixed, elementwise=True)(9 * x, y).item())
    assert loss.state_dict() == before


def from_state_dict(loss):
    file, restored = io.BytesIO(), type(loss)()
    torch.save(loss.state_dict(), file)
    restored.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    return restored


@both_modules
@pytest.mark.filterwarnings("ignore:::torch")
@pytest.mark.parametrize(
    "restore", [from_state_dict, copy.deepcopy, lambda loss: pickle.loads(pickle.dumps(loss))]
)
def test_a_copy_trains_on_alone_even_after_compile(make, restore):
    loss, twin, (x, y) = make(), make(), fitted(5, 100)
    before = width_after(loss, x, y)
    width_after(twin, x, y)
    loss.compile(backend="eager")
    restored = restore(loss)
    assert width_after(restored, x, 2 * y) == width_after(twin, x, 2 * y)
    assert loss.running_bandwidth == before
    restored.reset_parameters()
    assert width_after(restored, x, y) == before
    assert not list(restored.parameters())


@both_modules
def test_a_width_that_was_saved_alone_carries_on_from_where_it_was(make):
    model, (x, y) = nn.ModuleDict({"loss": make()}), fitted(1, 100)
    saved = {"loss.running_bandwidth": torch.tensor(2.0)}
    model.load_state_dict(saved)
    assert list(saved) == ["loss.running_bandwidth"]
    assert width_after(model["loss"], x, y) == pytest.approx(2, rel=0.15)
    model.load_state_dict({"loss.running_bandwidth": torch.tensor(0.0)})
    assert width_after(model["loss"], x, y) == width_after(make(), x, y)


@both_modules
def test_a_damaged_state_is_refused(make):
    loss = make()
    with pytest.raises(ValueError, match="damaged"):
        loss.load_state_dict({"running_bandwidth": torch.tensor(math.nan)})
    assert loss.running_bandwidth == 0


@both_modules
@pytest.mark.parametrize("started", [False, True])
@pytest.mark.parametrize("cell", [math.inf, math.nan])
def test_an_overflowed_batch_leaves_the_state_alone(make, started, cell):
    loss, (x, y) = make(), fitted(50)
    if started:
        loss(x, y)
    before = copy.deepcopy(loss.state_dict())
    for spoiled in (x + cell, x.index_fill(0, torch.tensor(0), cell)):
        if make is ZEDMLoss:
            assert loss(spoiled, y).isnan()
        else:
            with pytest.raises(ValueError, match="row 0"):
                loss(spoiled, y)
        assert loss.state_dict() == before


def test_fill_values_at_the_end_of_float32_are_gross_errors_like_any_others():
    x, y = fitted(20, 100, dtype=torch.float32)
    found = []
    for code in (-9999, torch.finfo(torch.float32).min):
        y[:, :10] = code
        found.append(width_after(ZEDMLoss(), x, y))
    assert found[0] == pytest.approx(found[1])


def cast(loss, dtype):
    nn.Sequential(loss).to(dtype)


def assigned(loss, dtype):
    loss.load_state_dict({k: v.to(dtype) for k, v in loss.state_dict().items()}, assign=True)


def as_by_fsdp(loss, dtype):
    for buffer in loss.buffers():
        buffer.data = buffer.to(dtype)


@both_modules
@pytest.mark.parametrize(
    ("narrow", "dtype"),
    [(cast, torch.float16), (assigned, torch.bfloat16), (as_by_fsdp, torch.bfloat16)],
)
def test_a_state_in_half_precision_trains_on(make, narrow, dtype):
    plain, narrowed, (x, y) = make(), make(), fitted(20, 50, noise=1e5, dtype=torch.float32)
    for loss in (plain, narrowed):
        loss.earned.fill_(0.5)
        loss(x[0], y[0])
    narrow(narrowed, dtype)
    assert width_after(narrowed, x, y) == pytest.approx(width_after(plain, x, y), rel=5e-3)
    assert narrowed.earned.item() == pytest.approx(plain.earned.item(), abs=2e-3)
