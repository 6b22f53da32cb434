import itertools
import math
import re
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import itlkit as itl

torch = pytest.importorskip("torch")

from itlkit.torch import ErrorEntropyLoss, ZEDMLoss, _losses, _pairwise  # noqa: E402
from itlkit.torch._blocked import BlockedSums  # noqa: E402

# Each takes a bandwidth, and returns a function of two batches.
LOSSES = {
    "zedm": ZEDMLoss,
    "entropy": ErrorEntropyLoss,
    "divergence": lambda width: partial(itl.torch.cs_divergence, bandwidth=width),
    "information": lambda width: partial(itl.torch.quadratic_mutual_information, bandwidth=width),
    "euclidean": lambda width: partial(LOSSES["information"](width), form="euclidean"),
}
IN_NUMPY = {
    "zedm": lambda x, y, width: itl.zedm_loss(x - y, width)[0],
    "entropy": lambda x, y, width: itl.reference.renyi_entropy(x - y, 2, width),
    "divergence": itl.reference.cs_divergence,
    "information": itl.reference.quadratic_mutual_information,
    "euclidean": partial(itl.reference.quadratic_mutual_information, form="euclidean"),
}
every_loss = pytest.mark.parametrize("name", LOSSES)
both_modules = pytest.mark.parametrize("make", [ZEDMLoss, ErrorEntropyLoss])


@pytest.fixture(params=["core", "blocked"])
def route(request, monkeypatch):
    """Also send CPU tensors the way of other devices, in blocks of a few rows."""
    if request.param == "blocked":
        monkeypatch.setattr(_losses, "core_can_read", lambda *_: False)
        monkeypatch.setattr(_pairwise, "uses_core", lambda _: False)
        monkeypatch.setattr(_pairwise, "BlockedSums", partial(BlockedSums, cells=100))


def batches(*shape, dtype=torch.float64, seed=0):
    x, y = torch.randn(
        2, *shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64
    )
    return tuple(half.to(dtype, copy=True).requires_grad_() for half in (x, 0.5 * x + y))


def with_gradients(loss, x, y):
    value = loss(x, y)
    return value, *torch.autograd.grad(value, (x, y))


@every_loss
@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("shape", [(37,), (37, 1), (50, 4)])
@pytest.mark.parametrize(("dtype", "rel"), [(torch.float64, 1e-9), (torch.float32, 1e-4)])
def test_values_are_those_of_numpy(name, shape, dtype, rel):
    x, y = batches(*shape, dtype=dtype)
    value, gradient, _ = with_gradients(LOSSES[name](0.7), x, y)
    assert (value.dtype, value.shape, gradient.dtype, gradient.shape) == (dtype, (), dtype, shape)
    expected = IN_NUMPY[name](x.detach().double().numpy(), y.detach().double().numpy(), 0.7)
    assert value.item() == pytest.approx(expected, rel=rel)


@every_loss
@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("width", [0.7, "auto"])
@pytest.mark.parametrize("shape", [(9,), (7, 2)])
def test_gradcheck(name, width, shape):
    loss, (x, y) = LOSSES[name](width), batches(*shape)
    if isinstance(loss, torch.nn.Module):
        loss(x, y)
        loss.eval()
    assert torch.autograd.gradcheck(loss, (x, y), atol=1e-8)
    assert torch.autograd.gradcheck(loss, (x.detach(), y), atol=1e-8)


@pytest.mark.usefixtures("route")
def test_gradcheck_with_unequal_shapes_and_an_outlier():
    x, (y, z) = batches(8, 2)[0], batches(5, 2, seed=1)
    x.data[0] = 40
    assert torch.autograd.gradcheck(itl.torch.cs_divergence, (x, y))
    assert torch.autograd.gradcheck(LOSSES["divergence"]([0.5, 2]), (x, y))
    assert torch.autograd.gradcheck(LOSSES["information"]([0.5, 2, 1]), (y, z[:, 0]))


