import pytest


@pytest.fixture(autouse=True)
def _one_seeded_thread(rng):
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(int(rng.integers(2**32)))
    yield
    torch.set_num_threads(threads)
