"""The automatic width: its rule, its saved state, and what networks learn under it."""

import copy
import io
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import itlkit as itl

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from itlkit.torch import ErrorEntropyLoss, ZEDMLoss, _losses  # noqa: E402

both_modules = pytest.mark.parametrize("make", [ZEDMLoss, ErrorEntropyLoss])


@pytest.fixture(autouse=True)
def _one_seeded_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def fitted(*shape, noise=1.0, dtype=torch.float64):
    """Outputs, and targets from which there is nothing more to learn."""
    outputs = torch.randn(shape, dtype=dtype)
    return outputs, outputs + noise * torch.randn(shape, dtype=dtype)


def widths(loss, outputs, targets):
    found = []
    for batch in zip(outputs, targets, strict=True):
        loss(*batch)
        found.append(loss.running_bandwidth.item())
    return found


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("shape", [(5, 1), (64, 1), (40, 2), (201, 4)])
@pytest.mark.parametrize(
    "kind", ["normal", "precise", "gross", "zeros", "offset", "labels", "rare"]
)
def test_the_width_is_that_of_the_reference(shape, kind):
    x, y = fitted(30, *shape, noise=0.01 if kind == "precise" else 1.0)
    if kind == "gross":
        y += 40 * (torch.rand(y.shape) < 0.2)
    if kind in ("labels", "rare"):  # Some batches lack the rare class.
        x, y = x / 3, 3.0 * (y > (0.3 if kind == "labels" else 3)).double() - 1
    y = {"zeros": y.relu(), "offset": y + 9}.get(kind, y)
    expected = itl.reference.running_widths(x.numpy(), y.numpy(), 0.3)
    assert widths(ZEDMLoss(momentum=0.3), x, y) == pytest.approx(expected, rel=1e-9)


@both_modules
@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (9001,), (700, 2), (3, 2, 40, 50)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_core_and_pytorch_find_one_width(make, shape, dtype, monkeypatch):
    x, y = fitted(4, *shape, dtype=dtype)
    by_core = widths(make(), x, y)
    monkeypatch.setattr(_losses, "core_can_read", lambda *_: False)
    assert widths(make(), x, y) == pytest.approx(by_core, rel=1e-9)


@pytest.mark.parametrize(("make", "end"), [(ZEDMLoss, 2.7), (ErrorEntropyLoss, 1.9)])
def test_it_starts_wide_and_narrows_only_once_the_network_has_caught_up(make, end):
    x, y = fitted(700, 256)
    done, timid = widths(make(), x, y), widths(make(), 0.5 * x[:300], y[:300])
    assert done[0] > 30 * end
    assert done[-1] == pytest.approx(end, rel=0.1)
    assert timid[-1] > 5 * done[299]


@pytest.mark.usefixtures("route")
def test_a_network_that_fits_already_can_skip_the_wide_start():
    loss = ZEDMLoss()
    loss.earned.fill_(1)
    assert widths(loss, *fitted(1, 200)) == pytest.approx([2.7], rel=0.2)


@both_modules
@pytest.mark.usefixtures("route")
def test_eval_freezes_it_and_state_dict_saves_it(make):
    loss, (x, y) = make(), fitted(20, 100)
    assert loss.eval()(x[0], y[0]) == make()(x[0], y[0])
    assert loss.running_bandwidth == 0
    widths(loss.train(), x, y)
    assert not list(loss.parameters())
    file = io.BytesIO()
    torch.save(loss.eval().state_dict(), file)
    file.seek(0)
    restored, fixed = make().eval(), make(loss.running_bandwidth.item())
    restored.load_state_dict(torch.load(file, weights_only=True))
    for frozen in (loss, restored, copy.deepcopy(loss)):
        assert frozen(99 * x[0], y[0]).item() == pytest.approx(fixed(99 * x[0], y[0]).item())
        assert frozen.running_bandwidth == fixed.bandwidth
    assert widths(restored.train(), x, y) == widths(loss.train(), x, y)
    loss.reset_parameters()
    assert widths(loss, x, y) == widths(make(), x, y)


@both_modules
def test_a_width_that_was_saved_alone_carries_on_from_where_it_was(make):
    model, (x, y) = nn.ModuleDict({"loss": make()}), fitted(100)
    saved = {"loss.running_bandwidth": torch.tensor(2.0)}
    model.load_state_dict(saved)
    assert list(saved) == ["loss.running_bandwidth"]
    assert widths(model["loss"], [x], [y]) == pytest.approx([2], rel=0.1)
    model.load_state_dict({"loss.running_bandwidth": torch.tensor(0.0)})
    assert widths(model["loss"], [x], [y]) == widths(make(), [x], [y])