@every_loss
def test_the_fast_path_agrees_with_the_blocks(name, monkeypatch):
    x, y = batches(700)
    by_core = with_gradients(LOSSES[name]("auto"), x, y)
    monkeypatch.setattr(_pairwise, "uses_core", lambda _: False)
    by_blocks = with_gradients(LOSSES[name]("auto"), x, y)
    torch.testing.assert_close(by_core, by_blocks, rtol=1e-7, atol=1e-11)


@pytest.mark.usefixtures("route")
def test_far_apart_batches_pull_on_each_other():
    x, y = batches(30, 2, dtype=torch.float32)
    value, on_x, on_y = with_gradients(itl.torch.cs_divergence, x, y + 1000)
    assert 1e5 < value < math.inf
    assert (on_x.sum(0) < -100).all()
    assert (on_y.sum(0) > 100).all()


@every_loss
@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("width", [1.0, "auto"])
def test_degenerate_batches_stay_finite(name, width):
    x = batches(8, 2, dtype=torch.float32)[0]
    wild = torch.cat([x[1:], x[:1] + 1e30])
    for first, second in [(0 * x, 0 * x + 1), (x[:1], x[1:2]), (x, x + 0), (wild, x)]:
        assert all(t.isfinite().all() for t in with_gradients(LOSSES[name](width), first, second))


@every_loss
@pytest.mark.usefixtures("route")
def test_autocast_computes_in_float32(name):
    layer, (x, y) = torch.nn.Linear(2, 2), batches(20, 2, dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        output = layer(x)
        value = LOSSES[name]("auto")(output, y)
    value.backward()
    assert (output.dtype, value.dtype) == (torch.bfloat16, torch.float32)
    assert value == LOSSES[name]("auto")(output.float(), y)
    assert layer.weight.grad.abs().sum() > 0


@every_loss
def test_strides_and_no_grad(name):
    x, y = batches(3, 40)
    loss = LOSSES[name](0.7)
    with torch.inference_mode():
        expected = loss(x.T[::2].contiguous(), y.T[::2].contiguous())
    assert not expected.requires_grad
    assert loss(x.T[::2], y.T[::2]).item() == pytest.approx(expected.item())


@both_modules
def test_further_dimensions_are_samples(make):
    x, y = batches(4, 3, 5)
    rows = [t.movedim(1, -1).reshape(-1, 3) for t in (x, y)]
    torch.testing.assert_close(make()(x, y), make()(*rows))
    assert torch.autograd.gradcheck(make(1.0), (x, y), fast_mode=True)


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
    automatic = ZEDMLoss()
    automatic(0.999 * (2.0 * torch.eye(3)[labels] - 1), labels)
    assert automatic.running_bandwidth == math.sqrt(2)


@pytest.mark.usefixtures("route")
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


@both_modules
@pytest.mark.usefixtures("route")
def test_the_automatic_width_weighs_each_cell_alone(make):
    loss, (x, y) = make(), batches(30, 3)
    value = loss(x, y)
    fixed = make(loss.running_bandwidth.item())
    torch.testing.assert_close(value, sum(fixed(x[:, k], y[:, k]) for k in range(3)))
    joint = make(elementwise=False)
    torch.testing.assert_close(joint(x, y), make(joint.running_bandwidth.item())(x, y))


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
    assert padded.running_bandwidth == short.running_bandwidth


@pytest.mark.usefixtures("route")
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
    if classes:
        y = torch.arange(math.prod(shape[:1] + shape[2:])).reshape(shape[:1] + shape[2:]) * 7
        y = torch.where(y % 5 == 3, -100, y % count)
    return x, y, [(k + 2) % 4 / 2 for k in range(count)] if weighted else None


@pytest.mark.parametrize("shape", [(), (37,), (9001, 1), (4100, 3), (5, 2500), (3, 4, 30, 7)])
@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float64, 1e-9), (torch.float32, 2e-4)])
def test_the_core_and_pytorch_find_one_zedm_loss(
    shape, classes, weighted, dtype, rtol, monkeypatch
):
    x, y, weight = zedm_case(shape, dtype, classes, weighted)
    before = x.clone()

    def results():
        for width, reduction, elementwise in itertools.product(
            ["auto", 30.0], ["mean", "sum", "none"], [False, True]
        ):
            loss = ZEDMLoss(width, reduction, weight=weight, elementwise=elementwise)
            loss(0.5 * x, y)
            value = loss(x, y)
            upstream = torch.linspace(1, 2, value.numel(), dtype=dtype).reshape(value.shape)
            slopes = torch.autograd.grad(value, x if classes else (x, y), upstream)
            yield value, slopes, loss.state_dict()

    by_core = list(results())
    monkeypatch.setattr(_losses, "core_can_read", lambda *_: False)
    torch.testing.assert_close(by_core, list(results()), rtol=rtol, atol=0)
    assert torch.equal(x, before)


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


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_the_largest_float32_is_a_gross_error_like_any_other(reduction):
    x, y = torch.zeros(1, requires_grad=True), torch.tensor([torch.finfo(torch.float32).max])
    value = ZEDMLoss(0.5, reduction)(x, y).sum()
    assert (value, *torch.autograd.grad(value, x)) == (0.25, 0)


