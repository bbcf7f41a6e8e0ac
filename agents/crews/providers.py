"""Manages model providers, which are the API endpoints that built-in runs call.

A provider's key is read from the vault for each request, and only for the host that it is bound to.
"""

import re
from dataclasses import dataclass

from django.db.models import QuerySet

from agents import extras
from agents.confine.egress.urls import parse_url
from agents.core import pubsub
from agents.core.pubsub import Topic
from agents.core.seats import NAME
from agents.crews.limits import Price
from agents.crews.models import Kind, Provider
from agents.errors import Failed, Invalid, NotFound
from agents.secrets import manage, service_urls
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import changes, store
from vault.bindings import Bindings
from vault.errors import VaultError

USUAL_URLS = {
    Kind.OPENROUTER: "https://openrouter.ai/api/v1",
    Kind.OPENAI: "https://api.openai.com/v1",
    Kind.ANTHROPIC: "https://api.anthropic.com",
    Kind.OLLAMA: "http://127.0.0.1:11434/v1",
}
SENT = "the task, the seat's instructions, its screenshots, and all that its tools read or print, with secrets masked"

_MODEL_NAME = re.compile(r"[!-~]{1,200}")


@dataclass(frozen=True)
class Model:
    provider: Provider
    name: str


def listed() -> QuerySet[Provider]:
    return Provider.objects.order_by("name")


def get(name: str) -> Provider:
    provider = Provider.objects.filter(name=name).first()
    if provider is None:
        raise NotFound("no_such_provider", f"There is no provider called {name[:64]!r}. Add it with `provider set`.")
    return provider


def model(reference: str) -> Model:
    """The model that `provider/model` names. Whether the provider has it shows only when it is asked."""
    extras.MODELS.require()
    provider, _, name = reference.partition("/")
    if not _MODEL_NAME.fullmatch(name):
        raise Invalid("bad_model", "model: write it as PROVIDER/MODEL. `provider list` shows the providers.")
    try:
        return Model(get(provider), name)
    except NotFound as missing:
        raise Invalid(missing.code, f"model: {missing.message}") from None


def save(name: str, kind: Kind, url: str = "", secret: str = "", context_tokens: int | None = None) -> Provider:
    if not NAME.fullmatch(name):
        raise Invalid("bad_name", "name: use up to 64 letters, digits, dots, dashes and underscores, such as openai.")
    if secret and not manage.find(secret):
        # The name is not repeated, as it may be the key itself.
        raise Invalid("unknown_secret", "secret: give the name of a secret in the vault. Store one with `secret set`.")
    if kind != Kind.CODEX:
        url = _checked_url(url or USUAL_URLS.get(kind, ""), keyed=bool(secret))
    elif secret:
        raise Invalid("bad_secret", "secret: Codex uses its own sign-in. Leave this out.")
    elif url:
        url = _checked_url(url, keyed=True)
    provider = Provider(name=name, kind=kind.value, url=url, secret=secret, context_tokens=context_tokens)
    if fault := key_fault(provider):
        raise Invalid("host_not_bound", f"secret: {fault}")
    return _save(provider)


def key_fault(provider: Provider) -> str:
    """Why its key cannot be sent to it, as far as the vault's listing shows."""
    if not provider.secret:
        return ""
    url, stored = parse_url(provider.url), manage.find(provider.secret)
    if stored is None:
        return f"The key {provider.secret} is no longer in the vault. Store it again, or choose another."
    if Bindings(tuple(stored.hosts)).reaches(url.host.name, url.port):
        return ""
    bound = ", ".join(stored.hosts) or "no host"
    return f"The key {stored.name} is bound to {bound}. Add {url.host} to its hosts in the vault, or choose another."


@transactional
def set_price(reference: str, price: Price | None) -> Provider:
    """Give `provider/model` a price or, with None, leave it to the price list again."""
    priced = model(reference)
    provider, amounts = priced.provider, price and price.model_dump(exclude_none=True)
    provider.prices = {name: given for name, given in (provider.prices | {priced.name: amounts}).items() if given}
    provider.save(update_fields=["prices"])
    payload = {"summary": f"{'set' if price else 'remove'} the price of {reference}", "price": amounts}
    record(EventName.PROVIDER_SET, actor=Actor.OPERATOR, payload=payload)
    pubsub.publish(Topic.RUNS)
    return provider


@transactional
def remove(name: str) -> None:
    get(name).delete()
    record(EventName.PROVIDER_REMOVED, actor=Actor.OPERATOR, payload={"summary": f"remove provider {name}"})
    pubsub.publish(Topic.RUNS)


def key(provider: Provider) -> str:
    """Empty for a provider that needs none."""
    if not provider.secret:
        return ""
    url = parse_url(provider.url)
    try:
        value = store.reveal(provider.secret, seat=None, host=url.host.name, port=url.port).strip()
    except VaultError as error:
        raise Failed(error.code, error.message) from None
    if not (value.isascii() and value.isprintable()):
        raise Failed("bad_key", f"The secret {provider.secret} has characters that no key has. Store the key again.")
    return value


@transactional
def note_call(model: Model, actor: Actor, seat: str = "", run: str = "") -> None:
    """Recorded before the request leaves."""
    provider = model.provider
    if provider.secret:
        changes.mark_used(provider.secret)
    payload = {"summary": f"ask {provider.name}/{model.name}", "url": provider.url, "name": provider.secret}
    record(EventName.MODEL_CALLED, actor=actor, seat=seat, run=run, payload=payload)


def is_local(provider: Provider) -> bool:
    return parse_url(provider.url).host.is_loopback


def disclosure(provider: Provider) -> str:
    """What leaves the machine when a run uses the provider."""
    if not provider.url:
        return f"OpenAI receives {SENT}, through your Codex sign-in. Codex adds your own global AGENTS.md."
    host = parse_url(provider.url).host
    if is_local(provider):
        return f"Nothing leaves this machine, unless the server at {host} passes it on."
    onward = " It passes that on to whoever serves the model." if provider.kind == Kind.OPENROUTER else ""
    return f"{host} receives {SENT}.{onward}"


def _checked_url(text: str, keyed: bool) -> str:
    if not text:
        raise Invalid("bad_url", "url: this kind of provider needs one, such as http://127.0.0.1:8080/v1.")
    return service_urls.checked(text, keyed=keyed)


@transactional
def _save(provider: Provider) -> Provider:
    # Prices are those of one server, and outlast a change of its key or window.
    same = Provider.objects.filter(name=provider.name, kind=provider.kind, url=provider.url)
    provider.prices = same.values_list("prices", flat=True).first() or {}
    provider.save()
    details = {"kind": provider.kind, "url": provider.url, "name": provider.secret}
    record(
        EventName.PROVIDER_SET, actor=Actor.OPERATOR, payload={"summary": f"set provider {provider.name}", **details}
    )
    pubsub.publish(Topic.RUNS)
    return provider
