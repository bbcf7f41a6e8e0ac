"""Renders a page's accessibility tree as the text outline that an agent reads, with secrets and passwords masked."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.tools.browser.private_text import HIDDEN
from agents.tools.web.untrusted import strip_invisible
from vault.encoded_forms import url_escaped
from vault.redactor import Redactor

MAX_LABEL_LENGTH = 200
_STATES = ("checked", "disabled", "expanded", "invalid", "level", "pressed", "required", "selected")
_FIELDS = ("textbox", "searchbox", "combobox", "spinbutton")

# Playwright's: an element, or a piece of text.
Node = Mapping[str, Any] | str


@dataclass(frozen=True)
class Element:
    role: str
    label: str
    link: str
    framed: bool

    def __str__(self) -> str:
        return f'{self.role} "{self.label}"' if self.label else self.role


@dataclass(frozen=True)
class Outline:
    text: str
    # The references of the elements that a screenshot must cover.
    covered: tuple[str, ...]
    _nodes: Mapping[str, tuple[Any, tuple[Any, ...]]] = field(repr=False)
    _clean: Callable[[str], str]

    def element(self, ref: str) -> Element | None:
        if ref not in self._nodes:
            return None
        node, ancestors = self._nodes[ref]
        label = node.get("name") or ("" if node["role"] in _FIELDS else " ".join(_texts([node])))
        label, link = self._clean(label)[:MAX_LABEL_LENGTH], self._clean(node.get("url", ""))
        return Element(node["role"], label, link, framed=any(each["role"] == "iframe" for each in ancestors))

    def hides_within(self, ref: str) -> bool:
        """Whether the element holds a password or a secret, be it one that the page has put there."""
        around = (each.get("ref") for covered in self.covered for each in self._nodes[covered][1])
        return self._nodes[ref][0].get("text") == HIDDEN or ref in self.covered or ref in around


@dataclass(frozen=True)
class Cleaner:
    """Masks what the redactor knows, and typed secrets that are too short for it."""

    redactor: Redactor
    typed: Mapping[str, str] = field(repr=False)

    def __call__(self, text: str) -> str:
        text = self.redactor.text(strip_invisible(text))
        for name, value in self.typed.items():
            for spelling in {" ".join(value.split()), *url_escaped(value)}:
                text = text.replace(spelling, f"[redacted:{name}]")
        return text


def filled_fields(tree: list[Node]) -> set[tuple[str, str]]:
    """The reference and the value of each."""
    fields = (node for node, _ in _elements(tree) if node["role"] in _FIELDS)
    return {(node.get("ref", ""), node["text"]) for node in fields if node.get("text")}


def outline(
    tree: list[Node], dotted: Collection[str], legible: Collection[str], clean: Callable[[str], str]
) -> Outline:
    """Fields with these values are hidden in the tree itself.

    The `dotted` values are those of password fields and fields that hold a secret. The `legible` ones can be read on
    the screen, so a screenshot must cover their fields too.
    """
    exposed = {ref for ref, value in filled_fields(tree) if ref and " ".join(value.split()) in legible}
    _hide_fields(tree, {" ".join(value.split()) for value in (*dotted, *legible)})
    nodes = {node["ref"]: (node, ancestors) for node, ancestors in _elements(tree) if "ref" in node}
    lines = list(_lines(tree, 0, ""))
    raw = "\n".join(line for _, line in lines)
    text = clean(raw)
    # Cleaning line by line is slow, so it is done only on a page that has something to cover.
    masked = () if text == strip_invisible(raw) else lines
    covered = {ref for ref, line in masked if ref and clean(line) != strip_invisible(line)}
    return Outline(text, tuple(covered | exposed), nodes, clean)


def _hide_fields(tree: list[Node], values: set[str]) -> None:
    for node, ancestors in _elements(tree) if values else ():
        if node["role"] in _FIELDS and (value := " ".join(node.get("text", "").split())) and value in values:
            node["text"] = HIDDEN
            # A table cell or a label takes its name from its contents, the field's value among them.
            for ancestor in ancestors:
                if "name" in ancestor:
                    ancestor["name"] = ancestor["name"].replace(value, HIDDEN)


def _elements(tree: list[Node], ancestors: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    for node in tree:
        if not isinstance(node, str):
            yield node, ancestors
            yield from _elements(node.get("children", ()), (*ancestors, node))


def _texts(tree: list[Node]) -> Iterator[str]:
    for node in tree:
        if isinstance(node, str):
            yield node
        elif text := node.get("name") or node.get("text"):
            yield text
        else:
            yield from _texts(node.get("children", ()))


def _lines(tree: list[Node], depth: int, holder: str) -> Iterator[tuple[str, str]]:
    """Each line, with the reference of the nearest element that holds it."""
    for node in tree:
        if isinstance(node, str):
            yield holder, f"{'  ' * depth}- text: {' '.join(node.split())}"
            continue
        ref = node.get("ref", holder)
        # A mere wrapper says nothing, and most of a page's elements are wrappers.
        shown = node["role"] != "generic" or any(key in node for key in ("name", "text", "cursor"))
        if shown:
            yield ref, f"{'  ' * depth}- {' '.join(_describe(node).split())}"
        yield from _lines(node.get("children", ()), depth + shown, ref)


def _describe(node: Mapping[str, Any]) -> str:
    parts = [node["role"], f'"{node["name"]}"'] if node.get("name") else [node["role"]]
    parts += [f"[{key}]" if node[key] is True else f"[{key}={node[key]}]" for key in _STATES if node.get(key)]
    parts += [f"[{key}={node[key]}]" for key in ("ref", "url", "placeholder") if key in node]
    return " ".join(parts) + (f": {node['text']}" if node.get("text") else "")
