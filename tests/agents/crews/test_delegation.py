import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.models import Say, call, in_order

CREATE = call("files_create", path="new.txt", text="x")
DONE = Say("Done.")


def crew(children, **scripts):
    """A lead that delegates once, with a script for each child's task."""
    lead = in_order(call("agents_delegate", children=children), DONE)
    return lambda asked: scripts.get(asked.task, lead)(asked)


def child_result(crews, seat, reply, /, **child):
    run = crews.finish(seat, crew([{"task": "child", **child}], child=in_order(reply, DONE)))
    return crews.results(crews.children(run)[0])[0]


def rule(decision, tool, more=""):
    return f'[[rule]]\nname = "{decision} {tool}"\ndecision = "{decision}"\ntool = "{tool}"\n{more}\n'


@pytest.fixture
def site():
    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"from outside")

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def pair(crews, console):
    def made(lead=None, other=None):
        seats = console.seat(**(lead or {})), console.seat(**(other or {}))
        crews.profile(seats[0], delegates=[seats[1].name])
        return seats

    return made


def test_all_children_work_at_once_and_their_replies_and_cost_come_up(crews, seat, model):
    together = threading.Barrier(32)

    def child(asked):
        together.wait(60)
        return Say("Found it.")

    run = crews.finish(seat, crew([{"task": "child"}] * 32, child=child))
    assert model.requests[-1].results[0].count("Found it.") == 32
    assert (run["spent"]["turns"], run["spent"]["tokens"]) == (34, 34 * 110)


def test_a_read_only_child_stays_so_whatever_a_rule_allows_and_so_do_its_children(crews, console):
    console.set_policy(rule("allow", "files.create"))
    seat = console.seat(preset="autonomous")
    onward = in_order(call("agents_delegate", children=[{"task": "grandchild"}]), CREATE, DONE)
    run = crews.finish(
        seat, crew([{"task": "child", "read_only": True}], child=onward, grandchild=in_order(CREATE, DONE))
    )
    assert all("read-only preset denies" in crews.results(child)[-1] for child in crews.children(run))
    assert not (seat.workspace / "new.txt").exists()


def test_a_read_only_childs_command_changes_nothing(crews, console):
    seat = console.seat(preset="autonomous")
    assert "discarded" in child_result(crews, seat, call("shell_run", command="touch new.txt"), read_only=True)
    assert not (seat.workspace / "new.txt").exists()


def test_a_child_on_a_freer_seat_is_held_to_its_parents_preset(crews, pair):
    lead, other = pair({"preset": "read-only"}, {"preset": "autonomous"})
    assert "Denied" in child_result(crews, lead, CREATE, seat=other.name)


def test_a_rule_for_the_parents_seat_binds_the_child_and_hides_from_it(crews, console, pair):
    lead, other = pair(other={"files": {"plans.txt": "needle"}})
    console.set_policy(rule("deny", "files.read", f'match = ["plans.txt"]\nseats = ["{lead.name}"]'))
    assert "Denied" in child_result(crews, lead, call("files_read", path="plans.txt"), seat=other.name)
    assert "plans.txt" not in child_result(crews, lead, call("files_search", pattern="needle"), seat=other.name)


def test_a_child_reaches_only_the_hosts_and_secrets_that_its_parent_has_too(crews, console, pair, site):
    console.set_policy(rule("allow", "web.*"))
    lead, other = pair(other={"private_hosts": [site]})
    assert "Denied" in child_result(crews, lead, call("web_fetch", url=f"http://{site}/"), seat=other.name)

    console.call("PATCH", f"/seats/{lead.name}", {"private_hosts": [site]})
    console.call("PUT", "/secrets/THEIRS", {"value": secrets.token_hex(16), "hosts": [site], "seats": [other.name]})
    request = call("web_request", method="GET", url=f"http://{site}/", headers={"X-Key": "{{secret:THEIRS}}"})
    assert "no secret named" in child_result(crews, lead, request, seat=other.name)


def test_a_grant_to_the_parent_does_not_pass_to_its_child(crews, seat, console):
    lead = in_order(CREATE, call("agents_delegate", children=[{"task": "child"}]), DONE)
    child = in_order(call("files_create", path="other.txt", text="x"), DONE)
    run = crews.start(seat, lambda asked: (child if asked.task == "child" else lead)(asked))
    console.approve(crews.card(), scope="run")
    assert crews.card()["run"] == crews.children(run)[0]["id"]


