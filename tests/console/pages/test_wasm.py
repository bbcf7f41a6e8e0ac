from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit
from tests.support.wasm import EXAMPLE


def test_a_module_is_refused_installed_and_removed_in_settings(page, console):
    visit(page, "settings")
    press(page, "Install a module")
    manifest, module = page.locator("#wasm [name=manifest]"), page.locator("#wasm [name=module]")
    install = page.get_by_role("button", name="Install", exact=True)

    manifest.set_input_files({"name": "a.toml", "mimeType": "", "buffer": EXAMPLE[0].read_text().encode("utf-16")})
    module.set_input_files(EXAMPLE[0])
    install.click()
    expect(page.get_by_role("alert")).to_contain_text("not the one that the manifest pins")
    module.set_input_files(EXAMPLE[1])
    install.click()
    panel = page.locator("#wasm-module-word_count")
    expect(panel).to_contain_text("Its reach: reads the workspace.")
    assert_accessible(page)

    panel.get_by_role("button", name="Remove").click()
    confirm(page)
    expect(panel).to_have_count(0)
    assert console.items("/wasm") == []
