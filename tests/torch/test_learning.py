"""What models learn under the automatic losses."""

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from itlkit.torch import ErrorEntropyLoss, ZEDMLoss  # noqa: E402

pytestmark = pytest.mark.slow
both_modules = pytest.mark.parametrize("make", [ZEDMLoss, ErrorEntropyLoss])


def trained(model, loss, x, y, steps, optimiser, rows=256):
    for batch in torch.randint(len(x), (steps, rows)):
        optimiser.zero_grad()
        loss(model(x[batch]), y[batch]).backward()
        optimiser.step()
    model.requires_grad_(False)
    if isinstance(loss, ErrorEntropyLoss):
        model.bias += (y - model(x)).median(0).values
    return model


def linear_fit(loss, x, y, steps, rate):
    """Each output is a problem of its own, and plain descent keeps them apart."""
    model = nn.Linear(x.shape[1], y.shape[1])
    for weights in model.parameters():
        nn.init.zeros_(weights)
    return trained(model, loss, x, y, steps, torch.optim.SGD(model.parameters(), rate))(x)


def distances(outputs, truth):
    return (outputs - truth).square().mean(0).sqrt()


@both_modules
def test_clean_rows_far_from_the_others_are_fitted(make):
    u, v = torch.linspace(-1, 1, 2000), torch.randn(2000)
    group, ramp, peak = 1.0 * (u.abs() > 0.95), (10 * u - 9).relu(), torch.exp(-((20 * u) ** 2))
    x = torch.stack([v, group, ramp, peak], 1)
    truth = torch.stack([v + 15 * group, v + 30 * ramp, v - 20 * peak, 20 * ramp], 1)
    y = truth + torch.tensor([0.1, 0.1, 0.1, 0]) * torch.randn(2000, 4)
    assert (distances(linear_fit(make(), x, y, 500, 1.0), truth) < 0.1 * truth.std(0)).all()


@both_modules
def test_gross_errors_are_ignored_in_outputs_of_any_scale(make):
    x, scales = torch.randn(2000, 2), torch.tensor([1, 100, 0.01, 1])
    truth = x @ torch.tensor([[0.6], [0.8]])
    shares, shifts = torch.tensor([[0.2, 0.2, 0.2, 0.3], [5, -10, 9999, 10]])
    y = truth + 0.1 * torch.randn(2000, 4) + shifts * (torch.rand(2000, 4) < shares)
    outputs = linear_fit(make(), x, y * scales, 700, 0.2) / scales
    # The median that gives error entropy its offset is itself moved by up to 0.06.
    assert (distances(outputs, truth) < (0.04 if make is ZEDMLoss else 0.1)).all()


def test_error_entropy_does_not_draw_a_sound_group_to_gross_errors_of_its_size():
    x = torch.cat([torch.randn(2000, 3), torch.rand(2000, 1) < 0.1], 1)
    truth = 0.15 * x[:, :1] + 3.3 * x[:, 3:]
    y = truth + 0.1 * torch.randn(2000, 1)
    y[::5] += 3 + 3 * torch.rand(400, 1)
    hidden, last = nn.Sequential(nn.Linear(4, 64), nn.ReLU()), nn.Linear(64, 1)
    model = nn.Sequential(hidden, last)
    model.bias = last.bias
    trained(model, ErrorEntropyLoss(), x, y, 400, torch.optim.Adam(model.parameters(), 0.01), 64)
    assert distances(model(x), truth) < 0.3  # Giving the group up leaves more than 1.


def accuracy(loss, x, labels, truth, outputs, steps):
    model = nn.Sequential(nn.Linear(x.shape[1], 128), nn.ReLU(), nn.Linear(128, outputs))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    scores = trained(model, loss, x, labels, steps, optimiser, 128)(x)
    return ((scores.argmax(1) if outputs > 1 else scores[:, 0] > 0) == truth).float()


@pytest.mark.parametrize(("classes", "outputs"), [(2, 1), (2, 2), (6, 6)])
def test_wrong_labels_are_not_learned_by_heart(classes, outputs):
    truth = torch.arange(600) % classes
    x = torch.randn(600, 20) + 6 * torch.eye(20)[truth]
    labels = (truth + (torch.arange(600) < 120) * torch.randint(1, classes, (600,))) % classes
    # Cross-entropy learns nearly all of them.
    assert accuracy(ZEDMLoss(), x, labels, truth, outputs, 400)[:120].mean() > 0.75


def test_a_class_that_many_batches_lack_is_not_given_up():
    labels = (torch.arange(5000) < 25).long()
    x = torch.randn(5000, 4) + 4 * labels[:, None]
    assert accuracy(ZEDMLoss(), x, labels, labels, 1, 400)[:25].mean() > 0.7