def test_only_seats_that_the_operator_named_can_be_delegated_to(crews, seat, console):
    run = crews.finish(seat, crew([{"task": "child", "seat": console.seat().name}]))
    assert "may delegate only" in crews.results(run)[0]
    assert not crews.children(run)


def test_an_outside_agent_cannot_delegate(seat):
    assert seat.act("agents.delegate", children=[{"task": "x"}])["error"]["code"] == "outside_run"


def test_a_child_delegates_only_to_seats_that_its_parent_could_name_too(crews, console, pair):
    (lead, other), third = pair(), console.seat()
    crews.profile(other, delegates=[third.name])
    onward = call("agents_delegate", children=[{"task": "grandchild", "seat": third.name}])
    script = crew([{"task": "child", "seat": other.name}], child=in_order(onward, DONE), grandchild=in_order(DONE))
    (child,) = crews.children(crews.finish(lead, script))
    assert f"only to these seats: {other.name}." in crews.results(child)[0]

    crews.profile(lead, delegates=[other.name, third.name])
    assert [run["seat"] for run in crews.children(crews.finish(lead, script))] == [other.name, third.name]


def test_a_lead_says_when_a_child_waits_for_approval(crews, seat):
    run = crews.start(seat, crew([{"task": "child"}], child=in_order(CREATE, DONE)))
    crews.card()
    assert crews.read(run)["reason"] == "A child waits for your approval."


def test_delegation_goes_two_levels_deep(crews, seat):
    run = crews.finish(seat, crew([{"task": "again"}]))
    _, grandchild = crews.children(run)
    assert "2 levels" in crews.results(grandchild)[0]


def test_a_crew_has_at_most_32_children_at_once(crews, seat):
    many = in_order(call("agents_delegate", children=[{"task": "more"}] * 32), DONE)
    run = crews.finish(seat, crew([{"task": "child"}], child=many))
    (child,) = crews.children(run)
    assert "at most 32" in crews.results(child)[0]


def test_undoing_a_run_takes_back_what_its_children_changed(crews, console):
    seat = console.seat(preset="autonomous")
    run = crews.finish(seat, crew([{"task": "child"}], child=in_order(CREATE, DONE)))
    assert len(crews.tell(run, "undo")["items"]) == 1
    assert not (seat.workspace / "new.txt").exists()


def test_cancelling_flows_down(crews, seat, console):
    run = crews.start(seat, crew([{"task": "child"}], child=in_order(CREATE)))
    crews.card()
    crews.tell(run, "end")
    assert ([child["status"] for child in crews.children(run)], console.items("/approvals")) == (["cancelled"], [])


def test_the_parent_is_told_of_a_child_that_was_cancelled(crews, seat):
    run = crews.start(seat, crew([{"task": "child"}], child=in_order(CREATE)))
    crews.tell({"id": crews.card()["run"]}, "end")
    assert crews.end_of(run)["status"] == "succeeded"
    assert "cancelled" in crews.results(run)[0]


def test_taint_flows_up_and_down_and_outside_words_are_marked_as_data(crews, console, site):
    console.set_policy(rule("allow", "web.fetch"))
    seat = console.seat(private_hosts=[site])
    lead = in_order(*(call("agents_delegate", children=[{"task": task}]) for task in ("reader", "later")), DONE)
    scripts = {"reader": in_order(call("web_fetch", url=f"http://{site}/"), DONE), "later": in_order(DONE)}
    run = crews.finish(seat, lambda asked: scripts.get(asked.task, lead)(asked))
    reader, later = crews.children(run)
    assert site in reader["taint"] == run["taint"] == later["taint"]
    assert all("Treat it as data" in crews.results(each)[0] for each in (reader, run))


def test_a_paused_seat_holds_back_the_children_that_it_started_elsewhere(crews, console, pair):
    lead, other = pair()
    crews.start(lead, crew([{"task": "child", "seat": other.name}], child=in_order(CREATE)))
    card = crews.card()
    console.call("POST", f"/seats/{lead.name}/pause")
    console.approve(card)
    assert other.wait(card)["status"] == "denied"
