"""The REST routes for the vault's state and master key, for importing a .env file, and for exposed secrets."""

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from agents.secrets import env_import, exposure_check, master_key
from audit import exposures
from console.web.schemas import Json, Page, RequestBody
from vault.models import Source

router = Router()


class UnlockIn(RequestBody):
    passphrase: str = Field("", max_length=1024)
    key_file: str = Field("", max_length=1024, description="An absolute path on the console's machine.")


class KeyIn(UnlockIn):
    source: Source | None = Field(None, description="Needed only to choose the keyring.")


class ImportIn(RequestBody):
    text: str = Field(description="The contents of a .env file.")
    hosts: list[str] = Field([], description="For the new secrets. One that is overwritten keeps its own.")
    seats: list[str] = []
    overwrite: bool = False


@router.get("/vault", response=master_key.VaultState)
def read_vault(request: HttpRequest) -> master_key.VaultState:
    return master_key.state()


@router.post("/vault/init", response=master_key.VaultState)
def set_up_vault(request: HttpRequest, body: KeyIn) -> master_key.VaultState:
    """Give an empty vault its master key. A key file that does not exist is created."""
    master_key.set_up(master_key.Choice(**body.model_dump()))
    return master_key.state()


@router.post("/vault/unlock", response=master_key.VaultState)
def unlock_vault(request: HttpRequest, body: UnlockIn) -> master_key.VaultState:
    """With an empty body, the keyring or the known key file is tried again."""
    master_key.unlock(body.passphrase, body.key_file)
    return master_key.state()


@router.post("/vault/rotate", response=master_key.VaultState)
def rotate_master_key(request: HttpRequest, body: KeyIn) -> master_key.VaultState:
    """Re-encrypt every secret under a new master key. With an empty body, its source stays the same."""
    master_key.rotate(master_key.Choice(**body.model_dump()))
    return master_key.state()


@router.post("/vault/import", response=env_import.Report)
def import_secrets(request: HttpRequest, body: ImportIn) -> env_import.Report:
    return env_import.run(**body.model_dump())


@router.get("/vault/exposures", response=Page[exposures.Exposure])
def list_exposures(request: HttpRequest) -> Json:
    """The oldest 200 audit events whose payload or action had a value before it was stored. Erase them."""
    return {"items": exposure_check.findings(), "next": None}
