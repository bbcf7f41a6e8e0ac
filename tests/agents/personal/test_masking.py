import json
import re

from tests.console.mcp import peers
from tests.support.crews import Crews
from tests.support.drafts import draft_of, result, shell
from tests.support.hooks import repository
from tests.support.model_calls import Agent, ask, post, store_key
from tests.support.models import Say, call, in_order

KINDS = ["email", "phone", "card", "iban"]
VALUES = ["ana@example.org", "+44 20 7946 0958", "4111 1111 1111 1111", "DE89 3704 0044 0532 0130 00"]
FILES = {"people.txt": f"Ana: {', '.join(VALUES)}\n"}


def placeholders(text):
    assert not any(value in text for value in VALUES)
    return re.findall(r"\[redacted:[a-z]+-\w+\]", text)


def test_no_value_reaches_a_model_over_rest_mcp_or_a_built_in_run(console, model):
    seat = console.seat(files=FILES)
    assert result(seat, "files.read", path="people.txt")["text"] == FILES["people.txt"]
    console.call("PATCH", f"/seats/{seat.name}", {"mask": KINDS})
    shown = placeholders(result(seat, "files.read", path="people.txt")["text"])
    assert len(shown) == 4
    assert placeholders(shell(seat, "cat people.txt")) == shown
    assert placeholders(peers.Peer(seat).post(peers.call("files_search", pattern="Ana")).text) == shown
    assert result(seat, "files.read", path="people.txt", limit=12)["text"] == "Ana: "

    bodies, script = [], in_order(call("shell_run", command="cat people.txt"), Say("Done."))
    Crews(console, model).finish(seat, lambda asked: bodies.append(asked.body) or script(asked), task=VALUES[0])
    assert placeholders(json.dumps(bodies[-1])) == [shown[0], *shown]


def test_a_column_stays_masked_on_later_pages_in_a_search_and_in_a_script(console):
    table = "id,phone,note\n" + "".join(f"{n},41555526{n % 100:02},{'word ' * 20}\n" for n in range(400))
    seat = console.seat(files={"t.csv": table}, mask=KINDS)
    console.call("PATCH", f"/seats/{seat.name}", {"code_mode": True})
    code = 'shell_run(command="head -2 t.csv")["output"].split(",")[3]'
    shown = [
        *(result(seat, "files.read", path="t.csv", offset=at, limit=300)["text"] for at in (16_390, 20_000, 40_000)),
        result(seat, "files.search", pattern="^399,415")["items"][0]["text"],
        result(seat, "code.run", code=code)["value"],
    ]
    assert all(placeholders(text) and "41555526" not in text for text in shown)


def test_a_placeholder_is_never_written_over_its_value(console):
    seat = console.seat(files=FILES, mask=KINDS, preset="autonomous")
    text = result(seat, "files.read", path="people.txt")["text"]
    mask = placeholders(text)[0]
    attempts = [
        seat.act("files.edit", path="people.txt", old=text, new=text.upper()),
        seat.act("files.edit", path="people.txt", old=VALUES[0], new=mask),
        seat.act("files.create", path="copy.txt", text=text),
        seat.act("shell.run", command=f"echo '{text}' > people.txt"),
        seat.act("shell.run", command=f"echo '{mask[:5]}''{mask[5:]}' > people.txt"),
        seat.act("web.request", method="PUT", url="https://crm.example.org/ana", body=mask),
    ]
    assert [(each["status"], each["error"]["code"]) for each in attempts] == [("denied", "mask")] * 6
    result(seat, "files.edit", path="people.txt", old="Ana: ", new="Ana Ruiz: ")
    assert (seat.workspace / "people.txt").read_text() == FILES["people.txt"].replace("Ana", "Ana Ruiz")


def test_a_placeholder_does_not_land(console):
    seat = console.seat(files=FILES, mask=KINDS, preset="draft")
    shell(seat, f"echo '{shell(seat, 'cat people.txt')}' > people.txt")
    draft = console.call("GET", f"/drafts/{draft_of(seat)['id']}")
    assert "would gain" in console.api.post(f"/drafts/{draft['id']}/land", json={"digest": draft["digest"]}).text
    assert (seat.workspace / "people.txt").read_text() == FILES["people.txt"]


def test_the_operators_card_shows_the_real_value(console):
    seat = console.seat(mask=KINDS)
    action = seat.act("files.create", path="to.txt", text=VALUES[0])
    assert VALUES[0] in console.card(action)["preview"]["files"][0]["diff"]


def test_no_value_reaches_a_launched_agents_model(console, model, tmp_path):
    store_key(console, model.url)
    agent, heard = Agent(console, repository(tmp_path / "project")), []
    model.script = lambda asked: heard.append(asked.task) or Say("Done.")
    console.call("PATCH", f"/seats/{agent.seat}", {"mask": KINDS})
    assert agent.do(post(f"{model.url}/v1/messages", ask(FILES["people.txt"], stream=True))) == "200"
    console.call("POST", f"/runs/{agent.run}/end")
    assert len(placeholders(heard[0])) == 4
