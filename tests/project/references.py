"""`make references`: the pages of docs/reference, derived from the code that they describe."""

import click

from console import boot
from console.cli.root import seatwarden
from tests.support.consoles import ROOT

FOLDER = ROOT / "docs/reference"


def pages():
    return {
        "commands.md": page("Commands", commands()),
        "tools.md": page("Tools", tools()),
        "events.md": page("Events", events()),
    }


def page(title, parts):
    return "\n\n".join([f"# {title}", "Written by `make references` from the code.", *parts]) + "\n"


def commands(command=seatwarden, name="seatwarden", parent=None):
    context = click.Context(command, parent, name, terminal_width=100)
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), child, context)
    else:
        yield f"## {context.command_path}\n\n```\n{command.get_help(context)}\n```"


def tools():
    from agents.gate.registry import BUILT_IN

    for tool in BUILT_IN.values():
        schema = tool.schema()
        yield f"## {tool.name}\n\n{tool.description}"
        rows = [
            f"| `{name}` | {'required' if name in schema.get('required', ()) else 'optional'} | {cell(field)} |"
            for name, field in schema.get("properties", {}).items()
        ]
        if rows:
            yield "\n".join(["| argument | | meaning |", "|---|---|---|", *rows])


def cell(field):
    return field.get("description", "").replace("|", r"\|")


def events():
    from audit.events import EventName

    subjects = {}
    for name in EventName:
        subjects.setdefault(name.partition(".")[0], []).append(f"`{name}`")
    yield "Search for one with `event:NAME`. [The audit](../audit.md) describes an event's fields."
    rows = [f"| {subject} | {', '.join(names)} |" for subject, names in subjects.items()]
    yield "\n".join(["| subject | events |", "|---|---|", *rows])


if __name__ == "__main__":
    boot.setup()
    FOLDER.mkdir(exist_ok=True)
    for file_name, text in pages().items():
        (FOLDER / file_name).write_text(text)
