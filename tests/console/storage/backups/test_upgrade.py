import sqlite3
from contextlib import closing

from console.local.data_folder import DATABASE
from console.storage.backups import records
from tests.support.consoles import Console


def step_back(console):
    """Leave the database as a release before the one with sign-ins would have."""
    console.stop()
    with closing(sqlite3.connect(console.home / DATABASE)) as database:
        database.executescript("DROP TABLE console_signin; DROP TABLE console_tunnel")
        database.executescript("DELETE FROM django_migrations WHERE app = 'console'")


def test_an_upgrade_backs_up_first_and_keeps_only_that_backup(own_console, tmp_path):
    own_console.seat(name="builder")
    folder = own_console.home / "backups"
    assert not folder.exists()
    step_back(own_console)
    folder.mkdir()
    (folder / "before-0.0.1-3.backup").touch()

    own_console.launch()

    [file] = folder.iterdir()
    assert ("console", "0001_initial") not in records.header(file).migrations
    restored = Console(tmp_path)
    restored.cli("restore", file)
    with restored:
        assert [seat["name"] for seat in restored.items("/seats")] == ["builder"]


def test_an_upgrade_that_cannot_back_up_does_not_migrate(own_console):
    step_back(own_console)
    (own_console.home / "backups").touch()

    assert "Cannot back up" in own_console.cli("up", "--port", 0, check=False).stderr
    with closing(sqlite3.connect(own_console.home / DATABASE)) as database:
        assert not database.execute("SELECT * FROM django_migrations WHERE app = 'console'").fetchall()
