import hashlib
import http.server
import threading

import pytest

from keras_figlang.data.tasks.downloads import PublishedFile
from keras_figlang.errors import InputError

CONTENT = b'{"response": "hello"}\n'


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("FIGLANG_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.body = 0, CONTENT
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def published(server):
    url = f"http://127.0.0.1:{server.server_port}/reddit/rows.jsonl"
    return PublishedFile("set", url, hashlib.sha256(CONTENT).hexdigest())


def test_a_file_is_downloaded_once(server, published):
    assert published.locate() == published.locate()
    assert published.locate().read_bytes() == CONTENT
    assert server.requests == 1


def test_a_damaged_copy_is_downloaded_again(published):
    published.locate().write_bytes(b"damaged")
    assert published.locate().read_bytes() == CONTENT


@pytest.mark.parametrize("body", [CONTENT[:5], CONTENT.upper()], ids=["cut short", "altered"])
def test_a_bad_download_leaves_nothing_and_says_what_to_put_where(
    server, published, tmp_path, body
):
    server.body = body
    with pytest.raises(InputError) as raised:
        published.locate()
    assert f"Save {published.url} as {tmp_path / 'cache/data/set/rows.jsonl'}" in str(raised.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("place", ["set/rows.jsonl", "rows.jsonl", "reddit/rows.jsonl"])
def test_a_local_copy_is_read_in_place(server, published, tmp_path, monkeypatch, place):
    copy = tmp_path / "mine" / place
    copy.parent.mkdir(parents=True)
    copy.write_bytes(CONTENT)
    assert published.locate(tmp_path / "mine") == copy
    monkeypatch.setenv("FIGLANG_DATA_DIR", str(tmp_path / "mine"))
    assert published.locate() == copy
    assert server.requests == 0


def test_a_data_folder_without_the_file_says_what_to_put_where(published, tmp_path):
    with pytest.raises(InputError, match=f"Save {published.url} as {tmp_path}/set/rows.jsonl"):
        published.locate(tmp_path)
