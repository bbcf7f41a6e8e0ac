"""The `seatwarden provider` commands, which set, list, test and remove model providers."""

from operator import itemgetter

import click

from agents.errors import Problem
from console.cli.output import json_option, say, table
from console.local.api_client import call, listing, route
from console.local.escape import one_line

KINDS = ("openrouter", "openai", "anthropic", "ollama", "openai-compatible", "codex")


@click.group()
def provider() -> None:
    """Say where the models of built-in runs are reached."""


@provider.command("set")
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS), help="By default, the one called NAME.")
@click.option("--url", help="By default, the usual one for that kind.")
@click.option("--secret", metavar="NAME", help="Its key in the vault, bound to the URL's host.")
@click.option("--context-tokens", type=int, metavar="N", help="Its models' window, if the price list lacks it.")
def set_provider(name: str, kind: str | None, **choices: object) -> None:
    """Add a provider, or replace it."""
    kind = kind or (name if name in KINDS else "openai-compatible")
    saved = call("PUT", route("/providers/{}", name), {"kind": kind, **choices})
    say(f"Saved. Name its models as {name}/MODEL. {saved['sends']}")


@provider.command("list")
@json_option
def list_providers(as_json: bool) -> None:
    """List the providers."""
    columns = {name: itemgetter(name) for name in ("name", "kind", "url", "secret")}
    table(
        listing("/providers"),
        columns | {"priced": lambda each: ", ".join(each["prices"])},
        as_json,
        "No providers yet. Add one: seatwarden provider set ollama",
    )


@provider.command()
@click.argument("model", metavar="PROVIDER/MODEL")
def test(model: str) -> None:
    """Send one fixed line to a model. It costs a few tokens."""
    name, _, model_name = model.partition("/")
    trial = call("POST", route("/providers/{}/test", name), {"model": model_name})
    if trial["error"]:
        raise Problem(**trial["error"])
    say(f"It answered: {one_line(trial['reply'])}")


@provider.command()
@click.argument("model", metavar="PROVIDER/MODEL")
@click.option("--input", type=float, metavar="DOLLARS", help="For a million tokens of prompt.")
@click.option("--output", type=float, metavar="DOLLARS", help="For a million tokens of reply.")
@click.option("--cached-input", type=float, metavar="DOLLARS", help="By default, as other input.")
@click.option("--remove", is_flag=True, help="Go by the price list again.")
def price(model: str, remove: bool, **amounts: float | None) -> None:
    """Give a model's price, so that a limit in dollars can hold."""
    name, _, model_name = model.partition("/")
    if not model_name or (not remove and None in (amounts["input"], amounts["output"])):
        raise click.UsageError("Give PROVIDER/MODEL with --input and --output, or with --remove.")
    address = route("/providers/{}/prices/{}", name, model_name)
    call("DELETE" if remove else "PUT", address, None if remove else amounts)
    say("Removed." if remove else "Saved.")


@provider.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a provider. Runs that use it fail at their next turn."""
    call("DELETE", route("/providers/{}", name))
    say("Removed.")
