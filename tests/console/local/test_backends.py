import socket

import pytest

from tests.support.consoles import Console

PASSWORD = "hunter" + "2-in-the-url"


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def refusal(console, *command, **environment):
    done = console.cli(*command or ("up", "--port", 0), check=False, **environment)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("variable", "url", "cause"),
    [
        ("DATABASE", "mysql://me:{password}@127.0.0.1:{port}/db", "is not a PostgreSQL URL"),
        ("DATABASE", "postgresql://me:{password}/x@127.0.0.1:{port}/db", "percent-encoded"),
        ("DATABASE", "postgresql://me:{password}@127.0.0.1:{port}", "names no database"),
        ("DATABASE", "postgresql://me:{password}@127.0.0.1:{port}/db", "Connection refused"),
        ("DATABASE", "postgresql://me:{password}@127.0.0.1:{port}/db?colour=red", "colour"),
        ("REDIS", "amqp://:{password}@127.0.0.1:{port}", "is not a Redis URL"),
        ("REDIS", "redis://:{password}@127.0.0.1:{port}/0", "Connection refused"),
        ("REDIS", "redis://:{password}@127.0.0.1:{port}/0?colour=red", "colour"),
    ],
)
def test_a_bad_url_stops_the_start_with_one_line_and_no_password(tmp_path, closed_port, variable, url, cause):
    name = f"SEATWARDEN_{variable}_URL"
    line = refusal(Console(tmp_path), **{name: url.format(password=PASSWORD, port=closed_port)})

    assert name in line and cause in line and PASSWORD not in line


def test_a_wrong_password_is_named_but_not_shown(tmp_path, postgres):
    url = postgres.url("postgres").replace(postgres.password, PASSWORD)
    line = refusal(Console(tmp_path), SEATWARDEN_DATABASE_URL=url)

    assert "password authentication failed" in line and PASSWORD not in line


def test_a_data_folder_is_never_started_on_another_database(tmp_path_factory, postgres, console):
    url, empty = postgres.url(postgres.create()), postgres.url(postgres.create())
    with Console(tmp_path_factory.mktemp("first"), SEATWARDEN_DATABASE_URL=url) as first:
        first.seat().act("files.list")
    stranger = Console(tmp_path_factory.mktemp("second"))

    assert "is in PostgreSQL" in refusal(first, SEATWARDEN_DATABASE_URL="")
    assert "is empty" in refusal(first, SEATWARDEN_DATABASE_URL=empty)
    assert "another data folder" in refusal(stranger, SEATWARDEN_DATABASE_URL=url)
    assert "is SQLite" in refusal(console, "audit", "verify", SEATWARDEN_DATABASE_URL=empty)
    assert "The chain holds" in first.cli("audit", "verify").stdout
    assert "refuses changes" in first.cli("doctor", check=False).stdout
