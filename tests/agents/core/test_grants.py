from datetime import UTC, datetime, timedelta

from tests.support import databases


def create(seat, path, run=""):
    return seat.act("files.create", {"Seatwarden-Run": run}, path=path, text="x")


def test_approving_once_grants_nothing(console, seat):
    console.approve(create(seat, "1.txt"))

    assert create(seat, "2.txt")["status"] == "pending"


def test_a_grant_covers_its_own_seat_and_run_only(console, seat):
    console.approve(create(seat, "1.txt", run="job"), scope="run")

    assert create(seat, "2.txt", run="job")["status"] == "succeeded"
    assert create(seat, "3.txt", run="other job")["status"] == "pending"
    assert create(console.seat(), "4.txt", run="job")["status"] == "pending"


def test_a_grant_answers_only_the_ask_that_it_was_made_from(console, seat):
    console.set_policy('[[rule]]\nname = "docs"\ndecision = "ask"\ntool = "files.*"\nmatch = ["docs/**"]')
    console.approve(create(seat, "1.txt"), scope="run")

    assert create(seat, "docs/2.txt")["status"] == "pending"
    assert create(seat, ".envrc")["status"] in ("pending", "denied")


def test_what_always_asks_gets_no_grant_and_no_rule(console, seat):
    action = create(seat, ".claude/settings.json")

    assert console.card(action)["grants"] == []
    assert console.answer(action, scope="run").status_code == 409
    assert console.answer(action, scope="rule").status_code == 409
    assert console.answer(action).status_code == 200


def named(releases):
    return {other["id"]: other["digest"] for other in releases}


def waiting(console):
    return [card["id"] for card in console.items("/approvals")]


def test_a_grant_lists_what_it_covers_and_releases_only_what_the_answer_names(console, seat):
    first, covered, other_run = create(seat, "1.txt"), create(seat, "2.txt"), create(seat, "3.txt", run="other")
    always_asked = create(seat, ".claude/settings.json")
    releases = console.card(first)["releases"]
    assert [(other["id"], other["summary"]) for other in releases] == [(covered["id"], "create 2.txt")]
    assert [card["release_count"] for card in console.items("/approvals")] == [1, 1, 0, 0]
    late = seat.act("files.delete", path="a.txt")
    uncovered = named([console.card(other_run), console.card(always_asked)])

    console.approve(first, scope="run", release=named(releases) | uncovered | {late["id"]: "another digest"})

    assert seat.wait(covered)["status"] == "succeeded"
    assert waiting(console) == [other_run["id"], always_asked["id"], late["id"]]


def test_a_rule_lists_what_it_covers_and_releases_nothing_unasked(console, seat):
    first, twin, other = create(seat, "1.txt"), create(seat, "1.txt", run="other"), create(seat, "2.txt")
    assert list(named(console.call("GET", f"/approvals/{first['id']}/rule")["releases"])) == [twin["id"]]

    console.approve(first, scope="rule")

    assert waiting(console) == [twin["id"], other["id"]]


def test_the_command_lists_what_a_grant_covers_and_with_no_terminal_leaves_it_waiting(console, seat):
    first, second, delete = create(seat, "1.txt"), create(seat, "2.txt"), seat.act("files.delete", path="a.txt")

    said = console.cli("approvals", "approve", first["id"], second["id"], "--scope", "run").stdout

    assert f"1 other waiting card:\n  {delete['id']}  delete a.txt" in said
    assert waiting(console) == [delete["id"]]


def test_a_revoked_grant_asks_again(console, seat):
    console.approve(create(seat, "1.txt"), scope="run")
    (grant,) = console.items("/grants", seat=seat.name)

    console.call("DELETE", f"/grants/{grant['id']}")

    assert create(seat, "2.txt")["status"] == "pending"


def test_a_grant_ends_after_its_hours(console, seat):
    console.approve(create(seat, "1.txt"), scope="run")
    with databases.of_console(console) as database:
        latest = datetime.now(UTC) + timedelta(hours=8)
        database.execute(f"UPDATE agents_grant SET expires = '2000-01-01' WHERE expires <= '{latest}'")

    assert create(seat, "2.txt")["status"] == "pending"


def test_ending_a_run_ends_its_grants_and_cancels_what_it_has_pending(console, seat):
    granted = create(seat, "1.txt", run="job")
    console.approve(granted, scope="run")
    seat.wait(granted)
    waiting = create(seat, ".claude/settings.json", run="job")

    console.call("POST", f"/runs/{granted['run']}/end")

    assert seat.wait(waiting)["status"] == "cancelled"
    later = create(seat, "2.txt", run="job")
    assert later["status"] == "pending"
    assert later["run"] != granted["run"]


def test_a_saved_rule_matches_its_own_action_literally(console, seat):
    action = create(seat, "a[1]*.txt")
    drafted = console.call("GET", f"/approvals/{action['id']}/rule")["toml"]

    console.approve(action, scope="rule")
    seat.wait(action)
    (seat.workspace / "a[1]*.txt").unlink()

    assert drafted.strip() in console.call("GET", "/policy")["toml"]
    assert create(seat, "a[1]*.txt", run="another")["status"] == "succeeded"
    assert create(seat, "a1x.txt")["status"] == "pending"


def test_a_rule_is_not_saved_where_an_ask_rule_would_still_win(console, seat):
    saved = console.set_policy('[[rule]]\nname = "look first"\ndecision = "ask"\ntool = "files.create"')
    action = create(seat, "1.txt")

    reply = console.answer(action, scope="rule")

    assert reply.status_code == 409
    assert "look first" in reply.json()["detail"]
    assert console.call("GET", "/policy")["version"] == saved["version"]


def test_a_grant_does_not_answer_an_ask_rule_that_came_after_its_card(console, seat):
    action = create(seat, "1.txt")
    console.set_policy('[[rule]]\nname = "careful"\ndecision = "ask"\ntool = "files.create"\n')

    console.approve(action, scope="run")

    assert create(seat, "2.txt")["status"] == "pending"
