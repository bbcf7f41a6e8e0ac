"""Finds the console's URL and the seat's token for a host's call, from the repository that the host works in.

The only stored token is the machine's, in the data folder.
"""

import json
import os

from agents.advice.seat_tokens import seat_token
from agents.errors import Problem
from console.local import loopback, port

HOSTS = ("claude-code", "codex", "gemini")
# The folder in which the host was started. A call's own folder moves with every `cd`.
_PROJECT_VARIABLES = {"claude-code": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}


def data_folder() -> str:
    if chosen := os.environ.get("SEATWARDEN_HOME"):
        return os.path.realpath(os.path.expanduser(chosen))
    from console.local.data_folder import folder

    return str(folder())


def record_path(host: str) -> str:
    return os.path.join(data_folder(), "hosts", f"{host}.json")


def read_record(host: str) -> dict[str, str]:
    """What `connect` left: token, machine, mode and url. Empty if there is none, or it is damaged."""
    try:
        with open(record_path(host), "rb") as file:
            return dict(json.load(file))
    except (FileNotFoundError, TypeError, ValueError):
        return {}


class SeatLookup:
    def __init__(self, host: str, cwd: str) -> None:
        self.host = host
        given = os.environ.get("SEATWARDEN_TOKEN", "")
        # The operator's own token may be exported in the shell that started the host.
        self.given = "" if given.startswith("swo_") else given
        self.record = {} if self.given else read_record(host)
        self.root, self.repository = _worktree(cwd)
        project = _worktree(self._started_in() or cwd)
        if project[1] != self.repository:
            self.root, self.repository = project
        # A sandbox shows one folder, so each worktree needs a seat of its own.
        if self.record.get("mode") == "confined":
            self.repository = self.root

    def _started_in(self) -> str | None:
        if self.host in _PROJECT_VARIABLES:
            return os.environ.get(_PROJECT_VARIABLES[self.host])
        # Codex sets no variable, and runs its hooks in that folder.
        return None if os.path.exists(f"{self.root}/.git") else os.getcwd()

    @property
    def observing(self) -> bool:
        return self.record.get("mode") == "observe"

    @property
    def fit_root(self) -> str | None:
        """The root, unless it takes in the home folder."""
        home = os.path.realpath(os.path.expanduser("~"))
        return None if os.path.commonpath([home, self.root]) == self.root else self.root

    def url(self) -> str:
        if named := os.environ.get("SEATWARDEN_URL") if self.given else self.record.get("url"):
            return named
        if listening := port.listening(data_folder()):
            return f"http://127.0.0.1:{listening}"
        raise loopback.not_running()

    def token(self) -> str:
        if not (self.given or self.record):
            raise Problem("not_connected", f"{self.host} is not connected. Run `seatwarden connect {self.host}`.")
        return self.given or seat_token(self.record["token"], self.repository)

    def propose(self) -> None:
        """See to it that the repository has a seat, if only a proposed one."""
        proposal = {"repository": self.repository, "fit": bool(self.fit_root)}
        loopback.post(self.url(), "/hooks/seats", self.record["token"], proposal)


def _worktree(folder: str) -> tuple[str, str]:
    """The top of the worktree that holds the folder, and of its repository. Outside git, both are the folder."""
    folder = top = os.path.realpath(folder)
    # A home folder that is a repository of dotfiles does not own the projects under it.
    limits = ("/", os.path.realpath(os.path.expanduser("~")))
    while top not in limits and not os.path.exists(f"{top}/.git"):
        top = os.path.dirname(top)
    if top in limits:
        return folder, folder
    if os.path.isdir(f"{top}/.git"):
        return top, top
    from pathlib import Path

    from agents.confine.sandbox.worktrees import git_folder

    main = git_folder(Path(top))
    return top, main.removesuffix("/.git") if main.endswith("/.git") else top
