"""Installs and removes WebAssembly tools. Only the operator does, and each change is audited."""

import gzip
from collections.abc import Sequence

from django.db.models import QuerySet

from agents.confine.stopping import NEVER_STOPPED
from agents.connectors import catalog
from agents.core import seats
from agents.errors import Conflict, Invalid, NotFound
from agents.models import WasmModule
from agents.states import Actor
from agents.wasm import manifest as manifests
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store

PREFIX = WasmModule.PREFIX


def listed() -> QuerySet[WasmModule]:
    return WasmModule.objects.defer("packed").order_by("name")


def install(toml: str, data: bytes, seat_names: Sequence[str] = (), replace: bool = False) -> WasmModule:
    """Check the manifest, the hash and the module's imports, and then offer it as a tool."""
    from agents.wasm import runtime

    manifest = manifests.parse(toml)
    if store.redactor().stored_name(manifest.model_dump()):
        raise Invalid("bad_manifest", "manifest: it holds a stored secret's value. Give only its name, in `secrets`.")
    names = sorted({seats.get(name).name for name in seat_names})
    source = runtime.unpacked(data, manifest.sha256)
    runtime.compiled(manifest, source, NEVER_STOPPED)
    return _store(WasmModule(manifest.name, manifest.model_dump(), names, gzip.compress(source, 6)), replace)


@transactional
def _store(module: WasmModule, replace: bool) -> WasmModule:
    if earlier := listed().filter(name=module.name).first():
        if not replace:
            raise Conflict("name_taken", f"{PREFIX}{module.name} is installed already. Replace it, or rename this one.")
        # An upgrade must not open it to every seat.
        module.seats = module.seats or earlier.seats
    module.save()
    payload = {"summary": f"install {PREFIX}{module.name}", "manifest": module.manifest, "seats": module.seats}
    record(EventName.WASM_INSTALLED, actor=Actor.OPERATOR, payload=payload)
    catalog.changed()
    return module


@transactional
def remove(name: str) -> None:
    name = name.removeprefix(PREFIX)
    if not listed().filter(name=name).delete()[0]:
        raise NotFound("no_such_module", f"There is no module called {name[:64]!r}. See `seatwarden wasm list`.")
    record(EventName.WASM_REMOVED, actor=Actor.OPERATOR, payload={"summary": f"remove {PREFIX}{name}"})
    catalog.changed()
