"""A gated browser action with its evidence, beside the same action and a screenshot in bare Playwright."""

from playwright.sync_api import sync_playwright

from agents.tools.browser import availability
from agents.tools.computer.access import HEIGHT, JPEG_QUALITY, WIDTH
from bench.figures import Figure, side_by_side, timed
from bench.load import acting
from tests.computers import html, ref
from tests.consoles import Console
from tests.sites import site

ALLOW = '[[rule]]\nname = "browse"\ndecision = "allow"\ntool = "browser.*"\neven_if_tainted = true'
ROWS = "".join(f"<tr><td><a href=/{number}>Item {number}</a><td>{number} left" for number in range(30))
PAGE = f"<button onclick='count.value++'>Add</button><output id=count>0</output><input aria-label=Note><table>{ROWS}"
FRAMES = 50


def measure(folder):
    with Console(folder) as console, site({"/": html(PAGE)}) as server, sync_playwright() as playwright:
        console.set_policy(ALLOW)
        seat = console.seat(private_hosts=[server.host])
        opened = []
        yield Figure("first browser.open", timed(lambda: opened.append(seat.act("browser.open", url=server.url))), "ms")

        chromium = playwright.chromium.launch(executable_path=availability.program())
        page = chromium.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(server.url)
        for tool, element, args, bare_action in (
            ("browser.click", "button", {}, lambda: page.click("button")),
            ("browser.type", "textbox", {"text": "a note"}, lambda: page.fill("input", "a note")),
        ):
            gated_action = acting(seat, tool, {"ref": ref(opened[0], element), **args})
            bare, gated = side_by_side(with_screenshot(page, bare_action), gated_action, rounds=30)
            yield Figure(f"bare Playwright, as {tool} and a screenshot, p50", bare, "ms")
            yield Figure(f"{tool} with outline and evidence, p50", gated, "ms")
            yield Figure(f"{tool} / bare Playwright", gated / bare, "x", at_most=1.5)

        route = f"/runs/{opened[0]['run']}/screen/frame"
        took = timed(lambda: [console.api.get(route).raise_for_status() for _ in range(FRAMES)])
        yield Figure("live view, one frame after another", 1000 * FRAMES / took, "frames/s", at_least=5)


def with_screenshot(page, action):
    return lambda: (action(), page.screenshot(type="jpeg", quality=JPEG_QUALITY))
