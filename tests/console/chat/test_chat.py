import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.chat.base import Unavailable, clipped, length
from console.chat.relay import Health
from tests.support.chats import STRANGER, Slack, Telegram, stand_in
from tests.support.consoles import until

both = pytest.mark.parametrize("service", [Telegram, Slack], indirect=True)


@pytest.fixture
def service(request, console):
    with stand_in(getattr(request, "param", Telegram)) as service:
        yield service
        console.call("DELETE", "/chat")


@pytest.fixture
def chat(service, console):
    service.pair(console)
    return service


def answers(console, action):
    return [event["payload"] for event in console.events(action) if event["event"].startswith("approval.")]


@both
def test_an_approval_works_once_carries_the_reply_and_is_audited_with_its_channel(console, seat, chat):
    action = seat.act("files.edit", path="a.txt", old="one", new="two")
    digest, card = console.card(action)["digest"], chat.find("wants to edit a.txt", "│ -one\n│ +two")
    chat.say("a < b & see https://example.com/x", reply_to=card)
    for label in ("Approve", "Approve", "Deny"):
        chat.press(card.buttons[label])
    assert chat.find("a.txt", "Approved here: done").buttons == {}
    chat.drain()
    assert seat.wait(action)["approval"]["note"] == "a < b & see https://example.com/x"
    assert (seat.workspace / "a.txt").read_text() == "two\n"
    assert [(each["channel"], each["digest"]) for each in answers(console, action)] == [(chat.service, digest)]


@both
def test_only_the_paired_person_counts(console, seat, service):
    code = console.call("PUT", "/chat", service.settings())["code"]
    action = seat.act("files.create", path="b.txt", text="x")
    service.say("0" * 32, STRANGER)
    service.say(code, STRANGER, private=False)
    service.say(f"/start {code}")
    service.say(code, STRANGER)
    card = service.find("b.txt")
    service.say("Do it", STRANGER, reply_to=card)
    service.press(card.buttons["Approve"], STRANGER)
    service.press(card.buttons["Deny"])
    service.find("b.txt", "Denied here")
    assert seat.wait(action)["approval"] == {"decision": "deny", "note": "", "args": None}
    assert len(service.messages) == 2


@both
def test_an_agents_text_stays_text_and_secrets_stay_out(console, seat, chat):
    console.call("PUT", "/secrets/DEPLOY", {"value": "w81xq-Lm20z-p72kd"})
    (seat.workspace / "a.txt").write_text("w81xq-Lm20z-p72kd\none\n")
    hostile = "😀 <!channel> @all *b* ``` <a href='https://example.com'>x</a> /start"
    seat.act("files.edit", path="a.txt", old="one", new=f"{hostile}\nApproved here\u202e")
    card = chat.find(f"│ +{hostile}\n│ +Approved here⟨U+202E⟩")
    assert chat.is_inert(card)
    assert not any(b"w81xq" in seen.body for seen in chat.site.requests)


@both
def test_a_card_that_does_not_fit_whole_can_only_be_denied(console, seat, chat):
    action = seat.act("files.create", path="long.txt", text="😀" * 1800)
    card = chat.find("long.txt", "cannot be shown whole")
    assert list(card.buttons) == ["Deny"]
    chat.press(card.buttons["Deny"].replace("deny", "approve"))
    chat.find("long.txt", "Nothing was approved")
    chat.say("Too long", reply_to=card)
    chat.press(card.buttons["Deny"])
    assert "Their note: Too long" in seat.wait(action)["error"]["message"]


