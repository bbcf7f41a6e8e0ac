"""`make screenshot`: the README's picture, taken of the real console."""

import sys
import tempfile
from pathlib import Path

import tests.settings  # noqa: F401  (It keeps the console away from the keyring of whoever runs this.)
from tests.console.pages import scene
from tests.console.pages.browsing import Browsers, chromium, visit
from tests.support.consoles import Console

with tempfile.TemporaryDirectory() as folder, Console(Path(folder)) as console, chromium() as launched:
    scene.fill(console)
    draft = scene.submit_draft(console)
    page = Browsers(launched).signed_in(console, viewport={"width": 1280, "height": 780}, device_scale_factor=1.5)
    visit(page, f"reviews/{draft}").screenshot(path=sys.argv[1])
