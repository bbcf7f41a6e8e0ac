"""Selects and calls the engine for a model. Providers' libraries are imported only when a run first needs them."""

import threading
from collections.abc import Callable

from agents.crews import prices, providers
from agents.crews.models import Kind, Role
from agents.crews.providers import Model
from agents.loop.engines.base import Entry, Prompt, Reply
from agents.states import Actor
from vault import store

TEST_SECONDS = 60
TEST_PROMPT = Prompt("Be brief.", (Entry(0, Role.OPERATOR, "Say hello."),), tools=(), most_output_tokens=64)


def ask(model: Model, prompt: Prompt, on_words: Callable[[str], None], stopped: threading.Event) -> Reply:
    if model.provider.kind == Kind.CODEX:
        from agents.loop.engines import codex

        return codex.ask(model, prompt, stopped)
    from agents.loop.engines import api

    return api.ask(model, prompt, on_words, stopped)


def window(model: Model, stopped: threading.Event) -> int:
    """How many tokens of prompt and reply the model holds, as it is served."""
    if model.provider.kind != Kind.OLLAMA:
        return prices.window(model)
    from agents.loop.engines import ollama

    return ollama.window(model, stopped)


def check_model(model: Model) -> str:
    """What the model says to one fixed line, which shows that the URL, the key and the name are right."""
    providers.note_call(model, Actor.OPERATOR)
    late = threading.Event()
    timer = threading.Timer(TEST_SECONDS, late.set)
    timer.start()
    try:
        return store.redactor().text(ask(model, TEST_PROMPT, lambda words: None, late).text)
    finally:
        timer.cancel()
