import shutil

import hypothesis
import pytest
from django.core.management import call_command
from django.db import connection

from console.home import DATABASE
from tests.consoles import Console

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


def use_database(path):
    connection.close()
    connection.settings_dict["NAME"] = path


@pytest.fixture(scope="session")
def migrated_database(tmp_path_factory, django_db_blocker):
    path = tmp_path_factory.mktemp("template") / DATABASE
    with django_db_blocker.unblock():
        use_database(path)
        call_command("migrate", verbosity=0)
        connection.close()
    return path


@pytest.fixture
def home(tmp_path_factory, migrated_database, settings, django_db_blocker):
    """A data folder and database on disk, for this process. The audit cannot be emptied, so each test has its own."""
    settings.HOME = tmp_path_factory.mktemp("home")
    use_database(shutil.copy(migrated_database, settings.HOME / DATABASE))
    with django_db_blocker.unblock():
        yield settings.HOME
        connection.close()


@pytest.fixture(scope="session")
def _shared_console(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("console")) as console:
        yield console


@pytest.fixture
def console(_shared_console):
    """A running console that tests share. It is handed over with no policy, nothing pending and no seat in use."""
    yield _shared_console
    _shared_console.reset()


@pytest.fixture
def own_console(tmp_path_factory):
    """A running console for one test, which may kill it, seal it or change what holds for every seat."""
    with Console(tmp_path_factory.mktemp("console")) as console:
        yield console


@pytest.fixture
def seat(console):
    """A seat with the default preset, on a folder that holds `a.txt` and `.env`."""
    return console.seat(files={"a.txt": "one\n", ".env": "KEY=value\n"})
