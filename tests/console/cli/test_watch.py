import subprocess
import time

import pytest

from tests.support.consoles import COMMAND
from tests.support.terminals import terminal

PROMPT = "? more "
EMPTY = "is waiting. q quits."


@pytest.fixture
def screen(console):
    with terminal(console, "approvals", "watch", VISUAL="sed -i s/first/edited/") as watching:
        watching.expect(EMPTY)
        yield watching


def ask(seat, name, text="x"):
    return seat.act("files.create", path=name, text=text)


def press(screen, card, key):
    screen.expect(card)
    screen.expect(PROMPT)
    screen.type(key)


def status(seat, action):
    return seat.api.get(f"/actions/{action['id']}").json()["status"]


def test_single_keys_approve_and_deny_cards_as_they_come(screen, seat):
    first, second = ask(seat, "first.txt"), ask(seat, "second.txt")
    press(screen, "first.txt", "a")
    press(screen, "second.txt", "n")
    screen.expect("Note for the agent: ")
    screen.type("not there\n")
    screen.expect(EMPTY)
    screen.type("q")
    assert (seat.wait(first)["status"], seat.wait(second)["approval"]["note"]) == ("succeeded", "not there")
    assert screen.process.wait() == 0


def test_a_card_that_arrives_does_not_displace_the_one_shown(screen, seat):
    first = ask(seat, "first.txt")
    screen.expect(PROMPT)
    second = ask(seat, "second.txt")
    assert "second.txt" not in screen.expect("1 of 2")
    screen.type("j")
    press(screen, "second.txt", "d")
    assert (seat.wait(second)["status"], status(seat, first)) == ("denied", "pending")


def test_a_key_for_a_card_that_was_answered_elsewhere_does_not_reach_the_next(console, screen, seat):
    # More than a terminal holds unread, so the key is pressed while this card is being printed, however late.
    first, second = ask(seat, "first.txt"), ask(seat, "second.txt", "x" * 190_000)
    screen.expect("1 of 2")
    console.answer(first, "deny")
    screen.expect("answered elsewhere")
    screen.type("a")
    press(screen, "second.txt", "d")
    assert seat.wait(second)["status"] == "denied"


def test_pasted_text_answers_nothing(screen, seat):
    action = ask(seat, "first.txt")
    press(screen, "first.txt", "and a banana")
    # A prompt may be left over from before the paste. These two are new, so the next key does not join it.
    for count in (2, 3):
        ask(seat, f"{count}.txt")
        screen.expect(f"1 of {count}")
    screen.type("d")
    assert seat.wait(action)["status"] == "denied"


def type_by_hand(screen, text):
    for letter in text:
        screen.type(letter)
        # The pace of a hand, which is what is being tried.
        time.sleep(0.03)


@pytest.mark.parametrize("text", ["wrong path\n", "add a date", "a" * 10])
def test_typed_text_and_a_held_key_answer_nothing(screen, seat, text):
    action = ask(seat, "first.txt")
    screen.expect(PROMPT)
    type_by_hand(screen, text)
    press(screen, "looked like typing", "d")
    assert seat.wait(action)["status"] == "denied"


def test_a_note_for_a_card_that_has_gone_answers_no_other(console, screen, seat):
    first = ask(seat, "first.txt")
    screen.expect(PROMPT)
    console.answer(first, "deny")
    screen.expect(EMPTY)
    screen.type("n")
    screen.expect("No card took that note")
    second = ask(seat, "second.txt")
    type_by_hand(screen, "a\n")
    press(screen, "second.txt", "d")
    assert seat.wait(second)["status"] == "denied"


def test_a_grant_releases_only_the_cards_that_were_listed_before_the_yes(screen, seat):
    ask(seat, "first.txt")
    delete = seat.act("files.delete", path="a.txt")
    press(screen, "1 of 2", "r")
    assert f"1 other waiting card:\r\n  {delete['id']}  delete a.txt" in screen.expect("[y/N]: ")
    late = ask(seat, "late.txt")
    screen.type("y\n")
    screen.expect("late.txt")
    assert (seat.wait(delete)["status"], status(seat, late)) == ("succeeded", "pending")


@pytest.mark.parametrize(("key", "shown"), [("r", "Allow workspace"), ("s", 'decision = "allow"')])
def test_a_wider_approval_is_shown_and_needs_a_yes(screen, seat, key, shown):
    action = ask(seat, "first.txt")
    press(screen, "first.txt", key)
    assert shown in screen.expect("[y/N]: ")
    screen.type("\n")
    press(screen, "left as it was", key)
    screen.expect("[y/N]: ")
    screen.type("y\n")
    assert seat.wait(action)["status"] == "succeeded"
    (seat.workspace / "first.txt").unlink()
    assert ask(seat, "first.txt")["status"] == "succeeded"


def test_a_card_can_be_edited_first(screen, seat):
    action = ask(seat, "first.txt")
    press(screen, "first.txt", "e")
    assert seat.wait(action)["approval"]["args"]["path"] == "edited.txt"


def test_a_secret_is_typed_unseen(screen, seat):
    action = seat.act("secrets.request", name="WATCHED", hosts=["a.example"])
    press(screen, "Sent to: a.example", "a")
    screen.expect("Value of WATCHED: ")
    screen.type("w81xq-Lm20z-typed\n")
    screen.expect(EMPTY)
    assert (seat.wait(action)["status"], "w81xq" in screen.raw) == ("succeeded", False)


def test_an_agents_escape_codes_show_as_marks(screen, seat):
    ask(seat, "first.txt", "\x1b]0;title\x07")
    assert "⟨U+001B⟩]0;title⟨U+0007⟩" in screen.expect(PROMPT)


def test_it_outlasts_a_restart(own_console):
    seat = own_console.seat()
    with terminal(own_console, "approvals", "watch") as screen:
        screen.expect(EMPTY)
        own_console.stop()
        screen.expect("out of reach")
        own_console.start()
        action = ask(seat, "first.txt")
        press(screen, "first.txt", "a")
        assert seat.wait(action)["status"] == "succeeded"


def test_with_no_terminal_it_prints_and_takes_no_keys(console, seat):
    action = ask(seat, "first.txt")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "approvals", "watch"], env=console.environment, **pipes) as watching:
        try:
            watching.stdin.write("a\n")
            watching.stdin.flush()
            assert "first.txt" in watching.stdout.readline()
            assert console.answer(action, "deny").is_success
            assert action["id"] in next(line for line in watching.stdout if "No longer waiting" in line)
        finally:
            watching.kill()