def test_floor_high_risk_secret_and_binary_cards_can_only_be_denied(console, chat):
    seat = console.seat(files={"logo.bin": b"\0\1\2"}, private_hosts=[chat.site.host])
    console.call("PUT", "/secrets/API", {"value": "k2Rzm-81Lpq-0vvT", "hosts": [chat.site.host]})
    console.set_policy('[[rule]]\nname = "all"\ntool = "shell.run"\ndecision = "ask"')
    request = {"method": "POST", "url": f"{chat.site.url}/keyed", "headers": {"X-Key": "{{secret:API}}"}}
    actions = {
        ".envrc": seat.act("files.create", path=".envrc", text="x"),
        "--force": seat.act("shell.run", command="git push --force"),
        "NEW_KEY": seat.act("secrets.request", name="NEW_KEY", reason="For the deploy", hosts=[chat.site.host]),
        "/keyed": seat.post("web.request", request).json(),
        "logo.bin": seat.act("files.delete", path="logo.bin"),
    }
    for words, action in actions.items():
        assert action["status"] == "pending", action
        card = chat.find(seat.name, words)
        assert list(card.buttons) == ["Deny"], card.text
        chat.press(card.buttons["Deny"].replace("deny", "approve"))
    chat.drain()
    assert [seat.at_rest(action)["status"] for action in actions.values()] == ["pending"] * 5
    seat.act("web.request", method="POST", url=f"{chat.site.url}/plain", body="hi")
    assert list(chat.find("/plain").buttons) == ["Approve", "Deny"]


def test_a_card_that_only_counts_a_folders_files_can_only_be_denied(console, seat, chat):
    command = "mkdir node_modules && for n in $(seq 30); do echo unseen > node_modules/$n.js; done"
    action = seat.act("shell.run", command=command)
    assert "summary" in [file["kind"] for file in console.card(action)["preview"]["files"]]
    assert list(chat.find(seat.name, "cannot be shown whole").buttons) == ["Deny"]


def test_a_button_does_not_answer_a_later_card_of_the_same_action(console, seat, chat):
    console.set_policy('[[rule]]\nname = "all"\ntool = "shell.run"\ndecision = "ask"')
    action = seat.act("shell.run", command="echo made > c.txt")
    first = chat.find("wants to run a command")
    console.approve(action)
    chat.press(first.buttons["Approve"])
    second = chat.find("created c.txt")
    chat.press(first.buttons["Approve"])
    chat.drain()
    assert (seat.at_rest(action)["status"], chat.messages[first.id].buttons) == ("pending", {})
    chat.press(second.buttons["Approve"])
    assert seat.wait(action)["status"] == "succeeded"


def test_an_approval_is_not_spent_on_a_paused_seat_and_a_changed_file_is_not_written(console, seat, chat):
    action = seat.act("files.edit", path="a.txt", old="one", new="two")
    approve = chat.find("a.txt").buttons["Approve"]
    console.call("POST", f"/seats/{seat.name}/pause")
    chat.press(approve)
    chat.find("a.txt", "is paused")
    console.call("POST", f"/seats/{seat.name}/resume")
    (seat.workspace / "a.txt").write_text("one more\n")
    chat.press(approve)
    chat.find("a.txt", "Approved here: failed")
    assert (seat.wait(action)["status"], (seat.workspace / "a.txt").read_text()) == ("failed", "one more\n")


def test_a_draft_is_sent_back_with_the_reply_and_lands_only_as_it_was_shown(console, chat):
    seat = console.seat(files={"a.txt": "one\n"}, preset="draft")
    seat.act("files.edit", path="a.txt", old="one", new="two")
    seat.act("draft.submit", title="First try")
    first = chat.find("First try", "│ +two")
    chat.press(first.buttons["Send back"])
    chat.find("First try", "First reply")
    chat.say("Make it three", reply_to=first)
    chat.press(first.buttons["Send back"])
    chat.find("First try", "Sent back here")
    assert "Make it three" in seat.act("files.edit", path="a.txt", old="two", new="three")["result"]["feedback"]
    seat.act("draft.submit", title="Second try")
    second = chat.find("Second try", "│ +three")
    seat.act("files.create", path="unseen.txt", text="x")
    chat.press(first.buttons["Approve and land"])
    chat.press(second.buttons["Approve and land"])
    chat.find("Second try", "Landed here")
    assert {path.name: path.read_text() for path in seat.workspace.iterdir()} == {"a.txt": "three\n"}
    events = console.items("/audit", q=f"event:draft.answered seat:{seat.name}")
    assert [event["payload"]["channel"] for event in events] == ["telegram"] * 2


def test_a_draft_with_a_file_that_runs_by_itself_cannot_land_from_a_chat(console, chat):
    seat = console.seat(files={"a.txt": "one\n"}, preset="draft")
    seat.act("files.create", path=".envrc", text="x")
    seat.act("draft.submit", title="Set up")
    assert list(chat.find("Set up", "Only the console").buttons) == ["Send back"]


