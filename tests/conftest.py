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
from tests.support.consoles import Console, base_environment
from tests.support.databases import using_postgres
from tests.support.forks import ForkServers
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

# These have the longest files, and start first so that the workers end together. A package's files stay together, so
# that its browser starts only once in each worker.
FIRST = ("tests/console/", "tests/faults/", "tests/outside/", "tests/project/", "tests/toolchains/")
UNWINDING_SECONDS = 60
TIME_LIMIT = pytest.StashKey()


def pytest_configure(config):
    config.addinivalue_line("markers", "modes(*modes): the ways to run in which a test is run")


def pytest_sessionstart(session):
    Console.fork_servers = ForkServers(base_environment())
    session.config.add_cleanup(Console.fork_servers.close)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that start a console or another server")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=list(filter(needs_a_server, items)))
        items[:] = [item for item in items if not needs_a_server(item)]
    items.sort(key=lambda item: not item.nodeid.startswith(FIRST))


def needs_a_server(item):
    mode = item.callspec.params.get("run_mode") if hasattr(item, "callspec") else None
    return mode == Mode.SCALED or not {"console", "own_console", "postgres", "redis"}.isdisjoint(item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer(item, settings):
    """The alarm repeats, since a test that it interrupts may hang again on its way out, as in joining a thread."""
    item.stash[TIME_LIMIT] = settings
    is_set = yield
    if callable(signal.getsignal(signal.SIGALRM)):
        signal.setitimer(signal.ITIMER_REAL, settings.timeout, min(settings.timeout, UNWINDING_SECONDS))
    return is_set


def pytest_exception_interact(node):
    """A failure has just cancelled the alarm, which would leave the teardown with no limit."""
    if TIME_LIMIT in node.stash:
        node.config.hook.pytest_timeout_set_timer(item=node, settings=node.stash[TIME_LIMIT])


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
    path.touch(0o600)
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
    """With its tables made. A `Console` that a test makes for itself starts from nothing."""
    folder = request.getfixturevalue("tmp_path_factory").mktemp("console")
    if run_mode == Mode.DEFAULT:
        console = Console(folder)
        console.home.mkdir(0o700)
        shutil.copy(request.getfixturevalue("migrated_database"), console.home)
        return console
    postgres, redis, template = map(request.getfixturevalue, ("postgres", "redis", "migrated_postgres"))
    urls = {"SEATWARDEN_DATABASE_URL": postgres.url(postgres.create(template)), "SEATWARDEN_REDIS_URL": redis.url}
    return Console(folder, workers=1, **urls)


# One for each module, so that no test depends on which other modules its process has run.
@pytest.fixture(scope="module")
def _shared_console(request):
    with new_console(request, Mode.DEFAULT) as console:
        yield console


@pytest.fixture(scope="module")
def _shared_scaled_console(request):
    with new_console(request, Mode.SCALED) as console:
        yield console


# The template is asked for outright, so that it is made before Playwright starts: Django refuses to query beside that.
@pytest.fixture
def console(request, run_mode, migrated_database):
    """A running console that tests share. It is handed over with no policy, nothing pending and no seat in use."""
    shared = request.getfixturevalue("_shared_scaled_console" if run_mode == Mode.SCALED else "_shared_console")
    yield shared
    shared.reset()


@pytest.fixture
def own_console(request, run_mode, migrated_database):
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
