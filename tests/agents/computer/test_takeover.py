import base64

import pytest

from tests.support.computers import files_holding, picture, ref, succeeded
from tests.support.consoles import until

AT = "style='position: fixed; left: 0; top: {}px; width: 400px; height: 40px; font-size: 30px; margin: 0'"
SIGN_IN = f"""
<input id=word type=password aria-label=Password {AT.format(0)}>
<button onclick="{{}}" {AT.format(50)}>Show password</button>
<p id=echo {AT.format(100)}></p>
"""
COVER = (0x33, 0x33, 0x33)


class Operator:
    def __init__(self, browsing, body):
        self.console, self.run = browsing.console, browsing.show(body)["run"]
        self.route = f"/runs/{self.run}/screen"
        self.console.call("POST", f"{self.route}/take")

    def make(self, kind, **fields):
        return self.console.api.post(f"{self.route}/gestures", json={"kind": kind, **fields})

    def click(self, y, x=20):
        assert (reply := self.make("click", x=x, y=y)).is_success, reply.text

    def type(self, *texts):
        assert all(self.make("type", text=text).is_success for text in texts)

    def dialog(self):
        return until(lambda: self.console.call("GET", self.route)["dialog"])

    def answer(self, dialog, accept, **fields):
        return self.console.api.post(f"{self.route}/dialog", json={"id": dialog["id"], "accept": accept, **fields})

    def hand_back(self):
        self.console.call("POST", f"{self.route}/release")


@pytest.fixture
def take(browsing):
    taken = []
    yield lambda body: taken.append(Operator(browsing, body)) or taken[-1]
    taken[-1].hand_back()


def text_of(browsing):
    return succeeded(browsing.act("browser.read"))["text"]


def is_covered(image, y):
    band = image.crop((10, y + 8, 390, y + 32))
    return all(abs(extreme - COVER[0]) < 12 for channel in band.getextrema() for extreme in channel)


def screenshot(browsing):
    return picture(base64.b64decode(succeeded(browsing.act("browser.screenshot"))["image"]["data"]))


@pytest.mark.parametrize(
    ("word", "reveal", "shown_at"),
    [
        ("quince/jelly 1", "word.type = 'text'", 0),
        ("medlar-jam-2", "const copy = word.cloneNode(); copy.type = 'text'; word.replaceWith(copy)", 0),
        ("damson(3)+gin", "echo.textContent = 'It is ' + word.value; word.value = ''", 100),
        ("sloe*berry[4]", "echo.ariaHidden = true; echo.textContent = word.value", 100),
    ],
)
def test_a_password_that_the_operator_reveals_reaches_the_agent_in_no_outline_or_picture(
    browsing, take, word, reveal, shown_at
):
    operator = take(SIGN_IN.format(reveal))
    operator.click(20)
    operator.type(word[:3], word[3:6], word[6:])
    operator.click(70)
    assert not is_covered(picture(browsing.console.api.get(f"{operator.route}/frame").content), shown_at)
    operator.hand_back()

    text = text_of(browsing)
    assert word[:4] not in text
    assert "Show password" in text
    assert is_covered(screenshot(browsing), shown_at)
    assert files_holding(word, browsing.console.folder) == []


def test_a_password_that_the_page_filled_in_stays_hidden_once_the_operator_shows_it(browsing, take):
    operator = take(SIGN_IN.format("word.type = 'text'") + "<script>word.value = 'green' + 'gage-5'</script>")
    operator.click(70)
    operator.hand_back()

    assert "greengage" not in text_of(browsing)


def test_what_the_operator_types_in_plain_fields_is_hidden_also_where_the_next_page_repeats_it(browsing, take):
    thanks = browsing.serve("<p>Card 4012 8888 8888 1881 is saved.</p><input aria-label=Note value=unrelated>")
    operator = take(f"<form action={thanks}><input name=card {AT.format(0)}></form>")
    operator.click(20)
    operator.type("40128888", "88881882")
    operator.make("press", key="Backspace")
    operator.type("1")
    operator.make("press", key="Enter")
    until(lambda: browsing.requested(f"{thanks}?card=4012888888881881"))
    operator.hand_back()

    page = succeeded(read := browsing.act("browser.read"))
    clicked = browsing.act("browser.click", ref=ref(read, 'textbox "Note"'))
    assert "4012888888881881" not in str([read, clicked, browsing.console.events(clicked)])
    assert page["url"] == f"{thanks}?card=[hidden]"
    assert "Card [hidden] is saved." in page["text"]
    assert "unrelated" in page["text"]


