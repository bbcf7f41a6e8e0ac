import base64
import json
import re
import threading

import pytest

from tests.support.computers import fetched, html, picture, ref, succeeded
from tests.support.consoles import until
from tests.support.sites import Reply

SHOP = """<h1>Shop</h1><p id=total>Total 5</p>
<button onclick="fetch('/ordered', {method: 'POST'}).then(() => total.textContent = 'Ordered')">Place order</button>"""


def changing(browsing, script):
    """The shop, and a function that has it run the script and returns once it has."""
    go, done = threading.Event(), threading.Event()
    signal = browsing.serve(lambda _: (go.wait(), html(""))[1])
    receipt = browsing.serve(lambda _: (done.set(), html(""))[1])
    listen = f"new EventSource('{signal}').onerror = e => {{ e.target.close(); {script}; fetch('{receipt}') }}"
    return browsing.show(f"{SHOP}<script>{listen}</script>"), lambda: (go.set(), until(done.is_set))


def orders(browsing):
    return sum(seen.target == "/ordered" for seen in browsing.site.requests)


def test_opening_a_page_gives_its_outline_and_taints_the_run(browsing):
    opened = browsing.show("<h1>Hello</h1><div><div><a href=/next>Next</a></div></div><script>let unseen</script>")

    result = opened["result"]
    assert result["text"].splitlines() == [
        f'- heading "Hello" [level=1] [ref={ref(opened, "heading")}]',
        f'- link "Next" [ref={ref(opened, "link")}] [url=/next]',
    ]
    assert (result["url"].startswith(browsing.site.url), result["truncated"]) == (True, False)
    assert browsing.console.call("GET", f"/runs/{opened['run']}")["taint"] == browsing.site.host


def test_a_form_is_filled_in_and_sent(browsing):
    echo = browsing.serve(lambda seen: html(f"<p>{seen.body.decode()}</p>"))
    page = browsing.show(
        f"""<form method=post action={echo}><input aria-label=Name name=n value=old>
        <select aria-label=Size name=s><option>Small<option>Large</select></form>"""
    )

    succeeded(browsing.act("browser.type", ref=ref(page, "textbox"), text="Zoë"))
    succeeded(browsing.act("browser.select", ref=ref(page, "combobox"), option="Large"))
    sent = browsing.act("browser.press", ref=ref(page, "textbox"), key="Enter")

    assert "n=Zo%C3%AB&s=Large" in succeeded(sent)["text"]


def test_typing_replaces_what_any_kind_of_field_holds_and_the_page_hears_of_it(browsing):
    fields = {
        "<input value=old>": "",
        "<textarea>old</textarea>": "two\nlines",
        "<input type=number value=1>": "42",
        "<input type=date>": "2001-02-03",
        "<div role=textbox contenteditable>old</div>": "new",
    }
    heard = "oninput = ({target}) => said[target.ariaLabel] = target.value ?? target.textContent"
    labelled = (re.sub("<\\w+", rf"\g<0> aria-label=f{place}", field, count=1) for place, field in enumerate(fields))
    report = "<button onclick='this.after(JSON.stringify(Object.values(said)))'>Tell</button>"
    page = browsing.show(f"{''.join(labelled)}{report}<script>said = {{}}; {heard}</script>")

    for place, text in enumerate(fields.values()):
        succeeded(browsing.act("browser.type", ref=ref(page, f'"f{place}"'), text=text))

    told = succeeded(browsing.act("browser.click", ref=ref(page, "Tell")))["text"]
    assert json.dumps(list(fields.values()), separators=",:") in told


def test_a_click_is_answered_with_what_its_script_fetched(browsing):
    page = browsing.show(SHOP)

    assert "Ordered" in succeeded(browsing.act("browser.click", ref=ref(page, "button")))["text"]


def test_reading_an_approved_page_asks_nobody(browsing):
    browsing.set_policy("")
    browsing.show("<h1>First</h1>")
    browsing.show("<p style='height: 4000px'>Top</p><script>onscroll = () => document.body.append('Moved')</script>")

    assert "Top" in succeeded(browsing.act("browser.read"))["text"]
    succeeded(browsing.act("browser.scroll"))
    until(lambda: "Moved" in succeeded(browsing.act("browser.read"))["text"])
    image = succeeded(browsing.act("browser.screenshot"))["image"]
    assert picture(base64.b64decode(image["data"])).size == (1280, 800)
    assert "First" in succeeded(browsing.act("browser.back"))["text"]


def test_the_card_names_the_real_element_and_outlines_it(browsing):
    browsing.set_policy("")
    page = browsing.show(
        "<p style='height: 3000px'></p><button style='width: 600px; height: 400px'>Place order</button>"
    )

    action = browsing.act("browser.click", ref=ref(page, "button"))

    summary = browsing.console.card(action)["preview"]["summary"]
    assert summary == f'click "Place order" on {browsing.site.host}'
    red, green, _ = fetched(browsing.console, f"/approvals/{action['id']}/element").getpixel((99, 600))
    assert red > green + 40
    browsing.console.approve(action)
    red, green, _ = picture(evidence(browsing, browsing.seat.wait(action))).getpixel((99, 600))
    assert abs(red - green) < 10


def evidence(browsing, action):
    succeeded(action)
    return browsing.console.api.get(f"/actions/{action['id']}/screenshot").content


