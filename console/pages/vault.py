"""The vault's pages. A secret's value can be entered on them, and is never shown."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from agents.errors import Conflict
from agents.maintenance import erasure
from agents.secrets import env_import, exposure_check, manage, master_key
from console.api import approvals as rest
from console.api.vault import KeyIn, UnlockIn
from console.pages import forms, revisions
from console.pages.frame import Banner, Nav
from console.pages.replies import done, go
from vault import envfile, store
from vault.wording import SUGGESTED_KEY_FILE, describe_source

NAV = Nav("Vault", "vault", "v")


def banners() -> list[Banner]:
    return [Banner("The vault is sealed, so no action can run.", "bad", "vault", "Unlock")] if store.sealed() else []


def index(request: HttpRequest) -> HttpResponse:
    vault = master_key.state()
    # A change of key needs a file that holds no key yet.
    fresh = SUGGESTED_KEY_FILE.replace(".key", f"-{timezone.now():%Y%m%d-%H%M%S}.key")
    suggested = fresh if vault.source else SUGGESTED_KEY_FILE
    key = {"whereabouts": describe_source(vault.source, vault.key_file), "suggested_key_file": suggested}
    return render(request, "vault/index.html", {"vault": vault, "secrets": store.listing()} | key)


def _revision(name: str) -> str:
    secret = manage.get(name)
    return revisions.of(list(map(str, secret.hosts)), list(secret.seats))


def one(request: HttpRequest, name: str) -> HttpResponse:
    context = {"revision": _revision(name), "vault": store.status(), "secret": manage.get(name)}
    return render(request, "vault/secret.html", context)


def exposed(request: HttpRequest) -> HttpResponse:
    """Loaded after the page, since it reads the whole audit."""
    return render(request, "vault/exposures.html", {"exposures": exposure_check.findings()})


@require_POST
def erase(request: HttpRequest) -> HttpResponse:
    """Only the events that the page listed, and of those only what still holds a value."""
    for exposure in exposure_check.findings():
        if str(exposure.seq) in request.POST.getlist("seq"):
            erasure.erase(exposure.seq)
    return done("Erased.")


@require_POST
def add(request: HttpRequest) -> HttpResponse:
    name = request.POST.get("name", "").strip()
    if manage.find(name):
        raise Conflict("secret_exists", f"name: {name} is stored already. Open it to give it a new value.")
    manage.store(name, _value(request), _words(request, "hosts"), _words(request, "seats"))
    return done(f"Stored {name}.")


@require_POST
def rotate(request: HttpRequest, name: str) -> HttpResponse:
    secret = manage.store(manage.get(name).name, _value(request))
    return done(f"Rotated {name} to version {secret.version}.")


@require_POST
@revisions.required(_revision)
def rebind(request: HttpRequest, name: str) -> HttpResponse:
    manage.rebind(name, _words(request, "hosts"), _words(request, "seats"))
    return done("Saved.")


@require_POST
def delete(request: HttpRequest, name: str) -> HttpResponse:
    manage.delete(name)
    return go(reverse("vault"))


@require_POST
def import_file(request: HttpRequest) -> HttpResponse:
    upload = request.FILES.get("file")
    text = envfile.decoded(upload.read(envfile.MAX_BYTES + 1)) if upload else ""
    report = env_import.run(text, _words(request, "hosts"), _words(request, "seats"), "overwrite" in request.POST)
    return render(request, "vault/imported.html", {"report": report})


@require_POST
def choose_key(request: HttpRequest) -> HttpResponse:
    source = request.POST.get("source", "")
    # The form has a field for each source, and only the chosen one counts.
    fields = {
        name: request.POST.get(name, "") for name in ("passphrase", "key_file") if name == source.replace("-", "_")
    }
    if source == "passphrase" and fields["passphrase"] != request.POST.get("again"):
        raise Conflict("passphrases_differ", "again: the two passphrases differ. Type them once more.")
    choice = master_key.Choice(**forms.checked(KeyIn, {"source": source} | fields).model_dump())
    if store.status().secrets:
        master_key.rotate(choice)
        return done("Every secret is under the new key. Make a new backup: earlier ones need the old key.")
    master_key.set_up(choice)
    return done("The vault is ready for secrets.")


@require_POST
def unlock(request: HttpRequest) -> HttpResponse:
    master_key.unlock(**forms.checked(UnlockIn, request.POST.dict()).model_dump())
    return done("The vault is unlocked.")


@require_POST
def give(request: HttpRequest, action_id: str) -> HttpResponse:
    """The answer to a `secrets.request` card."""
    given = {"decision": "approve", "digest": request.POST.get("digest", ""), "value": _value(request) or None}
    rest.answer(request, action_id, forms.checked(rest.AnswerIn, given | {"note": request.POST.get("note")}))
    return done("The agent has its placeholder.")


def _value(request: HttpRequest) -> str:
    # A line that is copied whole brings its end with it.
    return request.POST.get("value", "").removesuffix("\n")


def _words(request: HttpRequest, field: str) -> list[str]:
    return request.POST.get(field, "").replace(",", " ").split()


urlpatterns = [
    path("vault", index, name="vault"),
    path("vault/exposures", exposed, name="vault-exposures"),
    path("vault/erase", erase, name="vault-erase"),
    path("vault/add", add, name="vault-add"),
    path("vault/import", import_file, name="vault-import"),
    path("vault/key", choose_key, name="vault-key"),
    path("vault/unlock", unlock, name="vault-unlock"),
    path("vault/give/<action_id>", give, name="vault-give"),
    path("vault/secrets/<name>", one, name="vault-secret"),
    path("vault/secrets/<name>/rotate", rotate, name="vault-rotate"),
    path("vault/secrets/<name>/rebind", rebind, name="vault-rebind"),
    path("vault/secrets/<name>/delete", delete, name="vault-delete"),
]
