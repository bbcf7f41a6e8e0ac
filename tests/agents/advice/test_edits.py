import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.advice import patches
from tests.support.consoles import checked
from tests.support.hooks import seated

PATCH = """*** Begin Patch
*** Add File: new/b.txt
+fresh
*** Update File: a.txt
@@
-one
+two
*** Update File: old.txt
*** Move to: moved.txt
@@ head
-tail
+end
*** Delete File: gone.txt
*** End Patch
"""


def files_on(card):
    return {file["path"]: (file["kind"], file["diff"].partition("\n")[2]) for file in card["preview"]["files"]}


def test_an_overwrite_shows_what_it_replaces(seat):
    hook = seated(seat, "gemini")
    hook.call("write_file", file_path="a.txt", content="two\n")
    assert files_on(hook.card()) == {"a.txt": ("changed", "-one\n+two\n")}
    assert hook.card()["preview"]["summary"] == "edit a.txt"


def test_an_edit_finds_its_text_across_windows_line_ends(console):
    hook = seated(console.seat(files={"a.txt": "a\r\nb\r\n"}))
    hook.call("Edit", file_path="a.txt", old_string="a\nb", new_string="a\nc")
    assert files_on(hook.card()) == {"a.txt": ("changed", " a\n-b\n+c\n")}
    assert hook.card()["preview"]["files"][0]["note"] == "CRLF line ends"


def test_an_edit_that_cannot_be_foreseen_shows_the_request(seat):
    hook = seated(seat)
    hook.call("Edit", file_path="a.txt", old_string="absent", new_string="x")
    assert {"label": "old", "text": "absent"} in hook.card()["preview"]["passages"]


def test_a_patch_is_one_card_and_one_undo(console):
    before = {"a.txt": "one\n", "old.txt": "head\ntail\n", "gone.txt": "bye\n"}
    seat = console.seat(files=before)
    hook = seated(seat, "codex")
    answer = hook.start(hook.event("apply_patch", {"command": PATCH}))
    assert files_on(hook.card()) == {
        "new/b.txt": ("created", "+fresh\n"),
        "a.txt": ("changed", "-one\n+two\n"),
        "old.txt": ("deleted", "-head\n-tail\n"),
        "moved.txt": ("created", "+head\n+end\n"),
        "gone.txt": ("deleted", "-bye\n"),
    }
    console.approve(hook.card())
    allowed = answer()
    assert allowed.printed == {}
    (seat.workspace / "new").mkdir()
    (seat.workspace / "new/b.txt").write_text("fresh\n")
    (seat.workspace / "a.txt").write_text("two\n")
    (seat.workspace / "old.txt").rename(seat.workspace / "moved.txt")
    (seat.workspace / "gone.txt").unlink()
    hook.report(allowed)
    console.call("POST", f"/actions/{hook.last_action()['id']}/undo")
    assert {path.name: path.read_text() for path in seat.workspace.rglob("*.txt")} == before


def test_a_patch_sent_through_the_shell_is_judged_once(console, seat):
    hook, patch = seated(seat, "codex"), "*** Begin Patch\n*** Add File: b.txt\n+x\n*** End Patch"
    outer = hook.approved("Bash", command=f"apply_patch <<'EOF'\n{patch}\nEOF")
    inner = hook.event("apply_patch", {"command": patch}) | {"parent_tool_use_id": outer.event["tool_use_id"]}
    assert hook.start(inner | {"tool_input": {"command": patch.replace("+x", "+y")}}, wait=0)().denial
    hook.report(hook.start(inner, wait=0)())
    assert [action["status"] for action in console.items("/actions", seat=seat.name)] == ["pending", "succeeded"]
    assert hook.run(f"apply_patch <<'EOF'\n{patch}\nEOF\ncat .env\nEOF").denial.startswith(".env may hold")


