"""The losses under PyTorch's compilers, checkpoints, transforms, devices and process groups."""

import copy
import os
import subprocess
import sys
from functools import partial

import pytest

import itlkit as itl

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from itlkit.torch import ErrorEntropyLoss, ZEDMLoss  # noqa: E402

# PyTorch's own notices about its tracer, and about what its compiler imports.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning:torch",
    "ignore::FutureWarning:torch",
    "ignore::torch.jit.TracerWarning",
)

LOSSES = {
    "zedm": ZEDMLoss,
    "zedm, fixed": partial(ZEDMLoss, 0.7),
    "zedm, weighted": partial(ZEDMLoss, weight=[1, 0, 2]),
    "classes": partial(ZEDMLoss, weight=[1, 0.5, 2], ignore_index=1),
    "two classes": partial(ZEDMLoss, weight=[1, 0.5]),
    "entropy": ErrorEntropyLoss,
    "entropy, fixed": partial(ErrorEntropyLoss, 0.7),
    "divergence": lambda: itl.torch.cs_divergence,
    "divergence, fixed": lambda: partial(itl.torch.cs_divergence, bandwidth=[1, 2, 0.5]),
    "information": lambda: itl.torch.quadratic_mutual_information,
}
RUNNING = ["zedm", "classes", "two classes", "entropy"]
every_loss = pytest.mark.parametrize("name", LOSSES)
running_losses = pytest.mark.parametrize("name", RUNNING)


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()


def batch(name, scale=1.0, rows=40):
    x = scale * torch.randn(rows, 1 if name == "two classes" else 3)
    if "classes" in name:
        return x.requires_grad_(), torch.arange(rows) % max(x.shape[1], 2)
    y, scales = x + torch.randn(rows, 3), torch.tensor([1, 0.1, 0.01])
    y[0] += 30 * scale
    return (x * scales).requires_grad_(), y * scales


def step(loss, x, y):
    value = loss(x, y)
    x.grad = None
    value.backward()
    return value.detach(), x.grad


def assert_same_training(name, wrap, sizes=(40,) * 3):
    plain, wrapped = LOSSES[name](), LOSSES[name]()
    call = wrap(wrapped)
    for k, rows in enumerate(sizes):
        x, y = batch(name, 3.0**k, rows)
        torch.testing.assert_close(step(call, x, y), step(plain, x, y), rtol=1e-4, atol=1e-5)
        if isinstance(plain, nn.Module):
            torch.testing.assert_close(
                wrapped.state_dict(), plain.state_dict(), rtol=1e-5, atol=1e-7
            )


def counting(graphs):
    def backend(graph, inputs):
        compiled = torch._dynamo.lookup_backend("aot_eager")(graph, inputs)
        graphs.append(graph)
        return compiled

    return partial(torch.compile, backend=backend, fullgraph=True)


@pytest.mark.parametrize("name", ["classes", "entropy", "divergence, fixed", "information"])
def test_compiled_training_equals_eager_in_one_graph(name):
    graphs = []
    assert_same_training(name, counting(graphs))
    assert len(graphs) == 1


@pytest.mark.slow
def test_other_batch_sizes_need_one_more_graph():
    graphs = []
    assert_same_training("zedm", counting(graphs), (40, 41, 57, 12, 90))
    assert len(graphs) == 2


@pytest.mark.slow
def test_the_default_compiler_keeps_small_errors():
    plain, compiled = ZEDMLoss(), ZEDMLoss()
    compiled.compile(fullgraph=True)
    for _ in range(3):
        y = 30 * torch.randn(200)
        x = (y + 0.003 * torch.randn(200)).requires_grad_()
        torch.testing.assert_close(step(compiled, x, y), step(plain, x, y), rtol=1e-4, atol=1e-9)
        torch.testing.assert_close(compiled.state_dict(), plain.state_dict(), rtol=1e-5, atol=1e-6)


@pytest.mark.skipif(torch.__version__ < "2.7", reason="older compilers fix every float")
def test_a_bandwidth_may_change_in_compiled_code():
    zedm, entropy, (x, y) = ZEDMLoss(1.0), ErrorEntropyLoss(1.0), batch("zedm")

    def total(width):
        return zedm(x, y) + entropy(x, y) + itl.torch.cs_divergence(x, y, width)

    compiled = torch.compile(total, backend="aot_eager", fullgraph=True)
    for k in range(12):  # More than the compiler would compile anew.
        zedm.bandwidth = entropy.bandwidth = width = 0.9**k
        torch.testing.assert_close(compiled(width), total(width))


