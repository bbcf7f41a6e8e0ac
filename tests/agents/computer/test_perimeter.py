import select
import socket

import pytest

from tests.support.computers import ACT_FREELY, descendants, files_holding, html, ref, succeeded
from tests.support.consoles import until
from tests.support.sites import Reply, site

ATTEMPTS = """
<link rel=preconnect href=URL><link rel=prefetch href=URL/prefetch><link rel=stylesheet href=URL/style>
<img src=URL/image><iframe src=URL/frame></iframe><script src=URL/script></script>
<script type=speculationrules>{"prefetch": [{"urls": ["URL/guess"]}], "prerender": [{"urls": ["URL/ahead"]}]}</script>
<script type=module>
const failing = (target) => new Promise((done) => (target.onerror = done))
const work = "fetch('URL/worker').finally(() => postMessage(1))"
navigator.sendBeacon("URL/beacon")
await Promise.allSettled([
  fetch("URL/fetch", {mode: "no-cors"}),
  fetch("REDIRECT", {mode: "no-cors"}),
  fetch("http://localhost:PORT/name", {mode: "no-cors"}),
  fetch("https://127.0.0.1:PORT/tls", {mode: "no-cors"}),
  failing(new WebSocket("ws://127.0.0.1:PORT/socket")),
  new Promise((done) => (new Worker(URL_OF(new Blob([work]))).onmessage = done)),
  (async () => new WebTransport("https://127.0.0.1:UDP/quic").ready)(),
  (async () => {
    const frame = document.body.appendChild(document.createElement("iframe"))
    const urls = ["stun:127.0.0.1:UDP", "turn:127.0.0.1:PORT?transport=tcp"]
    const peer = new frame.contentWindow.RTCPeerConnection({iceServers: [{urls, username: "u", credential: "c"}]})
    peer.createDataChannel("")
    await peer.setLocalDescription()
    await new Promise((done) => (peer.onicecandidate = (event) => event.candidate || done()))
  })(),
])
document.body.append("All tried")
</script>"""


def redirect(url):
    return Reply(status=302, headers={"Location": url})


def test_a_page_reaches_no_unlisted_server_by_any_channel(browsing):
    with site() as other, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        page = ATTEMPTS.replace("URL_OF", "@").replace("URL", other.url).replace("@", "URL.createObjectURL")
        page = page.replace("PORT", str(other.port)).replace("UDP", str(udp.getsockname()[1]))
        opened = browsing.show(page.replace("REDIRECT", browsing.serve(redirect(other.url))))

        browsing.wait_for_note(opened, other.host)
        until(lambda: "All tried" in succeeded(browsing.act("browser.read"))["text"])
        browsing.show("")

        assert other.connections == 0
        assert select.select([udp], [], [], 0)[0] == []


def test_a_page_reaches_no_private_host_that_is_listed_but_not_approved(browsing):
    opened = browsing.show(f"<img src={browsing.listed.url}/image>")

    browsing.wait_for_note(opened, "private and not approved")
    assert browsing.listed.connections == 0


@pytest.mark.parametrize("by", ["link", "redirect", "script", "form"])
def test_navigation_to_a_host_that_is_not_approved_is_stopped_and_reported(browsing, by):
    away = f"{browsing.listed.url}/away"
    page = browsing.show(
        f"""<a href={away}>link</a><a href={browsing.serve(redirect(away))}>redirect</a>
        <button onclick="location = '{away}'">script</button><form method=post action={away}><button>form</button>"""
    )

    clicked = browsing.act("browser.click", ref=ref(page, f'"{by}"'))

    browsing.wait_for_note(clicked, f"{away} is not approved")
    assert (succeeded(clicked)["url"], browsing.listed.connections) == (page["result"]["url"], 0)


def test_opening_a_redirect_to_a_host_that_is_not_approved_is_denied(browsing):
    action = browsing.act("browser.open", url=browsing.serve(redirect(browsing.listed.url)))

    assert (action["status"], action["error"]["code"]) == ("denied", "navigation_stopped")
    assert browsing.listed.connections == 0


def test_a_deny_rule_stops_a_link_and_hides_a_page_that_a_script_moved_there(browsing):
    browsing.set_policy(
        f'{ACT_FREELY}[[rule]]\nname = "no"\ndecision = "deny"\ntool = "browser.open"\nmatch = ["*/admin"]'
    )
    page = browsing.show(
        """<a href=/admin>Link</a><button onclick="history.pushState(0, '', '/admin')">Move</button>"""
    )

    browsing.wait_for_note(browsing.act("browser.click", ref=ref(page, "link")), "Policy denies")
    moved = succeeded(browsing.act("browser.click", ref=ref(page, "button")))

    assert "/admin" not in [seen.target for seen in browsing.site.requests]
    assert (moved["text"], browsing.act("browser.read")["status"]) == ("", "denied")


def test_a_new_window_is_closed_before_it_loads(browsing):
    popup = browsing.serve("popup")
    page = browsing.show(f"<a target=_blank href={popup}>Open</a>")

    browsing.wait_for_note(browsing.act("browser.click", ref=ref(page, "link")), popup)

    assert not browsing.requested(popup)


def test_a_download_is_refused(browsing):
    file = browsing.serve(Reply(b"downloaded words", headers={"Content-Disposition": "attachment"}))

    action = browsing.act("browser.open", url=file)

    assert (action["status"], action["error"]["code"]) == ("failed", "not_loaded")
    assert files_holding("downloaded words", browsing.console.home) == []


def test_a_page_cannot_lead_to_a_local_file(browsing, tmp_path):
    (file := tmp_path / "private.txt").write_text("local words")
    page = browsing.show(f"<a href={file.as_uri()}>File</a><iframe src={file.as_uri()}></iframe>")

    assert "local words" not in succeeded(browsing.act("browser.click", ref=ref(page, "link")))["text"]
    for url in (file.as_uri(), f"view-source:{file.as_uri()}", "chrome://version", "data:text/html,hi"):
        assert browsing.act("browser.open", url=url)["error"]["code"] == "bad_scheme"


def test_the_consoles_own_port_is_out_of_reach(browsing):
    assert browsing.act("browser.open", url=browsing.console.url)["error"]["code"] == "own_port"


def test_chromium_has_no_debugging_port_and_none_of_the_consoles_environment(browsing):
    browsing.show("")

    running = (each for each in descendants(browsing.console).items() if "--type=" not in each[1])
    pid, command = next((pid, command) for pid, command in running if "--remote-debugging-pipe" in command)

    assert "--remote-debugging-port" not in command
    with open(f"/proc/{pid}/environ", "rb") as environment:
        assert b"SEATWARDEN" not in environment.read()


def test_one_approval_opens_a_host_for_reading_and_one_grant_covers_acting_on_that_host_alone(console):
    with site({"*": html("<button>Go</button>")}) as first, site({"*": html("<button>Go</button>")}) as second:
        seat = console.seat(private_hosts=[first.host, second.host])
        page = seat.act_approved("browser.open", url=first.url)
        succeeded(seat.act("browser.read"))

        click = seat.act("browser.click", ref=ref(page, "button"))
        assert "outside content" in click["decision"]["reason"]
        console.approve(click, scope="run")
        succeeded(seat.wait(click))
        succeeded(seat.act("browser.click", ref=ref(page, "button")))

        page = seat.act_approved("browser.open", url=second.url)
        assert seat.act("browser.click", ref=ref(page, "button"))["status"] == "pending"
