"""The vault as a whole: its state, its master key, and what comes into it from a file."""

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from agents import exposure_check, sealing, secret_imports
from audit import exposures
from console.api.shapes import In, Json, Page
from vault.models import Source

router = Router()


class UnlockIn(In):
    passphrase: str = Field("", max_length=1024)
    key_file: str = Field("", max_length=1024, description="An absolute path on the console's machine.")


class KeyIn(UnlockIn):
    source: Source | None = Field(None, description="Needed only to choose the keyring.")


class ImportIn(In):
    text: str = Field(description="The contents of a .env file.")
    hosts: list[str] = Field([], description="For the new secrets. One that is overwritten keeps its own.")
    seats: list[str] = []
    overwrite: bool = False


@router.get("/vault", response=sealing.VaultState)
def read_vault(request: HttpRequest) -> sealing.VaultState:
    return sealing.state()


@router.post("/vault/init", response=sealing.VaultState)
def set_up_vault(request: HttpRequest, body: KeyIn) -> sealing.VaultState:
    """Give an empty vault its master key. A key file that does not exist is created."""
    sealing.set_up(sealing.Choice(**body.model_dump()))
    return sealing.state()


@router.post("/vault/unlock", response=sealing.VaultState)
def unlock_vault(request: HttpRequest, body: UnlockIn) -> sealing.VaultState:
    """With an empty body, the keyring or the known key file is tried again."""
    sealing.unlock(body.passphrase, body.key_file)
    return sealing.state()


@router.post("/vault/rotate", response=sealing.VaultState)
def rotate_master_key(request: HttpRequest, body: KeyIn) -> sealing.VaultState:
    """Re-encrypt every secret under a new master key. With an empty body, its source stays the same."""
    sealing.rotate(sealing.Choice(**body.model_dump()))
    return sealing.state()


@router.post("/vault/import", response=secret_imports.Report)
def import_secrets(request: HttpRequest, body: ImportIn) -> secret_imports.Report:
    return secret_imports.run(**body.model_dump())


@router.get("/vault/exposures", response=Page[exposures.Exposure])
def list_exposures(request: HttpRequest) -> Json:
    """The oldest 200 audit events whose payload or action had a value before it was stored. Erase them."""
    return {"items": exposure_check.findings(), "next": None}
