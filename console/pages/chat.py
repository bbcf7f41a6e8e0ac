"""The section of Settings for answering cards in Telegram or Slack."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from console.api import chat as rest
from console.chat import pairing
from console.chat.pairing import Invitation
from console.pages import forms
from console.pages.replies import done


def state(request: HttpRequest) -> HttpResponse:
    return render(request, "settings/chat_state.html", {"chat": rest.read_chat(request)})


def code(request: HttpRequest, bot_id: str) -> HttpResponse:
    """Only a code's hash is stored, so this says whether the page may keep the code that it shows."""
    bot = pairing.active()
    is_open = bot and bot.id == bot_id and not bot.person
    return render(request, "settings/chat_code.html", {"bot_id": bot_id, "is_open": is_open})


@require_POST
def connect(request: HttpRequest) -> HttpResponse:
    given = {name: request.POST.get(name, "") for name in rest.ChatIn.model_fields}
    return _show(request, rest.connect_chat(request, forms.checked(rest.ChatIn, given)))


@require_POST
def pair(request: HttpRequest) -> HttpResponse:
    return _show(request, rest.pair_chat(request))


@require_POST
def turn_off(request: HttpRequest) -> HttpResponse:
    rest.turn_chat_off(request)
    return done("Chat is off.")


def _show(request: HttpRequest, invitation: Invitation) -> HttpResponse:
    bot = pairing.active()
    context = {"invitation": invitation, "bot_id": bot.id if bot else "gone", "is_open": bool(bot)}
    reply = render(request, "settings/chat_code.html", context)
    return trigger_client_event(reply, "done", {"message": ""})


urlpatterns = [
    path("settings/chat", state, name="settings-chat"),
    path("settings/chat/code/<bot_id>", code, name="settings-chat-code"),
    path("settings/chat/connect", connect, name="settings-chat-connect"),
    path("settings/chat/pair", pair, name="settings-chat-pair"),
    path("settings/chat/off", turn_off, name="settings-chat-off"),
]
