"""The options and the output with which the `connector` commands deal with a command's sandbox."""

import click

from console.cli.output import Item, combine_options, facts, say
from console.local.escape import one_line

_PATH = click.Path(exists=True, resolve_path=True)
_LISTS = ("folders", "read_only_folders", "hosts")

sandbox_options = combine_options(
    click.option("--folder", "folders", multiple=True, type=_PATH, help="The command may write this too."),
    click.option("--read-only", "read_only_folders", multiple=True, type=_PATH, help="It may only read this."),
    click.option(
        "--host", "hosts", multiple=True, metavar="HOST[:PORT]", help="It may reach this. * is any public one."
    ),
    click.option(
        "--real-keys/--placeholders", default=None, help="What its sandbox holds. The default is placeholders."
    ),
)


def added_to(before: Item, choices: Item) -> Item:
    """The choices, with the connector's own folders and hosts kept. A folder that is named again changes sides."""
    named = {each for setting in _LISTS for each in choices.get(setting, ())}
    lists = {key: [*(each for each in before[key] if each not in named), *choices.get(key, ())] for key in _LISTS}
    return choices | lists if named else choices


def print_sandbox(item: Item, *, titled: bool = False) -> None:
    name, sandbox = item["name"], item["sandbox"]
    if item["command"] and not sandbox:
        say(f"{name} is unconfined: it runs as you. To change that: seatwarden connector confine {name}", fg="yellow")
    if not sandbox:
        return
    if titled:
        say(f"\n{name}", bold=True)
    shown = {
        "sandbox": f"confined, with {'its real keys' if item['real_keys'] else 'placeholders in place of keys'}",
        "may write": ", ".join(sandbox["writes"]) or "only folders of its own",
        "may read": ", ".join(sandbox["reads"]) or "only the system's programs",
        "may reach": ", ".join(sandbox["hosts"]) or "no host, until you approve one",
    }
    facts(shown, as_json=False)
    for note in (*sandbox["notes"], *(f"It tried {host}. {why}" for host, why in sandbox["refused"].items())):
        say(one_line(note), fg="yellow")
