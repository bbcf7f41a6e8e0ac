import shutil

import pytest

from tests.support.runners import EVERYTHING, Runner


@pytest.fixture(scope="module")
def _shared_runner(_shared_console, tmp_path_factory):
    with Runner(tmp_path_factory.mktemp("runner"), *EVERYTHING) as runner:
        yield runner.pair(_shared_console)


@pytest.fixture
def runner(console, _shared_runner):
    """A paired runner that tests share. It allows everything, and its root is empty."""
    for entry in _shared_runner.root.iterdir():
        shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
    return _shared_runner


@pytest.fixture
def own_runner(console, tmp_path):
    """A runner for one test, not yet paired."""
    with Runner(tmp_path, *EVERYTHING) as runner:
        yield runner
