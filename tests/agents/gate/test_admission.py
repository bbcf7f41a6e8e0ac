from concurrent.futures import ThreadPoolExecutor

from agents.gate.intent import MAX_PENDING
from tests.support import databases

EDIT = {"path": "a.txt", "old": "one", "new": "two"}


def names(events):
    return [event["event"] for event in events]


def test_an_allowed_read_is_recorded_as_intent_then_outcome(console, seat):
    action = seat.post("files.read", {"path": "a.txt"}, wait=25).json()

    assert (action["status"], action["result"]["text"]) == ("succeeded", "one\n")
    assert (action["decision"]["verdict"], action["approval"], action["error"]) == ("allow", None, None)
    intent, outcome = console.events(action)
    assert names([intent, outcome]) == ["action.requested", "action.succeeded"]
    assert (intent["seat"], intent["tool"], intent["verdict"]) == (seat.name, "files.read", "allow")
    assert {"rule", "policy_version", "digest", "mode"} <= set(intent["payload"])


def test_the_floor_denies_whatever_the_rules_say(console, seat):
    console.set_policy('[[rule]]\nname = "all"\ndecision = "allow"\ntool = "*"')

    action = seat.act("files.read", path=".env")

    assert (action["status"], action["decision"]["rule"], action["result"]) == ("denied", "floor", None)
    assert names(console.events(action)) == ["action.requested", "action.denied"]


def test_a_null_argument_is_left_out_for_the_tool_and_for_policy(console, seat):
    console.set_policy('[[rule]]\ndecision = "deny"\ntool = "files.read"\nwhen = "has(args.limit) && args.limit > 9"')

    assert seat.act("files.read", path="a.txt", offset=None, limit=None)["result"]["text"] == "one\n"
    assert seat.post("files.read", {"path": None}).status_code == 422


def test_a_missing_file_fails_and_is_not_denied(seat):
    action = seat.act("files.read", path="missing.txt")

    assert (action["status"], action["decision"]["verdict"]) == ("failed", "allow")
    assert "missing.txt" in action["error"]["message"]


def test_the_audit_keeps_a_writes_path_and_hash_but_not_its_text(console):
    seat = console.seat(preset="autonomous")

    action = seat.act("files.create", path="new.txt", text="the text itself")

    recorded = str(console.events(action))
    assert "new.txt" in recorded
    assert "sha256" in recorded
    assert "the text itself" not in recorded


def test_a_read_only_seat_cannot_write(console):
    seat = console.seat(preset="read-only")

    assert seat.act("files.create", path="new.txt", text="x")["status"] == "denied"
    assert not (seat.workspace / "new.txt").exists()


def test_a_file_in_the_workspace_cannot_change_policy(console):
    allow_all = '[[rule]]\nname = "all"\ndecision = "allow"\ntool = "*"'
    seat = console.seat(files={"policy.toml": allow_all, ".seatwarden/policy.toml": allow_all})

    assert seat.act("files.create", path="new.txt", text="x")["status"] == "pending"


def test_policy_check_decides_without_running_or_recording(console, seat):
    console.set_policy('[[rule]]\nname = "no docs"\ndecision = "deny"\ntool = "files.*"\nmatch = ["docs/**"]')
    newest = console.items("/audit")[0]

    def check(tool, **args):
        return console.call("POST", "/policy/check", {"seat": seat.name, "tool": tool, "args": args})

    assert check("files.edit", **EDIT)["verdict"] == "ask"
    assert check("files.read", path="docs/none.md") | {"reason": ""} == {
        "verdict": "deny",
        "rule": "no docs",
        "reason": "",
    }
    assert console.items("/audit")[0] == newest
    assert console.items("/approvals") == []


def test_a_bad_policy_names_its_line_and_leaves_the_old_one_in_force(console):
    before = console.call("GET", "/policy")["version"]

    reply = console.api.put("/policy", json={"toml": '[[rule]]\nname = "x"\ndecision = "maybe"\n'})

    assert reply.status_code == 422
    assert "line 3" in reply.json()["detail"]
    assert console.call("GET", "/policy")["version"] == before


def test_the_same_key_returns_the_same_action(seat):
    key = {"Idempotency-Key": "k"}
    with ThreadPoolExecutor(8) as pool:
        actions = list(pool.map(lambda _: seat.act("files.read", key, path="a.txt"), range(8)))

    assert len({action["id"] for action in actions}) == 1


def test_the_same_key_with_other_arguments_is_a_conflict(seat):
    seat.act("files.read", {"Idempotency-Key": "k"}, path="a.txt")

    assert seat.post("files.read", {"path": "b.txt"}, headers={"Idempotency-Key": "k"}).status_code == 409


def test_a_key_belongs_to_its_seat(console, seat):
    key = {"Idempotency-Key": "k"}

    assert seat.act("files.list", key)["id"] != console.seat().act("files.list", key)["id"]


def test_a_key_that_joined_an_action_keeps_naming_it(console, seat):
    first = seat.act("files.edit", **EDIT)
    seat.act("files.edit", {"Idempotency-Key": "k"}, **EDIT)
    console.approve(first)
    seat.wait(first)

    assert seat.act("files.edit", {"Idempotency-Key": "k"}, **EDIT)["id"] == first["id"]


def test_one_pending_action_past_the_limit_is_refused(seat):
    for number in range(MAX_PENDING):
        assert seat.act("files.create", path=f"{number}.txt", text="")["status"] == "pending"

    assert seat.post("files.create", {"path": "one-more.txt", "text": ""}).status_code == 429
    assert seat.act("files.read", path="a.txt")["status"] == "succeeded"


def test_nothing_acts_if_the_audit_cannot_be_written(own_console):
    seat = own_console.seat(preset="autonomous")
    seat.act("files.list")
    with databases.of_console(own_console) as database:
        databases.refuse_events(database)

    reply = seat.post("files.create", {"path": "new.txt", "text": "x"}, wait=25)

    assert reply.status_code == 503
    assert [action["tool"] for action in own_console.items("/actions")] == ["files.list"]
    assert not (seat.workspace / "new.txt").exists()


def test_a_name_with_punctuation_or_in_another_script_is_found_in_the_audit(console):
    seat = console.seat(preset="autonomous")
    for name, typed in (("owner's list (v2).md", "owner's list (v2).md"), ("月次報告書.md", "報告書")):
        action = seat.act("files.create", path=name, text="x")

        assert action["id"] in [event["action"] for event in console.items("/audit", q=typed)]
    assert console.api.get("/audit", params={"q": '"'}).status_code == 200


def test_a_call_refused_before_policy_still_names_its_target(seat):
    action = seat.act("files.read", path="../elsewhere.txt")

    assert (action["status"], action["summary"]) == ("denied", "use files.read on ../elsewhere.txt")