def test_a_rule_matches_an_elements_role_and_label(browsing):
    rule = '[[rule]]\nname = "no orders"\ndecision = "deny"\ntool = "browser.*"\nmatch = [\'button "Place *"\']\n'
    browsing.set_policy(rule)

    action = browsing.act("browser.click", ref=ref(browsing.show(SHOP), "button"))

    assert (action["status"], action["decision"]["rule"]) == ("denied", "no orders")


@pytest.mark.parametrize(
    "script",
    [
        "document.querySelector('button').textContent = 'Delete account'",
        "total.textContent = 'Total 500'",
        "history.pushState(null, '', '/elsewhere')",
    ],
)
def test_an_approval_is_void_once_the_element_or_the_page_has_changed(browsing, script):
    browsing.set_policy("")
    page, change = changing(browsing, script)
    action, before = browsing.act("browser.click", ref=ref(page, "button")), orders(browsing)

    change()
    browsing.console.approve(action)

    assert browsing.seat.wait(action)["error"]["code"] in ("target_changed", "stale_reference")
    assert orders(browsing) == before


def test_a_reference_from_an_earlier_page_is_stale(browsing):
    old = ref(browsing.show(SHOP), "button")
    browsing.show(SHOP)

    action = browsing.act("browser.click", ref=old)

    assert (action["status"], action["error"]["code"]) == ("failed", "stale_reference")


@pytest.mark.parametrize(
    ("tool", "element", "args"),
    [
        ("browser.click", "Covered", {}),
        ("browser.type", "Fixed", {"text": "x"}),
        ("browser.type", "button", {"text": "x"}),
        ("browser.select", "combobox", {"option": "Huge"}),
        ("browser.press", "heading", {"key": "Enter"}),
    ],
)
def test_an_element_that_cannot_take_the_action_fails_it(browsing, tool, element, args):
    covered = "<button>Covered</button><div style='position: fixed; inset: 0'></div>"
    page = browsing.show(f"{SHOP}<select><option>Small</select><input readonly aria-label=Fixed>{covered}")

    action = browsing.act(tool, ref=ref(page, element), **args)

    assert (action["status"], action["error"]["code"]) == ("failed", "not_possible")


def test_a_dialog_is_dismissed_and_reported_unless_the_click_confirms(browsing):
    page = browsing.show("""<button onclick="document.body.append(confirm('Sure?') ? 'Yes' : 'No')">Go</button>""")

    first = succeeded(browsing.act("browser.click", ref=ref(page, "button")))
    second = succeeded(browsing.act("browser.click", ref=ref(page, "button"), confirm=True))

    assert 'dismissed: "Sure?"' in " ".join(first["notes"])
    assert "NoYes" in second["text"]


def test_a_long_outline_comes_in_pages(browsing):
    first = browsing.show("".join(f"<p>Paragraph {number}</p>" for number in range(1200)))["result"]

    rest = succeeded(browsing.act("browser.read", offset=first["next"]))

    assert (first["truncated"], len(first["text"]), rest["truncated"]) == (True, 30_000, False)
    assert rest["text"].endswith("Paragraph 1199")


def test_a_page_nested_very_deeply_is_read_as_far_as_the_limit(browsing):
    nest = "let at = document.body; for (let n = 0; n < 600; n++) (at = at.appendChild(document.createElement('ul')))"
    opened = browsing.show(f"<h1>Top</h1><script>{nest}.append('deep')</script>")

    assert "Top" in opened["result"]["text"]


def test_a_frame_that_never_loads_does_not_hold_up_the_outline(browsing):
    opened = browsing.show("<input value=Top><p style='height: 20000px'></p><iframe loading=lazy src=/late></iframe>")

    assert "Top" in opened["result"]["text"]


def test_a_fragment_reaches_the_page(browsing):
    url = browsing.serve("<script>document.write(location.hash)</script>")

    assert "#/orders" in succeeded(browsing.act("browser.open", url=f"{url}#/orders"))["text"]


def test_over_mcp_an_outline_is_marked_as_untrusted_and_a_screenshot_is_an_image(browsing):
    def content(tool):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": {}}}
        return browsing.seat.api.post(f"{browsing.console.url}/mcp", json=call).json()["result"]["content"]

    browsing.show("<h1>Hello</h1>")

    assert re.search(r'<untrusted-\w+>.*heading "Hello".*</untrusted', content("browser_read")[0]["text"], re.DOTALL)
    words, image = content("browser_screenshot")
    assert picture(base64.b64decode(image["data"])).size == (1280, 800)
    assert image["data"] not in words["text"]


def test_an_error_status_fails_the_action_and_keeps_the_page(browsing):
    action = browsing.act("browser.open", url=browsing.serve(Reply(b"Not here", 404)))

    assert (action["status"], action["result"]["status"]) == ("failed", 404)
    assert "Not here" in action["result"]["text"]


def test_every_screenshot_is_private_and_is_shown_only_with_the_hash_in_the_audit(browsing):
    console, opened = browsing.console, browsing.show("<body style='background: #00f'>")
    file = console.home / "actions" / opened["id"] / "screenshot.jpg"
    route = f"/actions/{opened['id']}/screenshot"

    assert picture(console.api.get(route).content).getpixel((600, 400))[2] > 240
    assert console.items(f"/runs/{opened['run']}/screenshots")[0]["action"] == opened["id"]
    assert file.stat().st_mode & 0o777 == 0o600
    assert browsing.seat.api.get(route).status_code == 403
    file.write_bytes(file.read_bytes() + b"\0")
    assert console.api.get(route).json()["code"] == "altered_screenshot"