@pytest.mark.parametrize(("name", "most"), [("zedm", 75), ("two classes", 56), ("zedm, fixed", 15)])
def test_a_step_takes_few_operations(name, most):
    launched = []

    class Count(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            launched.append(not operation.is_view)
            return operation(*args, **kwargs or {})

    loss, (x, y) = LOSSES[name](), batch(name)
    with Count():
        torch.autograd.grad(loss(x, y), x)
    assert 0 < sum(launched) <= most


@pytest.mark.parametrize("wanted", [[1, 0], [0, 0]])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("error_entropy", (torch.tensor([0.7, 1.0, 2.0]), True, True)),
        ("cs_divergence", (None,)),
        ("quadratic_mutual_information", (torch.tensor(0.7), "euclidean")),
    ],
)
def test_the_operators_keep_pytorch_s_rules(name, settings, wanted):
    x, y = (torch.randn(3, 12).T.requires_grad_(bool(flag)) for flag in wanted)
    checks = ("test_schema", "test_autograd_registration", "test_faketensor")
    operator = getattr(torch.ops.itlkit, name).default
    found = torch.library.opcheck(operator, (x, y, wanted, *settings), test_utils=checks)
    assert set(found.values()) == {"SUCCESS"}


@every_loss
@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_finds_each_call_s_width_again(name, reentrant):
    plain, inner = LOSSES[name](), LOSSES[name]()
    for _ in range(2):
        chunks = [batch(name, scale) for scale in (1, 30, 5)]
        sum(plain(x, y) ** 2 for x, y in chunks).backward()
        expected = [x.grad for x, _ in chunks]
        chunks = [(x.detach().requires_grad_(), y) for x, y in chunks]
        parts = [checkpoint(lambda *t: inner(*t) ** 2, *c, use_reentrant=reentrant) for c in chunks]
        sum(parts).backward()
        torch.testing.assert_close([x.grad for x, _ in chunks], expected, rtol=0, atol=0)
    if name in RUNNING:
        assert inner.state_dict().keys() == plain.state_dict().keys()
        assert (inner.running_bandwidth, inner.earned) == (plain.running_bandwidth, plain.earned)


@pytest.mark.skipif(torch.__version__ < "2.7", reason="older compilers refuse a checkpoint")
def test_a_compiled_loss_in_a_checkpoint_needs_a_given_width():
    def wrap(loss):
        # Compiling starts any GPU, which a checkpoint that keeps random states refuses.
        return partial(
            checkpoint, counting([])(loss), use_reentrant=False, preserve_rng_state=False
        )

    assert_same_training("zedm, fixed", wrap)
    with pytest.raises(RuntimeError, match="outside the checkpoint"):
        assert_same_training("two classes", wrap)


def test_a_checkpoint_within_a_compiled_function_is_right_or_refused():
    def wrap(loss):
        return counting([])(lambda x, y: checkpoint(loss, x, y, use_reentrant=False))

    # PyTorch's versions differ in whether they compute a custom operator again.
    try:
        assert_same_training("two classes", wrap)
    except RuntimeError as error:
        if "outside the checkpoint" not in str(error):
            raise


@pytest.mark.parametrize("name", ["zedm, fixed", "entropy, fixed", "divergence", "information"])
def test_a_trace_follows_new_batches(name):
    loss = LOSSES[name]()
    traced = torch.jit.trace(lambda x, y: loss(x, y), tuple(t.detach() for t in batch(name)))
    other = batch(name, 3.0, rows=25)
    torch.testing.assert_close(step(traced, *other), step(loss, *other))


@running_losses
def test_a_trace_of_a_running_width_is_refused(name):
    with pytest.raises(RuntimeError, match="give the loss a bandwidth"):
        torch.jit.trace(LOSSES[name](), batch(name))


@every_loss
def test_nothing_is_read_back_from_the_meta_device(name):
    loss, (x, y) = LOSSES[name](), batch(name)
    value, gradient = step(loss, x.detach().to("meta").requires_grad_(), y.to("meta"))
    assert (value.is_meta, value.shape, gradient.shape) == (True, (), x.shape)
    assert loss(x, y) == LOSSES[name]()(x, y)


