"""A card, in a terminal."""

import click

from console.cli.output import Item, ago, say
from console.visible import one_line

DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def print_card(card: Item) -> None:
    preview = card["preview"]
    say(f"{card['seat']} wants to {one_line(preview['summary'])}", bold=True)
    say(f"{one_line(card['decision']['reason'])} ({card['id']}, {ago(card['created'])})", dim=True)
    for warning in preview["warnings"]:
        say(f"! {one_line(warning)}", fg="yellow")
    for fact in preview["facts"]:
        say(f"{one_line(fact['label'])}: {one_line(fact['text'])}")
    for passage in preview["passages"]:
        say(f"{one_line(passage['label'])}:", bold=True)
        _print_block(passage["text"], {})
    for file in preview["files"]:
        say(
            one_line(" ".join(filter(None, (file["kind"], file["path"], file["note"] and f"({file['note']})")))),
            bold=True,
        )
        _print_block(file["diff"], DIFF_COLOURS)


def _print_block(text: str, colours: dict[str, str]) -> None:
    # The bar keeps the agent's lines from passing for ours.
    for line in text.removesuffix("\n").split("\n") if text else ():
        click.secho("│ ", dim=True, nl=False)
        say(line, fg=colours.get(line[:1]))
