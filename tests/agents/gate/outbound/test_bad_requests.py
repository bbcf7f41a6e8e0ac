"""What breaks the protocol, or names another host than the judged one, is refused and reaches no server."""

import json

from tests.support.egress import BY_PROXY, cards_of, run

CLIENT = r"""
import json, socket, ssl, sys

port, answers = int(sys.argv[1]), {}
context = ssl.create_default_context()
context.set_alpn_protocols(["http/1.1"])
context.check_hostname = False
for name, (server_name, request) in json.load(open("requests.json")).items():
    plain = socket.create_connection(("127.0.0.1", 3128))
    plain.sendall(b"CONNECT localhost:%d HTTP/1.1\r\nHost: x\r\n\r\n" % port)
    plain.recv(1000)
    try:
        with context.wrap_socket(plain, server_hostname=server_name) as secured:
            secured.sendall(request.encode())
            answers[name] = secured.recv(1000).split()[1].decode()
    except ssl.SSLError as error:
        answers[name] = error.reason
print(json.dumps(answers))
"""


def test_each_is_refused(console, host, reading):
    get, post = (f"{method} / HTTP/1.1\r\nHost: {host.host}\r\n" for method in ("GET", "POST"))
    cases = {
        "another host": ("GET / HTTP/1.1\r\nHost: other.test\r\n\r\n", "421"),
        "another port": ("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "421"),
        "two hosts": (f"{get}Host: other.test\r\n\r\n", "400"),
        "a whole URL": (f"GET https://other.test/ HTTP/1.1\r\nHost: {host.host}\r\n\r\n", "400"),
        "a nested tunnel": (f"CONNECT other.test:443 HTTP/1.1\r\nHost: {host.host}\r\n\r\n", "400"),
        "rerouted": (f"{get}X-Forwarded-Host: other.test\r\n\r\n", "400"),
        "an upgrade": (f"{get}Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n", "426"),
        "two framings": (f"{post}Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n{get}\r\n", "400"),
        "two lengths": (f"{post}Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "400"),
        "a broken chunk": (f"{post}Transfer-Encoding: chunked\r\n\r\nzz\r\n", "400"),
        "a huge body": (f"{post}Content-Length: {1 << 40}\r\n\r\n", "413"),
        "an endless head": (get + "X-Padding: aaaaaaaaaaaaaaaaaaaaa\r\n" * 2000, "431"),
    }
    requests = {name: ("localhost", request) for name, (request, _) in cases.items()}
    requests["another TLS name"] = ("other.test", f"{get}\r\n")
    files = {"client.py": CLIENT, "requests.json": json.dumps(requests)}
    seat = console.seat(files, preset="draft", private_hosts=[host.host])

    answers = json.loads(run(seat, f"python3 client.py {host.port}"))

    assert "UNRECOGNIZED_NAME" in answers.pop("another TLS name")
    assert answers == {name: status for name, (_, status) in cases.items()}
    assert "Host header" in run(seat, f"{BY_PROXY} -H 'Host: other.test' http://{host.host}")
    assert host.connections == 0
    assert not cards_of(seat)
