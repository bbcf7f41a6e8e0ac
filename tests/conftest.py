import shutil
import signal
from contextlib import ExitStack
from unittest.mock import patch

import hypothesis
import pytest
from django.core.management import call_command
from django.db import connection

from console.local.data_folder import DATABASE
from tests.support import modes
from tests.support.consoles import Console
from tests.support.databases import using_postgres
from tests.support.models import ModelServer
from tests.support.modes import Mode
from tests.support.services import Postgres, Redis

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")
# Hypothesis also draws on the literals of each module imported so far, which would make examples depend on test order.
patch("hypothesis.internal.conjecture.providers.is_local_module_file", return_value=False).start()
# A shell starts a background job with these ignored, and every process that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

# These start many consoles or browsers, and do not fit CI's time. They run with `--all`, or when they are named.
SLOW = (
    "tests/agents/computer/test_lifetime.py",
    "tests/console/api/test_openapi.py::test_generated",
    "tests/console/cli/test_watch.py",
    "tests/console/demo/test_demo.py",
    "tests/console/doctor/test_doctor.py",
    "tests/console/live/test_push.py",
    "tests/faults/test_faults.py::test_nothing_is_lost",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "modes(*modes): the ways to run in which a test is run")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that start a console or another server")
    parser.addoption("--all", action="store_true", help="also run the tests that CI has no time for")


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        slow = item.nodeid.startswith(SLOW) and config.args == ["tests"] and not config.getoption("all")
        return slow or (config.getoption("quick") and needs_a_server(item))

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]


def needs_a_server(item):
    mode = item.callspec.params.get("run_mode") if hasattr(item, "callspec") else None
    return mode == Mode.SCALED or not {"console", "own_console", "postgres", "redis"}.isdisjoint(item.fixturenames)


def pytest_generate_tests(metafunc):
    modes.parametrize(metafunc)


def use_database(path):
    connection.close()
    connection.settings_dict["NAME"] = path


@pytest.fixture
def run_mode():
    """`tests.support.modes` puts the other mode in its place too."""
    return Mode.DEFAULT


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory, django_db_blocker):
    path = tmp_path_factory.mktemp("template") / DATABASE
    with django_db_blocker.unblock():
        use_database(path)
        call_command("migrate", verbosity=0)
        connection.close()
    return path


@pytest.fixture(scope="session")
def migrated_postgres(postgres, django_db_blocker):
    name = postgres.create()
    with django_db_blocker.unblock(), using_postgres(postgres.url(name)):
        call_command("migrate", verbosity=0)
    return name


@pytest.fixture
def home(request, run_mode, tmp_path_factory, migrated_database, settings, django_db_blocker):
    """A data folder and database on disk, for this process. The audit cannot be emptied, so each test has its own."""
    settings.HOME = tmp_path_factory.mktemp("home")
    with django_db_blocker.unblock(), ExitStack() as cleanup:
        if run_mode == Mode.SCALED:
            postgres = request.getfixturevalue("postgres")
            name = postgres.create(request.getfixturevalue("migrated_postgres"))
            cleanup.callback(postgres.drop, name)
            settings.DATABASE_URL = postgres.url(name)
            cleanup.enter_context(using_postgres(settings.DATABASE_URL))
        else:
            use_database(shutil.copy(migrated_database, settings.HOME / DATABASE))
        yield settings.HOME
        connection.close()


def new_console(request, run_mode):
    folder = request.getfixturevalue("tmp_path_factory").mktemp("console")
    if run_mode == Mode.DEFAULT:
        return Console(folder)
    postgres, redis = map(request.getfixturevalue, ("postgres", "redis"))
    urls = {"SEATWARDEN_DATABASE_URL": postgres.url(postgres.create()), "SEATWARDEN_REDIS_URL": redis.url}
    return Console(folder, workers=1, **urls)


# One for each module, so that no test depends on which other modules its process has run.
@pytest.fixture(scope="module")
def _shared_console(request, migrated_database):
    console = new_console(request, Mode.DEFAULT)
    # Making the tables is a good part of a first start, which `own_console` still goes through.
    console.home.mkdir(0o700)
    shutil.copy(migrated_database, console.home / DATABASE)
    (console.home / DATABASE).chmod(0o600)
    with console:
        yield console


@pytest.fixture(scope="module")
def _shared_scaled_console(request):
    with new_console(request, Mode.SCALED) as console:
        yield console


@pytest.fixture
def console(request, run_mode):
    """A running console that tests share. It is handed over with no policy, nothing pending and no seat in use."""
    shared = request.getfixturevalue("_shared_scaled_console" if run_mode == Mode.SCALED else "_shared_console")
    yield shared
    shared.reset()


@pytest.fixture
def own_console(request, run_mode):
    """A running console for one test, which may kill it, seal it or change what holds for every seat."""
    with new_console(request, run_mode) as console:
        yield console


@pytest.fixture
def seat(console):
    """A seat with the default preset, on a folder that holds `a.txt` and `.env`."""
    return console.seat(files={"a.txt": "one\n", ".env": "KEY=value\n"})


@pytest.fixture
def model():
    """A scripted model, over real HTTP."""
    with ModelServer() as server:
        yield server
