"""An upstream on the official SDK, on stdio. Given a socket's descriptor, it serves `mcp` or `sse` there."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field

server = MCPServer("official", log_level="ERROR")


@server.tool()
async def add(a: int, b: int, ctx: Context) -> int:
    await ctx.report_progress(1, 2)
    return a + b


@server.tool()
async def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@server.tool()
async def grow(ctx: Context) -> None:
    server.add_tool(lambda: "new", name="grown")
    await ctx.notify_tools_changed()


class Consent(BaseModel):
    name: str


def ask_name() -> Elicit[Consent]:
    return Elicit("Who are you?", Consent)


@server.tool()
async def greet(who: Annotated[Consent, Resolve(ask_name)]) -> str:
    return f"Hello, {who.name}"


@server.resource("notes://{title}")
def note(title: str) -> str:
    return f"About {title}"


@server.tool()
async def edit(ctx: Context) -> None:
    await ctx.notify_resource_updated("notes://tea")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        config = uvicorn.Config(
            server.sse_app() if "sse" in sys.argv else server.streamable_http_app(), log_level="error"
        )
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
