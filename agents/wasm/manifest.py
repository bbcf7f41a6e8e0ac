"""Reads a WebAssembly tool's manifest: its name, arguments, pinned hash, limits, and all that it may reach."""

import posixpath
import re
import tomllib
from typing import Annotated

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError

from agents.confine.egress.hosts import DEFAULT_PORTS, Host, parse_host
from agents.connectors.schemas import Schema
from agents.core.pinned_hash import Sha256
from agents.errors import Invalid
from agents.tools.base import Json
from agents.tools.preview import display_path

MAX_LENGTH = 64_000


def _name(name: str) -> str:
    # Two underscores in a row could spell the alias of a connector's tool.
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise ValueError("use small letters and digits, with single underscores between words, as in word_count")
    return name


def _place(path: str) -> str:
    place = posixpath.normpath(path)
    if not path or re.search(r"^[/~]|^\.\.(/|$)|[*?\\]", place):
        raise ValueError('name a file or folder inside the workspace, such as "docs" or ".", with no wildcard')
    return place


def _host(text: str) -> str:
    try:
        host = parse_host(text)
    except Invalid as problem:
        raise ValueError(problem.message) from None
    return str(Host(host.name) if host.port in DEFAULT_PORTS.values() else host)


def _schema(schema: Json) -> Json:
    if schema.get("type") != "object":
        raise ValueError('give a JSON Schema with type = "object"')
    if fault := Schema(schema).fault:
        raise ValueError(f"this JSON Schema cannot be checked: {fault}")
    return schema


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Limits(_Table):
    fuel: int = Field(default=1_000_000_000, ge=1, le=10**12, description="About one for each instruction.")
    memory_mib: int = Field(default=64, ge=1, le=1024)
    output_bytes: int = Field(default=100_000, ge=1, le=1_000_000)
    seconds: int = Field(default=30, ge=1, le=600, description="Time spent waiting for its calls is not counted.")
    calls: int = Field(default=100, ge=1, le=1000)


class Manifest(_Table):
    name: Annotated[str, Field(max_length=40), AfterValidator(_name)]
    description: str = Field(min_length=1, max_length=2000)
    sha256: Sha256
    arguments: Annotated[dict[str, JsonValue], AfterValidator(_schema)] = {"type": "object", "properties": {}}
    read: list[Annotated[str, AfterValidator(_place)]] = []
    write: list[Annotated[str, AfterValidator(_place)]] = []
    hosts: list[Annotated[str, AfterValidator(_host)]] = []
    secrets: list[str] = []
    clock: bool = False
    limits: Limits = Field(default_factory=Limits)

    def reach(self) -> str:
        """What it may reach, for the operator to read."""
        lists = {"reads": self.read, "writes": self.write, "calls": self.hosts, "sends the secrets": self.secrets}
        parts = [f"{verb} {', '.join(map(display_path, items))}" for verb, items in lists.items() if items]
        return "; ".join([*parts, "reads the clock"] if self.clock else parts) or "no files, network or clock"


def parse(toml: str) -> Manifest:
    try:
        document = tomllib.loads(toml.removeprefix("\ufeff"))
        # This refuses what could not be stored, such as a number past 64 bits.
        orjson.dumps(document)
        return Manifest.model_validate(document)
    except ValidationError as error:
        fault = Invalid.describe(error.errors())
    except (ValueError, TypeError, RecursionError) as error:
        fault = f"This is not valid TOML: {error}."
    raise Invalid("bad_manifest", f"manifest: {fault}")
