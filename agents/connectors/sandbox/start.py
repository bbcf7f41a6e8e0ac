"""Starts a connector's command in the sandbox, with its egress proxy, as an MCP transport."""

import glob
import os
import re
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.serialization import Encoding
from django.conf import settings

from agents.confine.egress import direct, trust
from agents.confine.egress.authority import authority
from agents.confine.sandbox import gitconfig
from agents.confine.sandbox.availability import obstacle
from agents.confine.sandbox.bridge import bridge
from agents.confine.sandbox.environment import environment, generated_files
from agents.confine.sandbox.mirrors import operator_mirrors
from agents.confine.sandbox.network_setup import network_files, network_variables
from agents.confine.sandbox.process import command_line
from agents.confine.sandbox.public_settings import public_settings
from agents.confine.sandbox.view import GIT_CONFIG, PROXY_PORT, SYSTEM_PATH, Mount, View
from agents.connectors import gate_calls
from agents.connectors.models import Connector
from agents.connectors.sandbox import choices, places
from agents.connectors.sandbox.needs import OWN_VARIABLES, Needs
from agents.connectors.sandbox.upkeep import Upkeep
from agents.connectors.stdio import Stdio
from agents.connectors.transport import Headers, MessageHandler, Transport, Unavailable
from agents.tools.web.placeholders import secret_names
from vault import store

# Where the connector's private folder appears.
PRIVATE_FOLDER = "/run/connector"
GIT_IGNORE = "/etc/seatwarden/git-ignore"
NODE_AUTHORITIES = "/etc/seatwarden/node-authorities.pem"
# Bubblewrap takes 9,000 arguments, and each mount is slower than the one before.
MAX_MOUNTS = 1_500
READ_ONLY = (
    "The connector's sandbox may only read there. The operator can name another place for its data in its settings, "
    "or let it write there (--folder PATH)."
)
_READ_ONLY_ERROR = re.compile(r"(?i)read-only file system|EROFS")
# The sandbox's first process. It takes the bridge's descriptor and the working folder, and then the command.
INIT = """
bridge=$1; exec {bridge}>&-
ulimit -c 0
cd -- "$2" || exit
shift 2
"$@"
exit
"""

# Bubblewrap dies with the thread that started it. This one lasts as long as the console.
_starter = ThreadPoolExecutor(1, "connector sandboxes")
# Each connector's newest proxy, by its id. It outlasts a command that failed for want of a host.
gateways: dict[str, direct.DirectGateway] = {}


@dataclass(frozen=True)
class Confined:
    """A change to any other setting closes the link, so only these are compared."""

    command: list[str] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    connector: Connector = field(compare=False)

    def connect(self, hear: MessageHandler) -> Transport:
        if problem := obstacle(settings.HOME):
            message = "The connector's sandbox cannot start. Run `seatwarden doctor`."
            raise Unavailable("no_sandbox", message, f"{problem.reason} {problem.fix}")
        return ConfinedStdio(self, hear)


class ConfinedStdio(Stdio):
    def __init__(self, launch: Confined, hear: MessageHandler) -> None:
        self._connector = connector = launch.connector
        self._stopped_for, closed = "", threading.Event()
        keeper = gate_calls.gatekeeper(connector.name, closed)
        gateways[connector.id] = gateway = direct.DirectGateway(keeper, PROXY_PORT, settings.HOME)
        ports = {port for host in choices.given_hosts(connector) for port in host.ports}
        with ExitStack() as on_error:
            self.upkeep = Upkeep(connector)
            on_error.enter_context(self.upkeep.report)
            self._bridge = on_error.enter_context(bridge(gateway, {*direct.PORTS, *ports}, direct.STAND_INS))
            on_error.callback(closed.set)
            threading.Thread(target=gateway.watch, name="egress watch", daemon=True).start()
            self._network = ExitStack()
            super().__init__(launch.command, launch.env, _working_folder(connector), hear)
            self._network.push(on_error.pop_all())
        # A command that ended at once was closed before there was a network to close.
        if self.interrupted():
            self.close({})
        threading.Thread(target=self._enforce_limits, name="connector limits", daemon=True).start()

    def last_words(self) -> str:
        words = super().last_words()
        return "\n".join(filter(None, (words, advice_on(words), self._stopped_for)))

    def _enforce_limits(self) -> None:
        if excess := self.upkeep.watch(self._ended):
            self._stopped_for = f"The command {excess}, and was stopped."
            self._process.kill()

    def close(self, headers: Headers) -> None:
        super().close(headers)
        with self._closing:
            self._network.close()

    def _spawn(self, command: Sequence[str], env: Mapping[str, str], cwd: Path, **how: Any) -> subprocess.Popen[bytes]:
        needs = Needs(**self._connector.needs)
        view = _view(self._connector, needs, self.upkeep.layout)
        report = self.upkeep.report.fileno()
        variables = ((name, _expanded(value)) for name, value in env.items() if not OWN_VARIABLES.fullmatch(name))
        own = [word for variable in variables for word in ("--setenv", *variable)]
        program, *rest = map(_expanded, command)
        script = [INIT, "sandbox", str(self._bridge), str(cwd), needs.program or program, *rest]
        with ExitStack() as passed:
            arguments, lent = command_line(
                view, script, passed, bridge=self._bridge, options=[*own, "--info-fd", str(report)]
            )
            how |= {"env": {"PATH": SYSTEM_PATH}, "pass_fds": [*lent, self._bridge, report]}
            return _starter.submit(lambda: subprocess.Popen(arguments, **how)).result()


