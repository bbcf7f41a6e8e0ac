"""The REST routes for answering cards in Telegram or Slack. The bot's tokens can be set, and no route returns them."""

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from console.chat import pairing, service
from console.chat.pairing import Invitation, Service
from console.chat.service import ChatStatus
from console.web import tunnel
from console.web.schemas import RequestBody

router = Router()


class ChatIn(RequestBody):
    service: Service
    token: str = Field(description="The bot's token.")
    app_token: str = Field("", description="Slack's app-level token, with the scope `connections:write`.")
    url: str = Field("", description="The API's address, for a Bot API server of your own or for GovSlack.")


@router.get("/chat", response=ChatStatus)
def read_chat(request: HttpRequest) -> ChatStatus:
    return service.status()


@router.put("/chat", response=Invitation)
def connect_chat(request: HttpRequest, body: ChatIn) -> Invitation:
    """Replaces any earlier bot. Whoever first sends the code to the bot is paired."""
    tunnel.require_local(request, "connect a chat")
    invitation = pairing.connect(body.service, body.token, body.app_token, body.url)
    service.start()
    return invitation


@router.post("/chat/pair", response=Invitation)
def pair_chat(request: HttpRequest) -> Invitation:
    """Ends the pairing, and makes a new code."""
    tunnel.require_local(request, "pair a chat")
    return pairing.invite_again()


@router.delete("/chat", response=ChatStatus)
def turn_chat_off(request: HttpRequest) -> ChatStatus:
    pairing.turn_off()
    return service.status()
