"""The REST routes for push notifications. Their URLs can be set, and no route returns them."""

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from console.live import push
from console.web.schemas import Json, Page, RequestBody

router = Router()


class PushIn(RequestBody):
    urls: list[str] = Field(description="Apprise URLs. They replace the earlier ones.")


class PushOut(BaseModel):
    on: bool


@router.get("/push", response=PushOut)
def read_push(request: HttpRequest) -> Json:
    return {"on": push.configured()}


@router.put("/push", response=PushOut)
def set_push(request: HttpRequest, body: PushIn) -> Json:
    push.configure(body.urls)
    return read_push(request)


@router.delete("/push", response=PushOut)
def turn_push_off(request: HttpRequest) -> Json:
    push.turn_off()
    return read_push(request)


@router.post("/push/test", response=Page[push.Delivery])
def test_push(request: HttpRequest) -> Json:
    return {"items": push.send_test(), "next": None}
