"""The `seatwarden approvals watch` command: an interactive approval queue in the terminal.

A key answers only the card above its prompt, using the digest that was shown. A card stays on screen until it is
answered or left, whatever else arrives. It is printed whole, so a long one scrolls and is not truncated.
"""

import json
import select
import sys
from contextlib import suppress

import click

from agents.errors import Problem
from console.cli import keyboard
from console.cli.cards import answer, named, print_card, print_coverage, print_obstacle, print_releases, report
from console.cli.feed import Feed
from console.cli.output import Item, has_terminal, hint, say
from console.cli.progress import CLEAR_LINE
from console.local.api_client import call, route
from console.local.escape import one_line

# How long the keyboard must be still before a card takes keys: after the operator's own step, and after a surprise.
SETTLE_SECONDS = 0.3
SURPRISE_SECONDS = 1.2
# A slower action is not waited for, since it would hold up the next card.
OUTCOME_SECONDS = 2
AT_ONCE = frozenset("njk?")
ONLY_ALONE = frozenset("arsde")
OUT_OF_REACH = "The console is out of reach. Trying again."
HELP = """a  approve once          r  approve for this run     s  approve and save a rule
d  deny                  n  deny with a note         e  edit, then approve
j  next card             k  previous card            q  quit"""


@click.command()
@click.option("--seat", help="Only this seat's.")
def watch(seat: str | None) -> None:
    """Answer the live queue with single keys. With no terminal, only print it."""
    feed = Feed(seat)
    with suppress(EOFError, KeyboardInterrupt):
        if has_terminal() and sys.stdout.isatty():
            Queue(feed, seat).run()
        else:
            _follow(feed)


def _follow(feed: Feed) -> None:
    shown: dict[str, Item] = {}
    while True:
        for key in shown.keys() - feed.cards.keys():
            say(f"No longer waiting: {shown[key]['id']}\n")
        for key, card in feed.cards.items():
            if key not in shown:
                print_card(card)
                say("")
        shown, was_connected = feed.cards, feed.connected
        feed.update()
        if was_connected and not feed.connected:
            hint(OUT_OF_REACH)


class Queue:
    def __init__(self, feed: Feed, seat: str | None) -> None:
        self._feed = feed
        self._whose = f" from {seat}" if seat else ""
        self._shown = ""
        self._settle = SETTLE_SECONDS

    def run(self) -> None:
        while (key := self._next_key()) != "q":
            if key in "jk":
                keys = list(self._feed.cards)
                with keyboard.single_keys():
                    self._show(keys[(keys.index(self._shown) + (1 if key == "j" else -1)) % len(keys)])
            elif key == "?":
                say(HELP)
            else:
                self._answer(key)

    def _next_key(self) -> str:
        """A key that is meant for the card that is shown, or q."""
        with keyboard.single_keys():
            try:
                while True:
                    self._catch_up()
                    click.echo(CLEAR_LINE + self._prompt(), nl=False)
                    if self._feed in select.select([self._feed, sys.stdin], [], [])[0]:
                        self._feed.update()
                    elif self._takes(key := keyboard.read_key()):
                        return key
            finally:
                click.echo(CLEAR_LINE, nl=False)

    def _takes(self, key: str) -> bool:
        if key == "q" or (self._shown and key in AT_ONCE):
            return True
        if self._shown and key in ONLY_ALONE:
            return keyboard.stands_alone()
        keyboard.drop_typing(key)
        return False

    def _catch_up(self) -> None:
        if self._shown and self._shown not in self._feed.cards:
            click.echo(CLEAR_LINE, nl=False)
            say("That card was answered elsewhere, or has ended.", fg="yellow")
            self._shown, self._settle = "", SURPRISE_SECONDS
        if not self._shown and self._feed.cards:
            self._show(next(iter(self._feed.cards)))

    def _show(self, key: str) -> None:
        click.echo(CLEAR_LINE)
        print_card(self._feed.cards[key])
        # The prompt says so if the console is out of reach.
        with suppress(Problem):
            print_obstacle(self._feed.cards[key])
        keyboard.wait_for_quiet(self._settle)
        self._shown, self._settle = key, SETTLE_SECONDS

    def _prompt(self) -> str:
        if not self._feed.connected:
            return click.style(OUT_OF_REACH, fg="yellow")
        if not self._shown:
            return click.style(f"No card{self._whose} is waiting. q quits.", dim=True)
        place = f"{list(self._feed.cards).index(self._shown) + 1} of {len(self._feed.cards)}"
        return f"{click.style(place, bold=True)}  a approve  d deny  j/k move  ? more "

    def _answer(self, key: str) -> None:
        card = self._feed.cards[self._shown]
        try:
            action = answer(card, "deny" if key in "dn" else "approve", **_answer_fields(card, key))
        except click.Abort:
            hint("The card is left as it was.")
        except (Problem, click.ClickException) as error:
            say(one_line(error.message), fg="red")
        else:
            del self._feed.cards[self._shown]
            self._shown = ""
            with suppress(Problem):
                report([action], OUTCOME_SECONDS)
            # A grant or rule may have released the next card too.
            self._feed.refresh()


def _answer_fields(card: Item, key: str) -> Item:
    """What goes with an answer. Whatever reaches beyond this card is shown first, and needs a yes."""
    if key == "n":
        return {"note": click.prompt("Note for the agent")}
    if key == "r":
        if not card["grants"]:
            raise click.ClickException("No grant can cover this card. Approve it once.")
        releases = call("GET", route("/approvals/{}", card["id"]))["releases"]
        print_releases(releases, "This also approves")
        click.confirm(f"Allow {one_line(', '.join(card['grants']))} for the rest of this run?", abort=True)
        return {"scope": "run", "release": named(releases)}
    if key == "s":
        draft = call("GET", route("/approvals/{}/rule", card["id"]))
        print_coverage(draft["covers"])
        say(draft["toml"])
        print_releases(draft["releases"], "This also approves")
        click.confirm("Save this rule?", abort=True)
        return {"scope": "rule", "rule": draft["toml"], "release": named(draft["releases"])}
    return {"args": _edited(card["args"])} if key == "e" else {}


def _edited(args: Item) -> object:
    # Escaped to ASCII, so that nothing in the arguments hides in the editor.
    text = click.edit(json.dumps(args, indent=2), extension=".json")
    if text is None:
        raise click.Abort
    try:
        return json.loads(text)
    except ValueError as error:
        raise click.ClickException(f"That is not valid JSON ({error}). The card is left as it was.") from None
