import base64
import re
import threading

import pytest

from tests.support.computers import ACT_FREELY, fetched, html, picture, ref, succeeded
from tests.support.consoles import until
from tests.support.sites import Raw, Reply, site

TEXT = "{{secret:PASSWORD}}"
VALUE = "plum-otter-lantern-quince"
# In red, which nothing else on the page is.
ECHO = """<style>* { color: red; font-size: 40px; caret-color: black }</style>
<input aria-label=Key style="color: black" oninput="echo.textContent = this.value"><p id=echo></p>"""
SPREADING = """<form method=post><input name=key oninput="send('{other}/typed', this.value); send('{own}', this.value)">
<button formaction={other}/direct>direct</button><button formaction={onward}>onward</button></form>
<script>const send = (url, body) => fetch(url, {{method: "POST", mode: "no-cors", body}})
fetch("{other}/stream").then(reply => reply.text()).catch(() => document.body.append("Cut"))</script>"""


def store(browsing, value, host):
    browsing.console.call("PUT", "/secrets/PASSWORD", {"value": value, "hosts": [host]})


def has_red(image):
    return any(red > 200 and green < 90 for _, (red, green, _) in image.getcolors(1 << 20))


@pytest.mark.parametrize("value", ["pl#um", VALUE])
def test_a_typed_secret_reaches_the_page_and_shows_in_no_outline_or_picture(browsing, value):
    console = browsing.console
    store(browsing, value, browsing.site.host)
    page = browsing.show(ECHO)
    plain = browsing.act("browser.type", ref=ref(page, "textbox"), text="plain")
    assert has_red(fetched(console, f"/actions/{plain['id']}/screenshot"))

    typed = browsing.act("browser.type", ref=ref(page, "textbox"), text=TEXT)

    assert succeeded(typed)["text"].endswith(": [redacted:PASSWORD]")
    assert value not in str([typed, console.events(typed)])
    assert not has_red(fetched(console, f"/actions/{typed['id']}/screenshot"))
    assert not has_red(fetched(console, f"/runs/{typed['run']}/screen/frame"))
    assert not has_red(picture(base64.b64decode(browsing.act("browser.screenshot")["result"]["image"]["data"])))


def test_a_secret_is_not_typed_into_a_page_of_another_host(browsing):
    store(browsing, VALUE, browsing.listed.host)

    action = browsing.act("browser.type", ref=ref(browsing.show(ECHO), "textbox"), text=TEXT)

    assert (action["status"], action["error"]["code"]) == ("denied", "host_not_bound")


@pytest.mark.parametrize("frame", ["src={other}", "sandbox srcdoc='<input>'"])
def test_a_secret_is_not_typed_into_a_foreign_frame_of_its_own_host(browsing, frame):
    store(browsing, VALUE, browsing.site.host)
    alias = f"localhost:{browsing.site.port}"
    hosts = [browsing.site.host, browsing.listed.host, alias]
    browsing.console.call("PATCH", f"/seats/{browsing.seat.name}", {"private_hosts": hosts})
    browsing.set_policy(
        f'[[rule]]\nname = "alias"\ndecision = "allow"\ntool = "browser.open"\nmatch = ["*//{alias}/*"]'
    )
    other = browsing.serve("<input>").replace(browsing.site.host, alias)
    succeeded(browsing.act("browser.open", url=other))
    browsing.show(f"<iframe {frame.format(other=other)}></iframe>")
    page = until(lambda: "textbox" in (read := browsing.act("browser.read"))["result"]["text"] and read)

    action = browsing.act("browser.type", ref=ref(page, "textbox"), text=TEXT)

    assert (action["status"], action["error"]["code"]) == ("denied", "host_not_bound")


def test_a_typed_secret_cannot_be_cut_down_or_copied(browsing):
    store(browsing, VALUE, browsing.site.host)
    page = browsing.show("<input aria-label=Whole><input aria-label=Short maxlength=20>")
    succeeded(browsing.act("browser.type", ref=(whole := ref(page, "Whole")), text=TEXT))

    assert browsing.act("browser.press", ref=whole, key="Backspace")["error"]["code"] == "holds_secret"
    assert browsing.seat.post("browser.press", {"ref": whole, "key": "Control+c"}).status_code == 422
    assert browsing.act("browser.type", ref=ref(page, "Short"), text=TEXT)["error"]["code"] == "not_possible"
    assert VALUE[:20] not in browsing.act("browser.read")["result"]["text"]


