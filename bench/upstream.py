"""The baseline MCP servers for the benchmarks, on the official SDK: `echo` has one tool, and `texts` has 500.

Its arguments are one of those names, and the descriptor of the socket to serve on.
"""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer

LINE = "a line of text in a long file\n"


async def echo(text: str) -> str:
    """Return the text unchanged."""
    return text


async def text(size: int) -> str:
    """Give so many characters."""
    return LINE * (size // len(LINE))


kind, descriptor = sys.argv[1:]
server = MCPServer("upstream", log_level="ERROR")
if kind == "echo":
    server.add_tool(echo)
else:
    server.add_tool(text, structured_output=False)
    for number in range(1, 500):
        server.add_tool(text, name=f"tool_{number}")

application = server.streamable_http_app(json_response=True, stateless_http=kind != "echo")
uvicorn.Server(uvicorn.Config(application, log_level="error")).run([socket.socket(fileno=int(descriptor))])
