"""Stores the screenshot taken after an action in a private file. Its hash is audited with the action's outcome."""

import base64
import hashlib

from agents.tools.base import Context, Json

FILE = "screenshot.jpg"
FIELD = "screenshot_sha256"


def digest(image: bytes) -> str:
    return hashlib.sha256(image).hexdigest()


def keep(image: bytes, context: Context) -> Json:
    """Store the image, and return what the outcome's record says of it."""
    context.action_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = context.action_folder / FILE
    file.touch(mode=0o600)
    file.write_bytes(image)
    return {FIELD: digest(image)}


def for_the_agent(image: bytes) -> Json:
    return {"image": {"type": "image", "mimeType": "image/jpeg", "data": base64.b64encode(image).decode()}}
