"""What holds for a file by one tool holds by the tools that could stand in for it."""

import pytest

ASK = '[[rule]]\ndecision = "ask"\ntool = "files.read"\n'
RULES = f'{ASK}match = ["plans/**"]\n{ASK}when = "args.path.endsWith(\'.md\')"\n'
FILES = {"plans/a.txt": "merger\n", "c.md": "merger\n", "b.txt": "no merger\n"}


def check_search_under_ask_rules(console, seat):
    console.set_policy(RULES)
    found = seat.act("files.search", pattern="merger")["result"]
    assert ([item["path"] for item in found["items"]], found["left_out"]) == (["b.txt"], 2)
    for path, inside in (("plans", "plans/a.txt"), ("c.md", "c.md")):
        action = seat.act("files.search", pattern="merger", path=path)
        assert action["status"] == "pending"
        console.approve(action)
        assert [item["path"] for item in seat.wait(action)["result"]["items"]] == [inside]


def test_a_search_shows_nothing_of_a_file_whose_reading_asks_until_it_is_approved(console):
    check_search_under_ask_rules(console, console.seat(files=FILES))


@pytest.mark.parametrize("path", ["app.py", "app.py.new"])
def test_a_file_is_not_made_again_with_a_mask_for_its_value_without_asking(console, path):
    seat = console.seat(files={"app.py": f'password = "{"r7Tq" * 4}"\n'}, preset="autonomous")
    text = seat.act("files.read", path="app.py")["result"]["text"]
    assert seat.act("files.delete", path="app.py")["status"] == "succeeded"
    action = seat.act("files.create", path=path, text=f"{text}port = 1\n")
    assert action["status"] == "pending"
    console.approve(action)
    assert seat.wait(action)["status"] == "succeeded"
