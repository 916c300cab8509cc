"""Prometheus metrics, and the last resort for errors."""

import logging
import time
import traceback

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "figlang_requests", "Requests answered", ["endpoint", "status"], registry=registry
        )
        self.seconds = Histogram(
            "figlang_request_seconds", "Time to answer", ["endpoint"], registry=registry
        )
        self.batch_rows = Histogram(
            "figlang_batch_rows",
            "Rows predicted together",
            buckets=[2**n for n in range(10)],
            registry=registry,
        )
        self.waiting_rows = Gauge("figlang_waiting_rows", "Rows in the queue", registry=registry)


class Observed:
    """Counts requests. Of an error it logs the type and place: the message may quote a post."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except Exception as error:
            log.error(
                "%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            )
            if not status:
                await JSONResponse({"error": "The server failed. See its log."}, 500)(
                    scope, receive, noting
                )
        endpoint = getattr(scope.get("endpoint"), "__name__", "unknown")
        self._metrics.requests.labels(endpoint, status).inc()
        self._metrics.seconds.labels(endpoint).observe(time.perf_counter() - started)
