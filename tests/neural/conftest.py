import pytest

torch = pytest.importorskip("torch", reason="needs the torch extra")


@pytest.fixture
def normal():
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(*shape, generator=generator)
