"""The `seatwarden demo` command, which runs scripted agents on a sample project."""

import click

from console.cli.output import hint, say
from console.cli.system import explain_tunnel, open_in_browser
from console.local import data_folder


@click.command()
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="The default is a free one.")
def demo(port: int) -> None:
    """Try it out: scripted agents work on a sample project. Needs no key, and keeps nothing."""
    from console.demo import stage

    def announce(bound: int, path: str) -> None:
        link = f"http://{data_folder.LOOPBACK}:{bound}{path}"
        say(f"Scripted agents are at work on a sample project. Sign in, and answer them:\n\n  {link}\n")
        hint(f"Or in another terminal: SEATWARDEN_HOME={data_folder.folder()} seatwarden approvals watch")
        hint("Ctrl+C ends the demo and removes all that it made.\n")
        explain_tunnel(bound)
        open_in_browser(link)

    stage.run(port, announce, say)