def advice_on(error: str) -> str:
    """The next step after a confined server's error, if the sandbox is its cause."""
    return READ_ONLY if _READ_ONLY_ERROR.search(error) else ""


def _view(connector: Connector, needs: Needs, layout: places.Layout) -> View:
    if len(layout.mounts) > MAX_MOUNTS:
        message = (
            "The connector's folders hold too many repositories and credential files to guard. Give it smaller ones."
        )
        raise Unavailable("too_much_to_guard", message)
    for folder in (connector.folder, connector.home):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    mounts = [Mount(Path(PRIVATE_FOLDER), connector.folder, writable=True)]
    mounts += layout.mounts
    start = _working_folder(connector)
    mirrors = operator_mirrors(store.redactor())
    variables = environment("", needs.toolchains, offline=False) | _time_zone() | needs.variables
    variables["PATH"] += f":{connector.env['PATH']}" if connector.env.get("PATH") else ""
    variables = network_variables(variables, {}, mirrors, connector.folder)
    files = generated_files() | network_files(mirrors) | direct.RESOLVER_FILES
    # Node parses this file before it runs any code, and has the public certificates built in.
    del variables["NODE_EXTRA_CA_CERTS"]
    ours = [authority().certificate.public_bytes(Encoding.PEM)] if secret_names(*connector.texts) else []
    if extra := [*ours, *trust.private_certificates()]:
        variables["NODE_EXTRA_CA_CERTS"] = NODE_AUTHORITIES
        files[NODE_AUTHORITIES] = b"\n".join([*extra, b""]).decode()
    files |= _git_files(layout.hidden)
    return View(
        Path("/"),
        (),
        variables,
        files,
        private=(settings.HOME, Path.home()),
        home=connector.home,
        public_settings=public_settings(settings.HOME),
        mounts=tuple(mounts),
        # A working folder that cannot be shown is there all the same, so that relative paths lead where they should.
        empty_folders=(str(start),) if connector.cwd and places.objection(start) else (),
    )


def _expanded(word: str) -> str:
    """In the sandbox, a server would take `~` for its own home folder."""
    return re.sub(r"^([\w-]+=)?~(?=/)", lambda found: f"{found[1] or ''}{Path.home()}", word)


def _working_folder(connector: Connector) -> Path:
    return places.real(connector.cwd) if connector.cwd else Path(PRIVATE_FOLDER)


def _git_files(hidden: Iterable[Path]) -> dict[str, str]:
    """The operator's identity. What is hidden is ignored too, since `git add .` would fail on it."""
    found: list[gitconfig.Setting] = []
    for file in gitconfig.global_files():
        with suppress(OSError, ValueError):
            found += gitconfig.read(file)
    kept = [setting for setting in found if setting.key in ("user.name", "user.email")]
    within = (path.relative_to(top) for path in hidden for top in path.parents if os.path.lexists(top / ".git"))
    return {
        GIT_CONFIG: gitconfig.render([*kept, gitconfig.Setting("core.excludesfile", GIT_IGNORE)]),
        GIT_IGNORE: "".join(f"/{glob.escape(str(path))}\n" for path in within),
    }


def _time_zone() -> dict[str, str]:
    """Programs take the zone's name from where /etc/localtime leads, and in the sandbox that is a copy."""
    zone = os.environ.get("TZ") or os.path.realpath("/etc/localtime").partition("/zoneinfo/")[2]
    return {"TZ": zone} if zone else {}
