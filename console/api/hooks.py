"""The REST routes for connecting and disconnecting hosts, and for proposing their seats.

The route that their hooks call is in `console.api.hook_calls`.
"""

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.gate import host_seats
from agents.models import Connection
from agents.states import Mode, SeatStatus
from console.hosts.protocol import Folder, Host
from console.web import signins
from console.web.exchange import bearer
from console.web.problems import no_token
from console.web.schemas import Json, Page, RequestBody, page

router = Router()


class ConnectionIn(RequestBody):
    host: Host
    machine: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
    mode: Mode = Mode.GATED
    local: bool = Field(description="Whether it is the console's own machine.")
    token: str = Field("", max_length=100, description="The machine's present token, which is kept if it still holds.")


class ConnectionOut(BaseModel):
    host: Host
    machine: str
    mode: Mode
    local: bool


class MachineTokenOut(BaseModel):
    token: str = Field(description="It can propose seats, and nothing else.")


class ProposalIn(RequestBody):
    repository: Folder
    fit: bool = Field(True, description="False if it takes in the home folder, and so cannot be a workspace.")


class ProposalOut(BaseModel):
    name: str
    status: SeatStatus


@router.get("/connections", response=Page[ConnectionOut])
def list_connections(request: HttpRequest, cursor: int = 0) -> Json:
    return page(Connection.objects.all(), "id", cursor, lambda connection: vars(connection))


@router.post("/connections", response=MachineTokenOut)
def connect_host(request: HttpRequest, body: ConnectionIn) -> Json:
    return {"token": host_seats.connect(body.host, body.machine, body.mode, body.local, body.token)}


@router.delete("/connections/{host}/{machine}", response={204: None})
def disconnect_host(request: HttpRequest, host: Host, machine: str) -> Status[None]:
    host_seats.disconnect(host, machine)
    return Status(204, None)


def _machine_of(request: HttpRequest) -> tuple[Connection, str]:
    """The connection and its token. As a route's `auth`, it refuses a stranger before the body is read."""
    token = bearer(request.headers.get("Authorization", ""))
    if (connection := host_seats.of_token(token)) is None:
        signins.note_refusal("machine token")
        raise no_token()
    return connection, token


@router.post("/hooks/seats", response=ProposalOut, auth=_machine_of, openapi_extra={"security": [{"Bearer": []}]})
def propose_seat(request: HttpRequest, body: ProposalIn) -> Json:
    """With a machine's token. The seat can do nothing until the operator has approved its card."""
    connection, token = request.auth  # type: ignore[attr-defined]
    seat = host_seats.propose(connection, token, body.repository, body.fit)
    return {"name": seat.name, "status": seat.status}
