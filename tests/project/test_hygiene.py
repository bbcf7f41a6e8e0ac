"""`make hygiene`: nothing of any one person's machine or accounts is tracked."""

import re
import subprocess

import pytest

from tests.support.consoles import ROOT
from vault.redactor import Redactor

# Examples in tests and docs use these stand-ins.
HOME_PATH = re.compile(r"(?<![\w.}/-])/(?:root/|(?:home|Users)/(?!(?:me|you|seat|user|operator)\b)\w)")
PRIVATE_HOST = re.compile(r"https?://[\w.-]+\.(?:internal|corp|lan|intranet)\b")


@pytest.fixture(scope="module")
def tracked():
    names = subprocess.check_output(["git", "ls-files", "-z", ":!*.png"], cwd=ROOT, text=True).split("\0")[:-1]
    return {name: (ROOT / name).read_text() for name in names}


def test_no_file_names_a_home_folder(tracked):
    assert [name for name, text in tracked.items() if HOME_PATH.search(text)] == []


def test_no_file_names_a_private_host(tracked):
    assert [name for name, text in tracked.items() if PRIVATE_HOST.search(text)] == []


def test_no_file_holds_the_shape_of_a_key(tracked):
    found = [(name, span.mask) for name, text in tracked.items() for span in Redactor().spans(text)]

    # A made-up password in a test is a literal credential too, but has no key's shape.
    assert [(name, mask) for name, mask in found if "credential" not in mask or not name.startswith("tests/")] == []


def test_pins_hold_no_url(tracked):
    pins = {name: text for name, text in tracked.items() if name.endswith((".txt", "lock.json"))}

    assert "pins.txt" in pins
    assert [name for name, text in pins.items() if re.search(r'"resolved"|index-url|@ https?:', text)] == []
