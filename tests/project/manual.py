"""The manual's pages, and the commands that they print."""

import re
import shlex

import click

from console.cli.root import COMMANDS, seatwarden
from tests.support.consoles import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])

_FENCED = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
_PROMPT = re.compile(r"^\w+\$ ")


def title(page):
    return str(page.relative_to(ROOT))


def examples(text):
    """Each line of the shell blocks, in order."""
    script = "".join(code for language, code in _FENCED.findall(text) if language == "sh")
    lines = script.replace("\\\n", "").splitlines()
    return [_PROMPT.sub("", line) for line in lines if line and not line.startswith("#")]


def mentions(text):
    """The commands that prose and tables name in full, with every optional part given."""
    spans = (" ".join(span.split()) for span in re.findall(r"`([^`]+)`", _FENCED.sub("", text)))
    return [re.sub(r"[][]", "", span) for span in spans if re.match(r"seatwarden (?!master key)", span)]


def short_mentions(text):
    """Those that leave out the program's name, such as `run pause`."""
    found = re.findall(r"`((\w+) [a-z][^`]*)`", _FENCED.sub("", text))
    return [f"seatwarden {span}" for span, first in found if first in COMMANDS and _is_group(first)]


def unknown_words(line):
    """The subcommands and options in a line that the program does not have."""
    command, context, words = seatwarden, click.Context(seatwarden), line.partition(" -- ")[0].split()[1:]
    while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        if not (command := command.get_command(context, name := words.pop(0))):
            return [name]
    known = {name for each in command.get_params(context) for name in each.opts + each.secondary_opts}
    return [option for option in re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words)) if option not in known]


def parse(line):
    """Have click take in every word of a line, and carry out nothing."""
    words = shlex.split(line, comments=True)
    command, context, words = seatwarden, click.Context(seatwarden), words[1 : -1 if words[-1] == "&" else None]
    while isinstance(command, click.Group):
        if not words or words[0] == "…":
            raise click.MissingParameter(param_type="command")
        name, command, words = command.resolve_command(context, words)
    command.make_context(name, words, context)


def _is_group(name):
    return isinstance(seatwarden.get_command(click.Context(seatwarden), name), click.Group)
