"""The `seatwarden connect` command, which puts a host behind the gate or removes it, and `seatwarden hook`."""

import json
import os
import re
import shutil
import socket
from pathlib import Path

import click

from agents.confine.sandbox.availability import obstacle
from agents.errors import Problem
from agents.states import Mode, SeatStatus
from console.cli import autostart
from console.cli.output import has_terminal, hint, json_option, say, table
from console.cli.service import install_service
from console.hosts import checks, codex_trust, extension, hook, permissions, rule_import, seat_lookup, versions
from console.hosts.setup import Setup
from console.local import api_client, data_folder, loopback
from vault.disk import write_durably

host_choice = click.Choice(seat_lookup.HOSTS)


@click.command()
@click.argument("host", type=host_choice, required=False)
@click.option("--confined", is_flag=True, help="Replace its shell with the sandboxed one. The default, if that works.")
@click.option("--gated", is_flag=True, help="Judge its commands, and let it run them with no sandbox. Remembered.")
@click.option("--observe", is_flag=True, help="Only record what policy would decide. Nothing is gated.")
@click.option("--url", help="The near end of an SSH tunnel to a console on another machine.")
@click.option("--import-rules/--no-import-rules", default=None, help="Add the host's own rules to policy.")
@click.option("--remove", is_flag=True, help="Undo it. This works while the console is down.")
@click.option("--list", "listing", is_flag=True, help="List what is connected, on every machine.")
@json_option
def connect(
    host: str | None,
    confined: bool,
    gated: bool,
    observe: bool,
    url: str | None,
    import_rules: bool | None,
    remove: bool,
    listing: bool,
    as_json: bool,
) -> None:
    """Put Claude Code, Codex or Gemini CLI behind the gate. Once per machine; safe to repeat."""
    if listing:
        columns = {name: (lambda item, name=name: item[name]) for name in ("host", "machine", "mode")}
        return table(api_client.listing("/connections"), columns, as_json, "No host is connected.")
    if host is None:
        raise click.UsageError(f"Name the host: {', '.join(seat_lookup.HOSTS)}.")
    if confined + gated + observe + remove > 1:
        raise click.UsageError("Choose one of --confined, --gated, --observe and --remove.")
    if remove:
        return _remove(host)
    chosen = Mode.CONFINED if confined else Mode.GATED if gated else Mode.OBSERVE if observe else None
    return _connect(host, chosen, url, import_rules)


@click.command("hook")
@click.argument("host", type=host_choice)
@click.option("--wait", default=hook.DEFAULT_WAIT_SECONDS, type=click.IntRange(0), help="Seconds to wait for you.")
def run_hook(host: str, wait: int) -> None:
    """Judge one call of a host, read from stdin. `connect` has the host run this."""
    hook.main(host, wait)


def _connect(host: str, chosen: Mode | None, url: str | None, import_rules: bool | None) -> None:
    record = seat_lookup.read_record(host)
    url = (record.get("url", "") if url is None else url).rstrip("/")
    chosen = chosen or (Mode.GATED if record.get("chose_gated") else None)
    no_sandbox = "" if chosen in (Mode.GATED, Mode.OBSERVE) else _why_no_sandbox(url)
    if chosen and no_sandbox:
        raise Problem("no_sandbox", f"Nothing was changed, since --confined needs the sandbox. {no_sandbox}")
    mode = chosen or (Mode.GATED if no_sandbox else Mode.CONFINED)
    if outdated := versions.fault(host):
        raise Problem("old_host", outdated)
    setup = Setup(host)
    hid_shell = _hid_shell(record, setup)
    setup.add(mode)
    if mode is Mode.CONFINED:
        hid_shell |= setup.hide_shell(True)
    elif hid_shell:
        setup.hide_shell(hid_shell := False)

    _reach_console(url)
    machine = record.get("machine") or re.sub(r"[^A-Za-z0-9._-]", "", socket.gethostname())[:64].strip("._-") or "here"
    body = {"host": host, "machine": machine, "mode": mode, "local": not url, "token": record.get("token", "")}
    token = api_client.call("POST", "/connections", body)["token"]
    kept = {"token": token, "machine": machine, "mode": mode, "url": url, "hid_shell": "yes" if hid_shell else ""}
    kept["chose_gated"] = "yes" if chosen is Mode.GATED else ""
    kept["hooks_skills"] = "yes" if "PreSkillShellCommand" in setup.layout.before else ""
    (data_folder.create() / "hosts").mkdir(exist_ok=True)
    write_durably(Path(seat_lookup.record_path(host)), json.dumps(kept).encode())
    setup.save()
    if host == "codex":
        _trust_in_codex()
    if host == "gemini":
        extension.install(setup.wanted(mode))

    say(f"{setup.layout.title} is connected, through {setup.hooks.path}. Restart it if it is running.")
    say(f"{mode.caveat}\nIts first call in a repository asks you, on a card, for a seat there.")
    say(f"Nothing is gated when it is started with {checks.SKIPPED_BY[host]}.")
    for fault in checks.switched_off(host):
        say(fault, fg="yellow")
    if no_sandbox:
        say(f"Its commands cannot be confined. {no_sandbox}", fg="yellow")
    _offer_rules(host, machine, import_rules)
    _recommend(host, mode, url)


