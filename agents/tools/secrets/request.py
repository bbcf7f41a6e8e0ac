"""The `secrets.request` tool, with which an agent asks the operator for a credential.

The value goes from the operator's answer straight to the vault. The tool only returns a placeholder, so calling it
cannot replace or rebind a secret.
"""

from pydantic import Field

from agents.errors import Failed, Invalid
from agents.policy.touches import Effect, Kind, Touch
from agents.tools.base import Arguments, Context, Outcome, Resolution, Tool
from agents.tools.preview import Passage, Preview
from agents.tools.secrets.listing import entry
from vault.bindings import Bindings
from vault.errors import BadInput
from vault.validation import NAME

# Few enough that the operator reads every one.
MAX_HOSTS = 5


class RequestArguments(Arguments):
    name: str = Field(pattern=f"^{NAME.pattern}$", description="What to store it as, such as GITHUB_TOKEN.")
    hosts: list[str] = Field(min_length=1, max_length=MAX_HOSTS, description="Each host or host:port it will go to.")
    reason: str = Field("", max_length=1000, description="What you need it for, and where the operator can get one.")


class Request(Tool[RequestArguments]):
    name = "secrets.request"
    description = (
        "Ask the operator for a credential that secrets.list lacks. You get a placeholder for web.request, and never "
        "the value. Never ask for a credential in the chat."
    )
    arguments = RequestArguments
    additive = True
    open_world = False

    def resolve(self, args: RequestArguments, context: Context) -> Resolution:
        try:
            hosts = Bindings.parse(args.hosts).hosts
        except BadInput as error:
            raise Invalid("bad_arguments", f"args.hosts: {error.message}") from None
        record = {"name": args.name, "hosts": hosts}
        if not context.secrets.exists(args.name):
            touch = Touch(
                self.name, Kind.TOOL, self.name, Effect.SEND, always_ask="Only the operator can give a secret."
            )
            return Resolution((touch,), _preview(args, hosts, context.seat), record=record)
        failure = None
        if not set(hosts) <= set(context.secrets.usable().get(args.name, ())):
            message = f"The name {args.name} is taken, and not for this seat and these hosts. Choose another name."
            failure = Failed("name_taken", message)
        touch = Touch(self.name, Kind.TOOL, self.name, Effect.READ)
        return Resolution((touch,), Preview(f"look up the secret {args.name}"), record=record, failure=failure)

    def act(self, args: RequestArguments, resolution: Resolution, context: Context) -> Outcome:
        hosts = context.secrets.usable().get(args.name)
        if hosts is None:
            raise Failed("not_stored", f"The secret {args.name} was deleted meanwhile. Ask the operator about it.")
        return Outcome(entry(args.name, hosts), record={"name": args.name})


def _preview(args: RequestArguments, hosts: tuple[str, ...], seat: str) -> Preview:
    return Preview(
        f"be given the secret {args.name}, for {', '.join(hosts)}",
        warnings=("The agent chose where it goes. Give it only if each host belongs to the service that issued it.",),
        facts=(*(Passage("Sent to", host) for host in hosts), Passage("Used by", f"{seat} alone")),
        passages=(Passage("The agent's reason", args.reason),) if args.reason else (),
    )


TOOL = Request()
