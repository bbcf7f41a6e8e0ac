def test_approving_several_says_what_became_of_each(console, seat):
    stale = seat.act("files.edit", path="a.txt", old="one", new="two")
    good = seat.act("files.create", path="new.txt", text="")
    (seat.workspace / "a.txt").write_text("one, by hand\n")
    paused = console.seat()
    held = paused.act("files.create", path="held.txt", text="")
    console.call("POST", f"/seats/{paused.name}/pause")

    assert "This can no longer work. Its target has changed" in console.cli("approvals", "show", stale["id"]).stdout
    done = console.cli("approvals", "approve", held["id"], stale["id"], good["id"], check=False)

    assert "Approved, failed: edit a.txt\n  The target changed" in done.stdout
    assert "Approved, done: create new.txt" in done.stdout
    assert done.returncode and f"{paused.name} is paused" in done.stderr and "1 of 2" in done.stderr
    assert [card["id"] for card in console.items("/approvals")] == [held["id"]]


def test_an_edited_command_that_returns_as_a_card_says_so(console, seat):
    action = seat.act("shell.run", command="echo two >> a.txt")

    said = console.cli("approvals", "approve", action["id"], "--args", '{"command": "echo 3 >> a.txt"}').stdout

    assert "Approved, asks again" in said and f"approvals show {action['id']}" in said


def test_listing_cards_imports_nothing_that_only_showing_one_needs(console):
    imported = console.cli("approvals", "list", PYTHONPROFILEIMPORTTIME="1").stderr

    assert "console.cli.cards" in imported
    assert not [name for name in ("agents.policy", "agents.tools", "console.local.outcomes") if name in imported]
