"""The top-level `seatwarden` command group.

A subcommand's module is imported only when it is used, and an error is printed as one line.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

import click

from agents.errors import Problem
from audit.errors import AuditError
from console.local.escape import one_line
from vault.errors import VaultError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# By the headings of `--help`: each command, where it is under console.cli, and what it is for. Saying that here
# lets `--help` and completion answer without importing any of them.
SECTIONS = {
    "Start": (
        ("up", "system:up", "Start the console."),
        ("demo", "demo:demo", "Try it on a sample project, with scripted agents."),
        ("open", "system:open_console", "Sign in with a one-time link."),
        ("signin", "signins:signin", "Sign a phone in; list and end sign-ins."),
        ("token", "system:token", "Print the operator token."),
        ("status", "system:status", "Say whether it runs, and what waits for you."),
        ("doctor", "doctor:doctor", "Check this installation."),
    ),
    "Bring agents in": (
        ("launch", "launch:launch", "Run an agent program in a private copy of this repository."),
        ("attach", "launch:attach", "Return to a launched program's terminal."),
        ("seat", "seats:seat", "Create and manage seats."),
        ("connect", "connect:connect", "Put Claude Code, Codex or Gemini CLI in a seat."),
        ("mcp", "mcp:mcp", "Serve a seat's tools over stdio."),
        ("hook", "connect:run_hook", "Judge one call of a connected host."),
        ("run", "runs:run", "Give a seat a task; steer, end or undo runs."),
        ("provider", "providers:provider", "Say where models are reached."),
        ("profile", "profiles:profile", "Set a seat's model, instructions and budgets."),
        ("memory", "memory:memory", "Keep notes across a seat's runs."),
        ("schedule", "schedules:schedule", "Run a task at set times."),
    ),
    "Decide and review": (
        ("approvals", "approvals:approvals", "See and answer what waits for you."),
        ("draft", "landing:draft", "Review, land or discard an agent's private copy."),
        ("policy", "policy:policy", "Show, set and try the rules."),
        ("scanner", "scanners:scanner", "Have outside programs look at each command."),
        ("action", "actions:action", "Look at, undo, cancel and settle actions."),
        ("audit", "audit:audit", "Search, verify and export the record."),
        ("stop", "system:stop", "Stop every seat at once."),
        ("resume", "system:resume", "Let the seats work again."),
    ),
    "Give them means": (
        ("secret", "secrets:secret", "Keep credentials that agents use and never see."),
        ("connector", "connectors:connector", "Put MCP servers behind the gate."),
        ("wasm", "wasm:wasm", "Install WebAssembly modules as tools."),
        ("comfy", "comfy:comfy", "Let agents make pictures with pinned ComfyUI workflows."),
        ("computer", "computers:computer", "Set up and take over a browser or desktop."),
        ("code", "scripts:code", "Let a seat call its tools from a script."),
        ("runner", "runners:runner", "Execute a seat's actions on another machine."),
    ),
    "Keep it running": (
        ("service", "service:service", "Start the console at every login."),
        ("push", "push:push", "Be told on your phone when a card waits."),
        ("chat", "chat:chat", "Answer cards in Telegram or Slack."),
        ("tunnel", "signins:tunnel", "Name the address by which your phone gets in."),
        ("proxy", "proxy:proxy", "Name your network's outbound proxy."),
        ("backup", "backups:backup", "Write a backup."),
        ("restore", "backups:restore", "Restore one into an empty data folder."),
        ("worker", "workers:worker", "Add a worker to a console that uses Redis."),
        ("workers", "workers:workers", "List the workers and their queues."),
    ),
}
COMMANDS = {name: place for section in SECTIONS.values() for name, place, _ in section}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), purpose) for name, _, purpose in section])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as unknown:
            # Click suggests only from the commands that it holds, and it holds none.
            raise click.NoSuchCommand(unknown.command_name, possibilities=COMMANDS, ctx=ctx) from None

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        named = (row for section in SECTIONS.values() for row in section if row[0].startswith(incomplete))
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=purpose) for name, _, purpose in named), *options]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load(cmd_name) if cmd_name in COMMANDS else None


def load(name: str) -> click.Command:
    module, attribute = COMMANDS[name].split(":")
    command: click.Command = getattr(import_module(f"console.cli.{module}"), attribute)
    return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="seatwarden")
def seatwarden() -> None:
    """A console that gates, records and executes the actions of your AI agents. Start with `seatwarden up`."""


def run() -> None:
    try:
        sys.exit(seatwarden.main(prog_name="seatwarden", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "seatwarden"
        _fail(f"{_sentence(error.format_message())} See `{command} --help`.", 2)
    except (Problem, AuditError, VaultError, click.ClickException) as error:
        _fail(error.message)
    except OSError as error:
        _fail(f"{error.filename or 'A file'}: {error.strerror or error}. Check the path and its permissions.")
    except click.Abort:
        _fail("Interrupted.", 130)


def _sentence(message: str) -> str:
    line = " ".join(message.split())
    return line if line.endswith((".", "?", "?)")) else f"{line}."


def _fail(message: str, status: int = 1) -> None:
    click.echo(f"seatwarden: {one_line(message)}", err=True)
    sys.exit(status)
