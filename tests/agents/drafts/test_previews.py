from functools import partial

import httpx
import pytest
from websockets.sync.client import connect

from agents.confine.egress.hosts import Host
from agents.confine.reach import Reach
from agents.drafts import live
from agents.errors import Refused
from agents.policy.decisions import Verdict
from agents.tools.browser.perimeter import Perimeter
from tests.support.computers import ref, succeeded
from tests.support.drafts import draft_of, result, start_server
from tests.support.sites import site

SERVER = r"""
import base64, hashlib, http.server

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if key := self.headers["Sec-WebSocket-Key"]:
            accept = base64.b64encode(hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest())
            self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n")
            self.wfile.write(b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n\x81\x06reload")
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Security-Policy", "default-src * 'unsafe-inline'; report-uri //elsewhere.invalid")
        self.send_header("Set-Cookie", "own=1")
        self.end_headers()
        self.wfile.write(f"<p>cookies {self.headers['Cookie']}</p>".encode() + open("page.html", "rb").read())

http.server.ThreadingHTTPServer(("127.0.0.1", 3000), Handler).serve_forever()
"""
PAGE = "<input aria-label=Name><button onclick=\"this.textContent='Pressed'\">Press</button>"


def test_a_preview_has_its_own_origin_and_content_policy_and_carries_websockets(console):
    seat = console.seat(files={"server.py": SERVER, "page.html": PAGE}, preset="draft")
    process = start_server(seat, "python3 server.py")
    draft = draft_of(seat)["id"]
    url = console.cli("draft", "preview", draft).stdout.strip()
    assert url == console.call("POST", f"/drafts/{draft}/previews", {"port": 3000})["url"]
    assert httpx.URL(url).host == "127.0.0.1"
    assert httpx.URL(url).port not in (3000, console.port)

    def get(**headers):
        return httpx.get(url, headers=headers, trust_env=False)

    (policy,) = get().headers.get_list("content-security-policy")
    assert policy.startswith("default-src 'self'")
    assert "elsewhere" not in policy
    assert "cookies own=1<" in get(Cookie="other_app=session; own=1").text
    for foreign in ({"Host": "rebound.invalid"}, {"Origin": console.url}, {"Service-Worker": "script"}):
        assert get(**foreign).status_code == 403
    with connect(url.replace("http", "ws"), origin=url.rstrip("/"), proxy=None) as socket:
        assert socket.recv() == "reload"

    result(seat, "shell.stop", process=process)
    assert "Nothing listens on port 3000" in get().text
    console.call("POST", f"/drafts/{draft}/discard")
    with pytest.raises(httpx.TransportError):
        get()


def test_the_runs_browser_reaches_the_drafts_ports_with_no_card_and_gives_them_no_secret(console):
    console.call("PUT", "/secrets/LOCAL_KEY", {"value": "Zq81LmXw44Rt8Vb3", "hosts": ["localhost:3000"]})
    with site() as outside:
        page = f"{PAGE}<img src='{outside.url}/beacon'>"
        seat = console.seat(files={"server.py": SERVER, "page.html": page}, preset="draft")
        start_server(seat, "python3 server.py")
        opened = seat.act("browser.open", url="http://localhost:3000/")
        clicked = seat.act("browser.click", ref=ref(opened, 'button "Press"'))
        assert "Pressed" in succeeded(clicked)["text"]
        typed = seat.act("browser.type", ref=ref(clicked, 'textbox "Name"'), text="{{secret:LOCAL_KEY}}")
        assert (typed["status"], typed["error"]["code"]) == ("denied", "host_not_bound")
        assert seat.act("browser.open", url=outside.url)["status"] == "failed"
        assert seat.act("web.fetch", url="http://localhost:3000/")["status"] == "denied"
        assert outside.requests == []


def test_once_a_drafts_page_has_loaded_pages_reach_no_unapproved_host():
    def judge(touch):
        return Verdict.ALLOW if "localhost" in touch.target else Verdict.ASK

    perimeter, outside = Perimeter(judge, Reach(draft_ports=partial(live.connect, ""))), Host("cdn.example", 443)
    perimeter.expect("https://cdn.example/a.js")
    perimeter.admit(outside)
    assert perimeter.lets_tab_load("http://localhost:3000/")
    perimeter.admit(Host("localhost", 3000))
    with pytest.raises(Refused, match="A page of the draft"):
        perimeter.admit(outside)