def _remove(host: str) -> None:
    record, setup = seat_lookup.read_record(host), Setup(host)
    if host == "codex":
        codex_trust.forget(setup.servers, setup.hooks)
    if _hid_shell(record, setup):
        setup.hide_shell(False)
    setup.remove()
    setup.save()
    if host == "gemini":
        extension.remove()
    Path(seat_lookup.record_path(host)).unlink(missing_ok=True)
    say(f"{setup.layout.title} no longer uses Seatwarden. Restart it if it is running. Its seats and history stay.")
    if record:
        try:
            _aim_at(record["url"])
            api_client.call("DELETE", api_client.route("/connections/{}/{}", host, record["machine"]))
        except Problem:
            hint("The console could not be told, so it still lists the connection. This machine's token is deleted.")


def _hid_shell(record: dict[str, str], setup: Setup) -> bool:
    """If the record is lost and the hooks are there, a hidden shell is taken for ours, or the host would have none."""
    return bool(record.get("hid_shell") if record else setup.installed(setup.layout.before[0]))


def _why_no_sandbox(url: str) -> str:
    if url:
        return "The sandbox is on the console's machine, so it cannot go with --url."
    found = obstacle(data_folder.create())
    return f"{found.reason} {found.fix}" if found else ""


def _aim_at(url: str) -> None:
    """The operator's commands find their console in the environment."""
    os.environ["SEATWARDEN_URL"] = url


def _reach_console(url: str) -> None:
    _aim_at(url)
    if url:
        loopback.address(url)
    if url and not os.environ.get("SEATWARDEN_TOKEN"):
        if not has_terminal():
            raise Problem(
                "no_token", "Set SEATWARDEN_TOKEN to what `seatwarden token` prints on the console's machine."
            )
        question = "The operator token (`seatwarden token` on the console's machine; it is not stored here)"
        os.environ["SEATWARDEN_TOKEN"] = click.prompt(question, hide_input=True)
    elif not url and not data_folder.console_url() and _agrees("The console is not running. Install it as a service?"):
        install_service(data_folder.DEFAULT_PORT)


def _trust_in_codex() -> None:
    if shutil.which("codex"):
        codex_trust.grant()
    else:
        say(
            f"Codex is not on your PATH, and it skips the hooks until they are trusted. {codex_trust.BY_HAND}",
            fg="yellow",
        )


def _offer_rules(host: str, machine: str, wanted: bool | None) -> None:
    if wanted is False:
        return None
    policy = api_client.call("GET", "/policy")
    seats = (seat for seat in api_client.listing("/seats") if seat["status"] == SeatStatus.ACTIVE)
    own = {
        seat["name"]: Path(seat["repository"]) for seat in seats if (seat["host"], seat["machine"]) == (host, machine)
    }
    found = rule_import.imported(host, policy["toml"], own)
    here = Path.cwd()
    if (here / ".git").exists() and here not in own.values() and any(permissions.of_project(host, here)):
        hint("This repository has rules of its own. Once it has its seat, repeat this with --import-rules to add them.")
    if found.toml and wanted is None:
        if not has_terminal():
            return hint("It has allow or deny rules of its own. Repeat this with --import-rules to add them to policy.")
        say(f"\nIt has rules of its own, which read as:\n\n{found.toml}")
        wanted = _agrees("Add them to policy?")
    if found.toml and wanted:
        toml = "\n\n".join(filter(None, (policy["toml"].rstrip(), found.toml)))
        saved = api_client.call("PUT", "/policy", {"toml": toml, "based_on": policy["version"]})
        say(f"Its rules are now part of policy, in version {saved['version']}.")
    if found.widened and wanted:
        hint(f"Widened, since policy cannot say them exactly: {'; '.join(found.widened)}")
    if found.left_out and wanted is not False:
        hint(f"Left out, since policy has no equal for them: {'; '.join(found.left_out)}")
    return None


def _recommend(host: str, mode: Mode, url: str) -> None:
    if host == "codex":
        hint('Codex searches the web at its provider, where no hook sees it. web_search = "disabled" stops that.')
    if url:
        return hint(f"Its calls need the tunnel at {url} to be open.")
    if mode is Mode.CONFINED:
        hint("Its commands have none of your keys. To let it push: seatwarden secret set GH_TOKEN --forge github.com")
        hint(f"For commands that need Docker or your own sign-ins: seatwarden connect {host} --gated")
    elif mode is Mode.GATED and not obstacle(data_folder.folder()):
        hint(f"Recommended: `seatwarden connect {host} --confined` runs its commands in the sandbox, and asks less.")
    if mode is Mode.OBSERVE or autostart.manager().path.exists():
        return None
    if _agrees("While the console is down, every call is denied. Keep it running as a service?"):
        return install_service(loopback.address(api_client.console_url())[1])
    return hint("While the console is down, every call is denied. `seatwarden service install` keeps it running.")


def _agrees(question: str) -> bool:
    return has_terminal() and click.confirm(question, default=True)
