from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit
from tests.support.runners import Runner


def test_a_runner_is_paired_given_a_seat_and_revoked(page, console, tmp_path):
    with Runner(tmp_path / "<b>far", "--allow-write") as runner:
        press(visit(page, "runners"), "Pair a runner")
        page.get_by_label("Name", exact=True).fill(runner.name)
        page.locator("#pair [name=address]").fill(runner.address)
        page.locator("#pair [name=code]").fill(f"{(int(runner.code) + 1) % 10**6:06}")
        press(page, "Pair")
        expect(page.get_by_text("The code is wrong")).to_be_visible()
        page.locator("#pair [name=code]").fill(runner.code)
        press(page, "Pair")
        panel = page.locator(f"#runner-{runner.name}")
        expect(panel).to_contain_text(str(runner.root))
        assert_accessible(page)

        visit(page, "new-seat").locator("[name=name]").fill("afar")
        page.locator("[name=runner]").select_option(runner.name)
        press(page, "Create seat")
        expect(page.locator("[name=runner]")).to_have_count(0)
        assert console.call("GET", "/seats/afar")["runner"] == runner.name

        tile = visit(page).locator("#tile-afar")
        runner.kill()
        console.call("POST", f"/runners/{runner.name}/check")
        expect(tile).to_contain_text("Runner offline")
        visit(page, "new-run?seat=afar").get_by_label("Task").fill("Go.")
        press(page, "Start run")
        expect(page.get_by_role("alert")).to_contain_text("which is offline. Start it")
        runner.start("--allow-write")

        visit(page, "runners")
        expect(panel.get_by_role("link", name="afar")).to_be_visible()
        press(panel, "Revoke")
        confirm(page)
        expect(panel).to_contain_text("and acknowledged")
        expect(visit(page, "seats/afar").locator("aside .notice")).to_contain_text("is revoked")
        assert console.api.post("/runs", json={"seat": "afar", "task": "Go."}).json()["code"] == "runner_revoked"
        console.call("POST", "/seats/afar/retire")
        visit(page, "runners")
        press(panel, "Remove")
        confirm(page)
        expect(panel).to_have_count(0)
