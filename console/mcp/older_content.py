"""Rewrites a result for a client on 2025-03-26 or 2024-11-05, which would reject it for one part of a newer kind."""

import orjson

from console.mcp.rpc import Json, text_block

_WITHOUT_AUDIO = "2024-11-05"


def fitted(result: Json, revision: str) -> Json:
    match result:
        case {"content": [], "structuredContent": data}:
            return result | {"content": [text_block(orjson.dumps(data).decode())]}
        case {"content": list(parts)}:
            return result | {"content": [_known(part, revision) for part in parts]}
        case {"messages": list(messages)}:
            return result | {"messages": [_message(each, revision) for each in messages]}
    return result


def _message(message: object, revision: str) -> object:
    return message | {"content": _known(message.get("content"), revision)} if isinstance(message, dict) else message


def _known(part: object, revision: str) -> object:
    match part:
        case {"type": "resource_link", **link}:
            return text_block(f"A link to a resource: {orjson.dumps(link).decode()}")
        case {"type": "audio", "data": data, "mimeType": kind} if revision == _WITHOUT_AUDIO:
            return {"type": "resource", "resource": {"uri": "attachment:audio", "mimeType": kind, "blob": data}}
    return part
