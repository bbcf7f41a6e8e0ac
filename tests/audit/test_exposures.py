import base64
import json

VALUE = 'wq81"Lm20xZ-slipped'
ENCODED = base64.b64encode(VALUE.encode()).decode()


def test_a_value_stored_today_is_masked_in_older_events_until_they_are_erased(own_console):
    console, seat = own_console, own_console.seat()
    actions = [seat.act("files.read", path=f"{spelling}.txt") for spelling in (VALUE, ENCODED)]
    holding = sorted(event["seq"] for action in actions for event in console.events(action))
    assert console.items("/vault/exposures") == []

    told = console.cli("secret", "set", "LATE", input=VALUE).stderr
    assert f"audit erase {' '.join(map(str, holding))}" in told
    whole = console.cli("audit", "export").stdout
    shown = [
        whole,
        console.cli("audit", "export", "--format", "csv").stdout,
        console.cli("audit", "export", "tool:files.read").stdout,
        console.cli("audit", "search", "Lm20xZ").stdout,
        console.api.get("/audit").text,
        *(json.dumps(seat.wait(action)) for action in actions),
    ]
    assert [text for text in shown if "Lm20xZ" in text or ENCODED in text] == []
    assert all("[redacted:LATE]" in text for text in shown[1:])
    (console.folder / "export.jsonl").write_text(whole)
    console.cli("audit", "verify", "export.jsonl", "--public-key", console.call("GET", "/audit/chain")["public_key"])

    console.cli("audit", "erase", *holding)
    assert console.items("/vault/exposures") == []
    assert b"Lm20xZ" not in console.stored_bytes()
