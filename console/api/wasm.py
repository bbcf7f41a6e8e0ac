"""The REST routes that install, list and remove WebAssembly tools."""

import base64
from datetime import datetime

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.errors import Invalid
from agents.models import WasmModule
from agents.wasm import manage
from agents.wasm.manifest import MAX_LENGTH, Manifest
from console.web.schemas import Json, Page, RequestBody

router = Router()


class ModuleIn(RequestBody):
    manifest: str = Field(max_length=MAX_LENGTH, description="As TOML.")
    module: str = Field(description="In base64: WebAssembly as binary or text, which may be compressed with gzip.")
    seats: list[str] = Field(
        [], description="The seats that may call it. With none, all, or those of the one it replaces."
    )
    replace: bool = Field(False, description="Whether it may take the place of a module with its name.")


class ModuleOut(BaseModel):
    name: str
    tool: str
    reach: str = Field(description="What the manifest lets it reach, in words.")
    manifest: Json = Field(description="With the defaults filled in.")
    seats: list[str]
    installed: datetime


def module_reply(module: WasmModule) -> Json:
    fields = {field: getattr(module, field) for field in ("name", "manifest", "seats", "installed")}
    return fields | {"tool": module.PREFIX + module.name, "reach": Manifest.model_validate(module.manifest).reach()}


@router.get("/wasm", response=Page[ModuleOut])
def list_modules(request: HttpRequest) -> Json:
    return {"items": [module_reply(module) for module in manage.listed()], "next": None}


@router.post("/wasm", response={201: ModuleOut})
def install_module(request: HttpRequest, body: ModuleIn) -> Status[Json]:
    """The module must have the hash that its manifest pins."""
    try:
        data = base64.b64decode("".join(body.module.split()), validate=True)
    except ValueError:
        raise Invalid("bad_module", "module: this is not base64. Encode the file's bytes.") from None
    return Status(201, module_reply(manage.install(body.manifest, data, body.seats, body.replace)))


@router.delete("/wasm/{name}", response={204: None})
def remove_module(request: HttpRequest, name: str) -> Status[None]:
    manage.remove(name)
    return Status(204, None)
