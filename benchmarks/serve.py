"""Latency, rate and memory of `figlang serve` on loopback, beside `predict` and a peer.

Each client sends one Reddit conversation, and the next once that is answered.
"""

import argparse
import asyncio
import itertools
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from benchmarks.predict import growing_rows

PREDICTED_ROWS = 1024
_RATE_OF_PREDICT = """
import json, sys, time, keras_figlang
model, rows = keras_figlang.load(sys.argv[1]), json.load(sys.stdin)
model.predict(rows[:8])
started = time.perf_counter()
model.predict(rows)
print(len(rows) / (time.perf_counter() - started))
"""


def instances(count: int) -> Iterator[dict]:
    return ({"response": row.response, "context": row.context} for row in growing_rows(count))


@contextmanager
def started(*arguments: object) -> Iterator[tuple[int, int]]:
    """A server that prints its address. Gives its process and its port."""
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.pid, urlsplit(server.stdout.readline()).port
        finally:
            server.terminate()


async def client(port: int, rows: Iterator[dict], until: float, latencies: list[float]) -> None:
    """Bare HTTP, since a client library would take its share of the two cores."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    while (sent := time.perf_counter()) < until:
        body = json.dumps({"instances": [next(rows)]})
        head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        writer.write(f"POST /v1/models/model:predict HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        answer = await reader.readuntil(b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 200"), answer
        await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
        latencies.append(time.perf_counter() - sent)
    writer.close()


def load(port: int, clients: int, seconds: float, rows: Iterator[dict]) -> str:
    latencies: list[float] = []
    # The first row reads the file.
    rows, begun = itertools.chain([next(rows)], rows), time.perf_counter()

    async def together() -> None:
        await asyncio.gather(
            *(client(port, rows, begun + seconds, latencies) for _ in range(clients))
        )

    asyncio.run(together())
    median, slowest = 1000 * np.percentile(latencies, [50, 99])
    rate = len(latencies) / (time.perf_counter() - begun)
    return (
        f"{clients} clients: {rate:.1f} rows/s, median {median:.0f} ms, 99% within {slowest:.0f} ms"
    )


def memory(process: int) -> str:
    kilobytes = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]
    return f"{int(kilobytes) * 1024 / 1e9:.2f} GB"


def compare(run: Path, seconds: float, precisions: list[str]) -> None:
    sample = json.dumps(list(instances(PREDICTED_ROWS)))
    command = [sys.executable, "-c", _RATE_OF_PREDICT, run]
    rate = float(subprocess.check_output(command, input=sample, text=True))
    print(f"predict, once loaded: {rate:.1f} rows/s", flush=True)
    peers = {
        f"pipeline in {each}": ["benchmarks.pipeline_server", each, run] for each in precisions
    }
    for name, arguments in ({"ours": ours(run)} | peers).items():
        with started(*arguments) as (process, port):
            for clients in (1, 32):
                found = load(port, clients, seconds, instances(10**9))
                print(f"{name}, {found}, {memory(process)}", flush=True)


def watch_memory(run: Path, minutes: int) -> None:
    rows = instances(10**9)
    with started(*ours(run)) as (process, port):
        for minute in range(1, minutes + 1):
            print(f"minute {minute}, {load(port, 32, 60, rows)}, {memory(process)}", flush=True)


def ours(run: Path) -> list[object]:
    return ["keras_figlang", "serve", run, "--name", "model", "--port", 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--seconds", type=float, default=25, help="for each number of clients")
    parser.add_argument("--peer", nargs="*", default=["float32", "bfloat16"], help="its precisions")
    parser.add_argument("--minutes", type=int, help="instead, watch the memory for this long")
    options = parser.parse_args()
    if options.minutes:
        watch_memory(options.run, options.minutes)
    else:
        compare(options.run, options.seconds, options.peer)


if __name__ == "__main__":
    main()
