"""Turns a finished ComfyUI job into a tool's result: its files, its pictures and any text.

A file is asked for only if its path lies in the server's output or temp folder, and is passed on only if its bytes are
a picture's. Nothing is written under a name that the server chose.
"""

import hashlib
import re
from urllib.parse import quote, urlencode

from agents.comfy import graphs
from agents.comfy.client import CHECK, Job, events_of, quoted
from agents.confine.egress.deadline import CALL_SECONDS, Deadline
from agents.errors import Failed, Refused, Uncertain
from agents.tools.base import Context, Json, Outcome
from agents.tools.files import pictures

MAX_PICTURES = 4
MAX_FILES = 100
MAX_TEXTS, MAX_TEXT_LENGTH = 20, 10_000

_PICTURE = re.compile(r"(?i)\.(png|jpe?g|gif|webp)$")
# ComfyUI reads `a.png [input]` as a file of another folder, and `blake3:` as a hash of any file that it knows.
_FILENAME = re.compile(r"[^/\\:]{0,254}[^/\\:\]]")


def outcome(job: Job, entry: Json, skipped: str, source: str, context: Context) -> Outcome:
    events = events_of(entry)
    if "execution_interrupted" in events:
        raise Uncertain("interrupted", f"Someone interrupted the workflow in ComfyUI. {CHECK}")
    items = [
        (kind, item)
        for output in entry.get("outputs", {}).values()
        for kind, listed in output.items()
        if isinstance(listed, list)
        for item in listed
    ]
    # Saved files come before previews.
    files = [item for _, item in items if isinstance(item, dict) and "filename" in item]
    files.sort(key=lambda file: file.get("type") != "output")
    texts = [context.redactor.text(item) for kind, item in items if kind == "text" and isinstance(item, str)]
    result: Json = {"files": [], "images": [], "text": [text[:MAX_TEXT_LENGTH] for text in texts[:MAX_TEXTS]]}
    cut = f"Its text is cut: at most {MAX_TEXTS} texts of {MAX_TEXT_LENGTH:,} characters come back."
    result["notes"] = [cut] if result["text"] != texts else []
    errors = [f"ComfyUI left out some outputs. {skipped}"] if skipped else []
    if (entry.get("status") or {}).get("status_str") == "error":
        failed = events.get("execution_error", {})
        cause = f"{failed.get('node_type')} (node {failed.get('node_id')}): {failed.get('exception_message')}"
        errors.append(f"The workflow failed in ComfyUI. {quoted(cause).strip() if failed else ''}")
    for file in files[:MAX_FILES]:
        try:
            _add(result, file, job, context)
        except (Failed, Refused) as problem:
            errors.append(f"The workflow ran, but an output is missing. {problem.message}")
    if len(files) > len(result["images"]):
        result["notes"].append(f"Of {len(files)} files, {len(result['images'])} came back as pictures.")
    if not (files or texts or errors):
        result["notes"].append("ComfyUI reported no output. It may skip a run like the last one, so change an input.")
    hashes = [hashlib.sha256(image["data"].encode()).hexdigest() for image in result["images"]]
    record = {"job": job.id, "files": result["files"], "base64_sha256": hashes}
    return Outcome(result, record, source, " ".join(dict.fromkeys(errors)))


def path_of(file: Json) -> str:
    match {"subfolder": ""} | file:
        case {"type": "output" | "temp" as root, "subfolder": str(folder), "filename": str(name)}:
            if _FILENAME.fullmatch(name) and graphs.stays_inside(name) and graphs.stays_inside(folder):
                return "/".join(filter(None, (root, folder, name)))
    raise Refused("bad_output", "ComfyUI named a file outside its output folder, which was not fetched.")


def _add(result: Json, file: Json, job: Job, context: Context) -> None:
    path = path_of(file)
    result["files"].append(path)
    if len(result["images"]) == MAX_PICTURES or not _PICTURE.search(path):
        return
    query = {name: file.get(name, "") for name in ("filename", "subfolder", "type")}
    data = _view(job, path, query, context)
    if len(data) > pictures.MAX_BYTES:
        data = _view(job, path, query | {"preview": "webp;80"}, context)
        result["notes"].append(f"{path} is too large to pass on, so ComfyUI compressed it.")
    if (image := pictures.as_image(path, data, context)) is None:
        raise Failed("bad_output", f"{path} is not a picture.")
    result["images"].append(image)


def _view(job: Job, path: str, query: Json, context: Context) -> bytes:
    deadline = Deadline(CALL_SECONDS, context.cancelled)
    reply = job.send(f"/view?{urlencode(query, quote_via=quote)}", deadline, binary=True)
    if reply.status != 200:
        raise Failed("bad_output", f"ComfyUI answered HTTP {reply.status} for {path}.")
    return reply.body or b""
