"""The hosts that make up a forge, so that one name binds a token to its git server and to its API."""

from vault import hostnames

GITHUB = "github.com"

_OTHER_HOSTS = {GITHUB: ("api.github.com", "uploads.github.com"), "bitbucket.org": ("api.bitbucket.org",)}


def hosts_of(forge: str) -> tuple[str, ...]:
    """GitLab, Gitea and GitHub Enterprise Server have their API on the git server's own host."""
    name, port = hostnames.split(forge.strip()) or ("", None)
    others = (f"api.{name}",) if _is_tenant(name) else _OTHER_HOSTS.get(name, ())
    return forge, *(hostnames.join(other, port) for other in others)


def same_forge(name: str) -> tuple[str, ...]:
    """The git server and the API that a host is one of, or else the host alone."""
    forge = name.removeprefix("api.")
    return (forge, f"api.{forge}") if f"api.{forge}" in hosts_of(forge) else (name,)


def is_hosted_github(name: str) -> bool:
    return name in (GITHUB, *_OTHER_HOSTS[GITHUB]) or name.endswith(".ghe.com")


def _is_tenant(name: str) -> bool:
    return name.partition(".")[2] == "ghe.com"
