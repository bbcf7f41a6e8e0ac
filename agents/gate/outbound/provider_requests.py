"""The proxy's handler for a launched agent's requests to model providers.

Only listed routes pass without a card, and only with the seat's own key or sign-in. Listed background requests are
refused with no card. Anything else is a `web.request`.
"""

import threading
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from http import HTTPStatus

import orjson

from agents.confine.egress.gatekeeper import Access
from agents.confine.egress.hosts import Host
from agents.confine.egress.messages import Answer, Request
from agents.confine.egress.proxy import status_of
from agents.core import personal_data
from agents.errors import Problem, Refused
from agents.gate.evaluation import SEALED
from agents.gate.outbound.model_calls import OVER_BUDGET, BudgetCards, CallWatcher
from agents.gate.outbound.run_access import RunAccess
from agents.gate.outbound.threads import with_database
from agents.launch import catalog, launches
from agents.launch.entry import Entry
from agents.model_calls import credentials, remote_reach, spending
from agents.model_calls.call import ModelCall
from agents.model_calls.credentials import Credential
from agents.model_calls.endpoints import Endpoint, Endpoints
from agents.model_calls.request_body import RequestBody
from agents.model_calls.services import Purpose, Route
from agents.model_calls.transcript import Transcript
from agents.tools.base import Outcome
from agents.tools.network import provider_fetch
from agents.tools.network import sending as web_request
from agents.tools.network.claims import Answered, Claim, Origin, Watcher
from vault import store
from vault.redactor import Redactor

MAX_URLS = 100
SIGN_IN_WARNING = (
    "This completes a sign-in, after which the agent may use that account. Approve it only if you are signing in to "
    "this program right now."
)

_GOOGLE_FILES = "https://generativelanguage.googleapis.com/"


class ProviderRequests:
    """For one run's sandbox."""

    def __init__(self, run_id: str, run_access: Callable[[], RunAccess]) -> None:
        self._run_access = run_access
        self._transcript = Transcript(run_id)
        self._budget_cards = BudgetCards(run_access)
        self._opening = threading.Lock()
        self._has_account = False
        self._entry = with_database(_entry_of, run_id)
        self._endpoints: tuple[RunAccess, Endpoints] | None = None
        self._reachable: dict[Host, object] = {}

    def at(self, host: Host) -> Endpoint | None:
        run_access, known = self._run_access(), self._endpoints
        if known is None or known[0] is not run_access:
            own_keys = [key.variable for key in self._entry.keys]
            known = self._endpoints = (run_access, with_database(Endpoints, run_access.secrets, own_keys))
        return known[1].at(host)

    def is_reachable(self, host: Host) -> bool:
        """Whether the host is a provider that nothing denies. It is judged again only when that could have changed."""
        run_access = self._run_access()
        if run_access.barred or store.sealed() or not self.at(host):
            return False
        seat, run, installation = run_access.principal.seat, run_access.principal.run, run_access.principal.installation
        grounds = (installation.policy_version, seat.preset, run.taint, run_access.reach)
        if self._reachable.get(host) != grounds:
            if run_access.connection(host, Access.READ).problem:
                return False
            self._reachable[host] = grounds
        return True

    def claim(self, request: Request, origin: Origin, client_left: Callable[[], bool]) -> Claim | None:
        url = request.url
        endpoint = self.at(url.endpoint)
        if not (endpoint and endpoint.route(request)) and any(
            fnmatchcase(f"{url.host}{url.path}" if "/" in pattern else str(url.host), pattern)
            for pattern in self._entry.background
        ):
            raise _answered(_background(request))
        if endpoint is None:
            return None
        try:
            claim = self._claim(credentials.tidied(request), endpoint, origin, client_left)
        except Problem as problem:
            raise _answered(problem) from None
        return replace(claim, needs_connect=False, refusal=_refusal)

    def _claim(self, request: Request, endpoint: Endpoint, origin: Origin, client_left: Callable[[], bool]) -> Claim:
        route, match = endpoint.route(request) or (None, None)
        purpose = route.purpose if route else None
        if purpose is Purpose.BACKGROUND:
            raise _background(request)
        if not request.url.is_secure and not endpoint.keyless:
            raise Refused("not_secure", f"A key is sent to {request.url.host} only over https. Use that in the URL.")
        if store.sealed():
            raise Refused("sealed", SEALED)
        credential, redactor = self._credential(request, endpoint), origin.redactor
        if name := redactor.value_among([request.target, str(request.url), *request.headers]):
            raise Refused("secret_in_request", f"The request's URL or headers hold the secret {name}. Leave it out.")
        if purpose is Purpose.ACCOUNT and (credential is None or credential.secret):
            raise _background(request)
        if purpose is Purpose.SIGN_IN:
            if credential and credential.secret:
                raise Refused("not_a_sign_in", "A stored key cannot be exchanged for a token that the agent would see.")
            return self._sign_in(request, endpoint, origin)
        if route is None or match is None:
            return web_request.claim_of(request, origin)
        body = RequestBody(request, redactor, personal_data.masker(self._run_access().principal.seat))
        if body.document is None and remote_reach.may_reach(body.data):
            return web_request.claim_of(body.request, origin)
        claim = _fetch_claim(body, redactor)
        if purpose is not Purpose.INFERENCE:
            return claim
        if credential is None:
            raise credentials.foreign(str(request.url.host))
        model = match.groupdict().get("model", "")
        watcher = self._watcher(endpoint, route, body, model, credential, redactor)
        watcher.wait_for_budget(self._budget_cards, client_left)
        return replace(claim, watcher=watcher, plain_reply=True)

    def _credential(self, request: Request, endpoint: Endpoint) -> Credential | None:
        """None if the request carries none. Raises `Refused` unless all that it carries are the seat's own."""
        run_access, given = self._run_access(), credentials.presented(request)
        own = credentials.from_vault(given, run_access.secret_names(request.url.endpoint))
        if endpoint.keyless and not own:
            return Credential()
        if others := given - own.keys():
            own |= with_database(credentials.from_sign_ins, others, run_access.principal.seat, endpoint.service)
        if given - own.keys():
            raise credentials.foreign(str(request.url.host))
        # With both a key and a subscription, the call may be charged.
        found = min(own.values(), key=lambda each: each.subscription, default=None)
        if found and not found.secret and endpoint.subscription is not None:
            return Credential(subscription=endpoint.subscription)
        return found

    def _sign_in(self, request: Request, endpoint: Endpoint, origin: Origin) -> Claim:
        seat = self._run_access().principal.seat
        watcher = _SignInWatcher(lambda reply: with_database(credentials.remember, reply, seat, endpoint.service))
        if (token := credentials.refresh_token(request)) is None:
            claim = web_request.claim_of(request, origin, SIGN_IN_WARNING)
        elif with_database(credentials.from_sign_ins, [token], seat, endpoint.service):
            claim = Claim(request=request)
        else:
            raise credentials.foreign(str(request.url.host))
        return replace(claim, watcher=watcher, plain_reply=True)

    def _watcher(
        self,
        endpoint: Endpoint,
        route: Route,
        body: RequestBody,
        model: str,
        credential: Credential,
        redactor: Redactor,
    ) -> CallWatcher:
        run_access = self._run_access()
        with self._opening:
            if not self._has_account:
                with_database(spending.open_account, run_access.principal.run)
                self._has_account = True
        call = ModelCall(endpoint.provider, route.format, body, model, credential, self._transcript, redactor)
        return CallWatcher(call, run_access, redactor)