def test_nor_can_one_be_cut_down_that_the_page_has_put_into_a_field(browsing):
    store(browsing, VALUE, browsing.site.host)
    page = browsing.show(f"<input value={VALUE}><div role=region contenteditable><p>{VALUE}</p></div>")

    for element in ("textbox", "region"):
        assert browsing.act("browser.press", ref=ref(page, element), key="Delete")["error"]["code"] == "holds_secret"


def test_going_back_does_not_bring_a_typed_secret_back(browsing):
    store(browsing, VALUE, browsing.site.host)
    succeeded(browsing.act("browser.type", ref=ref(browsing.show("<input>"), "textbox"), text=TEXT))
    browsing.show("")

    assert re.fullmatch(r"- textbox \[ref=\w+\]", succeeded(browsing.act("browser.back"))["text"])


def test_a_page_with_a_secret_reaches_only_that_secrets_hosts_until_the_next_is_opened(browsing):
    over = threading.Event()

    def stream():
        yield b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\nAccess-Control-Allow-Origin: *\r\n\r\n"
        over.wait()

    with site({"/stream": Raw(stream()), "*": html("Other")}) as other:
        hosts = [browsing.site.host, browsing.listed.host, other.host]
        browsing.console.call("PATCH", f"/seats/{browsing.seat.name}", {"private_hosts": hosts})
        browsing.set_policy(
            f'{ACT_FREELY}[[rule]]\ndecision = "allow"\ntool = "browser.open"\nmatch = ["{other.url}/*"]'
        )
        store(browsing, VALUE, browsing.site.host)
        succeeded(browsing.act("browser.open", url=other.url))
        own, onward = browsing.serve(""), browsing.serve(Reply(status=307, headers={"Location": f"{other.url}/onward"}))
        page = browsing.show(SPREADING.format(other=other.url, own=own, onward=onward))
        until(lambda: "/stream" in [seen.target for seen in other.requests])

        typed = browsing.act("browser.type", ref=ref(page, "textbox"), text=TEXT)
        browsing.wait_for_note(typed, f"PASSWORD to {other.host}")
        until(lambda: browsing.requested(own) and "Cut" in succeeded(browsing.act("browser.read"))["text"])
        for button in ("direct", "onward"):
            clicked = browsing.act("browser.click", ref=ref(page, f'"{button}"'))
            browsing.wait_for_note(clicked, f"PASSWORD to {other.url}/{button}")

        assert "Other" in succeeded(browsing.act("browser.open", url=other.url))["text"]
        assert [seen.target for seen in other.requests if seen.method == "POST"] == []
    over.set()


def test_a_password_fields_value_is_in_no_outline(browsing):
    page = browsing.show("<table><tr><td><input type=password value='by hand'></td><td><input value=plain></table>")

    assert "by hand" not in page["result"]["text"]
    assert "plain" in page["result"]["text"]


@pytest.mark.parametrize("start", ["", "longer"])
@pytest.mark.parametrize("script", ["", "location.search = this.key.value; return false"])
def test_a_secret_that_a_page_puts_into_its_address_is_masked(browsing, start, script):
    store(browsing, f"{start}z~*! @z", browsing.site.host)
    page = browsing.show(f"<form onsubmit='{script}'><input name=key></form>")
    succeeded(browsing.act("browser.type", ref=ref(page, "textbox"), text=TEXT))

    sent = browsing.act("browser.press", ref=ref(page, "textbox"), key="Enter")

    assert succeeded(sent)["url"].endswith("[redacted:PASSWORD]")
    after = browsing.act("browser.click", ref=ref(sent, "textbox"))
    assert "longerz" not in str([after, browsing.console.events(sent), browsing.console.events(after)])
