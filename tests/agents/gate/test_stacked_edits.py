import random

import pytest

from agents.tools.files import splices

LINES = "".join(f"line {letter}\n" for letter in "abcdef")


@pytest.fixture
def seat(console):
    return console.seat(files={"a.txt": LINES})


def edit(seat, old, new):
    return seat.act("files.edit", path="a.txt", old=old, new=new)


def ended(console, seat, action, **answer):
    console.approve(action, **answer)
    return seat.wait(action)["status"]


def text(seat):
    return (seat.workspace / "a.txt").read_text()


def test_approved_edits_that_do_not_overlap_all_apply_and_are_undone_together(console, seat):
    other = console.seat(workspace=seat.workspace)
    mine = [edit(seat, "line e\n", ""), edit(seat, "line a", "A\nA"), edit(seat, "line b", "B")]
    theirs = edit(other, "line f", "F")
    assert ended(console, other, theirs) == "succeeded"
    digests = [console.card(action)["digest"] for action in mine]

    for action, digest in zip(mine, digests, strict=True):
        console.approve(action, digest=digest)

    assert [seat.wait(action)["status"] for action in mine] == ["succeeded"] * 3
    assert text(seat) == "A\nA\nB\nline c\nline d\nF\n"
    console.call("POST", f"/runs/{mine[0]['run']}/undo")
    assert text(seat) == LINES.replace("line f", "F")


def test_a_grant_applies_all_the_edits_that_it_releases(console, seat):
    first, second, *others = (edit(seat, f"line {letter}", letter.upper()) for letter in "abcdef")
    assert ended(console, seat, first) == "succeeded"

    console.approve(second, scope="run", release={each["id"]: console.card(each)["digest"] for each in others})

    assert {seat.wait(action)["status"] for action in (second, *others)} == {"succeeded"}
    assert text(seat) == "A\nB\nC\nD\nE\nF\n"


def test_a_grant_releases_the_last_edits_while_the_first_are_being_applied(console):
    seat = console.seat(files={"a.txt": "".join(f"<{number}>\n" for number in range(90))})
    first, *others = (edit(seat, f"<{number}>", "done") for number in range(90))

    console.approve(first, scope="run", release={each["id"]: console.card(each)["digest"] for each in others})

    assert [card for card in console.items("/approvals") if card["seat"] == seat.name] == []
    assert {seat.wait(action)["status"] for action in (first, *others)} == {"succeeded"}
    assert text(seat) == "done\n" * 90


@pytest.mark.parametrize(
    ("old", "new"),
    [("line b", "the line b"), ("line a\nline b\n", "line b\nline a\n")],
    ids=["same line", "its line is moved"],
)
def test_an_edit_whose_lines_another_has_touched_does_nothing(console, seat, old, new):
    first, second = edit(seat, old, new), edit(seat, "e b", "e B")

    assert [ended(console, seat, action) for action in (first, second)] == ["succeeded", "failed"]
    assert text(seat) == LINES.replace(old, new)


@pytest.mark.parametrize("change", ["by hand before", "by hand after", "mode", "allowed edit"])
def test_any_change_but_an_approved_edit_voids_the_card(console, seat, change):
    file, waiting = seat.workspace / "a.txt", edit(seat, "line f", "F")
    if change == "by hand before":
        file.write_text(LINES.replace("line c", "C"))
    assert ended(console, seat, edit(seat, "line a", "A")) == "succeeded"
    if change == "by hand after":
        file.write_text(text(seat).replace("line c", "C"))
    elif change == "mode":
        file.chmod(0o755)
    elif change == "allowed edit":
        console.set_policy('[[rule]]\nname = "edits"\ndecision = "allow"\ntool = "files.edit"')
        assert edit(seat, "line c", "C")["status"] == "succeeded"

    assert ended(console, seat, waiting) == "failed"
    assert "line f" in text(seat)


def test_two_splices_that_do_not_overlap_give_the_same_text_in_either_order():
    chance, merged = random.Random(20), 0
    for _ in range(500):
        base = [b"%d\n" % number for number in range(6)]
        edits = []
        for name in (b"x", b"y"):
            start = chance.randint(0, 6)
            end = chance.randint(start, min(start + 2, 6))
            lines = [name + b"\n"] * chance.randint(start == end, 2)
            edits.append((splices.between(b"", b"".join(base), b"".join(base[:start] + lines + base[end:])), lines))
        results = []
        for (first, first_lines), (second, second_lines) in (edits, edits[::-1]):
            lines = base[: first.start] + first_lines + base[first.end :]
            if (start := second.start_after(first, second.start)) is not None:
                end = start + second.end - second.start
                assert lines[start:end] == base[second.start : second.end]
                results.append(lines[:start] + second_lines + lines[end:])
        assert not results or results[0] == results[1]
        merged += bool(results)
    assert 100 < merged < 500
