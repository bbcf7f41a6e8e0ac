"""Finds out whether a command's network is only for git and the workspace's own remotes.

Such a command needs no card of its own. Its text only chooses that way: the proxy then lets through nothing but git's
requests to those repositories, and puts each push and all else to the gate.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from agents.confine.egress.hosts import Host
from agents.confine.egress.urls import Url, parse_url
from agents.confine.sandbox.git_remotes import web_addresses
from agents.errors import Refused
from agents.policy.bash.command import Command
from agents.policy.bash.risks import risks_of
from agents.policy.commands import ShellLine
from agents.tools.base import Context
from vault.bindings import bound_to

_VERBS = ("fetch", "ls-remote", "pull", "push")
_SERVICE = "git-(upload|receive)-pack"
_OF_GIT = re.compile(rf"/(info/refs\?service={_SERVICE}|{_SERVICE}|(info/|gitlab-)lfs/[a-z0-9/]+)")


def used_by(line: ShellLine, hosts: Sequence[Host], context: Context) -> list[str]:
    """The URLs of those remotes, less `.git`. There are none unless each host has one, and has a secret bound to it."""
    others = [command for command in line.commands if not _talks_to_remote(command)]
    # A forced push or a deletion is flagged on the push's own card. Any other risk has only the command's.
    if len(others) == len(line.commands) or risks_of(others) or context.gatekeeper is None:
        return []
    usable = context.secrets.usable()
    urls = []
    for address in web_addresses(usable, context.workspace):
        with suppress(Refused):
            url = parse_url(address)
            if url.is_secure and not url.query and bound_to(usable, url.host.name, (url.port,)):
                urls.append(url)
    on_hosts = [[url for url in urls if host.covers(url.endpoint)] for host in hosts]
    if not all(on_hosts):
        return []
    return sorted({str(url).rstrip("/").removesuffix(".git") for found in on_hosts for url in found})


def is_gits_request(url: Url, remotes: Collection[str]) -> bool:
    """Whether git or Git LFS asks for this URL when it fetches from one of the remotes, or pushes there."""
    text = str(url)
    endings = (text.removeprefix(remote).removeprefix(".git") for remote in remotes if text.startswith(remote))
    return any(map(_OF_GIT.fullmatch, endings))


def _talks_to_remote(command: Command) -> bool:
    return command.program == "git" and any(word.text in _VERBS for word in command.arguments[:1])
