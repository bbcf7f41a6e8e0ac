"""Imports the secrets of a .env file into the vault.

They are stored in one transaction, so either all are imported or none. The report accounts for every line, and an
existing secret is replaced only on request.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from agents.core.seats import require_known
from agents.errors import Invalid
from agents.secrets import exposure_check, manage
from audit.transaction import transactional
from vault import changes, envfile, store
from vault.bindings import Bindings
from vault.envfile import Skipped, Taken
from vault.errors import VaultError
from vault.masterkey import MasterKey

# They are stored in one transaction, which every action has to wait for.
MAX_SECRETS = 1000


@dataclass(frozen=True)
class Stored:
    line: int
    name: str
    version: int


@dataclass(frozen=True)
class Report:
    taken: list[Stored]
    skipped: list[Skipped]
    unparsable: list[int]


def run(text: str, hosts: Iterable[str] = (), seats: Iterable[str] = (), overwrite: bool = False) -> Report:
    """The hosts and seats are for new secrets. One that is overwritten keeps its own."""
    bindings = Bindings.parse(hosts, seats)
    require_known(bindings.seats)
    found = envfile.parse(text.encode())
    if len(found.taken) > MAX_SECRETS:
        raise Invalid("bad_env_file", f"The file holds over {MAX_SECRETS:,} secrets. Import it in parts.")
    report = Report([], list(found.skipped), list(found.unparsable))
    if found.taken:
        key = changes.writing_key()
        unchanged = {entry.name for entry in found.taken if _is_stored(entry)}
        _store(key, found.taken, unchanged, bindings, overwrite, report)
        exposure_check.begin()
    report.skipped.sort(key=attrgetter("line"))
    return report


@transactional
def _store(
    key: MasterKey, entries: Iterable[Taken], unchanged: set[str], bindings: Bindings, overwrite: bool, report: Report
) -> None:
    existing = {secret.name for secret in store.listing()}
    for entry in entries:
        if entry.name in unchanged:
            report.skipped.append(Skipped(entry.line, entry.name, "already stored"))
        elif entry.name in existing and not overwrite:
            report.skipped.append(Skipped(entry.line, entry.name, "stored with another value; overwrite to replace it"))
        else:
            secret = manage.put(key, entry.name, entry.value, None if entry.name in existing else bindings)
            report.taken.append(Stored(entry.line, entry.name, secret.version))


def _is_stored(entry: Taken) -> bool:
    try:
        return store.reveal_locally(entry.name) == entry.value
    except VaultError:
        return False
