from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, visit
from tests.support.hooks import repository
from tests.support.model_calls import TOOLS, Agent, answering, ask, post, store_key
from tests.support.models import Say, call, in_order


def test_a_launched_runs_transcript_grows_with_its_model_calls(console, page, model, tmp_path):
    store_key(console, model.url)
    model.script = in_order(call("Bash", "Looking.", command="echo '<b>hi</b>'", timeout=5), Say("All done."))
    agent, url = Agent(console, repository(tmp_path / "project")), f"{model.url}/v1/messages"
    visit(page, f"runs/{agent.run}")
    page.get_by_role("link", name="Transcript").click()
    expect(page.locator("#standing")).to_have_text("It has made no model call yet.")

    agent.do(post(url, ask(tools=TOOLS, system="Be brief.")))
    agent.do(post(url, answering("<system-reminder>It is late.</system-reminder>", ("call_0_0", "<b>hi</b>"))))
    expect(page.locator("#standing")).to_have_text("It has finished its turn.")
    page.locator("#messages summary", has_text="echo '<b>hi</b>'").click()
    expect(page.get_by_text("<b>hi</b>", exact=True)).to_be_visible()
    expect(page.locator("#about")).to_contain_text("anthropic/claude-sonnet-4-5")
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    assert_accessible(page)
