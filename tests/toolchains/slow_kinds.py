"""The kinds that only `make toolchains` runs, since they need more programs and several minutes."""

import pytest

from tests.toolchains.journey import travel
from tests.toolchains.kinds import SLOW


@pytest.mark.parametrize("kind", SLOW)
def test_a_project_is_installed_tested_built_formatted_and_committed(kind, tmp_path, monkeypatch):
    travel(SLOW[kind], tmp_path, monkeypatch)
