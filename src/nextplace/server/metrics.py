"""Prometheus metrics. Their labels are routes, never ids."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 1, 5)
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "nextplace_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "nextplace_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=registry
        )
        self.added = Counter("nextplace_checkins_added", "New check-ins acknowledged.", registry=registry)
        self.size = Gauge("nextplace_model_size", "What the model holds.", ["of"], registry=registry)
        self.scored = Counter(
            "nextplace_score_cases",
            "Check-ins predicted before they were stored.",
            ["model"],
            registry=registry,
        )
        self.score = Counter(
            "nextplace_score",
            "A metric, summed over those check-ins.",
            ["model", "metric"],
            registry=registry,
        )


class Measuring:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            route = getattr(scope.get("route"), "path_format", "other")
            method = scope["method"] if scope["method"] in _METHODS else "other"
            self._metrics.requests.labels(method, route, status).inc()
            self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
