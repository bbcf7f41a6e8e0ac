import base64
import secrets

import pytest

from tests.computers import picture, ref, succeeded
from tests.consoles import until

TEXT = "{{secret:PASSWORD}}"
# In red, which nothing else on the page is.
ECHO = """<style>* { color: red; font-size: 40px; caret-color: black }</style>
<input aria-label=Key style="color: black" oninput="echo.textContent = this.value"><p id=echo></p>"""


def store(browsing, value, host):
    browsing.console.call("PUT", "/secrets/PASSWORD", {"value": value, "hosts": [host]})
    return value


def has_red(jpeg):
    return any(red > 200 and green < 90 for _, (red, green, _) in picture(jpeg).getcolors(1 << 20))


@pytest.mark.parametrize("length", [3, 12])
def test_a_typed_secret_reaches_the_page_and_shows_in_no_outline_or_picture(browsing, length):
    value, console = store(browsing, secrets.token_hex(length), browsing.site.host), browsing.console
    page = browsing.show(ECHO)
    plain = browsing.act("browser.type", ref=ref(page, "textbox"), text="plain")
    assert has_red(console.api.get(f"/actions/{plain['id']}/screenshot").content)

    typed = browsing.act("browser.type", ref=ref(page, "textbox"), text=TEXT)

    assert succeeded(typed)["text"].endswith(": [redacted:PASSWORD]")
    assert value not in str([typed, console.events(typed)])
    assert not has_red(console.api.get(f"/actions/{typed['id']}/screenshot").content)
    assert not has_red(console.api.get(f"/runs/{typed['run']}/screen/frame").content)
    assert not has_red(base64.b64decode(browsing.act("browser.screenshot")["result"]["image"]["data"]))


def test_a_secret_is_not_typed_into_a_page_of_another_host(browsing):
    store(browsing, secrets.token_hex(12), browsing.listed.host)

    action = browsing.act("browser.type", ref=ref(browsing.show(ECHO), "textbox"), text=TEXT)

    assert (action["status"], action["error"]["code"]) == ("denied", "host_not_bound")


@pytest.mark.parametrize("frame", ["src={other}", "sandbox srcdoc='<input>'"])
def test_a_secret_is_not_typed_into_a_foreign_frame_of_its_own_host(browsing, frame):
    store(browsing, secrets.token_hex(12), browsing.site.host)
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
    value = store(browsing, secrets.token_hex(12), browsing.site.host)
    page = browsing.show("<input aria-label=Whole><input aria-label=Short maxlength=20>")
    succeeded(browsing.act("browser.type", ref=(whole := ref(page, "Whole")), text=TEXT))

    assert browsing.act("browser.press", ref=whole, key="Backspace")["error"]["code"] == "holds_secret"
    assert browsing.seat.post("browser.press", {"ref": whole, "key": "Control+c"}).status_code == 422
    assert browsing.act("browser.type", ref=ref(page, "Short"), text=TEXT)["error"]["code"] == "not_possible"
    assert value[:20] not in browsing.act("browser.read")["result"]["text"]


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