def test_undo_is_refused_once_the_file_has_changed_again(console, seat):
    hook = seated(seat, "gemini")
    answer = hook.approved("write_file", file_path="a.txt", content="two\n")
    (seat.workspace / "a.txt").write_text("two\n")
    hook.report(answer)
    (seat.workspace / "a.txt").write_text("three\n")
    assert console.api.post(f"/actions/{hook.last_action()['id']}/undo").status_code == 409
    assert (seat.workspace / "a.txt").read_text() == "three\n"


@pytest.mark.parametrize("line", ["*** Add File: .env", "  *** Delete File: .env", "*** Move to: .ssh/config"])
def test_a_patch_that_touches_a_credential_file_is_denied_whole(seat, line):
    patch = f"*** Begin Patch\n*** Update File: a.txt\n{line}\n+x\n*** End Patch"
    assert "credentials" in seated(seat, "codex").call("apply_patch", command=patch).denial


def test_a_stored_value_of_two_lines_is_masked_in_the_diff(own_console):
    own_console.call("PUT", "/secrets/PAIR", {"value": "first-half\nsecond-half"})
    hook = seated(own_console.seat(files={"a.txt": "first-half\nsecond-half\n"}))
    hook.call("Write", file_path="a.txt", content="")
    assert "half" not in str(hook.card())


def test_the_console_snapshots_nothing_on_a_seats_word_alone(console, tmp_path):
    seat = console.seat(preset="autonomous")
    (tmp_path / "victim").write_text("mine")
    (seat.workspace / "link").symlink_to(tmp_path)
    for root, real in ((tmp_path, tmp_path / "victim"), (seat.workspace, seat.workspace / "link/victim")):
        call = {"host": "gemini", "call_id": "1", "tool": "write_file", "cwd": str(root)}
        claimed = {"repository": str(seat.workspace), "root": str(root), "input": {"file_path": "x", "content": ""}}
        seen = {f"content:{root}/x": {"real": str(real), "kind": "file", "data": ""}}
        reply = checked(seat.api.post("/hooks", json=call | claimed | {"stage": "before", "seen": seen}))
        assert reply["step"] == "allow"
        (tmp_path / "victim").write_text(str(root))
        checked(seat.api.post("/hooks", json=call | {"stage": "after"}))
        assert console.api.post(f"/actions/{reply['action']}/undo").status_code == 409
        assert not (console.home / "actions" / reply["action"]).exists()


LINES = st.lists(st.text("abc", min_size=1, max_size=3), max_size=5)


@given(LINES, LINES, LINES)
def test_a_hunk_replaces_just_its_lines(head, new, tail):
    hunk = "".join(["@@\n-OLD\n", *(f"+{line}\n" for line in new)])
    (section,) = patches.parse(f"*** Begin Patch\n*** Update File: a\n{hunk}*** End Patch")
    content = "".join(f"{line}\n" for line in [*head, "OLD", *tail])
    assert patches.applied(section, content).splitlines() == [*head, *new, *tail]


def test_approved_edits_to_other_lines_of_a_file_all_go_through(console):
    seat = console.seat(files={"a.txt": "one\ntwo\nthree\nfour\n"})
    hook, file = seated(seat), seat.workspace / "a.txt"
    edits = [("one", "1\n1"), ("two", "2"), ("three", "3"), ("hree\n", "hree\n3.5\n"), ("four", "4")]

    def edit(old, new):
        return hook.call("Edit", file_path="a.txt", old_string=old, new_string=new)

    for each in edits:
        edit(*each)
    for card in console.items("/approvals"):
        console.approve(card)
    for old, new in edits[:3]:
        answer = edit(old, new)
        assert answer.allowed
        file.write_text(file.read_text().replace(old, new))
        if old == "one":
            hook.report(answer)

    assert "still pending" in edit(*edits[3]).denial
    file.write_text(f"by hand\n{file.read_text()}")
    assert "still pending" in edit(*edits[4]).denial
