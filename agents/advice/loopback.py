"""Recognises a `curl` or `wget` that talks only to this machine, as when an agent tries out its dev server.

Every option must be listed here, since others name a proxy, another address or a file of further URLs.
"""

import re
from dataclasses import replace

from agents.advice.readonly import Usage, options_and_operands
from agents.policy.bash.command import Command

_USAGES = {
    "curl": Usage(
        "-# -4 -6 -f -G -g -I -i -k -L -N -S -s -v --compressed --fail --fail-with-body --get --head --http1.1 --http2 "
        "--include --insecure --location --no-buffer --no-progress-meter --retry-all-errors --retry-connrefused "
        "--show-error --silent --verbose",
        "-A -b -c -D -d -F -H -m -o -u -w -X --connect-timeout --cookie --cookie-jar --data --data-binary --data-raw "
        "--data-urlencode --form --header --json --max-time --output --request --retry --retry-delay --retry-max-time "
        "--user --user-agent --write-out",
    ),
    "wget": Usage(
        "-q -S --quiet --retry-connrefused --server-response --spider",
        "-O -T -t --header --output-document --post-data --timeout --tries",
    ),
}
_URL = re.compile(
    r"(?:https?://)?(?:(?:[a-z\d-]+\.)*localhost|127(?:\.\d{1,3}){3}|\[::1\]|0\.0\.0\.0)"
    r"(?::(?P<port>\d{1,5}|\$\w+|\$\{\w+\}))?(?:[/?#]\S*)?",
    re.IGNORECASE,
)


def is_url(text: str) -> bool:
    return bool(_URL.fullmatch(text))


def ports(command: Command) -> list[str]:
    """The port of each URL, as written or "". There are none unless the command reaches nothing but loopback."""
    # A variable set for the command could name a proxy.
    if command.program not in _USAGES or command.opaque or not command.target.startswith(str(command.words[0])):
        return []
    words = [replace(word, literal=True) for word in command.words[1:]]
    _, operands = options_and_operands(_USAGES[command.program], words) or ({}, [])
    found = [_URL.fullmatch(word.text) for word in operands]
    return [url["port"] or "" for url in found if url] if all(found) else []
