"""The command line's frame. A command's module is imported only when it is used, and a failure is one line."""

import sys
from importlib import import_module

import click

from agents.errors import Problem
from audit.errors import AuditError
from console.visible import one_line
from vault.errors import VaultError

# Command -> where it is, as module:name under console.cli.
COMMANDS = {
    "up": "system:up",
    "open": "system:open_console",
    "token": "system:token",
    "worker": "workers:worker",
    "workers": "workers:workers",
    "status": "system:status",
    "stop": "system:stop",
    "resume": "system:resume",
    "proxy": "proxy:proxy",
    "seat": "seats:seat",
    "approvals": "approvals:approvals",
    "action": "actions:action",
    "run": "runs:run",
    "provider": "providers:provider",
    "profile": "profiles:profile",
    "schedule": "schedules:schedule",
    "computer": "computers:computer",
    "policy": "policy:policy",
    "connector": "connectors:connector",
    "audit": "audit:audit",
    "connect": "connect:connect",
    "hook": "connect:run_hook",
    "runner": "runners:runner",
    "service": "service:service",
    "mcp": "mcp:mcp",
    "secret": "secrets:secret",
    "push": "push:push",
    "backup": "backups:backup",
    "restore": "backups:restore",
    "doctor": "doctor:doctor",
    "demo": "demo:demo",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(import_module(f"console.cli.{module}"), name)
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
