"""Adds, lists and removes outside scanners, and sets the keys that must have signed their manifests."""

import codecs
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress

from agents.core import installation, pubsub
from agents.core.pubsub import Topic
from agents.errors import Conflict, Failed, Invalid, NotFound
from agents.models import Installation
from agents.scanners import manifests, running
from agents.scanners.scanner import Scanner
from agents.states import Actor
from agents.tools.base import Json
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record

MAX_SCANNERS = 8
# The arguments of the scanners that need only their name. The two checks left out need to see the sourced files.
USUAL_ARGS = {"shellcheck": ("--shell=bash", "--severity=warning", "--exclude=SC1090,SC2034", "--format=gcc", "-")}
TRIAL_COMMAND = "true"

_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,39}")


def listing() -> list[Json]:
    current = installation.current()
    return [_described(Scanner(**stored), current.scanner_signers) for stored in current.scanners]


def put(name: str, choices: Json) -> Json:
    """Add a scanner or change it. What is left out stays as it is, and so does the pin unless a new one is given."""
    if not _NAME.fullmatch(name):
        raise Invalid("bad_name", "name: use up to 40 lower-case letters, digits, _, . or -, such as shellcheck.")
    current = installation.current()
    signers = current.scanner_signers
    earlier: Json = next((stored for stored in current.scanners if stored["name"] == name), {})
    fields: Json = {"name": name, "program": name, "args": USUAL_ARGS.get(name, ())} | earlier | choices
    fields["program"] = _located(fields["program"])
    if signers or choices.get("manifest"):
        fields |= _signed(fields, choices, signers)
    else:
        fields |= {"manifest": "", "signer": ""}
    try:
        actual = running.sha256_of(fields["program"])
        scanner = Scanner.model_validate({"sha256": actual} | fields)
        if scanner.sha256 != actual:
            way = "get a manifest for it" if scanner.signer else "give that hash, as with --sha256"
            message = f"sha256: {scanner.program} has the hash {actual}, not the pinned one. If you trust it, {way}."
            raise Conflict("scanner_changed", message)
        running.findings(scanner, TRIAL_COMMAND, signers)
    except Failed as failure:
        advice = _advice(fields["program"])
        raise Invalid(failure.code, f"program: {fields['program']} {failure.message}. {advice}") from failure
    _store(scanner)
    return _described(scanner, signers)


@transactional
def remove(name: str) -> None:
    scanners = installation.current().scanners
    if all(stored["name"] != name for stored in scanners):
        raise NotFound("no_such_scanner", "There is no such scanner. See `seatwarden scanner list`.")
    Installation.objects.update(scanners=[stored for stored in scanners if stored["name"] != name])
    _note(f"remove the scanner {name}", name=name)


@transactional
def set_signers(lines: Sequence[str]) -> list[str]:
    """With any, a scanner runs only if one of them signed its manifest."""
    keys = list(dict.fromkeys(map(manifests.public_key, lines)))
    Installation.objects.update(scanner_signers=keys)
    _note("change who must sign scanners", signers=keys)
    return keys


def _located(program: str) -> str:
    found = shutil.which(os.path.expanduser(program.strip()))
    if not found or not os.path.isabs(found):
        raise Invalid("no_program", f"program: {program} is no executable file. Install it, or give its full path.")
    return found


def _advice(program: str) -> str:
    with suppress(OSError), open(program, "rb") as opened:
        line = opened.readline(256)
        if line.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE)) or re.fullmatch(rb"#!.*\r\n", line):
            return "It has a byte order mark or Windows line ends. Save it as plain UTF-8 with LF line ends."
    return "It must read a command from standard input, with only the system's files to help it."


def _signed(fields: Json, choices: Json, signers: Sequence[str]) -> Json:
    if not fields.get("manifest"):
        raise Invalid("no_manifest", "manifest: a signer is set, so each scanner needs a signed manifest. Name it.")
    manifest, signer = manifests.verified(fields["manifest"], signers)
    signed = manifest.model_dump(mode="json")
    for field, chosen in (choices | {"name": fields["name"]}).items():
        if signed.get(field, chosen) != chosen:
            raise Invalid("bad_manifest", f"{field}: the signed manifest has {signed[field]}. Use that.")
    return signed | {"signer": signer}


def _described(scanner: Scanner, signers: Sequence[str]) -> Json:
    problem = ""
    try:
        running.require_trusted(scanner, signers)
    except Failed as failure:
        problem = f"It {failure.message}. Add it again, or remove it."
    return scanner.model_dump(mode="json") | {"problem": problem}


@transactional
def _store(scanner: Scanner) -> None:
    by_name = {stored["name"]: stored for stored in installation.current().scanners}
    by_name[scanner.name] = scanner.model_dump(mode="json")
    if len(by_name) > MAX_SCANNERS:
        raise Conflict("too_many_scanners", f"There can be {MAX_SCANNERS} scanners. Remove one first.")
    Installation.objects.update(scanners=list(by_name.values()))
    _note(f"pin the scanner {scanner.name}", **by_name[scanner.name])


def _note(summary: str, **details: object) -> None:
    record(EventName.SETTINGS_CHANGED, actor=Actor.OPERATOR, payload={"summary": summary, **details})
    pubsub.publish(Topic.POLICY)
