"""A real gnome-keyring, on a session bus of its own."""

import os
import subprocess
from contextlib import closing, contextmanager

import secretstorage
from jeepney import MatchRule, message_bus
from jeepney.io.blocking import open_dbus_connection

# It names no service folders, so the bus starts nothing by itself.
BUS = """<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


@contextmanager
def session_bus(folder):
    (folder / "bus.conf").write_text(BUS)
    script = 'echo "$DBUS_SESSION_BUS_ADDRESS"; cat'
    command = ["dbus-run-session", f"--config-file={folder}/bus.conf", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as session:
        yield session.stdout.readline().strip()


@contextmanager
def daemon(bus, folder):
    """Unlocked, as after a login. Started again on the same folder, it has the same entries."""
    command = ["gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets"]
    environment = {"PATH": os.environ["PATH"], "DBUS_SESSION_BUS_ADDRESS": bus}
    environment |= {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
    appeared = MatchRule(type="signal", member="NameOwnerChanged")
    appeared.add_arg_condition(0, "org.freedesktop.secrets")
    appeared.add_arg_condition(1, "")
    with open_dbus_connection(bus) as watcher, watcher.filter(appeared) as signals:
        watcher.send_and_get_reply(message_bus.AddMatch(appeared))
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
            try:
                process.stdin.write(b"login password")
                process.stdin.close()
                watcher.recv_until_filtered(signals, timeout=30)
                yield process
            finally:
                process.kill()


def entries():
    with closing(secretstorage.dbus_init()) as connection:
        return [item.get_attributes()["username"] for item in secretstorage.Collection(connection).get_all_items()]


def lock():
    with closing(secretstorage.dbus_init()) as connection:
        secretstorage.Collection(connection).lock()
