"""The `secrets.list` tool, which lists the names and hosts of the secrets that a seat may send, and no others."""

from collections.abc import Iterable

from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Json, Outcome, Resolution, Tool
from agents.tools.preview import Preview


class ListArguments(Arguments):
    pass


class Listing(Tool[ListArguments]):
    name = "secrets.list"
    description = "List the stored secrets that you may send with web.request, and the hosts that each may go to."
    arguments = ListArguments
    read_only = True
    open_world = False

    def resolve(self, args: ListArguments, context: Context) -> Resolution:
        return Resolution((Touch(self.name, Kind.TOOL, self.name, Effect.READ),), Preview("list its secrets"))

    def act(self, args: ListArguments, resolution: Resolution, context: Context) -> Outcome:
        items = [entry(name, hosts) for name, hosts in context.secrets.usable().items()]
        return Outcome({"items": items}, record={"count": len(items)})


def entry(name: str, hosts: Iterable[str]) -> Json:
    return {"name": name, "placeholder": f"{{{{secret:{name}}}}}", "hosts": list(hosts)}


TOOL = Listing()
