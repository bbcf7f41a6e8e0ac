"""Installs the console as a user service: a systemd user unit or, on macOS, a launchd agent."""

import os
import plistlib
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from agents.errors import Problem
from console.hosts import setup
from console.local import data_folder

# The database and broker URLs are not among them: they may hold passwords, and a unit is no place for those.
_CARRIED = ("PATH", "SEATWARDEN_KEY_FILE")


class Manager(ABC):
    path: Path
    logs: str

    @abstractmethod
    def definition(self, command: list[str], variables: dict[str, str]) -> str: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def is_running(self) -> bool: ...

    def outlast_logout(self) -> str:
        """Arrange that it runs while the user is logged out, or say why it will not."""
        return "It starts when you log in."

    def install(self, port: int) -> None:
        if any(os.environ.get(name) for name in ("SEATWARDEN_DATABASE_URL", "SEATWARDEN_REDIS_URL")):
            raise Problem("scaled_out", "A service is for the default set-up. Run a scaled-out one under your own.")
        variables = {name: os.environ[name] for name in _CARRIED if os.environ.get(name)}
        if key_file := variables.get("SEATWARDEN_KEY_FILE"):
            variables["SEATWARDEN_KEY_FILE"] = os.path.abspath(os.path.expanduser(key_file))
        data_folder.create()
        variables |= setup.variables()
        fresh = not self.path.exists()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(self.definition([setup.program(), "up", "--port", str(port)], variables))
        try:
            self.start()
        except Problem:
            if fresh:
                self.path.unlink()
            raise

    def uninstall(self) -> None:
        self.stop()
        self.path.unlink()


class Systemd(Manager):
    UNIT = "seatwarden.service"
    logs = "journalctl --user -u seatwarden"

    def __init__(self) -> None:
        self.path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user", self.UNIT)

    def definition(self, command: list[str], variables: dict[str, str]) -> str:
        lines = [
            *("[Unit]", "Description=Seatwarden console", "StartLimitIntervalSec=0", "", "[Service]"),
            f"ExecStart={' '.join(map(_quoted, command))}",
            *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
            # What it prints is a sign-in link, which does not belong in a journal.
            *("StandardOutput=null", "StandardError=journal", "Restart=on-failure", "RestartSec=5"),
            *("", "[Install]", "WantedBy=default.target", ""),
        ]
        return "\n".join(lines)

    def start(self) -> None:
        for arguments in (["daemon-reload"], ["enable", self.UNIT], ["restart", self.UNIT]):
            _require("systemctl", "--user", *arguments)

    def stop(self) -> None:
        _require("systemctl", "--user", "disable", "--now", self.UNIT)

    def is_running(self) -> bool:
        return not _complaint("systemctl", "--user", "is-active", self.UNIT)

    def outlast_logout(self) -> str:
        if _complaint("loginctl", "--no-ask-password", "enable-linger"):
            return "It runs while you are logged in. `sudo loginctl enable-linger $USER` starts it at boot."
        return "It starts at boot, and runs on when you log out."


class Launchd(Manager):
    LABEL = "local.seatwarden"

    def __init__(self) -> None:
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self.LABEL}.plist"
        self.logs = str(data_folder.folder() / "service.log")
        self.domain = f"gui/{os.getuid()}"

    def definition(self, command: list[str], variables: dict[str, str]) -> str:
        agent = {"Label": self.LABEL, "ProgramArguments": command, "EnvironmentVariables": variables}
        lasting = {"RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}, "StandardErrorPath": self.logs}
        return plistlib.dumps(agent | lasting).decode()

    def start(self) -> None:
        self.stop()
        _require("launchctl", "bootstrap", self.domain, str(self.path))

    def stop(self) -> None:
        if self.is_running():
            _require("launchctl", "bootout", f"{self.domain}/{self.LABEL}")

    def is_running(self) -> bool:
        return not _complaint("launchctl", "print", f"{self.domain}/{self.LABEL}")


def manager() -> Manager:
    return Launchd() if sys.platform == "darwin" else Systemd()


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n")):
        word = word.replace(special, escaped)
    return f'"{word}"'


def _complaint(*command: str) -> str:
    """Empty if the command succeeds."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except FileNotFoundError:
        return "it is not installed"
    return (done.stderr.strip().partition("\n")[0] or f"exit code {done.returncode}") if done.returncode else ""


def _require(*command: str) -> None:
    if complaint := _complaint(*command):
        message = f"{command[0]} failed: {complaint.rstrip('.')}. Without it, keep `seatwarden up` running yourself."
        raise Problem("no_service", message)
