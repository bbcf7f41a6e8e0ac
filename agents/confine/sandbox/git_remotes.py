"""Sets up the sandbox's git and `gh` for the hosts that secrets are bound to, so that they need no sign-in.

Git is given a placeholder as its password there, and for no other host. An SSH remote on such a host goes by HTTPS.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from agents.confine.sandbox import git_keys, gitconfig, worktrees
from agents.confine.sandbox.gitconfig import Setting
from vault import forges, hostnames
from vault.placeholders import placeholder

# GitHub, GitLab and Gitea take any name with a token. A name in the remote's URL comes first.
DEFAULT_USER = "x-access-token"
USERS = {"bitbucket.org": "x-token-auth"}

_FOR_GIT = re.compile(r"(?i)(^|_)(gh|gl|git\w*?|forge\w*?|bitbucket|codeberg)(_|$)")
_FOR_GITHUB = re.compile(r"(?i)(gh|ghe|github)_")
_REMOTE_KEY = re.compile(r"(remote|submodule)\..*\.(push)?url")
_SSH_REMOTE = re.compile(
    r"(?:git\+)?ssh://(?:[^@/]+@)?(?P<name>[^:/]+)(?::\d+)?/|(?:[^@/:]+@)?(?P<short>[^:/]+):(?!//)/?"
)
_USER_IN_WEB_ADDRESS = re.compile(r"(https?://)[^/]*@")
_HELPER = """!f() {{
while IFS== read -r key value; do case $key in host) host=$value;; username) user=$value;; esac; done
case $1:$host in {cases} esac; }}; host= user=; f"""


def forge_variables(
    bound: Mapping[str, Sequence[str]], workspace: Path, environment: Mapping[str, str]
) -> dict[str, str]:
    """What to add to a command's environment. `bound` has the hosts of each secret that the seat may use."""
    secrets: dict[str, str] = {}
    for name in sorted(bound, key=lambda name: (not _FOR_GIT.search(name), name)):
        secrets = dict.fromkeys(bound[name], name) | secrets
    if not secrets:
        return {}
    hosts, own = _in_order(secrets), _settings(workspace)
    remotes = _remotes(own)
    rewrites = dict(_over_https(hosts, remotes))
    cases = " ".join(_case(host, placeholder(secrets[host])) for host in hosts)
    settings = [Setting("credential.helper", _HELPER.format(cases=cases))]
    settings += [Setting(f"url.{base}.insteadof", prefix) for prefix, base in rewrites.items()]
    settings += _past_own_rules(own, rewrites)
    # Git LFS would otherwise send each first request twice, and note in the repository that it must sign in.
    settings += [Setting(f"lfs.{base}.access", "basic") for base in dict.fromkeys(rewrites.values())]
    for_gh = {name: value for name, value in _gh_variables(secrets, remotes).items() if name not in environment}
    return for_gh | gitconfig.as_variables(settings, environment)


def web_addresses(bound: Mapping[str, Sequence[str]], workspace: Path) -> Iterator[str]:
    """The workspace's remotes with no user name, and with SSH replaced by HTTPS where the sandbox's git does that."""
    remotes = _remotes(_settings(workspace))
    rewrites = dict(_over_https(_in_order(host for hosts in bound.values() for host in hosts), remotes))
    return (_rewritten(remote, rewrites) for remote in remotes)


def _rewritten(address: str, rewrites: Mapping[str, str]) -> str:
    prefix = max(filter(address.startswith, rewrites), key=len, default="")
    return _USER_IN_WEB_ADDRESS.sub(r"\1", rewrites.get(prefix, "") + address.removeprefix(prefix))


def _past_own_rules(settings: Sequence[Setting], rewrites: Mapping[str, str]) -> Iterator[Setting]:
    """Git reads the repository's rewrites to SSH itself. A rule for a remote's whole address is longer, and wins."""
    for rule in settings:
        if rule.value and (mended := git_keys.without_ssh(rule)) != rule:
            base = {rule.value: mended.key.removeprefix("url.").rpartition(".")[0]} if mended else rewrites
            for remote in _remotes(settings):
                # A draft's copy of the settings has no credential, and must get none this way.
                if remote.startswith(rule.value) and not _USER_IN_WEB_ADDRESS.match(remote):
                    yield Setting(f"url.{_rewritten(remote, base)}.{rule.key.rpartition('.')[2]}", remote)


def _in_order(hosts: Iterable[str]) -> list[str]:
    """A host with its port comes before the bare one, which stands for all ports."""
    return sorted(hosts, key=lambda host: (-len(host), host))


def _settings(workspace: Path) -> Sequence[Setting]:
    with suppress(OSError, ValueError):
        return gitconfig.read(worktrees.git_folders(workspace)[1] / "config")
    return ()


def _remotes(settings: Sequence[Setting]) -> list[str]:
    return [value for key, value in settings if value and _REMOTE_KEY.fullmatch(key)]


def _gh_variables(secrets: Mapping[str, str], remotes: Sequence[str]) -> dict[str, str]:
    """`gh` reads one variable for github.com and another for a company's server, which it must also be told of."""
    hosted = [host for host in sorted(secrets) if forges.is_hosted_github(_name(host))]
    own = [host for host in sorted(secrets) if host not in hosted and _FOR_GITHUB.match(secrets[host])]
    kinds = (("GH_TOKEN", hosted), ("GH_ENTERPRISE_TOKEN", own))
    variables = {variable: placeholder(secrets[hosts[0]]) for variable, hosts in kinds if hosts}
    in_use = [
        host for host in (*own, *hosted) if any(re.search(rf"[/@]{re.escape(_name(host))}[:/]", r) for r in remotes)
    ]
    if host := next(iter(in_use or ([] if hosted else own)), None):
        variables["GH_TOKEN" if host in hosted else "GH_ENTERPRISE_TOKEN"] = placeholder(secrets[host])
        variables["GH_HOST"] = host.removesuffix(":443")
    # Its check for a new release would raise a card.
    return variables and variables | {"GH_NO_UPDATE_NOTIFIER": "1"}


def _name(host: str) -> str:
    return (hostnames.split(host) or (host,))[0]


def _case(host: str, password: str) -> str:
    name, port = hostnames.split(host) or (host, None)
    bare = shlex.quote(f"get:{hostnames.join(name)}")
    patterns = f"{bare}|{bare}:*" if port is None else f"{bare}:{port}" + f"|{bare}" * (port in (80, 443))
    user = USERS.get(name, DEFAULT_USER)
    return f'{patterns}) echo "username=${{user:-{user}}}"; echo {shlex.quote(f"password={password}")};;'


def _over_https(hosts: Sequence[str], remotes: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each start of an SSH address on the hosts, with the start that replaces it."""
    # Where a name is bound with several ports, the shortest spelling is taken for its web server.
    origins = {_name(host): host.removesuffix(":443") for host in hosts}
    in_use = [found for found in map(_SSH_REMOTE.match, remotes) if found]
    for name, origin in origins.items():
        host = hostnames.join(name)
        usual = [f"git@{host}:", f"ssh://git@{host}/", f"ssh://git@{host}:22/", f"ssh://{host}/"]
        own = [found[0] for found in in_use if (found["name"] or found["short"]).lower() in (name, f"ssh.{name}")]
        for prefix in dict.fromkeys([*usual, *own]):
            yield prefix, f"https://{origin}/"
