"""Short ways to write the rules and requests that the policy tests need."""

from dataclasses import replace

import tomlkit

from agents.policy.commands import split
from agents.policy.decisions import Preset, Request
from agents.policy.rules import parse
from agents.policy.touches import WORKSPACE, Effect, Kind, Touch


def rule(decision, tool, *match, **more):
    return {"decision": decision, "tool": tool, **({"match": list(match)} if match else {}), **more}


def policy(*rules):
    return parse(tomlkit.dumps({"rule": list(rules)}))


def request(*touches, **more):
    return replace(Request("builder", Preset.ASK, touches[0].tool, {}, touches), **more)


def read(path, **more):
    return Touch("files.read", Kind.PATH, path, Effect.READ, WORKSPACE, **more)


def edit(path, **more):
    return Touch("files.edit", Kind.PATH, path, Effect.CHANGE, WORKSPACE, **more)


def fetch(url):
    return Touch("web.fetch", Kind.URL, url, Effect.FETCH, f"host:{url.split('/')[2]}")


def post(url):
    return replace(fetch(url), tool="web.request", effect=Effect.SEND, outward=True)


def shell(line, *changed, **more):
    return request(*split(line).touches(), *map(edit, changed), args={"command": line}, **more)
