from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, visit
from tests.support.consoles import Console


def test_settings_follow_the_workers_and_queues_and_a_banner_says_when_none_runs(tmp_path, redis, browsers):
    with Console(tmp_path, SEATWARDEN_REDIS_URL=redis.url) as console:
        page = visit(browsers.signed_in(console), "settings")
        quick = page.locator("#workers").get_by_role("row", name="quick").last.get_by_role("cell")

        console.seat().post("files.list", {})
        expect(page.locator("#banners")).to_contain_text("No worker is running")
        expect(quick).to_have_text(["quick", "1", "0", "no workers"])

        worker = console.add_worker()
        expect(page.locator(f"#worker-{worker.name}")).to_contain_text(str(worker.process.pid))
        expect(quick).to_have_text(["quick", "0", "0", "1 worker"])
        expect(page.locator("#banners")).to_be_empty()
        assert_accessible(page)
        page.close()
