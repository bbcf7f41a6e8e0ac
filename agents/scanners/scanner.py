"""The type of an outside scanner as it is stored: its program, the hash that pins it, and what its answers lead to."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict


class Response(StrEnum):
    SHOW = "show"  # policy decides, and the card or the action's page has a warning
    ASK = "ask"
    DENY = "deny"


class Scanner(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    program: str
    sha256: str
    args: tuple[str, ...] = ()
    on_findings: Response = Response.ASK
    on_failure: Response = Response.DENY
    # The path of its manifest, and the public key whose signature on that was verified when it was added.
    manifest: str = ""
    signer: str = ""
