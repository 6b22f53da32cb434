import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import itlkit as itl
from batches import batches, with_gradients

torch = pytest.importorskip("torch")

from itlkit.torch import ErrorEntropyLoss, ZEDMLoss, _pairwise  # noqa: E402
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
        monkeypatch.setattr(_pairwise, "uses_core", lambda _: False)
        monkeypatch.setattr(_pairwise, "BlockedSums", partial(BlockedSums, cells=100))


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


@both_modules
@pytest.mark.usefixtures("route")
def test_the_automatic_width_weighs_each_cell_alone(make):
    loss, (x, y) = make(), batches(30, 3)
    loss(x, y)
    fixed = make(loss.running_bandwidth.item())
    torch.testing.assert_close(loss.eval()(x, y), sum(fixed(x[:, k], y[:, k]) for k in range(3)))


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


@pytest.mark.filterwarnings("ignore:::torch")  # Forward mode's own notices.
@pytest.mark.parametrize("name", [name for name in LOSSES if name != "zedm"])
def test_a_forward_derivative_is_refused_rather_than_zero(name):
    loss, (x, y) = LOSSES[name](0.7), (t.detach() for t in batches(5, 2))
    forward_ad = torch.autograd.forward_ad
    with pytest.raises(RuntimeError, match="forward-mode"):
        torch.func.jvp(loss, (x, y), (x, y))
    with pytest.raises(RuntimeError, match="forward-mode"):
        torch.func.jacfwd(loss, 1)(x, y)
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="forward-mode"):
        loss(x, forward_ad.make_dual(y, x))


@pytest.mark.parametrize("name", [name for name in LOSSES if name != "zedm"])
@pytest.mark.usefixtures("route")
@settings(max_examples=15)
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