@pytest.mark.usefixtures("route")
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
    learned = torch.tensor(weight, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda weight: torch.func.functional_call(loss, {"weight": weight}, (x, y)), learned
    )


@pytest.mark.slow
@both_modules
def test_training_ignores_outliers(make):
    x, noise = (t.detach() for t in batches(300, 2))
    y = x @ torch.tensor([3.0, -2.0]).double() + 0.1 * batches(300, seed=1)[0].detach()
    y[:60] += 30 + 10 * noise[:60, 0]
    weights = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    loss, optimiser = make(), torch.optim.Adam([weights], 0.1)
    for _ in range(200):
        optimiser.zero_grad()
        loss(x @ weights, y).backward()
        optimiser.step()
    assert weights.tolist() == pytest.approx([3, -2], abs=0.03)


@pytest.mark.slow
def test_the_example_beats_squared_error_and_huber(tmp_path, capsys):
    script = Path(__file__).parents[2] / "docs" / "examples" / "robust_network.py"
    runpy.run_path(str(script))["main"](["--plot", str(tmp_path / "fit.png")])
    squared, huber, *ours = map(float, re.findall(r": ([\d.]+)", capsys.readouterr().out))
    assert max(ours) < 0.6 * huber < 0.2 * squared
    assert (tmp_path / "fit.png").stat().st_size > 10_000


@every_loss
def test_bad_batches_are_refused(name):
    loss, (x, y) = LOSSES[name]("auto"), batches(6, 2)
    for cell in (math.nan, math.inf):
        spoiled = x.index_fill(0, torch.tensor(3), cell)
        for arguments in [(spoiled, y), (y, spoiled)]:
            if name == "zedm":
                assert loss(*arguments).isnan()
                continue
            with pytest.raises(ValueError, match="row 3"):
                loss(*arguments)
    for bad, cause in [(x + 1j, "real"), (x[:0], "at least one"), (y[:5, :1], "must have")]:
        with pytest.raises(ValueError, match=cause):
            loss(x, bad)
    with pytest.raises(TypeError, match="Tensor"):
        loss(x, y.tolist())
    for width in ("scott", 0, -1.0, math.nan):
        with pytest.raises(ValueError, match="bandwidth"):
            LOSSES[name](width)(x, y)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: ZEDMLoss()(x[:, :1], x[:, 0]), "shape of input"),
        (lambda x: ErrorEntropyLoss()(x[:, :1], x[:, 0]), "shape of input"),
        (lambda x: ZEDMLoss()(x, torch.tensor([0, 1, 2])), "from 0 to 1"),
        (lambda x: ZEDMLoss()(x, torch.tensor([0, -1, 1])), "from 0 to 1"),
        (lambda x: ZEDMLoss()(x, x.long()), "must be floats"),
        (lambda x: ZEDMLoss(reduction="max"), "reduction"),
        (lambda x: ZEDMLoss(momentum=0), "momentum"),
        (lambda x: ZEDMLoss(elementwise="rows"), "elementwise"),
        (lambda x: ZEDMLoss(weight=[1, -1]), "at least 0"),
        (lambda x: ZEDMLoss(weight=[0, 0]), "not all 0"),
        (lambda x: ZEDMLoss(weight=x), "vector"),
        (lambda x: ZEDMLoss(weight=[1, 2, 3])(x, x), "one per output"),
        (lambda x: ZEDMLoss(weight=[1])(x[:, 0], torch.tensor([0, 1, 1])), "one per class"),
        (lambda x: itl.torch.cs_divergence(x, x, x[0].abs()), "no gradient"),
        (lambda x: itl.torch.cs_divergence(x, x, np.eye(2)), "matrix"),
        (lambda x: itl.torch.cs_divergence(x, x.to("meta")), "one device"),
    ],
)
def test_errors_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(batches(3, 2)[0])


