import pytest

from tests.toolchains.journey import travel
from tests.toolchains.kinds import QUICK


@pytest.mark.parametrize("kind", QUICK)
def test_a_project_is_installed_tested_built_formatted_and_committed(kind, tmp_path, monkeypatch):
    travel(QUICK[kind], tmp_path, monkeypatch)