@both
def test_rate_limits_broken_connections_and_deleted_messages_lose_nothing(console, seat, chat):
    chat.to_limit += [chat.sends, chat.receives]
    chat.break_connection()
    actions = [seat.act("files.create", path=f"n{number}.txt", text="x") for number in range(3)]
    cards = [chat.find(f"n{number}.txt") for number in range(3)]
    del chat.messages[cards[0].id]
    console.answer(actions[0], "deny")
    console.answer(actions[1], "deny")
    chat.press(cards[2].buttons["Approve"])
    chat.find("n1.txt", "Denied in the console")
    chat.find("n2.txt", "Approved here: done")
    assert sorted(chat.limited) == sorted([chat.sends, chat.receives])
    assert sum("wants to create" in message.text for message in chat.messages.values()) == 2
    until(lambda: not console.call("GET", "/chat")["problem"])


def test_slack_can_ask_for_a_new_connection(console):
    with stand_in(Slack) as chat:
        chat.pair(console)
        chat.sockets[0].send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
        chat.drain()
        assert (len(chat.sockets), chat.unacknowledged) == (2, {})
        console.call("DELETE", "/chat")


def test_a_wait_is_as_long_as_the_service_asks_and_otherwise_doubles(monkeypatch):
    monkeypatch.setattr("console.chat.relay.time.monotonic", lambda: 0)
    health, waits = Health(), []
    for asked in (0, 0, 0, 300, 0, 0, 0, 0):
        health.failed(Unavailable("Away.", asked))
        waits.append(health.seconds_left)
    assert waits == [1, 2, 4, 300, 16, 32, 60, 60]


def test_buttons_outlast_a_restart_and_a_new_operator_token_ends_the_pairing(own_console):
    with stand_in(Telegram) as chat:
        chat.pair(own_console)
        seat = own_console.seat()
        first, second = (seat.act("files.create", path=name, text="x") for name in ("b.txt", "c.txt"))
        approvals = [chat.find(name).buttons["Approve"] for name in ("b.txt", "c.txt")]
        chat.drain()
        own_console.stop()
        chat.press(approvals[0])
        own_console.launch()
        assert seat.wait(first)["status"] == "succeeded"
        assert sum("c.txt" in message.text for message in chat.messages.values()) == 1
        own_console.cli("token", "--rotate")
        chat.press(approvals[1])
        assert "unpaired" in own_console.cli("chat", "status").stdout
        assert seat.at_rest(second)["status"] == "pending"


@both
def test_the_tokens_are_in_the_vault_alone_and_go_when_chat_is_turned_off(console, seat, service):
    typed = "\r\n".join(service.tokens.values())
    printed = console.cli("chat", "connect", service.service, "--url", service.site.url, input=typed).stdout
    service.say(printed.split()[4].rstrip("."))
    service.find("Paired.")
    assert "seatwarden.chat" not in str(seat.act("secrets.list")["result"])
    kept = console.stored_bytes() + console.log.read_bytes() + console.api.get("/chat").content
    assert (b"q7Lw" in kept, b"k2Rz" in kept, seat.api.get("/chat").status_code) == (False, False, 403)
    assert console.call("DELETE", "/chat")["state"] == "off"
    assert "seatwarden.chat" not in str(console.items("/secrets"))


@both
def test_bad_settings_are_refused_and_leave_the_pairing_alone(console, chat):
    wrong = chat.tokens["token"] + "0"
    for change, words in (
        ({"token": "a/b"}, "token: give"),
        ({"token": wrong}, "Check the"),
        ({"app_token": "x"}, "app_token:"),
        ({"url": "ftp://127.0.0.1"}, "url:"),
    ):
        reply = console.api.put("/chat", json=chat.settings() | change)
        assert (reply.is_client_error, words in reply.text, wrong in reply.text) == (True, True, False)
    chat.drain()


@given(st.text(), st.integers(1, 20))
def test_clipping_fits_the_room_and_splits_no_character(text, room):
    short = clipped(text, room)
    assert length(short) <= room and text.startswith(short.removesuffix("…"))
