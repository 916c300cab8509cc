import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from keras_figlang.serving.settings import MAX_BODY_BYTES, MAX_INSTANCES
from tests.support.files import printed_rows, write_jsonl
from tests.support.server import serving

PREDICT = "/v1/models/linear:predict"
SECRET = "my secret post"
# The model waits for a file to appear, and fails on one post.
GATED = """
import os, time
from keras_figlang.runs.heads import Heads
predict = Heads.predict
def gated(self, examples):
    texts = [row.response for row in examples]
    while "wait" in texts and not os.path.exists({gate!r}):
        time.sleep(0.01)
    if {secret!r} in texts:
        raise ValueError(texts)
    return predict(self, examples)
Heads.predict = gated
"""


@pytest.fixture(scope="module")
def server(linear_run):
    with serving(linear_run) as started:
        yield started


def until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never came about.")


def test_each_prediction_is_what_the_command_gives(server, linear_run, figlang, tmp_path):
    rows = [
        {"response": "Oh great, more rain ☔", "context": ["It is raining", "Again"]},
        {"response": "Thanks, that helped", "context": "One turn", "id": "a"},
        {"response": " "},
        {"response": "Sure, brilliant plan \ud83d"},
    ]
    expected = printed_rows(figlang("predict", linear_run, write_jsonl(tmp_path / "p.jsonl", rows)))
    instances = [*rows[:3], rows[3]["response"]]
    assert server.call(PREDICT, {"instances": instances}) == (200, {"predictions": expected})
    assert server.call(PREDICT, {"instances": []}) == (200, {"predictions": []})
    with ThreadPoolExecutor(8) as clients:
        answers = list(
            clients.map(lambda n: server.call(PREDICT, {"instances": [rows[n % 4]]}), range(40))
        )
    for number, (_, answer) in enumerate(answers):
        assert answer["predictions"][0]["probabilities"] == expected[number % 4]["probabilities"]

    explained = figlang("explain", linear_run, "--text", "Oh great", "--context", "Rain", "--json")
    body = {"instances": [{"response": "Oh great", "context": ["Rain"]}]}
    assert server.call("/v1/models/linear:explain", body)[1] == {
        "explanations": [json.loads(explained.stdout)]
    }


def test_status_health_metrics_and_openapi(server):
    assert server.url.startswith("http://127.0.0.1:")
    assert server.call("/v1/models/linear")[1]["model_version_status"][0]["state"] == "AVAILABLE"
    assert server.call("/health") == (200, {"status": "ready"})
    server.call(PREDICT, {"instances": ["Hello"]})
    assert 'figlang_requests_total{endpoint="predict",status="200"}' in server.call("/metrics")[1]
    described = server.call("/openapi.json")[1]
    assert "requestBody" in described["paths"]["/v1/models/{name}:predict"]["post"]
    assert {"Body", "Conversation"} <= described["components"]["schemas"].keys()


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (PREDICT, "{not json", 400, "Invalid JSON"),
        (PREDICT, b"\xff\xfe", 400, "Invalid JSON"),
        (PREDICT, "[" * 100_000, 400, "Invalid JSON"),
        (PREDICT, {"inputs": ["a"]}, 400, "instances"),
        (PREDICT, {"instances": "a"}, 400, "instances"),
        (PREDICT, {"instances": ["a"], "context": ["b"]}, 400, "context"),
        ("/v1/models/linear:explain", {"instances": ["a " * 6000]}, 413, "at most"),
        (PREDICT, {"instances": ["a", 3]}, 400, "instances.1"),
        (PREDICT, {"instances": [{"response": "a", "contexts": ["b"]}]}, 400, "contexts"),
        (PREDICT, {"instances": ["a"] * (MAX_INSTANCES + 1)}, 413, "at most"),
        (PREDICT, {"instances": [{"response": "a", "context": ["b"] * 1001}]}, 413, "turns"),
        ("/v1/models/linear:explain", {"instances": [""]}, 400, "empty"),
        ("/v1/models/linear:explain?label=other", {"instances": ["a"]}, 400, "unknown label"),
        ("/v1/models/other:predict", {"instances": ["a"]}, 404, "linear"),
    ],
    ids=range(14),
)
def test_a_broken_request_is_refused_with_its_cause(server, path, body, status, cause):
    found, answer = server.call(path, body)
    assert found == status and cause in answer["error"]


def test_an_oversized_body_is_refused_before_it_is_sent_and_a_slow_one_holds_up_no_one(server):
    def opened(headers):
        client = socket.create_connection(("127.0.0.1", server.port), timeout=30)
        client.sendall(f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\n{headers}".encode())
        return client

    with (
        opened("Content-"),
        opened("Content-Length: 100\r\n\r\n{"),
        opened(f"Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n") as large,
        opened(f"Transfer-Encoding: chunked\r\n\r\n{2 * MAX_BODY_BYTES:x}\r\n") as chunked,
    ):
        chunked.sendall(b" " * (MAX_BODY_BYTES + 1))
        assert b" 413 " in large.recv(100) and b" 413 " in chunked.recv(100)
        assert server.call(PREDICT, {"instances": ["Hello"]})[0] == 200


def test_without_a_key_it_answers_only_to_a_local_name(server):
    assert server.call("/v1/models", headers={"Host": "example.test"})[0] == 403
    assert server.call("/v1/models", headers={"Host": "[::1]:8501"})[0] == 200


def test_another_address_needs_a_key_and_a_port_in_use_is_named(
    server, figlang, linear_run, monkeypatch
):
    monkeypatch.delenv("FIGLANG_API_KEY", raising=False)
    for flags, cause in [
        (["--host", "0.0.0.0"], "--no-api-key"),
        (["--host", ""], "--no-api-key"),
        (["--api-key", ""], "not empty"),
        (["--port", server.port], "Cannot listen"),
    ]:
        refused = figlang("serve", linear_run, *flags)
        assert refused.returncode == 2 and cause in refused.stderr


def test_keys_overload_failures_and_sigterm(linear_run, tmp_path):
    gate, key = tmp_path / "gate", {"Authorization": "Bearer sesame"}
    flags = ["--api-key", "sesame", "--max-waiting-rows", 3]
    with (
        serving(linear_run, *flags, before=GATED.format(gate=str(gate), secret=SECRET)) as server,
        ThreadPoolExecutor() as clients,
    ):

        def predict(*instances):
            return server.call(PREDICT, {"instances": instances}, key)

        def metric(line):
            return lambda: line in server.call("/metrics", headers={"X-API-Key": "sesame"})[1]

        assert (
            server.call("/health")[0] == server.call(f"/?text={SECRET.replace(' ', '+')}")[0] == 200
        )
        assert server.call("/metrics")[0] == 401
        assert server.call(PREDICT, {"instances": ["a"]}, {"Authorization": "Bearer é"})[0] == 401
        assert predict(SECRET)[0] == 500

        running = clients.submit(predict, "wait")
        until(metric("figlang_batch_rows_count 2.0"))
        waiting = [clients.submit(predict, text) for text in ("one", "two", "three")]
        until(metric("figlang_waiting_rows 3.0"))
        assert predict("four")[0] == 429

        server.process.send_signal(signal.SIGTERM)
        time.sleep(0.3)
        gate.touch()
        assert [each.result()[0] for each in (running, *waiting)] == [200] * 4
        _, log = server.process.communicate(timeout=30)
    assert server.process.returncode == 0 and "ValueError" in log and "secret" not in log
