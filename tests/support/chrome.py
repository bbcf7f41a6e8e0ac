"""Profiles that the real Chromium writes, as the operator's own would be."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import sync_playwright

from agents.tools.browser import availability

ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def cookie(domain, name, value, **attributes):
    return {"domain": domain, "name": name, "value": value, "path": "/", "expires": time.time() + 86400} | attributes


def write_profile(folder, cookies, visit=None, bus=None):
    """With a session bus, Chromium keeps its key in the Secret Service there."""

    def write():
        with sync_playwright() as playwright:
            context = playwright.chromium.launch_persistent_context(
                folder,
                executable_path=availability.program(),
                ignore_default_args=["--password-store=basic"],
                args=[ONLY_LOOPBACK, f"--password-store={'gnome-libsecret' if bus else 'basic'}"],
                env={"HOME": str(folder), "PATH": os.defpath, "DBUS_SESSION_BUS_ADDRESS": bus or "disabled:"},
            )
            context.add_cookies(cookies)
            if visit:
                context.pages[0].goto(visit)
            context.close()

    # The calling thread may be running Playwright already.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(write).result()
    return folder / "Default"
