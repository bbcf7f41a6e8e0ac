"""The REST routes for listing, setting, removing and testing model providers."""

from django.http import HttpRequest
from ninja import Router, Status
from pydantic import BaseModel, Field

from agents.crews import providers
from agents.crews.limits import Price
from agents.crews.models import Kind, Provider
from agents.errors import Failed
from agents.loop.engines import choice
from console.web.schemas import ErrorOut, Json, Page, RequestBody, page

router = Router()


class ProviderIn(RequestBody):
    kind: Kind
    url: str | None = Field(None, description="By default, the usual one for that kind.")
    secret: str | None = Field(None, description="The name of its key in the vault. Bind that to the URL's host.")
    context_tokens: int | None = Field(None, ge=1000, le=10**8, description="Its models' window, if that is not known.")


class ProviderOut(BaseModel):
    name: str
    kind: Kind
    url: str
    secret: str
    context_tokens: int | None
    prices: dict[str, Price] = Field(description="Those that you gave, by model.")
    sends: str = Field(description="What leaves the machine when a run uses it.")
    key_fault: str = Field(description="Why its key cannot be sent to it, if the secret was rebound or deleted.")


class TrialIn(RequestBody):
    model: str


class TrialOut(BaseModel):
    reply: str | None
    error: ErrorOut | None


def provider_reply(provider: Provider) -> Json:
    columns = ("name", "kind", "url", "secret", "context_tokens", "prices")
    notes = {"sends": providers.disclosure(provider), "key_fault": providers.key_fault(provider)}
    return {name: getattr(provider, name) for name in columns} | notes


def save(name: str, body: ProviderIn) -> Provider:
    return providers.save(name, body.kind, body.url or "", body.secret or "", body.context_tokens)


@router.get("/providers", response=Page[ProviderOut])
def list_providers(request: HttpRequest, cursor: str = "") -> Json:
    return page(providers.listed(), "name", cursor, provider_reply)


@router.put("/providers/{name}", response=ProviderOut)
def put_provider(request: HttpRequest, name: str, body: ProviderIn) -> Json:
    return provider_reply(save(name, body))


@router.delete("/providers/{name}", response={204: None})
def remove_provider(request: HttpRequest, name: str) -> Status[None]:
    providers.remove(name)
    return Status(204, None)


@router.put("/providers/{name}/prices/{path:model}", response=ProviderOut)
def put_price(request: HttpRequest, name: str, model: str, body: Price) -> Json:
    """Give a model's price, so that a limit in dollars can hold. It overrides the price list."""
    return provider_reply(providers.set_price(f"{providers.get(name).name}/{model}", body))


@router.delete("/providers/{name}/prices/{path:model}", response=ProviderOut)
def remove_price(request: HttpRequest, name: str, model: str) -> Json:
    return provider_reply(providers.set_price(f"{providers.get(name).name}/{model}", None))


@router.post("/providers/{name}/test", response=TrialOut)
def test_provider(request: HttpRequest, name: str, body: TrialIn) -> Json:
    """Send one fixed line to a model. It costs a few tokens."""
    model = providers.model(f"{providers.get(name).name}/{body.model}")
    try:
        return {"reply": choice.check_model(model), "error": None}
    except Failed as failure:
        return {"reply": None, "error": {"code": failure.code, "message": failure.message}}
