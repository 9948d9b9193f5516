import os
import sys
from importlib import metadata
from pathlib import Path

import pytest

pytest.importorskip("torch", reason="needs the torch extra")
sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture(scope="session")
def pinned():
    """A pickle needs the libraries that wrote it. CI installs them, so there a difference is a failure."""
    pins = dict(line.split("==") for line in (Path(__file__).parent / "v2/versions.txt").read_text().split())
    installed = {one.name: one.version for one in metadata.distributions()}
    other = [
        name
        for name, version in pins.items()
        if installed.get(name, "").split(".")[:2] != version.split(".")[:2]
    ]
    if other:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs other versions of {other}: pip install -r tests/stored/v2/versions.txt")


@pytest.fixture
def needs_host():
    def check(name):
        if "domainbed" in name:
            pytest.importorskip("domainbed.algorithms", reason="needs DomainBed's checkout")
        if "pytorch_ood" in name:
            pytest.importorskip("pytorch_ood", reason="needs the ood extra")

    return check
