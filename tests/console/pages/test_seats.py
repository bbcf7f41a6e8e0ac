import json
import os
import subprocess

from playwright.sync_api import expect

from tests.console.pages.browsing import confirm, press, visit
from tests.support.consoles import until


def tile(page, seat):
    return page.locator(f"#tile-{seat.name}")


def test_a_new_seat_shows_its_token_once_with_a_command_that_works(page, console, tmp_path):
    visit(page).get_by_role("link", name="Create a seat").click()
    page.get_by_label("Name").fill("from-the-form")
    page.get_by_role("textbox", name="Workspace").fill(str(tmp_path))
    page.get_by_label("autonomous").check()
    press(page, "Create seat")
    token, command = page.locator("#token").inner_text(), page.locator("#curl").inner_text()
    assert json.loads(page.locator("#mcp").inner_text())["mcpServers"]["seatwarden"]["url"] == f"{console.url}/mcp"
    subprocess.run(["bash", "-c", command], env={"PATH": os.environ["PATH"]}, check=True, capture_output=True)
    assert (tmp_path / "hello.txt").read_text() == "Hello\n"
    for path in ("new-seat", "seats/from-the-form", "seats/from-the-form/settings"):
        assert token not in visit(page, path).content()


def test_a_refused_seat_says_why_beside_the_field_and_keeps_what_was_typed(page, tmp_path):
    visit(page, "new-seat").get_by_label("Name").fill("two words")
    page.get_by_role("textbox", name="Workspace").fill(str(tmp_path))
    press(page, "Create seat")
    expect(page.get_by_role("alert")).to_contain_text("letters, digits")
    expect(page.get_by_label("Name")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("textbox", name="Workspace")).to_have_value(str(tmp_path))


def test_a_toolchain_that_the_workspace_needs_is_offered_but_not_chosen(page, console, tmp_path):
    python, workspace = tmp_path / "python", tmp_path / "project"
    for folder in (python / "bin", workspace / ".venv" / "bin"):
        folder.mkdir(parents=True)
    (python / "bin" / "python").touch(0o755)
    (workspace / ".venv" / "bin" / "python").symlink_to(python / "bin" / "python")
    (workspace / ".venv" / "pyvenv.cfg").write_text(f"home = {python / 'bin'}\n")
    visit(page, "new-seat").get_by_label("Name").fill("with-toolchain")
    page.get_by_role("textbox", name="Workspace").fill(str(workspace))
    expect(page.get_by_label(str(python))).not_to_be_checked()
    page.get_by_label(str(python)).check()
    press(page, "Create seat")
    expect(page.locator("#token")).to_be_visible()
    assert console.call("GET", "/seats/with-toolchain")["toolchains"] == [str(python / "bin")]


def test_a_tile_follows_its_seat(page, console, seat):
    expect(tile(visit(page), seat)).to_contain_text("Idle")
    seat.act("files.read", path="a.txt")
    expect(tile(page, seat)).to_contain_text("Working")
    seat.act("files.read", path=".env")
    seat.act("files.delete", path="a.txt")
    for text in ("1 waiting for you", "Delete a.txt", "1 allowed 1 asked 1 denied", "33 prompts per 100 actions"):
        expect(tile(page, seat)).to_contain_text(text)
    console.call("POST", f"/seats/{seat.name}/pause")
    expect(tile(page, seat)).to_contain_text("Paused, 1 pending")


def test_a_busy_agent_makes_an_open_page_read_once_a_second_at_most(page, seat):
    visit(page, f"seats/{seat.name}")
    for _ in range(150):
        seat.act("files.read", path="a.txt")
    expect(page.locator("aside")).to_contain_text("150 allowed")
    reads, seconds = page.evaluate(
        "[performance.getEntriesByName(location.href, 'resource').length, performance.now() / 1000]"
    )
    # Connecting, and the start of the run, are each read at once.
    assert reads <= seconds + 3


def test_the_timeline_is_grouped_by_run_and_unfolds_to_the_diff(page, seat):
    visit(page, f"seats/{seat.name}")
    seat.act("files.read", path="a.txt", headers={"Seatwarden-Run": "look"})
    seat.act_approved("files.edit", path="a.txt", old="one", new="two")
    expect(page.locator("#seat .panel h2")).to_have_text(["Standing run", "look"])
    expect(page.get_by_role("button", name="Undo", exact=True)).to_be_visible()
    page.keyboard.type("jjk\n")
    expect(page.locator(".added")).to_contain_text("two")
    seat.act("files.list")
    expect(page.locator(".entry summary")).to_have_count(3)
    expect(page.locator(".added")).to_be_visible()


def test_the_files_that_a_seat_changed_are_listed_alone_with_their_diffs(page, console, seat):
    edit = seat.act_approved("files.edit", path="a.txt", old="one", new="two")
    seat.act("files.list")
    visit(page, f"seats/{seat.name}").get_by_role("link", name="Files changed").click()
    expect(page.locator(".added")).to_contain_text("two")
    expect(page.locator(".file")).to_have_count(1)
    assert "│ -one\n│ +two\n" in console.cli("action", "preview", edit["id"]).stdout


