import json

from playwright.sync_api import expect

from tests.console.pages.browsing import assert_accessible, confirm, press, visit
from tests.support.comfyui import ComfyUI, workflow


def test_a_server_is_set_and_a_workflow_pinned_whose_picture_shows(page, console, seat, tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(workflow()))
    (tmp_path / "editor.json").write_text('{"nodes": []}')
    with ComfyUI() as server:
        visit(page, "settings")
        press(page, "Set the server")
        page.get_by_label("Server address").fill(server.url)
        press(page, "Save server")
        expect(page.locator("#comfy-server")).to_contain_text("started outside the console")

        press(page, "Pin a workflow")
        page.get_by_label("Call it").fill("fill")
        page.get_by_label("Agents may set").fill("width=1.width,max=640\nheight=1.height\ncolor=1.color")
        page.get_by_label("Workflow file").set_input_files(tmp_path / "editor.json")
        press(page, "Pin workflow")
        expect(page.get_by_role("alert")).to_contain_text("editor's format")
        page.get_by_label("Workflow file").set_input_files(tmp_path / "api.json")
        press(page, "Pin workflow")
        expect(page.locator("#workflow-fill")).to_contain_text("width (integer) sets 1.width")
        assert_accessible(page)

        action = seat.act_approved("comfy.run.fill", width=320, height=200, color=0x3366CC)

    visit(page, f"actions/{action['id']}")
    expect(page.get_by_alt_text("Picture 1")).to_have_js_property("naturalWidth", 320)

    visit(page, "settings")
    press(page, "Unpin")
    confirm(page)
    expect(page.locator("#workflow-fill")).to_have_count(0)
    console.call("DELETE", "/comfy")
