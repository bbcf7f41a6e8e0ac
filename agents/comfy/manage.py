"""Sets and removes the ComfyUI server, and pins and unpins its workflows. Each change commits with its audit event."""

import re
from pathlib import Path

from agents.comfy import graphs, process
from agents.comfy.graphs import Input, Json
from agents.comfy.models import Sidecar, Workflow
from agents.confine.egress.urls import parse_url
from agents.connectors import catalog
from agents.core import seats
from agents.errors import Conflict, Invalid, NotFound
from agents.secrets import manage as secrets
from agents.secrets import service_urls
from agents.states import Actor
from audit.events import EventName
from audit.transaction import transactional
from audit.writer import record
from vault import store
from vault.bindings import Bindings

# With no underscore or dot, no two workflows share a name over MCP, nor one with a connector's tool.
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,39}")


def current() -> Sidecar:
    if sidecar := Sidecar.objects.first():
        return sidecar
    raise NotFound("no_comfy", "ComfyUI is not set up. Set its server first.")


@transactional
def save(sidecar: Sidecar) -> None:
    _check(sidecar)
    before = Sidecar.objects.first()
    if before and process.is_running() and process.identity(before) != process.identity(sidecar):
        raise Conflict("running", "ComfyUI is running with the earlier settings. Stop it first.")
    sidecar.pk = 1
    sidecar.save()
    facts = {name: getattr(sidecar, name) for name in ("url", "command", "cwd", "seats")}
    _note(EventName.COMFY_SET, "set up ComfyUI", names=[sidecar.secret, sidecar.api_secret], **facts)


def remove() -> None:
    """Pinned workflows stay, and are offered again once a server is set."""
    current()
    process.stop(Actor.OPERATOR)
    _remove()


@transactional
def pin(name: str, document: Json, inputs: dict[str, Input], description: str, timeout_seconds: int) -> Workflow:
    if not _NAME.fullmatch(name):
        raise Invalid("bad_name", "name: use up to 40 lower-case letters, digits and dashes, such as product-shot.")
    graph = graphs.graph_in(document)
    for key, node in graph.items():
        # ComfyUI writes the whole graph into each picture that it saves.
        if store.redactor().data(node) != node:
            raise Invalid("key_in_workflow", f"workflow: node {key[:40]} holds a key. Remove it, and export again.")
    stored = graphs.typed(graph, inputs)
    digest = catalog.digest_of([graph, stored])
    workflow = Workflow(name, description, graph, stored, timeout_seconds, digest)
    workflow.save()
    kinds = sorted({node["class_type"] for node in graph.values()})
    _note(EventName.COMFY_PINNED, f"pin the workflow {name}", digest=digest, inputs=stored, nodes=kinds)
    return workflow


@transactional
def unpin(name: str) -> None:
    if not Workflow.objects.filter(name=name).delete()[0]:
        raise NotFound("no_such_workflow", f"No workflow {name[:64]!r} is pinned. List the workflows to see the names.")
    _note(EventName.COMFY_UNPINNED, f"unpin the workflow {name}")


@transactional
def _remove() -> None:
    Sidecar.objects.all().delete()
    _note(EventName.COMFY_REMOVED, "remove ComfyUI")


def _check(sidecar: Sidecar) -> None:
    sidecar.url = service_urls.checked(sidecar.url, keyed=bool(sidecar.secret or sidecar.api_secret))
    url = parse_url(sidecar.url)
    if store.redactor().spans(" ".join(sidecar.command)):
        raise Invalid("bad_command", "command: it may hold no key. Store the key in the vault, and name it.")
    seats.require_known(set(sidecar.seats))
    if sidecar.command and not url.host.is_loopback:
        raise Invalid("bad_url", "url: the command runs on this machine, so give a loopback address.")
    if sidecar.command and not (Path(sidecar.cwd).is_absolute() and Path(sidecar.cwd).is_dir()):
        raise Invalid("bad_cwd", "cwd: give the full path of ComfyUI's folder, in which the command runs.")
    for field, name in (("secret", sidecar.secret), ("api_secret", sidecar.api_secret)):
        if not name:
            continue
        if not (stored := secrets.find(name)):
            # The name is not repeated, as it may be the key itself.
            raise Invalid("unknown_secret", f"{field}: give the name of a secret in the vault, not its value.")
        if not Bindings(tuple(stored.hosts)).reaches(url.host.name, url.port):
            raise Invalid("host_not_bound", f"{field}: add {url.endpoint} to the hosts of {name} in the vault.")


def _note(event: EventName, summary: str, **details: object) -> None:
    record(event, actor=Actor.OPERATOR, payload={"summary": summary, **details})
    catalog.changed()
