"""The two ways to run. The modules named here are run in both, and all others in the default one.

Running every one of them twice would not fit CI's time, so the second list needs `--all` (`make test-all`).
"""

from enum import StrEnum

import pytest


class Mode(StrEnum):
    DEFAULT = "default"
    # PostgreSQL and, for a console, Redis and a worker process.
    SCALED = "scaled"


IN_BOTH_MODES = (
    *(f"tests.agents.gate.test_{name}" for name in ("admission", "approvals")),
    "tests.agents.core.test_lifecycle",
    "tests.agents.loop.test_controls",
    *(f"tests.audit.test_{name}" for name in ("writer", "triggers", "transaction", "verify", "search", "removal")),
    "tests.console.test_page_views",
)
IN_BOTH_MODES_ON_REQUEST = (
    *(f"tests.agents.gate.test_{name}" for name in ("undo", "commands")),
    *(f"tests.agents.core.test_{name}" for name in ("grants", "seats")),
    *(f"tests.agents.secrets.test_{name}" for name in ("redaction", "credentials_in_use")),
    "tests.agents.reports.",
    "tests.agents.crews.",
    "tests.agents.loop.",
    "tests.audit.",
)

sqlite_only = pytest.mark.modes(Mode.DEFAULT)
scaled_only = pytest.mark.modes(Mode.SCALED)
both_modes = pytest.mark.modes(*Mode)


def parametrize(metafunc):
    if "run_mode" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("modes")
    in_both = IN_BOTH_MODES + (IN_BOTH_MODES_ON_REQUEST if metafunc.config.getoption("all") else ())
    modes = marker.args if marker else Mode if metafunc.module.__name__.startswith(in_both) else [Mode.DEFAULT]
    if list(modes) != [Mode.DEFAULT]:
        metafunc.parametrize("run_mode", [mode.value for mode in modes])