@pytest.mark.filterwarnings("ignore:You are using `torch.load`")  # PyTorch 2.4, on any tensor.
def test_pickles_of_format_1_train_on():
    path = Path(__file__).parents[1] / "saved" / "v1" / "torch_losses.pickle"
    (zedm, entropy), (x, y) = pickle.loads(path.read_bytes()), fitted(100)
    assert widths(zedm, [x], [y]) == pytest.approx([3], rel=0.1)
    assert zedm(x, (y > 0).long()).isfinite()
    assert entropy(x, y) == ErrorEntropyLoss(0.5)(x, y)
    assert pickle.loads(pickle.dumps(zedm)).state_dict() == zedm.state_dict()


@both_modules
@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("started", [False, True])
def test_only_sound_batches_move_it(make, started):
    loss, (x, y) = make(), fitted(50)
    if started:
        loss(x, y)
    before = copy.deepcopy(loss.state_dict())
    loss(x, x)
    for cell in (math.inf, math.nan):
        spoiled = x.index_fill(0, torch.tensor(3), cell)
        if make is ZEDMLoss:
            assert loss(spoiled, y).isnan()
        else:
            with pytest.raises(ValueError, match="row 3"):
                loss(spoiled, y)
    assert loss.state_dict() == before


@both_modules
def test_a_damaged_width_is_refused(make):
    loss = make()
    loss.load_state_dict({"running_bandwidth": torch.tensor(math.nan)})
    with pytest.raises(ValueError, match="damaged"):
        loss(*fitted(9))


@both_modules
@pytest.mark.usefixtures("route")
@pytest.mark.parametrize(("dtype", "factor"), [(torch.float64, 1e-150), (torch.float32, 1e12)])
def test_it_has_the_errors_units_and_ignores_wild_rows(make, dtype, factor):
    x, y = fitted(10, 400, 3, dtype=dtype)
    plain = widths(make(), x, y)[-1]
    y[:, -15:] += 1e4
    x[:, :15] += 1e6
    assert widths(make(), factor * x, factor * y)[-1] / factor == pytest.approx(plain, rel=0.4)


@both_modules
def test_the_output_with_the_largest_errors_sets_it(make):
    x, y = fitted(50, 100, 3)
    scales = torch.tensor([1.0, 1000.0, 0.001])
    assert widths(make(), x * scales, y * scales) == pytest.approx(
        widths(make(), 1000 * x[..., 1], 1000 * y[..., 1])
    )


def settled_pulls(make, x, y):
    """The gradient of a loss that has no wide start."""
    loss, x = make(), x.clone().requires_grad_()
    loss.earned.fill_(1)
    return torch.autograd.grad(loss(x, y), x)[0]


@both_modules
@pytest.mark.usefixtures("route")
def test_gross_errors_do_not_pull_in_an_output_of_any_scale(make):
    (x, y), scales = fitted(60, 3, noise=0.1), torch.tensor([1.0, 1000.0, 0.001])
    y[:6] += 10
    pulls = settled_pulls(make, x * scales, y * scales).abs() / scales
    assert (pulls[:6].amax(0) < 0.2 * pulls[6:].amax(0)).all()
    # The good cells pull in proportion to their errors, as under squared error.
    assert pulls[6:].mean(0).tolist() == pytest.approx([pulls[6:].mean().item()] * 3, rel=0.3)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("kind", ["equal", "one-hot", "constant"])
def test_outputs_of_one_scale_and_constant_ones_share_the_width(kind):
    (x, y), loss = fitted(60, 10), ZEDMLoss()
    if kind == "one-hot":
        x, y = 0.01 * x, torch.eye(10).double()[torch.randint(9, (60,))]
    if kind == "constant":
        x[:, 1:], y[:, 1:] = 1e-3 * x[:, 1:], 0
    assert loss(x, y) == loss.eval()(x, y)


@both_modules
@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (7, 9), (33, 2), (63, 17), (999, 3), (3, 4, 20)])
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float64, 1e-9), (torch.float32, 2e-3)])
def test_the_core_and_pytorch_find_the_same_widths_of_outputs(
    make, shape, dtype, rtol, monkeypatch
):
    x, y = fitted(*shape, noise=0.2, dtype=dtype)
    y[:, 0] = y[:, 0].relu()
    scales = torch.logspace(-3, 2, shape[1], dtype=dtype).reshape(-1, *[1] * (len(shape) - 2))

    def results():
        loss, pair = make(), [(t * scales).requires_grad_() for t in (x, y)]
        loss.earned.fill_(1)
        value = loss(*pair)
        pulls = torch.stack(torch.autograd.grad(value, pair)) / scales
        return value, pulls / pulls.abs().max().clamp_min(1e-30)

    by_core = results()
    monkeypatch.setattr(_losses, "core_can_read", lambda *_: False)
    torch.testing.assert_close(by_core, results(), rtol=rtol, atol=rtol / 100)


