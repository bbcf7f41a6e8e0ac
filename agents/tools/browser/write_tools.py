"""The browser tools that act on a page: `browser.click`, `browser.type`, `browser.select` and `browser.press`.

Policy judges each by the element's actual role and label, and by the host of the frame that holds it.
"""

import hashlib
from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, TypeVar

from pydantic import Field

from agents.confine.egress.addresses import is_in_draft
from agents.confine.egress.urls import Url
from agents.errors import Failed, Refused, Uncertain
from agents.policy.touches import Effect
from agents.tools.base import Arguments, Context, Outcome, Resolution
from agents.tools.browser.addresses import PageChanged, page_url
from agents.tools.browser.report import report
from agents.tools.computer.base import ComputerTool, Key, Text, computer_of
from agents.tools.computer_access import ComputerLost
from agents.tools.preview import Passage, Preview
from agents.tools.web.placeholders import check_secrets, fill_text, secret_names
from vault.bindings import Bindings

if TYPE_CHECKING:
    from agents.tools.browser.browser import Browser
    from agents.tools.browser.interactions import Target
    from agents.tools.browser.outline import Element
    from agents.tools.browser.tab import PageSnapshot

# Any other key could cut a secret down to a part that the redactor does not know.
KEYS_BESIDE_SECRETS = ("Enter", "Tab", "Shift+Tab", "Escape")


class OnElement(Arguments):
    ref: Annotated[str, Field(pattern=r"^(f\d{1,9})?e\d{1,9}$", description="The element's `ref` in the outline.")]


E = TypeVar("E", bound=OnElement)


class ElementTool(ComputerTool[E]):
    always_writes = True

    def resolve(self, args: E, context: Context) -> Resolution:
        computer = computer_of(context)
        browser = computer.browser()
        if not browser.perimeter.approves(page_url(browser.url)):
            raise Failed("not_approved", "The browser's page is not approved. Ask for it with browser.read.")
        # A request that needs no card is spared a look at the page, since the worker takes one before it acts.
        sight = None if computer.in_worker else browser.last_shown
        if sight and sight.url == browser.url and (element := sight.outline.element(args.ref)) and not element.framed:
            resolution = self._resolution(args, browser, sight, element, page_url(sight.url))
            if context.permits(resolution.touches[0]):
                return resolution
        with computer.turn():
            sight, element, target = browser.locate(args.ref)
        computer.target = target
        self.check(args, target, context)
        return self._resolution(args, browser, sight, element, target.url)

    def act(self, args: E, resolution: Resolution, context: Context) -> Outcome:
        computer = computer_of(context)
        with computer.turn():
            browser, target = computer.browser(), computer.target
            assert target
            # Another action of the run may have had its turn since `resolve` looked.
            if computer.approved and _state(browser, browser.locate(args.ref)[0]) != resolution.state:
                raise Failed("target_changed", "The page changed after the request, so nothing was done. Look again.")
            try:
                self.perform(args, target, browser, context)
            except (ComputerLost, PageChanged) as lost:
                raise Uncertain(lost.code, f"The action may have had its effect. {lost.message}") from None
            try:
                return report(browser, context)
            except Failed as problem:
                raise Uncertain(problem.code, f"The action's effect could not be seen. {problem.message}") from None

    def check(self, args: E, target: "Target", context: Context) -> None:
        """Raise `Refused` where the floor forbids this on that element."""

    @abstractmethod
    def preview(self, args: E, element: str) -> Preview: ...

    @abstractmethod
    def perform(self, args: E, target: "Target", browser: "Browser", context: Context) -> None: ...

    def _resolution(
        self, args: E, browser: "Browser", sight: "PageSnapshot", element: "Element", frame: Url
    ) -> Resolution:
        page, address = page_url(sight.url), browser.clean(str(frame))
        touch = browser.quotable(frame.touch(self.name, Effect.SEND))
        aliases = (touch.target, *touch.aliases, str(page), str(element), element.label)
        facts = {"Page": browser.clean(str(page)), "Frame": address if frame != page else ""}
        facts |= {"Element": str(element), "Leads to": element.link}
        preview = self.preview(args, f'"{element.label}"' if element.label else f"an unnamed {element.role}")
        return Resolution(
            (replace(touch, target=f"{touch.target} {element}", aliases=aliases),),
            replace(
                preview,
                summary=f"{preview.summary} on {frame.host}",
                facts=tuple(Passage(label, text) for label, text in facts.items() if text),
            ),
            state=_state(browser, sight),
            record={"url": address, "role": element.role, "label": element.label} | args.model_dump(),
        )


