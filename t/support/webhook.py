"""A stand-in for Slack, Discord and ntfy on loopback. It prints its port, and appends what each service would show to
the file `shown`, as lines of JSON. The path picks the service, and /slow never answers."""

import html
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def show(self, body: str) -> str:
        if self.path.startswith("/slow"):
            threading.Event().wait()
        if self.path.startswith("/ntfy"):
            if self.headers["X-Template"] != "yes":
                return body
            return re.sub(r"\{\{\.(\w+)\}\}", lambda field: json.loads(body)[field[1]], self.headers["X-Message"])
        message = json.loads(body)
        assert self.headers["Content-Type"] == "application/json"
        if self.path.startswith("/slack"):
            assert "<" not in message["text"], "it would be a link or a mention"
            return html.unescape(message["text"])
        assert len(message["content"]) <= 2000 and message["allowed_mentions"] == {"parse": []}
        return re.sub(r"\\(.)", r"\1", message["content"])

    def do_POST(self) -> None:
        text = self.show(self.rfile.read(int(self.headers["Content-Length"])).decode())
        with open("shown", "a") as shown:
            print(json.dumps({"path": self.path, "text": text}), file=shown)
        self.send_response(404 if "gone" in self.path else 204)
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
