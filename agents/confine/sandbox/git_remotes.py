"""Sets up the sandbox's git for the hosts that secrets are bound to, so that it needs no sign-in and no SSH.

Git is given a placeholder as its password there, and for no other host. An SSH remote on such a host goes by HTTPS.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

from agents.confine.sandbox.gitconfig import Setting
from vault import hostnames

# GitHub, GitLab and Gitea take any name with a token. A name in the remote's URL comes first.
DEFAULT_USER = "x-access-token"
USERS = {"bitbucket.org": "x-token-auth"}

_FOR_GIT = re.compile(r"(?i)(^|_)(gh|gl|git\w*?|forge\w*?|bitbucket|codeberg)(_|$)")
_SSH_REMOTE = re.compile(
    r"(?:git\+)?ssh://(?:[^@/]+@)?(?P<name>[^:/]+)(?::\d+)?/|(?:[^@/:]+@)?(?P<short>[^:/]+):(?!//)/?"
)
_HELPER = """!f() {{
while IFS== read -r key value; do case $key in host) host=$value;; username) user=$value;; esac; done
case $1:$host in {cases} esac; }}; host= user=; f"""


def git_settings(
    bound: Mapping[str, Sequence[str]], placeholders: Mapping[str, str], remotes: Iterable[str] = ()
) -> list[Setting]:
    """`bound` has each secret's hosts, and `remotes` the URLs that the workspace's repository names."""
    secrets: dict[str, str] = {}
    for name in sorted(bound, key=lambda name: (not _FOR_GIT.search(name), name)):
        secrets = dict.fromkeys(bound[name], name) | secrets
    if not secrets:
        return []
    # A host with its port comes before the bare one, which stands for all ports.
    hosts = sorted(secrets, key=lambda host: (-len(host), host))
    cases = " ".join(_case(host, placeholders[secrets[host]]) for host in hosts)
    return [Setting("credential.helper", _HELPER.format(cases=cases)), *_rewrites(hosts, list(remotes))]


def _case(host: str, password: str) -> str:
    name, port = hostnames.split(host) or (host, None)
    bare = shlex.quote(f"get:{hostnames.join(name)}")
    patterns = f"{bare}|{bare}:*" if port is None else f"{bare}:{port}" + f"|{bare}" * (port in (80, 443))
    user = USERS.get(name, DEFAULT_USER)
    return f'{patterns}) echo "username=${{user:-{user}}}"; echo {shlex.quote(f"password={password}")};;'


def _rewrites(hosts: Sequence[str], remotes: Sequence[str]) -> Iterator[Setting]:
    # Where a name is bound with several ports, the shortest spelling is taken for its web server.
    origins = {parts[0]: host.removesuffix(":443") for host in hosts if (parts := hostnames.split(host))}
    in_use = [found for found in map(_SSH_REMOTE.match, remotes) if found]
    for name, origin in origins.items():
        host = hostnames.join(name)
        usual = [f"git@{host}:", f"ssh://git@{host}/", f"ssh://git@{host}:22/", f"ssh://{host}/"]
        own = [found[0] for found in in_use if (found["name"] or found["short"]).lower() in (name, f"ssh.{name}")]
        for prefix in dict.fromkeys([*usual, *own]):
            yield Setting(f"url.https://{origin}/.insteadof", prefix)