def _state(browser: "Browser", sight: "PageSnapshot") -> str:
    return hashlib.sha256(f"{browser.id}\n{sight.url}\n{sight.outline.text}".encode()).hexdigest()


class ClickArguments(OnElement):
    confirm: bool = Field(False, description="Answer yes if the page then asks for confirmation in a dialog.")


class Click(ElementTool[ClickArguments]):
    name = "browser.click"
    description = "Click an element of the browser's page, and get the outline that results."
    arguments = ClickArguments

    def preview(self, args: ClickArguments, element: str) -> Preview:
        warnings = ("If the page asks for confirmation, the answer is yes.",) if args.confirm else ()
        return Preview(f"click {element}", warnings)

    def perform(self, args: ClickArguments, target: "Target", browser: "Browser", context: Context) -> None:
        browser.click(target, args.confirm)


class TypeArguments(OnElement):
    text: Text = Field(description="`{{secret:NAME}}` stands for a stored secret.")


class Type(ElementTool[TypeArguments]):
    name = "browser.type"
    description = "Replace the text in a field of the browser's page. A secret goes only into a page of its own hosts."
    arguments = TypeArguments

    def check(self, args: TypeArguments, target: "Target", context: Context) -> None:
        names = secret_names(args.text)
        if names and not target.has_own_url:
            raise Refused("host_not_bound", "The field's frame has no address of its own, so it gets no secret.")
        if names and is_in_draft(target.url.endpoint, context.reach):
            raise Refused("host_not_bound", "The page is served from the draft, so it gets no secret.")
        check_secrets(names, target.url, context.secrets)

    def preview(self, args: TypeArguments, element: str) -> Preview:
        warnings = tuple(f"The page is given the secret {name}." for name in secret_names(args.text))
        return Preview(f"type into {element}", warnings, passages=(Passage("Text", args.text),))

    def perform(self, args: TypeArguments, target: "Target", browser: "Browser", context: Context) -> None:
        url = target.url
        values = {name: context.secrets.reveal(name, url.host.name, url.port) for name in secret_names(args.text)}
        if values:
            hosts = context.secrets.usable()
            browser.perimeter.keep_in({name: Bindings(hosts.get(name, ())) for name in values})
        browser.fill(target, fill_text(args.text, values), values)


class SelectArguments(OnElement):
    option: str = Field(max_length=1000, description="The option's label.")


class Select(ElementTool[SelectArguments]):
    name = "browser.select"
    description = "Choose an option in a list of the browser's page."
    arguments = SelectArguments

    def preview(self, args: SelectArguments, element: str) -> Preview:
        return Preview(f'choose "{args.option}" in {element}')

    def perform(self, args: SelectArguments, target: "Target", browser: "Browser", context: Context) -> None:
        browser.select(target, args.option)


class PressArguments(OnElement):
    key: Key


class Press(ElementTool[PressArguments]):
    name = "browser.press"
    description = "Give the focus to an element of the browser's page, and press a key."
    arguments = PressArguments

    def check(self, args: PressArguments, target: "Target", context: Context) -> None:
        if target.holds_secret and args.key not in KEYS_BESIDE_SECRETS:
            raise Refused("holds_secret", "That would edit a secret. Replace all of the text with browser.type.")

    def preview(self, args: PressArguments, element: str) -> Preview:
        return Preview(f"press {args.key} in {element}")

    def perform(self, args: PressArguments, target: "Target", browser: "Browser", context: Context) -> None:
        browser.press(target, args.key)


TOOLS = (Click(), Type(), Select(), Press())
