"""Benchmarks a gated browser action with its screenshot against the same steps in bare Playwright."""

from itertools import cycle

from playwright.sync_api import sync_playwright

from agents.tools.browser import availability
from agents.tools.computer_access import HEIGHT, JPEG_QUALITY, WIDTH
from bench.figures import Figure, side_by_side, timed
from bench.load import acting
from tests.support.computers import html, ref
from tests.support.consoles import Console
from tests.support.sites import site

ALLOW = '[[rule]]\nname = "browse"\ndecision = "allow"\ntool = "browser.*"\neven_if_tainted = true'
ROWS = "".join(f"<tr><td><a href=/{number}>Item {number}</a><td>{number} left" for number in range(30))
PAGE = f"<button onclick='count.value++'>Add</button><output id=count>0</output><input aria-label=Note><table>{ROWS}"
NOTES = ("a note", "another note")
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
        button, field = ref(opened[0], "button"), ref(opened[0], "textbox")
        typists = cycle([acting(seat, "browser.type", {"ref": field, "text": note}) for note in NOTES])
        notes = cycle(NOTES)
        for tool, bare_action, gated_action in (
            ("browser.click", lambda: page.click("button"), acting(seat, "browser.click", {"ref": button})),
            ("browser.type", lambda: page.fill("input", next(notes)), lambda: next(typists)()),
        ):
            bare, gated = side_by_side(with_screenshot(page, bare_action), gated_action, rounds=30)
            yield Figure(f"bare Playwright, as {tool} and a screenshot, p50", bare, "ms")
            yield Figure(f"{tool} with outline and evidence, p50", gated, "ms")
            yield Figure(f"{tool} / bare Playwright", gated / bare, "x", at_most=1.5)

        route = f"/runs/{opened[0]['run']}/screen/frame"
        took = timed(lambda: [console.api.get(route).raise_for_status() for _ in range(FRAMES)])
        yield Figure("live view, one frame after another", 1000 * FRAMES / took, "frames/s", at_least=5)


def with_screenshot(page, action):
    return lambda: (action(), page.screenshot(type="jpeg", quality=JPEG_QUALITY))