def test_a_second_derivative_is_refused_rather_than_wrong():
    x, y = batches(5)
    with pytest.raises(RuntimeError, match="second derivative"):
        torch.autograd.grad(ErrorEntropyLoss()(x, y), x, create_graph=True)


@pytest.mark.parametrize("name", [name for name in LOSSES if name != "zedm"])
@pytest.mark.usefixtures("route")
@settings(max_examples=25)
@given(st.data(), st.integers(1, 9), st.integers(1, 3), st.sampled_from([32, 64]))
def test_any_finite_batch_gives_finite_results_or_a_clear_error(name, data, rows, columns, bits):
    cells = st.floats(-9, 9, width=bits) | st.floats(
        allow_nan=False, allow_infinity=False, width=bits
    )
    values = data.draw(arrays(f"f{bits // 8}", (2, rows, columns), elements=cells))
    x, y = (torch.tensor(half, requires_grad=True) for half in values)
    width = data.draw(st.just("auto") | st.floats(1e-300, 1e300))
    try:
        results = with_gradients(LOSSES[name](width), x, y)
    except ValueError as problem:
        refusal = str(problem)
    else:
        assert all(result.isfinite().all() for result in results)
        return
    assert "overflows" in refusal or "underflows" in refusal


@pytest.mark.parametrize("name", ["divergence", "information", "euclidean"])
def test_gradients_of_many_columns_near_chance(name):
    x, y = batches(14, 5)
    assert torch.autograd.gradcheck(LOSSES[name]("auto"), (x, y.detach().flip(0)), atol=1e-8)


@pytest.mark.parametrize("name", ["divergence", "information"])
@pytest.mark.parametrize("columns", [1, 5])
def test_independent_batches_score_near_zero(name, columns, rng):
    for draw in (rng.random, rng.standard_cauchy, rng.standard_exponential):
        assert LOSSES[name]("auto")(*torch.tensor(draw((2, 2000, columns)))) < 0.03


@pytest.mark.slow
@pytest.mark.parametrize("name", ["information", "euclidean"])
def test_information_trains_many_features(name):
    torch.manual_seed(0)
    inputs = torch.randn(1000, 6)
    labels = (inputs[:, 0] * inputs[:, 1] > 0).long()
    network = torch.nn.Sequential(torch.nn.Linear(6, 64), torch.nn.ReLU(), torch.nn.Linear(64, 128))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
    for batch in torch.randint(1000, (100, 96)):
        optimiser.zero_grad()
        (-LOSSES[name]("auto")(network(inputs[batch]), torch.eye(2)[labels[batch]])).backward()
        optimiser.step()
    features = network(inputs).detach()
    centres = torch.stack([features[labels == k].mean(0) for k in (0, 1)])
    assert (torch.cdist(features, centres).argmin(1) == labels).float().mean() > 0.9
