"""The `net.connect` action that a confined connector raises when it first reaches for a host that it was not given.

Its approval outlasts the run: the host is kept with the connector, and a key that the card names is bound to it.
"""

from dataclasses import replace

from agents.confine.egress.hosts import Host, host_touch, parse_host
from agents.connectors import catalog
from agents.connectors.models import Connector
from agents.connectors.sandbox import start
from agents.connectors.sandbox.registries import shortest
from agents.errors import NotFound, Refused
from agents.models import Action
from agents.secrets import manage
from agents.states import Actor
from agents.tools.base import Context, Json, Outcome, Resolution
from agents.tools.network.connect import Connect, ConnectArguments
from agents.tools.preview import Passage, Preview
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record

ALWAYS_ASKS = "A connector reaches only the hosts that you give it."


class HostArguments(ConnectArguments):
    connector: str
    secrets: list[str]


class ConnectorHost(Connect):
    def parse(self, args: Json) -> HostArguments:
        return HostArguments.model_validate(args)

    def resolve(self, args: ConnectArguments, context: Context) -> Resolution:
        assert isinstance(args, HostArguments)
        host, name = parse_host(args.host), args.connector
        try:
            connector = catalog.get(name)
            super().resolve(args, context)
        except NotFound as problem:
            raise Refused(problem.code, problem.message) from None
        except Refused as problem:
            raise (not_given(name, host) if problem.code == "private_address" else problem) from None
        with_secrets = f" with {', '.join(args.secrets)}" if args.secrets else ""
        preview = Preview(
            f"let the connector {name} reach {shortest(host)}{with_secrets}",
            facts=(
                Passage("Covers", "All that the connector sends there, for every seat, until you remove the host."),
                *(Passage("Secret", f"{secret}, which is then bound to {shortest(host)}") for secret in args.secrets),
            ),
        )
        touch = replace(host_touch(self.name, host), scope="", always_ask=ALWAYS_ASKS)
        return Resolution((touch,), preview, connector.id, args.model_dump(exclude={"access"}))

    def act(self, args: ConnectArguments, resolution: Resolution, context: Context) -> Outcome:
        assert isinstance(args, HostArguments)
        host = str(shortest(parse_host(args.host)))
        for name in args.secrets:
            manage.rebind(name, hosts=[*manage.get(name).hosts, host])
        approve(args.connector, host)
        # A connection that gave up waiting for this card is no longer news.
        if gateway := start.gateways.get(resolution.state):
            gateway.take_refused()
        opened = {"host": host, "connector": args.connector}
        return Outcome(opened, record=opened)


def is_one(action: Action) -> bool:
    return action.tool == TOOL.name and "connector" in action.exact_args


def not_given(connector: str, host: Host) -> Refused:
    step = f"seatwarden connector change {connector} --host {shortest(host)}"
    return Refused("host_not_given", f"The connector was not given {shortest(host)}. To allow it: {step}")


@transactional
def approve(name: str, host: str) -> None:
    connector = Connector.objects.get(id=catalog.get(name).id)
    connector.approved_hosts = list(dict.fromkeys([*connector.approved_hosts, host]))
    connector.save(update_fields=["approved_hosts"])
    payload = {"summary": f"let connector {name} reach {host}", "approved_hosts": connector.approved_hosts}
    record(EventName.CONNECTOR_CHANGED, actor=Actor.OPERATOR, payload=payload)
    catalog.changed()


TOOL = ConnectorHost()
