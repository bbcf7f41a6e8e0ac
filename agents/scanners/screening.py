"""Puts a command before the operator's scanners, and marks its resolution with what they say.

A scanner can only tighten a decision. It adds a warning, and perhaps the floor's reason to ask or to deny.
"""

from dataclasses import replace

from agents.errors import Failed
from agents.models import Installation
from agents.scanners import running
from agents.scanners.scanner import Response, Scanner
from agents.tools.base import Context, Resolution
from agents.tools.preview import Passage

MAX_FINDINGS_LENGTH = 4000


def screened(resolution: Resolution, command: str, installation: Installation, context: Context) -> Resolution:
    # Policy denies a resolution with no touches, which a runner could send.
    for stored in installation.scanners if resolution.touches else ():
        resolution = _screened_by(Scanner(**stored), resolution, command, installation.scanner_signers, context)
    return resolution


def _screened_by(
    scanner: Scanner, resolution: Resolution, command: str, signers: list[str], context: Context
) -> Resolution:
    try:
        found = running.findings(scanner, command, signers, (context.workspace,))
    except Failed as failure:
        warning = f"The scanner {scanner.name} {failure.message}, so the command was not checked."
        denial = f"{warning} The operator can mend that: see `seatwarden scanner list`."
        return _noted(_marked(resolution, scanner.on_failure, warning, denial, context), scanner, failure.code)
    if not found:
        return _noted(resolution, scanner, "clean")
    # Redacted before it is cut, since half a secret would not be recognised.
    found = context.redactor.text(found)
    if (more := len(found) - MAX_FINDINGS_LENGTH) > 0:
        found = f"{found[:MAX_FINDINGS_LENGTH]}\n… and {more:,} more characters"
    passages = (*resolution.preview.passages, Passage(f"Findings of {scanner.name}", found))
    resolution = replace(resolution, preview=replace(resolution.preview, passages=passages))
    warning = f"The scanner {scanner.name} found something in the command."
    denial = f"{warning} Correct it, or tell the operator. It said: {found}"
    return _noted(_marked(resolution, scanner.on_findings, warning, denial, context), scanner, "findings")


def _marked(resolution: Resolution, response: Response, warning: str, denial: str, context: Context) -> Resolution:
    first, *others = resolution.touches
    if response is Response.DENY:
        first = replace(first, never=first.never or denial)
    # A rehearsed command has run, so all that is left to ask about is its changes.
    elif response is Response.ASK and not context.rehearsed:
        first = replace(first, scope="", always_ask=f"{first.always_ask} {warning}".strip())
    preview = replace(resolution.preview, warnings=(*resolution.preview.warnings, warning))
    return replace(resolution, touches=(first, *others), preview=preview)


def _noted(resolution: Resolution, scanner: Scanner, result: str) -> Resolution:
    scan = {"scanner": scanner.name, "sha256": scanner.sha256, "result": result}
    return replace(resolution, record=resolution.record | {"scans": [*resolution.record.get("scans", ()), scan]})
