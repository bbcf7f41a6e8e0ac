"""The handlers of intercepted requests, in the order in which they are asked, and the actions that the proxy raises."""

from typing import Any

from agents.tools.base import Tool
from agents.tools.git import intercept as push_requests
from agents.tools.git import push
from agents.tools.network import connect, provider_fetch, reads, sending
from agents.tools.network.claims import Handler

# A request that none of them claims is a `web.request`.
HANDLERS: tuple[Handler, ...] = (push_requests.claim, reads.claim)
TOOLS: tuple[Tool[Any], ...] = (connect.TOOL, sending.TOOL, provider_fetch.TOOL, push.TOOL)

BY_NAME = {tool.name: tool for tool in TOOLS}
LANES = frozenset(tool.lane for tool in TOOLS)
