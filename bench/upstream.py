"""The baseline MCP server for the connector benchmark: 500 tools on the official SDK.

It serves on the socket whose descriptor is given as its argument.
"""

import socket
import sys

import uvicorn
from mcp.server.mcpserver import MCPServer

LINE = "a line of text in a long file\n"

server = MCPServer("upstream", log_level="ERROR")


@server.tool(structured_output=False)
async def text(size: int) -> str:
    """Give so many characters."""
    return LINE * (size // len(LINE))


for number in range(1, 500):
    server.add_tool(text, name=f"tool_{number}")

application = server.streamable_http_app(json_response=True, stateless_http=True)
uvicorn.Server(uvicorn.Config(application, log_level="error")).run([socket.socket(fileno=int(sys.argv[1]))])
