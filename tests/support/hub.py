"""A mock of the Hugging Face Hub, on this machine's loopback address."""

import base64
import hashlib
import http.server
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import constants

NAME, OLD, NEW = "owner/model", "1" * 40, "2" * 40


@dataclass
class Hub:
    commits: dict
    references: dict
    # A status and an error code to answer everything with.
    refusal: tuple | None = None
    # As the Hub does, and some of its mirrors do not.
    names_errors: bool = True
    requests: list = field(default_factory=list)
    created: dict | None = None

    def answer(self, path):
        self.requests.append(path)
        if path.startswith(f"/api/models/{NAME}/tree/"):
            folder = self.commits.get(NEW) if self.references.get("main") == NEW else None
            files = filter(Path.is_file, folder.rglob("*")) if folder else ()
            names = (str(file.relative_to(folder)) for file in files)
            listed = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names]
            return 200, {}, json.dumps(listed).encode()
        revision, _, file = path.removeprefix(f"/{NAME}/resolve/").partition("/")
        commit = self.references.get(revision, revision)
        if self.refusal:
            return self.refusal[0], {"X-Error-Code": self.refusal[1]}, b""
        if commit not in self.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        headers = {"X-Repo-Commit": commit}
        if not (self.commits[commit] / file).is_file():
            return (
                404,
                headers | {"X-Error-Code": "EntryNotFound"} if self.names_errors else {},
                b"",
            )
        content = (self.commits[commit] / file).read_bytes()
        return 200, headers | {"ETag": hashlib.sha256(content).hexdigest()}, content

    def accept(self, path, body, folder):
        """An upload, which becomes the commit `NEW` in `folder`."""
        self.requests.append(path)
        if self.refusal:
            return self.refusal[0], {}
        if path == "/api/repos/create":
            self.created = json.loads(body)
            return 200, {"url": f"{constants.ENDPOINT}/{NAME}"}
        if path == f"/api/models/{NAME}/preupload/main":
            plain = {"uploadMode": "regular", "shouldIgnore": False}
            return 200, {"files": [each | plain for each in json.loads(body)["files"]]}
        if path == f"/api/models/{NAME}/commit/main":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    file = folder / line["value"]["path"]
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(base64.b64decode(line["value"]["content"]))
                if line["key"] == "deletedFile":
                    (folder / line["value"]["path"]).unlink()
            self.commits[NEW], self.references["main"] = folder, NEW
            return 200, {"commitUrl": f"{constants.ENDPOINT}/{NAME}/commit/{NEW}", "commitOid": NEW}
        return 200 if path == "/api/validate-yaml" else 404, {}


@contextmanager
def serving(hub, tmp_path, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(*hub.answer(self.path))

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, answer = hub.accept(self.path, body, tmp_path / "uploaded")
            self.reply(status, {}, json.dumps(answer).encode())

        def reply(self, status, headers, content):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content if self.command != "HEAD" else b"")

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("FIGLANG_CACHE_DIR", str(tmp_path / "figlang"))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        yield hub
        server.shutdown()
