"""A model hub on loopback for t/hub/hub.c. A model's name chooses how it behaves.

It prints its port and serves until its input closes. Each request adds a line to ./requests, and
./commit, if there is one, says what "main" is.
"""

import collections
import contextlib
import email.utils
import hashlib
import itertools
import json
import math
import pathlib
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

WEIGHTS = b"weights " * 40001
STATUSES = {"private": 401, "gated": 403, "missing": 404, "busy": 429, "broken": 500}
MOODS = itertools.cycle([408, 429, 503, None])
ASKED: collections.Counter[tuple[str, str, str]] = collections.Counter()
RENEWALS: dict[str, float] = {}


def files_of(model: str) -> dict[str, bytes]:
    files = {"config.json": b"{}", "vocab.txt": b"[PAD]\n", "tokenizer_config.json": b"{ }"}
    if model == "tools":
        files["additional_chat_templates/tool_use.jinja"] = b"for tools"
    if model in ("sharded", "bad-shard"):
        shards = {"a": "one.safetensors", "b": "../../out" if model == "bad-shard" else "two.safetensors"}
        files["model.safetensors.index.json"] = json.dumps({"weight_map": shards}).encode()
        return files | {"one.safetensors": b"one", "two.safetensors": b"two"}
    if model != "bare":
        files["pytorch_model.bin"] = b"pickled"
    if model not in ("bare", "old"):
        files["model.safetensors"] = WEIGHTS
    return files


class Hub(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass

    def answer(self, status: int, headers: dict[str, Any], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        if status in (408, 429, 500, 503):
            self.send_header("Retry-After", "0")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def serve_large(self, model: str, data: bytes) -> None:
        """Sends no length, so that only the client's own checks can notice a fault."""
        if model in ("dropping", "outage", "unsteady"):
            return self.serve_part(model, data)
        faulty = {"cut": data[:-1], "long": data + b"x", "corrupt": b"x" + data[1:], "stalled": data[:9]}
        self.answer(200, {}, faulty.get(model, data))
        if model == "stalled":
            self.rfile.read()

    def serve_part(self, model: str, data: bytes) -> None:
        """Hangs up after 100,000 bytes. In an outage, no later part comes while ./down is there."""
        first = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        with open("requests", "a") as log:
            log.write(f"from {first}\n")
        if model == "outage" and first and pathlib.Path("down").exists():
            return self.answer(503, {})
        headers = {"Content-Length": len(data) - first, "Content-Range": f"bytes {first}-{len(data) - 1}/{len(data)}"}
        self.answer(206 if first else 200, headers, data[first : first + 100_000])

    def redirect_large(self, model: str, data: bytes, headers: dict[str, Any]) -> None:
        places = {
            "same-server": "",
            "other-host": f"http://localhost:{hub.server_port}",
            "to-file": f"file://{pathlib.Path.cwd()}/requests#",
        }
        place = places.get(model, f"http://127.0.0.1:{storage.server_port}")
        linked = {"X-Linked-ETag": f'"{hashlib.sha256(data).hexdigest()}"', "X-Linked-Size": len(data)}
        self.answer(302, headers | linked | {"Location": f"{place}/large{self.path}", "Content-Length": 0})

    def hangs_up(self) -> bool:
        """Whether to hang up without an answer, as on the first try of each request for the weights."""
        request = (self.command, self.path, self.headers.get("Range", ""))
        ASKED[request] += 1
        return self.path.endswith("/model.safetensors") and ASKED[request] == 1

    def refuse_for_now(self, model: str) -> None:
        """Answers 429 as the hub does. The quota is renewed a second after the first refusal."""
        RENEWALS.setdefault(model, time.monotonic() + 1)
        self.send_response(429)
        if model == "dated":
            self.send_header("Retry-After", email.utils.formatdate(time.time() + 7200, usegmt=True))
        else:
            seconds = 1 if model == "limited" else 3600
            self.send_header("RateLimit", f'"api";r=7;t=9000, "resolvers"; r=0; t={seconds}')
            self.send_header("RateLimit-Policy", '"fixed window";"resolvers";q=3000;w=300')
        self.end_headers()

    def serve(self) -> None:
        with open("requests", "a") as log:
            log.write(f"{self.command} {self.path} {self.headers.get('Authorization', 'anonymous')}\n")
        owner_and_model, rest = self.path.split("/resolve/")
        model, (revision, name) = owner_and_model.split("/")[-1], rest.split("/", 1)
        data, main = files_of(model).get(name), pathlib.Path("commit")
        commit = revision if revision != "main" else main.read_text() if main.exists() else "a" * 40
        headers: dict[str, Any] = {"X-Repo-Commit": "../../out" if model == "bad-commit" else commit}
        if self.headers.get("Authorization") == "Bearer expired":
            self.answer(401, {})
        elif model == "dead" or (model == "unsteady" and self.hangs_up()):
            self.close_connection = True
        elif model in ("exhausted", "dated") or (
            model == "limited" and time.monotonic() < RENEWALS.get(model, math.inf)
        ):
            self.refuse_for_now(model)
        elif model == "flaky" and (status := next(MOODS)):
            self.answer(status, {})
        elif model in STATUSES:
            self.answer(STATUSES[model], {})
        elif model in ("renamed", "loop"):
            self.answer(307, {"Location": self.path.replace("renamed", "plain"), "Content-Length": 0})
        elif data is None:
            self.answer(404, headers)
        elif self.path.startswith("/large/"):
            self.serve_large(model, data)
        elif name.endswith((".safetensors", ".bin")):
            self.redirect_large(model, data, headers)
        else:
            etag = "../../out" if model == "bad-etag" else hashlib.sha1(data).hexdigest()
            self.answer(200, headers | {"ETag": f'W/"{etag}"', "Content-Length": len(data)}, data)

    def do_GET(self) -> None:
        with contextlib.suppress(ConnectionError):
            self.serve()

    do_HEAD = do_GET


hub, storage = (ThreadingHTTPServer(("127.0.0.1", 0), Hub) for _ in range(2))
for server in hub, storage:
    threading.Thread(target=server.serve_forever, daemon=True).start()
print(hub.server_port, flush=True)
sys.stdin.read()