@pytest.mark.parametrize("make", [ZEDMLoss, ErrorEntropyLoss])
def test_to_empty_leaves_no_garbage(make):
    with torch.device("meta"):
        model = nn.Sequential(make())
        assert model[0](torch.empty(5, 2), torch.empty(5, 2)).is_meta
    x, y = batch("zedm")
    with pytest.raises(ValueError, match="to_empty"):
        model[0](x, y)
    model.to_empty(device="cpu")
    assert model[0](x, y) == make()(x, y)
    before = copy.deepcopy(model.state_dict())
    assert model.to_empty(device="cpu").state_dict() == before


@pytest.mark.parametrize("elementwise", [False, True])
def test_zedm_has_second_and_forward_derivatives(elementwise):
    loss = ZEDMLoss(1.5, elementwise=elementwise)
    pair = tuple(torch.randn(4, 2, dtype=torch.float64, requires_grad=True) for _ in "xy")
    assert torch.autograd.gradcheck(loss, pair, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(loss, pair)
    kept, plain = (torch.autograd.grad(loss(*pair), pair, create_graph=k) for k in (True, False))
    torch.testing.assert_close(kept, plain)


def test_torch_func_takes_a_frozen_width():
    loss, (x, y) = ZEDMLoss(), batch("zedm")
    loss(x, y)
    with pytest.raises(RuntimeError, match="eval"):
        torch.func.grad(loss)(x, y)
    each = torch.func.vmap(torch.func.grad(loss.eval()))(x[:, None], y[:, None])
    torch.testing.assert_close(each[:, 0] / len(x), step(loss, x, y)[1])


RANK = """
import datetime, sys, torch, torch.distributed as dist, itlkit as itl
from torch.utils.checkpoint import checkpoint
rank = int(sys.argv[1])
dist.init_process_group(
    "gloo", "file://" + sys.argv[2], datetime.timedelta(seconds=120), 2, rank
)
torch.manual_seed(rank)

class WithLoss(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.loss = torch.nn.Linear(2, 1), itl.torch.ZEDMLoss()
    def forward(self, x, y):
        output = self.layer(x)
        return output, self.loss(output, y)

model = torch.nn.parallel.DistributedDataParallel(WithLoss())
plain, compiled, checked, classes = (itl.torch.ZEDMLoss() for _ in range(4))
entropy, alone = itl.torch.ErrorEntropyLoss(), itl.torch.ZEDMLoss(sync=False)
calls = [plain, entropy, alone, torch.compile(compiled, backend="aot_eager", fullgraph=True)]
calls.append(lambda *pair: checkpoint(checked, *pair, use_reentrant=True))
calls.append(lambda output, y: classes(output * 10 ** (rank + 1), y > 0))
single = itl.torch.ZEDMLoss(reduction="sum").float()  # One rank's samples are all ignored.
calls.append(lambda output, y: single(output, y > 0 if rank else torch.full(y.shape, -100)))
for step in range(4):
    x, y = torch.randn(20 + rank, 2), 10**rank * torch.randn(20 + rank, 1)
    output, inner = model(x, y)
    if step == rank == 0:
        output, y = 0 * output, 0 * y  # This rank has no width to offer.
    (inner + sum(call(output, y) for call in calls)).backward()
    if rank == 0:
        with torch.no_grad():
            plain(99 * output, y)  # Validation on one rank must not wait for the other.
losses = plain, compiled, checked, model.module.loss, entropy, classes, single, alone
print(*(loss.running_bandwidth.item() for loss in losses))
dist.destroy_process_group()
"""


@pytest.mark.process
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_ranks_share_one_width(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", RANK]
    ranks = [
        subprocess.Popen([*command, k, tmp_path / "store"], env=environment, stdout=subprocess.PIPE)
        for k in "01"
    ]
    try:
        first, second = ([*map(float, r.communicate(timeout=300)[0].split())] for r in ranks)
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert first[:-1] == second[:-1]
    assert min(first) > 0
    assert first[:3] == pytest.approx([first[0]] * 3)
    assert first[-1] < first[0] < second[-1]
