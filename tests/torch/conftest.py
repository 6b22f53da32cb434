import pytest


@pytest.fixture(params=["core", "torch"])
def route(request, monkeypatch):
    """Also send CPU tensors through PyTorch's operations, as on other devices."""
    if request.param == "torch":
        monkeypatch.setattr("itlkit.torch._losses.core_can_read", lambda *_: False)
