import json

import pytest

from tests.support.sites import Reply, site


def imported(console, data, *options):
    (console.folder / "app.env").write_bytes(data)
    return console.cli("secret", "import", "app.env", *options)


def test_an_import_keeps_values_exact_and_accounts_for_every_line(own_console):
    lines = [
        b"\xef\xbb\xbfexport MAIL_KEY='k7#Qz=41xw9'",
        b"DB_PASS='p${x}9$wLm42'",
        b'CERT_KEY="one\r\ntwo\r\nthree"',
        b"PORT=80 # caf\xe9",
        b"not a setting",
        b"OLD_TOKEN=caf\xe9-w81xq",
    ]
    with site({"/": Reply()}) as api:
        said = imported(own_console, b"\r\n".join(lines), "--host", api.host).stdout.splitlines()
        seat = own_console.seat(files={"a.txt": "port 80"}, private_hosts=[api.host])
        body = {name: f"{{{{secret:{name}}}}}" for name in ("MAIL_KEY", "DB_PASS", "CERT_KEY")}
        seat.act_approved("web.request", method="POST", url=api.url, body=body)
    assert list(json.loads(api.requests[0].body).values()) == ["k7#Qz=41xw9", "p${x}9$wLm42", "one\ntwo\nthree"]
    assert said[2:5] == ["line 3: took CERT_KEY", "line 6: skipped PORT: not secret", "line 7: cannot be parsed"]
    assert said[5] == "line 8: skipped OLD_TOKEN: not UTF-8; save the file as UTF-8"
    assert seat.act("files.read", path="a.txt")["result"]["text"] == "port 80"


def test_an_import_overwrites_only_when_told_to_and_keeps_the_bindings(console):
    imported(console, b"TWICE_KEY=w81xq-Lm20z", "--host", "a.example")
    assert "skipped TWICE_KEY: already stored" in imported(console, b"TWICE_KEY=w81xq-Lm20z").stdout
    assert "another value" in imported(console, b"TWICE_KEY=p72kd-Qn93v").stdout
    assert console.call("GET", "/secrets/TWICE_KEY")["version"] == 1
    assert (
        "replaced TWICE_KEY" in imported(console, b"TWICE_KEY=p72kd-Qn93v", "--overwrite", "--host", "b.example").stdout
    )
    assert console.call("GET", "/secrets/TWICE_KEY")["hosts"] == ["a.example"]


@pytest.mark.parametrize(
    "text",
    ["A\0B", "#" * 2**20 + "\n", "".join(f"MANY{number}_KEY=w81xq-Lm20z\n" for number in range(1001))],
    ids=["binary", "too large", "too many"],
)
def test_what_is_no_env_file_is_refused_whole(console, text):
    before = console.items("/secrets")
    assert console.api.post("/vault/import", json={"text": text}).status_code in (400, 422)
    assert console.items("/secrets") == before


def test_a_file_that_powershell_saved_is_refused_with_the_fix(console):
    (console.folder / "app.env").write_text("MAIL_KEY=k7Qz41xw9Lm2\r\n", "utf-16")
    assert "Save it as UTF-8" in console.cli("secret", "import", "app.env", check=False).stderr