def test_an_action_is_undone_or_the_page_says_why_not(page, seat):
    seat.act_approved("files.edit", path="a.txt", old="one", new="two")
    (seat.workspace / "a.txt").write_text("mine\n")
    press(visit(page, f"seats/{seat.name}"), "Undo")
    confirm(page)
    expect(page.locator("#toasts")).to_contain_text("a.txt")
    (seat.workspace / "a.txt").write_text("two\n")
    press(page, "Undo")
    confirm(page)
    expect(page.locator(".entry summary")).to_contain_text("undone")
    assert (seat.workspace / "a.txt").read_text() == "one\n"


def test_a_run_is_undone_and_ended_from_its_page(page, console, seat):
    run = seat.act_approved("files.edit", scope="run", path="a.txt", old="one", new="two")["run"]
    seat.act("files.create", path="b.txt", text="b")
    press(visit(page, f"runs/{run}"), "Undo run")
    confirm(page)
    expect(page.locator("#toasts")).to_have_text("Undid 2 actions.")
    assert (seat.workspace / "a.txt").read_text() == "one\n" and not (seat.workspace / "b.txt").exists()
    press(page, "End run")
    confirm(page)
    expect(page.get_by_role("button", name="Revoke")).to_be_hidden()
    assert console.call("GET", f"/runs/{run}")["ended"]


def test_a_revoked_grant_allows_nothing_more(page, seat):
    seat.act_approved("files.create", scope="run", path="1.txt", text="1")
    press(visit(page, f"seats/{seat.name}"), "Revoke")
    expect(page.locator("#toasts")).to_have_text("Revoked.")
    assert seat.act("files.create", path="2.txt", text="2")["status"] == "pending"


def test_a_commands_output_streams_also_to_a_page_opened_late_and_it_can_be_stopped(page, seat):
    visit(page, f"seats/{seat.name}")
    action = seat.post("shell.run", {"command": "printf '<b>%s\\033\\n' $((6 * 7)); sleep 600"}).json()
    expect(page.locator(".output")).to_have_text("<b>42⟨U+001B⟩")
    expect(visit(page, f"seats/{seat.name}").locator(".output")).to_have_text("<b>42⟨U+001B⟩")
    press(page, "Stop")
    assert seat.wait(action)["status"] == "cancelled"


def test_a_button_that_slides_under_the_pointer_takes_no_click_at_first(page, seat):
    seat.act_approved("files.create", scope="run", path="1.txt", text="1")
    visit(page, f"seats/{seat.name}").get_by_role("button", name="Undo", exact=True).hover()
    page.evaluate(
        """() => {
            const { x, y } = document.querySelector(".verb button").getBoundingClientRect();
            document.addEventListener("refreshed", () => {
                const ready = document.querySelectorAll(".verb [id^=undo]").length === 2;
                if (ready) window.hit ??= document.elementFromPoint(x + 5, y + 5).tagName;
            });
        }"""
    )
    seat.act("files.create", path="2.txt", text="2")
    assert until(lambda: page.evaluate("window.hit")) != "BUTTON"


def test_settings_are_saved(page, console, seat):
    visit(page, f"seats/{seat.name}/settings").get_by_label("read-only").check()
    page.get_by_label("A card expires after").select_option("1 hour")
    page.get_by_label("Private hosts").fill("localhost:3000\n\n")
    page.get_by_label("Variables").fill("MODE")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("NAME=value")
    page.get_by_label("Variables").fill("MODE=a=b")
    press(page, "Save")
    expect(page.locator("#toasts")).to_have_text("Saved.")
    saved = console.call("GET", f"/seats/{seat.name}")
    names = ("preset", "approval_seconds", "private_hosts", "variables", "workspace")
    assert [saved[name] for name in names] == [
        "read-only",
        3600,
        ["localhost:3000"],
        {"MODE": "a=b"},
        str(seat.workspace),
    ]


def test_a_seat_is_paused_given_a_new_token_and_retired(page, console, seat):
    press(visit(page, f"seats/{seat.name}/settings"), "Pause")
    expect(page.get_by_role("button", name="Resume seat")).to_be_visible()
    assert seat.act("files.list")["status"] == "denied"
    press(page, "Rotate token")
    confirm(page)
    renewed = console.client(page.locator("#token").inner_text())
    assert seat.post("files.list", {}).status_code == 401
    assert renewed.post("/actions", json={"tool": "files.list"}).is_success
    press(page, "Retire seat")
    confirm(page)
    expect(page.locator("aside")).to_contain_text("Retired")
    expect(page.locator(".entry summary")).to_have_count(2)
    assert renewed.post("/actions", json={"tool": "files.list"}).status_code == 401
