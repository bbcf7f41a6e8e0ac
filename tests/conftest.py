import shutil

import hypothesis
import pytest
from django.core.management import call_command
from django.db import connection

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
hypothesis.settings.load_profile("seeded")

DATABASE = "seatwarden.sqlite3"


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
    """A data folder with a database on disk, for this process. The audit cannot be emptied, so each test has its own."""
    settings.HOME = tmp_path_factory.mktemp("home")
    use_database(shutil.copy(migrated_database, settings.HOME / DATABASE))
    with django_db_blocker.unblock():
        yield settings.HOME
        connection.close()
