"""A client on an old release of the Python SDK, which checks each reply against its revision's types.

It takes the transports to try, and prints what it got on each.
"""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client


def opened(transport):
    url, headers = f"{os.environ['SEATWARDEN_URL']}/mcp", {"Authorization": f"Bearer {os.environ['SEATWARDEN_TOKEN']}"}
    if transport == "stdio":
        command, *arguments = json.loads(os.environ["BRIDGE"])
        return stdio_client(StdioServerParameters(command=command, args=arguments, env=dict(os.environ)))
    if transport == "sse":
        return sse_client(f"{url}/sse", headers)
    from mcp.client.streamable_http import streamablehttp_client

    return streamablehttp_client(url, headers)


async def use(transport):
    async with opened(transport) as streams, ClientSession(*streams[:2]) as session:
        revision = (await session.initialize()).protocolVersion
        assert "suite__linked" in [tool.name for tool in (await session.list_tools()).tools]
        assert (await session.list_prompts()).prompts
        assert (await session.list_resources()).resources
        assert (await session.list_resource_templates()).resourceTemplates
        return {
            "revision": revision,
            "file": (await session.call_tool("files_read", {"path": "a.txt"})).content[0].text,
            "linked": [part.type for part in (await session.call_tool("suite__linked", {})).content],
            "resource": (await session.read_resource("test://static-text")).contents[0].text,
            "prompt": len((await session.get_prompt("suite__test_prompt_with_image")).messages),
        }


if __name__ == "__main__":
    print(json.dumps({transport: asyncio.run(use(transport)) for transport in sys.argv[1:]}))