@pytest.mark.usefixtures("route")
def test_two_classes_get_one_width_as_indices_or_as_floats():
    x, y = fitted(40, 64)
    labels = (y > 0.5).long()
    expected = np.array(widths(ZEDMLoss(), x, labels))
    assert widths(ZEDMLoss(), x, 2.0 * labels - 1) == pytest.approx(expected)
    assert widths(ZEDMLoss(), (x + 1) / 2, 1.0 * labels) == pytest.approx(expected / 2)
    pair = torch.stack([-x, x], 2)
    assert widths(ZEDMLoss(), pair, labels) == pytest.approx(expected * math.sqrt(2))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("outputs", [3, 10])
def test_for_class_indices_it_follows_the_median_length_from_the_start(outputs):
    x, labels = 3 * torch.randn(64, outputs), torch.randint(outputs, (64,))
    targets = 2 * torch.eye(outputs)[labels] - 1
    expected = (1.5 + 1.5 / outputs) * (x - targets).norm(dim=1).median().item()
    assert widths(ZEDMLoss(), [x], [labels]) == pytest.approx([expected])


def test_error_entropy_does_not_mistake_an_offset_for_large_errors():
    x, y = fitted(20, 100, 2)
    offsets = torch.tensor([1e4, -30.0])
    assert widths(ErrorEntropyLoss(), x + offsets, y) == pytest.approx(
        widths(ErrorEntropyLoss(), x, y)
    )


@both_modules
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_casting_a_model_to_half_precision_keeps_it(make, dtype):
    plain, cast = make(), make()
    for x, y in zip(*fitted(3, 50, noise=1e5), strict=True):
        plain(x, y)
        cast(x, y)
        nn.Sequential(cast).to(dtype)
        assert cast.running_bandwidth.item() == pytest.approx(plain.running_bandwidth.item())


