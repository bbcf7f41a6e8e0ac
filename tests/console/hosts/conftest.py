import shutil

import pytest

from tests.support.hooks import Machine


@pytest.fixture
def machine(console, tmp_path):
    """A user of the shared console, whose connections end with the test."""
    yield Machine(console, tmp_path)
    for each in console.items("/connections"):
        console.call("DELETE", f"/connections/{each['host']}/{each['machine']}")
    shutil.rmtree(console.home / "hosts", ignore_errors=True)
