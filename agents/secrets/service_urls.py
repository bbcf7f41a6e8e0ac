"""Checks the address that the operator gives for a service: a model provider, a chat API or a ComfyUI server."""

from agents.confine.egress.urls import parse_url
from agents.errors import Invalid, Refused
from vault import store


def checked(text: str, *, keyed: bool) -> str:
    """The address as it is stored and audited. `keyed` says whether a key will be sent there."""
    try:
        url = parse_url(text)
    except Refused:
        raise Invalid("bad_url", "url: write it in full, as http or https, with no user name or password.") from None
    if url.query or store.redactor().spans(text):
        raise Invalid("bad_url", "url: it may hold no query and no key. Store the key in the vault, and name it.")
    if keyed and not url.is_secure:
        raise Invalid("bad_url", "url: a key is sent only over https, unless the service is on this machine.")
    return str(url).rstrip("/")