class _SignInWatcher(Watcher):
    def __init__(self, remember: Callable[[bytes], None]) -> None:
        self._remember, self._reply = remember, b""

    def data(self, chunk: bytes) -> None:
        self._reply = (self._reply + chunk)[: credentials.MAX_SIGN_IN_BYTES]

    def end(self, complete: bool) -> Outcome:
        if complete and self.status == HTTPStatus.OK:
            self._remember(self._reply)
        return super().end(complete)


def _entry_of(run_id: str) -> Entry:
    launch = launches.of_run(run_id)
    return (catalog.find(launch.program) if launch else None) or Entry(title="")


def _fetch_claim(body: RequestBody, redactor: Redactor) -> Claim:
    """A `web.fetch` if the provider is asked to reach anything, and otherwise a read."""
    reach, url = remote_reach.of(body.document), body.request.url
    # A file that was uploaded to Gemini is named by its URL there.
    urls = [each for each in reach.urls if not (each.startswith(_GOOGLE_FILES) and str(url).startswith(_GOOGLE_FILES))]
    if not (urls or reach.unbounded):
        return Claim(request=body.request)
    if len(urls) > MAX_URLS:
        raise Refused("too_many_urls", f"A call may ask its provider to reach {MAX_URLS} URLs. Name fewer.")
    urls = [redactor.only_values().text(each) for each in urls]
    args = {"provider": str(url.host), "url": urls[0] if urls else "", "urls": urls, "unbounded": reach.unbounded}
    return Claim(provider_fetch.TOOL.name, args, request=body.request)


def _background(request: Request) -> Refused:
    return Refused("background", f"A launched agent's background requests to {request.url.host} are not sent.")


def _answered(problem: Problem) -> Answered:
    return Answered(problem, _refusal(problem))


def _refusal(problem: Problem) -> Answer:
    """An error that the clients of all four formats show. Programs take 403 to mean that their key is wrong."""
    status = HTTPStatus.PAYMENT_REQUIRED if problem.code == OVER_BUDGET else status_of(problem)
    error = {"type": problem.code, "code": status.value, "message": f"Seatwarden: {problem.message}"}
    return Answer(status.value, orjson.dumps({"type": "error", "error": error}), "application/json")
