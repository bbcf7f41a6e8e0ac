from bench.audit_data import fill
from console.local.data_folder import DATABASE
from tests.conftest import use_database
from tests.support.consoles import Console

# Several times what the sockets' buffers on both sides can hold.
EVENTS = 40_000


def test_an_export_is_made_no_faster_than_it_is_read(home, settings, tmp_path):
    with Console(tmp_path) as console:
        settings.HOME = console.home
        use_database(console.home / DATABASE)
        fill(EVENTS)

        with console.api.stream("GET", "/audit/export") as unread:
            # By the end of two more, the first would be long over, had it not waited for its reader.
            for _ in range(2):
                console.api.get("/audit/export")
            console.seat(name="latecomer")

            assert b'"seat":"latecomer"' in unread.read()[-10_000:]
        assert console.log.read_text() == ""
