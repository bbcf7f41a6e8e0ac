"""The REST routes for outside scanners, and for the keys that must have signed them."""

from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from agents.core import installation
from agents.core.pinned_hash import Sha256
from agents.scanners import manage
from agents.scanners.scanner import Response, Scanner
from console.web.schemas import Json, Page, RequestBody

router = Router()

Word = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]


class ScannerIn(RequestBody):
    program: Word | None = Field(None, description="A full path, or a name on the console's PATH. By default its name.")
    args: list[Word] | None = Field(None, max_length=50)
    sha256: Sha256 | None = Field(None, description="The hash that the program must have.")
    manifest: Word | None = Field(None, description="The full path of a manifest, with its `.sig` file beside it.")
    on_findings: Response | None = Field(None, description="At first `ask`.")
    on_failure: Response | None = Field(None, description="At first `deny`.")


class ScannerOut(Scanner):
    problem: str = Field(description="Why it would not be run just now, if that is so.")


class SignersIn(RequestBody):
    signers: list[str] = Field(max_length=20, description="SSH public keys. With none, no manifest is required.")


class SignersOut(BaseModel):
    signers: list[str]


@router.get("/scanners", response=Page[ScannerOut])
def list_scanners(request: HttpRequest) -> Json:
    return {"items": manage.listing(), "next": None}


@router.put("/scanners/{name}", response=ScannerOut)
def put_scanner(request: HttpRequest, name: str, body: ScannerIn) -> Json:
    """Pin the program and try it once. What is left out stays as it is; a changed program needs its new `sha256`."""
    return manage.put(name, body.model_dump(exclude_none=True))


@router.delete("/scanners/{name}", response={204: None})
def remove_scanner(request: HttpRequest, name: str) -> HttpResponse:
    manage.remove(name)
    return HttpResponse(status=204)


@router.get("/scanner-signers", response=SignersOut)
def read_signers(request: HttpRequest) -> Json:
    return {"signers": installation.current().scanner_signers}


@router.put("/scanner-signers", response=SignersOut)
def set_signers(request: HttpRequest, body: SignersIn) -> Json:
    """From then on a scanner whose manifest none of them signed counts as failing."""
    return {"signers": manage.set_signers(body.signers)}
