from playwright.sync_api import expect

from tests.console.pages.browsing import confirm, visit
from tests.support.chats import Telegram, stand_in


def test_a_chat_is_paired_and_turned_off_in_settings(console, page):
    with stand_in(Telegram) as chat:
        console.call("PUT", "/chat", chat.settings())
        visit(page, "settings")
        section = page.locator("#chat")
        expect(section).to_contain_text("The service sees all that is sent")
        section.get_by_label("Bot token").fill("nonsense")
        section.get_by_role("button", name="Connect").click()
        expect(section).to_contain_text("from BotFather")
        section.get_by_role("button", name="New pairing code").click()
        expect(section).to_contain_text("Your pairing code")
        with page.expect_response("**/settings/chat/code/*"):
            console.call("POST", "/chat/pair")
        expect(section).not_to_contain_text("Your pairing code")
        section.get_by_role("button", name="New pairing code").click()
        chat.say("/start " + section.get_by_role("link").get_attribute("href").partition("start=")[2])
        expect(section).to_contain_text("desk_bot, with Me")
        expect(section).not_to_contain_text("Your pairing code")
        section.get_by_role("button", name="Turn chat off").click()
        confirm(page)
        expect(section).to_contain_text("Chat is off.")
