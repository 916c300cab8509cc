"""`figlang serve` in a process of its own, on loopback."""

import http.client
import json
from contextlib import contextmanager
from dataclasses import dataclass
from subprocess import Popen
from urllib.parse import urlsplit

from tests.support.processes import start_figlang


@dataclass
class Server:
    process: Popen
    url: str

    @property
    def port(self):
        return urlsplit(self.url).port

    def call(self, path, body=None, headers=None):
        """The status and the answer, which is parsed if it is JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        sent = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, sent, headers or {})
        response = connection.getresponse()
        content, is_json = response.read().decode(), "json" in response.getheader("content-type")
        connection.close()
        return response.status, json.loads(content) if is_json else content


@contextmanager
def serving(*arguments, **options):
    process = start_figlang("serve", *arguments, "--port", 0, **options)
    try:
        url = process.stdout.readline().strip()
        assert url, process.stderr.read()
        yield Server(process, url)
    finally:
        process.kill()
        process.wait()
