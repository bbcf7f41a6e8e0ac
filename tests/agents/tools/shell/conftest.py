import pytest

from tests.support.shells import Seat


@pytest.fixture
def seat(tmp_path):
    return Seat.under(tmp_path)


@pytest.fixture
def operator_home(tmp_path, monkeypatch):
    home = tmp_path / "operator"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    return home
