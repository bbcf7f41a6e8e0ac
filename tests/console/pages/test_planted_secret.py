"""A secret is planted wherever an agent could meet it, and then looked for at every exit."""

import base64
import html
import json
import re
import string
from urllib.parse import quote, quote_plus

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support.sites import Reply, site

ENCODINGS = (
    str,
    html.escape,
    quote_plus,
    lambda value: quote(value, safe=""),
    lambda value: json.dumps(value)[1:-1],
    lambda value: value.encode().hex(),
    lambda value: base64.b64encode(value.encode()).decode().rstrip("="),
    lambda value: base64.urlsafe_b64encode(value.encode()).decode().rstrip("="),
)
PAGES = ("", "approvals", "audit", "policy", "vault", "vault/exposures", "vault/secrets/PLANTED", "settings")
ROUTES = ("/approvals", "/audit", "/secrets", "/vault", "/seats", "/runs", "/grants", "/policy", "/status")

# The fixed start keeps a value from occurring in a page by chance.
values = st.text(string.ascii_letters + string.digits + "+/=&<>\"'\\%é ", min_size=8, max_size=40).map(
    "wq81Lm{}Z".format
)


def spelled(value):
    return [encode(value) for encode in ENCODINGS]


def meet_it_everywhere(console, value):
    """The seat, and the actions in which it came upon the value."""
    planted = "\n".join(spelled(value))
    with site({"*": Reply(planted.encode(), headers={"ETag": quote(value)})}) as api:
        console.call("PUT", "/secrets/PLANTED", {"value": value, "hosts": [api.host]})
        seat = console.seat(
            files={"notes.txt": f"top\n{planted}\n", f"{value.encode().hex()}.txt": ""}, private_hosts=[api.host]
        )
        actions = [
            seat.act("files.read", path="notes.txt"),
            seat.act("files.search", pattern="."),
            seat.act("files.list"),
            seat.act("shell.run", command="cat notes.txt; ls; cat notes.txt >&2"),
            seat.act("secrets.list"),
            seat.act_approved("web.fetch", url=api.url),
            seat.act_approved(
                "web.request", method="POST", url=f"{api.url}/?k={{{{secret:PLANTED}}}}", body="{{secret:PLANTED}}"
            ),
            *(seat.act("web.fetch", url=f"{api.url}/{form}") for form in spelled(value)[2:4]),
            # Denied at once. An action that is let through keeps its exact arguments until it ends.
            seat.act("files.read", path=f"../{quote(value, safe='')}"),
        ]
        assert api.requests[-1].body == value.encode()
    refused = seat.act("files.edit", path="notes.txt", old="top", new="TOP")
    console.answer(refused, "deny", note=f"It holds {value}")
    waiting = seat.act("files.delete", path="notes.txt")
    return seat, [*actions, seat.wait(refused), waiting]


@settings(max_examples=4, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(value=values)
def test_a_planted_secret_is_in_no_reply_page_log_export_or_database_byte(own_console, browsers, value):
    console, page = own_console, browsers.signed_in(own_console)
    seat, actions = meet_it_everywhere(console, value)
    pages = [*PAGES, f"seats/{seat.name}", *(f"actions/{action['id']}" for action in actions)]
    shown = {path: page.request.get(page.root + path, fail_on_status_code=True).text() for path in pages}
    shown |= {route: console.api.get(route).raise_for_status().text for route in ROUTES}
    shown |= {
        form: console.api.get("/audit/export", params={"format": form}).raise_for_status().text
        for form in ("jsonl", "csv")
    }
    shown |= {"replies": json.dumps(actions, ensure_ascii=False), "log": console.log.read_text()}
    shown |= {path.name: path.read_bytes().decode(errors="replace") for path in console.home.glob("*.sqlite3*")}

    forms = {*spelled(value), *(encode(form) for form in spelled(value) for encode in ENCODINGS[:5])}
    assert [place for place, text in shown.items() if any(form in text for form in forms)] == []
    assert len(re.findall(r"\[redacted:PLANTED(@\d+)?]", shown["replies"])) > len(ENCODINGS)
