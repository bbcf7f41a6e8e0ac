"""The `seatwarden tunnel` and `seatwarden signin` commands: the address for a phone, and who is signed in."""

import io
from operator import itemgetter

import click
import segno

from console.cli.output import ago, hint, json_option, say, table
from console.local.api_client import call, listing, route


@click.command()
@click.argument("url", required=False)
@click.option("--off", is_flag=True, help="Stop answering through it. Its sign-ins end.")
def tunnel(url: str | None, off: bool) -> None:
    """Show or set the HTTPS address of your own tunnel to the console."""
    if url and off:
        raise click.UsageError("Give URL or --off, not both.")
    now = call("GET", "/tunnel") if url is None and not off else call("PUT", "/tunnel", {"url": url or ""})
    if now["url"]:
        say(f"The pages also answer at {now['url']}")
        hint("Sign a phone in with `seatwarden signin qr`.")
    else:
        say("The tunnel is off.")


@click.group()
def signin() -> None:
    """Sign a phone in; list and end sign-ins."""


@signin.command()
def qr() -> None:
    """Print a QR code, and its link, that signs in once through the tunnel."""
    link, picture = call("POST", "/tunnel/signin-links"), io.StringIO()
    segno.make_qr(link["url"]).terminal(picture, compact=True)
    for line in picture.getvalue().splitlines():
        # The blocks are the code's light parts, whatever the terminal's own colours are.
        say(line, err=True, fg="bright_white", bg="black")
    say(link["url"])
    hint(f"It works once, within {link['seconds'] // 60} minutes. Whoever scans it can act as you.")


@signin.command("list")
@json_option
def list_signins(as_json: bool) -> None:
    """List the browsers that are signed in."""
    columns = {
        "id": itemgetter("id"),
        "browser": itemgetter("device"),
        "through": lambda each: each["tunnel"] or "this machine",
        "signed in": lambda each: ago(each["created"]),
        "last used": lambda each: ago(each["last_used"]),
    }
    table(listing("/signins"), columns, as_json, "No browser is signed in. `seatwarden open` makes a link.")


@signin.command()
@click.argument("browser", metavar="ID")
def end(browser: str) -> None:
    """Sign a browser out. To end every sign-in, use `seatwarden token --rotate`."""
    call("DELETE", route("/signins/{}", browser))
    say("That browser is signed out.")
