"""The `seatwarden wasm` commands, which install, list and remove WebAssembly tools."""

import base64
import gzip
from operator import itemgetter
from typing import BinaryIO

import click

from agents.errors import Invalid
from console.cli.output import json_option, say, table
from console.local.api_client import call, listing, route
from vault.secretfiles import text_of

# In base64 and beside its manifest, this fits in one request.
MAX_PACKED_BYTES = 3_000_000
MAX_READ_BYTES = 32 * 1024**2


@click.group()
def wasm() -> None:
    """Install WebAssembly modules as tools."""


@wasm.command()
@click.argument("manifest", type=click.File("rb"))
@click.argument("module", type=click.File("rb"))
@click.option("--seat", "seats", multiple=True, metavar="NAME", help="Only these may call it. By default all may.")
@click.option("--replace", is_flag=True, help="Take the place of the module with its name, and keep its seats.")
def install(manifest: BinaryIO, module: BinaryIO, seats: tuple[str, ...], replace: bool) -> None:
    """Install MODULE, a .wasm or .wat file, if it has the hash that MANIFEST pins."""
    if not (toml := text_of(manifest.read(MAX_READ_BYTES))):
        raise Invalid("bad_manifest", f"{manifest.name} holds no text. Name the manifest first, and then the module.")
    data = module.read(MAX_READ_BYTES)
    packed = data if module.name.endswith(".gz") else gzip.compress(data, 6)
    if len(packed) > MAX_PACKED_BYTES:
        raise Invalid("bad_module", f"{module.name} is over 3 MB when compressed. Build it without debug information.")
    body = {"manifest": toml, "module": base64.b64encode(packed).decode(), "seats": seats, "replace": replace}
    made = call("POST", "/wasm", body)
    say(f"Installed {made['tool']} for {', '.join(made['seats']) or 'every seat'}. Its reach: {made['reach']}.")


@wasm.command("list")
@json_option
def list_modules(as_json: bool) -> None:
    """List the modules, and what each may reach."""
    columns = {
        "tool": itemgetter("tool"),
        "sha256": lambda each: each["manifest"]["sha256"][:12],
        "seats": lambda each: ", ".join(each["seats"]) or "all",
        "reach": itemgetter("reach"),
    }
    table(listing("/wasm"), columns, as_json, "No modules yet. Add one: seatwarden wasm install MANIFEST MODULE")


@wasm.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a module."""
    call("DELETE", route("/wasm/{}", name))
    say("Removed.")
