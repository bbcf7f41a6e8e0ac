"""Adds, changes and removes connectors. A change, its secrets and its audit event are committed together."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from agents import extras
from agents.confine.egress.urls import parse_url
from agents.confine.sandbox.stage import remove_tree
from agents.connectors import catalog, credentials, launch, link_registry, names
from agents.connectors.models import Connector
from agents.connectors.sandbox import choices as sandbox
from agents.connectors.sandbox import start
from agents.core import seats
from agents.errors import Conflict, Failed, Invalid, Problem
from agents.secrets import manage
from agents.states import Actor
from agents.tools.web.placeholders import fill_text, has_control
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import changes, store
from vault.errors import VaultError
from vault.masterkey import MasterKey
from vault.redactor import masks

SETTINGS = ("url", "headers", "command", "env", "cwd", "seats", "timeout_seconds", *sandbox.SETTINGS)
# What a command needs follows from these.
_SURVEYED = frozenset({"command", "env", "cwd", "confined", "real_keys"})
_HEADER = re.compile(r"(?!(?:host|content-length|transfer-encoding|connection)$)[\w!#$%&'*+.^`|~-]+", re.A | re.I)
_VARIABLE = re.compile(r"[^=\s]+")


def add(name: str, **choices: Any) -> Connector:
    """`choices` are any of `SETTINGS`. The connector is kept even if it cannot be reached yet."""
    names.check(name)
    _commit(Connector(name=name), choices)
    return _check(name)


def adopt(name: str, **choices: Any) -> Connector:
    """The connector that has these settings, keys included, or else a new one under the first free name like this."""
    wanted, existing = _in_full(Connector(**choices)), catalog.current().connectors
    if same := next((each for each in existing.values() if wanted and _in_full(each) == wanted), None):
        return check(same.name)
    taken = set(map(str.lower, existing))
    numbered = (name if number == 1 else f"{name}-{number}" for number in itertools.count(1))
    return add(next(each for each in numbered if each.lower() not in taken), **choices)


def change(name: str, **choices: Any) -> Connector:
    connector = Connector.objects.get(id=catalog.get(name).id)
    _commit(connector, choices)
    if set(choices) <= {"seats", "timeout_seconds"}:
        return catalog.get(name)
    link_registry.close(connector.id)
    return _check(name)


def check(name: str) -> Connector:
    """Reach the upstream and list its tools. Its health then says how that went."""
    connector = catalog.get(name)
    if connector.needs and not os.path.exists(connector.needs["program"]):
        # It may have been installed since, or moved by an upgrade.
        return change(name, confined=True)
    return _check(name)


def begin_sign_in(name: str, console_url: str) -> str:
    """The address that the operator opens to sign in to the connector with OAuth."""
    extras.OAUTH.require()
    from agents.connectors import oauth

    connector = check(name)
    return oauth.begin(connector, console_url, link_registry.of(connector).challenge)


def finish_sign_in(callback_url: str) -> Connector:
    extras.OAUTH.require()
    from agents.connectors import oauth

    connector = oauth.finish(callback_url)
    others = {name: value for name, value in connector.headers.items() if name.lower() != "authorization"}
    token = credentials.placeholder(names.access_token(connector.name))
    return change(connector.name, headers=others | {"Authorization": f"Bearer {token}"})


def remove(name: str) -> None:
    """Its sign-in goes with it. Its keys stay in the vault, which may hold the only copy."""
    connector = catalog.get(name)
    _delete(connector)
    link_registry.close(connector.id)
    start.gateways.pop(connector.id, None)
    remove_tree(connector.folder)
    remove_tree(connector.home)


def _check(name: str) -> Connector:
    with suppress(Failed):
        link_registry.of(catalog.get(name)).check()
    return catalog.get(name)


def _in_full(connector: Connector) -> list[str] | None:
    """Its settings with the keys in them, but not the PATH of the day. None if a key cannot be had."""
    try:
        values = {name: store.reveal_locally(name) for name in launch.secret_names(connector)}
    except VaultError:
        return None
    # A sign-in adds its token to the headers, and is no part of what was given.
    pairs = sorted((connector.headers | connector.env).items())
    token = credentials.placeholder(names.access_token(connector.name))
    named = [f"{name}={value}" for name, value in pairs if name != "PATH" and token not in value]
    return [fill_text(text, values) for text in (unquote(connector.url), connector.cwd, *connector.command, *named)]


def _commit(connector: Connector, choices: dict[str, Any]) -> None:
    used_before = set(launch.secret_names(connector))
    # That a URL has no sandbox is no choice to run a command without one.
    connector.confined |= bool(connector.url)
    for column, value in choices.items():
        setattr(connector, column, value)
    try:
        _validate(connector)
        # A new value in the place of one of the connector's own keys becomes that key's next version.
        replaced = used_before - set(launch.secret_names(connector))
        values = credentials.extract_secrets(connector, {secret.name for secret in store.listing()} - replaced)
        if connector.url and launch.secret_names(connector):
            launch.require_tls(parse_url(connector.url))
        if not _SURVEYED.isdisjoint(choices):
            sandbox.survey(connector)
    except Problem as problem:
        raise Invalid(problem.code, problem.message) from None
    _save(connector, changes.writing_key() if values else None, values)
    _bind_loose_keys(connector)


def _bind_loose_keys(connector: Connector) -> None:
    """Its own keys that have no host yet go to the hosts that it now has. Any further host takes a card."""
    if launch.has_placeholders(connector) and (hosts := credentials.bindings(connector).hosts):
        for secret in map(manage.find, launch.secret_names(connector)):
            if secret and secret.seats == (credentials.NO_SEAT,) and not secret.hosts:
                manage.rebind(secret.name, hosts)


def _validate(connector: Connector) -> None:
    if bool(connector.url) == bool(connector.command):
        raise Invalid("bad_connector", "Give a connector either a url or a command.")
    if any(map(masks, connector.texts)):
        raise Invalid("masked_value", "A setting holds a mask. Give the real value, or {{secret:NAME}}.")
    if connector.url:
        parse_url(connector.url)
        if connector.env or connector.cwd:
            raise Invalid("bad_connector", "env and cwd belong to a command. With a url, use headers.")
    elif connector.headers:
        raise Invalid("bad_connector", "headers belong to a url. With a command, use env.")
    for name, value in connector.headers.items():
        if not _HEADER.fullmatch(name) or has_control(value):
            raise Invalid("bad_header", f"headers: {name[:64]!r} cannot be sent. Give a plain name and one line.")
    if not all(map(_VARIABLE.fullmatch, connector.env)):
        raise Invalid("bad_env", "env: a variable's name cannot be empty, or hold a space or an equals sign.")
    if connector.cwd and not (Path(connector.cwd).is_absolute() and Path(connector.cwd).is_dir()):
        raise Invalid("bad_cwd", "cwd: give the absolute path of a folder that exists.")
    sandbox.validate(connector)
    connector.seats = sorted({seats.get(name).name for name in connector.seats})


@transactional
def _save(connector: Connector, key: MasterKey | None, values: dict[str, str]) -> None:
    # Names are folder names too, and some file systems ignore case.
    if taken := Connector.objects.filter(name__iexact=connector.name).exclude(id=connector.id).first():
        raise Conflict("name_taken", f"There is a connector called {taken.name} already. Pick another name.")
    if key:
        for name, value in values.items():
            manage.put(key, name, value, credentials.bindings(connector), Actor.OPERATOR)
    chosen = {column: getattr(connector, column) for column in SETTINGS}
    chosen["needs"] = connector.needs
    if connector._state.adding:
        connector.save()
        _record(EventName.CONNECTOR_ADDED, "add", connector, chosen)
    else:
        connector.save(update_fields=[*SETTINGS, "needs"])
        _record(EventName.CONNECTOR_CHANGED, "change", connector, chosen)


@transactional
def _delete(connector: Connector) -> None:
    if not Connector.objects.filter(id=connector.id).delete()[0]:
        raise catalog.missing(connector.name)
    for secret in (names.access_token(connector.name), names.oauth_record(connector.name)):
        if manage.find(secret):
            manage.delete(secret, Actor.OPERATOR)
    _record(EventName.CONNECTOR_REMOVED, "remove", connector, {})


def _record(event: EventName, verb: str, connector: Connector, chosen: dict[str, Any]) -> None:
    # A value here may be a credential that was not recognised, and the audit is for good.
    shown = chosen | {column: sorted(chosen[column]) for column in ("headers", "env") if column in chosen}
    record(event, actor=Actor.OPERATOR, payload={"summary": f"{verb} connector {connector.name}", **shown})
    catalog.changed()
