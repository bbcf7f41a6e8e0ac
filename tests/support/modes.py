"""The two ways to run. The modules named here are run in both, and all others in the default one."""

from enum import StrEnum

import pytest


class Mode(StrEnum):
    DEFAULT = "default"
    # PostgreSQL and, for a console, Redis and a worker process.
    SCALED = "scaled"


IN_BOTH_MODES = (
    *(f"tests.agents.gate.test_{name}" for name in ("admission", "approvals", "undo", "commands")),
    *(f"tests.agents.core.test_{name}" for name in ("lifecycle", "grants", "seats")),
    *(f"tests.agents.secrets.test_{name}" for name in ("redaction", "credentials_in_use")),
    "tests.agents.reports.",
    "tests.agents.crews.",
    "tests.agents.loop.",
    "tests.audit.",
    "tests.console.test_page_views",
)

sqlite_only = pytest.mark.modes(Mode.DEFAULT)
scaled_only = pytest.mark.modes(Mode.SCALED)
both_modes = pytest.mark.modes(*Mode)


def parametrize(metafunc):
    if "run_mode" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("modes")
    modes = marker.args if marker else Mode if metafunc.module.__name__.startswith(IN_BOTH_MODES) else [Mode.DEFAULT]
    if list(modes) != [Mode.DEFAULT]:
        metafunc.parametrize("run_mode", [mode.value for mode in modes])
