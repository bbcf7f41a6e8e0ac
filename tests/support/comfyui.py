"""A stand-in for ComfyUI's server, which follows the routes in its server.py and the queue in its execution.py.

It runs one job at a time. It knows EmptyImage, SaveImage and PreviewAny, and some nodes of its own that misbehave. As a
program it takes `--port`, as ComfyUI does.
"""

import json
import socket
import struct
import sys
import threading
import uuid
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

NODES = ("EmptyImage", "SaveImage", "PreviewAny", "Hold", "Fail", "Report")


def workflow(**more):
    """As File > Export (API) writes it."""
    empty = {"width": 8, "height": 8, "batch_size": 1, "color": 0}
    return {
        "1": {"inputs": empty, "class_type": "EmptyImage", "_meta": {"title": "EmptyImage"}},
        "2": {"inputs": {"filename_prefix": "ComfyUI", "images": ["1", 0]}, "class_type": "SaveImage"},
    } | {str(key): {"class_type": kind, "inputs": inputs} for key, (kind, inputs) in enumerate(more.items(), 3)}


def png(width, height, color):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = (b"\0" + color.to_bytes(3, "big") * width) * height
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url, server = urlsplit(self.path), self.server
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        query = dict(parse_qsl(url.query))
        with server.changed:
            server.seen.append((self.command, url.path, body or query, self.headers.get("Authorization")))
            status, reply = server.route(self.command, url.path, body or query)
            content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            server.changed.notify_all()
        self.send_response(status)
        self.send_header("Content-Type", "image/png" if isinstance(reply, bytes) else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class ComfyUI(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.changed = threading.Condition()
        self.seen, self.pending, self.running, self.history, self.files = [], [], [], {}, {}
        self.interrupted = self.closed = False

    def __enter__(self):
        threading.Thread(target=self.work, daemon=True).start()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.die()

    def die(self):
        self.shutdown()
        self.server_close()
        with self.changed:
            self.closed = True
            self.changed.notify_all()

    def server_bind(self):
        # The parent would look up this machine's name.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, *_):
        pass

    def sent(self, path):
        return [body for method, asked, body, _ in self.seen if asked == path and body]

    def route(self, method, path, given):
        match method, path.split("/")[1:]:
            case "POST", ["prompt"]:
                return self.accept(given)
            case "GET", ["queue"]:
                return 200, {"queue_running": self.running, "queue_pending": self.pending}
            case "POST", ["queue"]:
                self.pending = [job for job in self.pending if job[1] not in given["delete"]]
                return 200, b""
            case "POST", ["interrupt"]:
                self.interrupted |= any(given.get("prompt_id") in (None, job[1]) for job in self.running)
                return 200, b""
            case "GET", ["history", job]:
                return 200, {job: self.history[job]} if job in self.history else {}
            case "GET", ["view"] if given["filename"] in self.files:
                return 200, b"RIFF\0\0\0\0WEBPVP8 " if "preview" in given else self.files[given["filename"]]
        return 404, b""

    def accept(self, body):
        graph = body["prompt"]
        for key, node in graph.items():
            if node["class_type"] not in NODES:
                message = f"Node '{node['class_type']}' not found. The custom node may not be installed."
                return 400, {"error": {"type": "missing_node_type", "message": message}, "node_errors": {}}
            if (width := node["inputs"].get("width", 1)) < 1:
                errors = [{"message": f"Value {width} smaller than min of 1", "details": "width"}]
                error = {"type": "prompt_outputs_failed_validation", "message": "Prompt outputs failed validation"}
                return 400, {"error": error, "node_errors": {key: {"errors": errors, "class_type": "EmptyImage"}}}
        job = [len(self.history), body.get("prompt_id") or str(uuid.uuid4()), graph, {}, ["2"]]
        self.pending.append(job)
        return 200, {"prompt_id": job[1], "number": job[0], "node_errors": {}}

    def work(self):
        with self.changed:
            while self.changed.wait_for(lambda: self.pending or self.closed) and not self.closed:
                job = self.pending.pop(0)
                self.running, self.interrupted = [job], False
                outputs, ending, details = self.execute(job[2])
                done = ending == "execution_success"
                messages = [["execution_start", {"prompt_id": job[1]}], [ending, details]]
                status = {"status_str": "success" if done else "error", "completed": done, "messages": messages}
                self.history[job[1]], self.running = {"prompt": job, "outputs": outputs, "status": status}, []

    def execute(self, graph):
        outputs = {}
        for key, node in graph.items():
            inputs = node["inputs"]
            match node["class_type"]:
                case "SaveImage":
                    source = graph[inputs["images"][0]]["inputs"]
                    folder, _, prefix = inputs["filename_prefix"].rpartition("/")
                    names = [f"{prefix}_{len(self.files) + n + 1:05}_.png" for n in range(source["batch_size"])]
                    self.files |= dict.fromkeys(names, png(source["width"], source["height"], source["color"]))
                    outputs[key] = {"images": [{"filename": n, "subfolder": folder, "type": "output"} for n in names]}
                case "Hold":
                    self.changed.wait_for(lambda: self.interrupted or self.closed)
                    return {}, "execution_interrupted", {"node_id": key, "node_type": "Hold"}
                case "Fail":
                    return outputs, "execution_error", {"node_id": key, "node_type": "Fail", **inputs}
                case "Report":
                    outputs[key] = {"images": [inputs]}
                case "PreviewAny":
                    outputs[key] = {"text": [inputs["source"]], "score": [float("nan")]}
        return outputs, "execution_success", {}


if __name__ == "__main__":
    with ComfyUI(int(sys.argv[sys.argv.index("--port") + 1])) as server:
        print(f"To see the GUI go to: {server.url}", flush=True)
        threading.Event().wait()