def trained(loss, x, y, steps, rate=0.01, outputs=None):
    network = nn.Sequential(
        nn.Linear(x.shape[1], 64), nn.ReLU(), nn.Linear(64, outputs or y.shape[1])
    )
    optimiser = torch.optim.Adam(network.parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for batch in torch.randint(len(x), (steps, 128)):
        optimiser.zero_grad()
        loss(network(x[batch]), y[batch]).backward()
        optimiser.step()
        schedule.step()
    network.requires_grad_(False)
    if isinstance(loss, ErrorEntropyLoss):
        network[-1].bias += (y - network(x)).median(0).values
    return network


def distance(network, x, truth):
    return (network(x) - truth).square().mean().sqrt()


@pytest.mark.slow
@both_modules
@pytest.mark.parametrize(("seed", "scale"), [(0, 1), (1, 1), (2, 1), (3, 30)])
def test_targets_that_are_mostly_zero_are_fitted(make, seed, scale):
    torch.manual_seed(seed)
    x = torch.randn(2000, 4)
    y = scale * (x[:, :1] + x[:, 1:2] - 0.5).relu()
    assert distance(trained(make(), x[::2], y[::2], 500), x[1::2], y[1::2]) < 0.05 * y.std()


@pytest.mark.slow
@both_modules
@pytest.mark.parametrize("rate", [0.002, 0.01])
def test_a_real_column_that_is_mostly_zero_is_fitted(make, rate, data_dir):
    table = np.genfromtxt(data_dir / "classification" / "ctg.csv", delimiter=",", names=True)
    names = [name for name in table.dtype.names if name not in ("ALTV", "label")]
    cells = torch.tensor(np.c_[tuple(table[name] for name in ("ALTV", *names))]).float()
    seen, held = ((cells - cells.mean(0)) / cells.std(0))[torch.randperm(len(cells))].split(1600)
    network = trained(make(), seen[:, 1:], seen[:, :1], 2000, rate)
    assert 1 - distance(network, held[:, 1:], held[:, :1]) ** 2 / held[:, 0].var() > 0.81


@pytest.mark.slow
@both_modules
@pytest.mark.parametrize(("shift", "slope"), [(5, 0), (15, 0), (0, 5)])
def test_a_flagged_tenth_of_the_rows_is_fitted(make, shift, slope):
    x = torch.randn(4000, 4)
    flag = x[:, 3:] = (torch.rand(4000, 1) < 0.1).float()
    truth = x[:, :1] + x[:, 1:2].sin() + flag * (shift + slope * x[:, 2:3])
    y = truth + 0.1 * torch.randn(4000, 1)
    assert distance(trained(make(), x[::2], y[::2], 1200), x[1::2], truth[1::2]) < 0.15


@pytest.mark.slow
@both_modules
@pytest.mark.parametrize(
    ("outputs", "share", "shift"), [(8, 0.15, 10), (1, 0.3, 10), (1, 0.2, 9999)]
)
def test_gross_cells_are_ignored(make, outputs, share, shift):
    x = torch.randn(4000, 4)
    truth = x @ torch.randn(4, outputs) / 2
    y = truth + 0.1 * torch.randn(truth.shape) + shift * (torch.rand(truth.shape) < share)
    assert distance(trained(make(), x[::2], y[::2], 1000), x[1::2], truth[1::2]) < 0.1


@pytest.mark.slow
@both_modules
def test_plain_gradient_descent_is_not_stalled_by_the_wide_start(make):
    x = torch.randn(500, 2)
    y = x @ torch.tensor([3.0, -2.0]) + torch.randn(500) + 20 * (torch.rand(500) < 0.2)
    weights = torch.zeros(2, requires_grad=True)
    loss, optimiser = make(), torch.optim.SGD([weights], 0.3)
    for _ in range(500):
        optimiser.zero_grad()
        loss(x @ weights, y).backward()
        optimiser.step()
    assert weights.tolist() == pytest.approx([3, -2], abs=0.15)


@pytest.mark.slow
def test_wrong_labels_are_ignored():
    from sklearn.datasets import load_digits

    x, y = map(torch.tensor, load_digits(return_X_y=True))
    x, wrong = x.float() / 16, (y + (torch.rand(len(y)) < 0.4) * torch.randint(1, 10, y.shape)) % 10
    network = trained(ZEDMLoss(), x[::2], wrong[::2], 600, outputs=10)
    assert (network(x[1::2]).argmax(1) == y[1::2]).float().mean() > 0.88


@pytest.mark.slow
@pytest.mark.parametrize(("outputs", "low"), [(2, None), (1, None), (2, -1), (1, 0)])
def test_wrong_labels_of_two_classes_are_ignored(outputs, low):
    from sklearn.datasets import load_breast_cancer

    x, y = map(torch.tensor, load_breast_cancer(return_X_y=True))
    x, wrong = ((x - x.mean(0)) / x.std(0)).float(), y ^ (torch.randperm(len(y)) < 0.25 * len(y))
    targets = wrong if low is None else low + (1 - low) * torch.eye(2)[wrong, -outputs:]
    scores = trained(ZEDMLoss(), x[::2], targets[::2], 1000, 0.003, outputs)(x[1::2])
    assert ((scores[:, -1] > (0.5 if low == 0 else 0)) == y[1::2]).float().mean() > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("as_floats", [False, True])
def test_a_class_that_many_batches_lack_is_not_given_up(as_floats):
    x = torch.randn(20_000, 4)
    labels = x[:, :1] + x[:, 1:2] > 3.6  # One row in 200.
    targets = 2.0 * labels - 1 if as_floats else labels.long()
    network = trained(ZEDMLoss(), x, targets, 1500, outputs=1)
    assert (network(x)[labels] > 0).float().mean() > 0.45  # Squared error finds 0.6.


@pytest.mark.slow
def test_a_clean_boundary_that_is_slow_to_learn_is_not_taken_for_wrong_labels():
    x = 3.4 * torch.rand(2000, 2) - 1.7
    labels = (x.norm(dim=1, keepdim=True) / 0.6).long() % 2
    network = trained(ZEDMLoss(), x, labels, 1500, outputs=1)
    assert ((network(x) > 0) == labels).float().mean() > 0.85


@pytest.mark.slow
def test_a_given_width_passes_over_errors_of_one_deviation():
    x = torch.randn(4000, 4)
    truth = x[:, :1] + x[:, 1:2].sin()
    y = truth + 0.05 * torch.randn(4000, 1) + truth.std() * (torch.rand(4000, 1) < 0.2)
    assert distance(trained(ZEDMLoss(0.15), x[::2], y[::2], 1000), x[1::2], truth[1::2]) < 0.05