def test_a_code_typed_into_one_box_a_digit_is_hidden_and_the_agent_cannot_edit_it(browsing, take):
    box = "<input aria-label=Digit oninput='this.nextSibling.focus()' {}>"
    operator = take(box.format(AT.format(0)) + box.format(AT.format(50)) + f"<input {AT.format(100)}>")
    operator.click(20)
    operator.type("79")
    operator.hand_back()

    page = browsing.act("browser.read")
    assert succeeded(page)["text"].count(": [hidden]") == 2
    assert is_covered(screenshot(browsing), 50)
    assert browsing.act("browser.press", ref=ref(page, "textbox"), key="Backspace")["status"] == "denied"


ASKING = f"<button onclick=\"said.textContent = 'Got ' + {{}}\" {AT.format(0)}>Ask</button><p id=said {AT.format(100)}>"


@pytest.mark.parametrize(
    ("call", "answer", "outcome"),
    [
        ("confirm('Delete it?')", {"accept": True}, "Got true"),
        ("confirm('Delete it?')", {"accept": False}, "Got false"),
        ("confirm('Delete it?')", None, "Got false"),
        ("prompt('Delete it?', 'Proposed')", {"accept": True}, "Got Proposed"),
        ("prompt('Delete it?')", {"accept": True, "text": "mulberry-6"}, "Got [hidden]"),
        ("alert('Delete it?')", {"accept": True}, "Got undefined"),
    ],
)
def test_a_dialog_waits_for_the_operator_and_handing_back_cancels_it(browsing, take, call, answer, outcome):
    operator = take(ASKING.format(call))
    operator.click(20)

    dialog = operator.dialog()
    assert (dialog["kind"], dialog["message"]) == (call.partition("(")[0], "Delete it?")
    assert operator.make("press", key="Enter").json()["code"] == "dialog_open"
    if answer:
        assert operator.answer(dialog, **answer).is_success
    operator.hand_back()

    assert outcome in text_of(browsing)


def test_an_answer_sent_twice_does_not_answer_the_next_dialog(browsing, take):
    operator = take(ASKING.format("[confirm('First?'), confirm('Second?')]"))
    operator.click(20)
    first = operator.dialog()
    browsing.console.cli("computer", "answer", operator.run, first["id"], "ok")

    assert operator.dialog()["message"] == "Second?"
    assert "Second?" in browsing.console.cli("computer", "status", operator.run).stdout
    assert operator.answer(first, accept=True).json()["code"] == "no_dialog"
    operator.hand_back()
    assert "Got true,false" in text_of(browsing)


def test_the_operator_decides_whether_to_leave_a_page_with_unsaved_changes(browsing, take):
    away = browsing.serve("Elsewhere")
    operator = take(
        f"<a href={away} {AT.format(0)}>Unsaved</a><script>onbeforeunload = e => e.preventDefault()</script>"
    )
    operator.click(20)
    dialog = operator.dialog()
    assert dialog["kind"] == "beforeunload"
    operator.answer(dialog, accept=False)
    assert not browsing.requested(away)

    operator.click(20)
    operator.answer(operator.dialog(), accept=True)
    until(lambda: browsing.requested(away))


BENEATH = (
    "<button onclick=\"this.textContent = 'Deleted'\" "
    "style='position: fixed; inset: 40px 0; width: 600px; height: 300px'>Delete</button>"
)
LIST = f"<select {AT.format(0)}><option>One<option>Two<option>Three</select>"


@pytest.mark.parametrize("framed", [False, True])
@pytest.mark.parametrize("by_key", [False, True])
def test_a_click_on_an_option_chooses_it_and_not_the_control_beneath(browsing, take, framed, by_key):
    frame = f"<iframe src={browsing.serve(LIST + BENEATH)} width=700 height=500 style='position: fixed; inset: 0'>"
    operator = take(frame if framed else LIST + BENEATH)
    if by_key:
        assert all(operator.make("press", key=key).is_success for key in ("Tab", "Space"))
    else:
        operator.click(20)
    operator.click(95, x=60)
    operator.hand_back()

    text = text_of(browsing)
    assert 'option "Two" [selected]' in text
    assert "Deleted" not in text


def test_a_click_on_a_calendar_reaches_nothing_beneath_it(browsing, take):
    operator = take(f"<input type=date onclick='this.showPicker()' {AT.format(0)}>{BENEATH}")
    operator.click(20)

    assert operator.make("click", x=60, y=150).json()["code"] == "picker_closed"
    operator.click(150, x=900)
    operator.hand_back()
    assert "Deleted" not in text_of(browsing)
