"""What is counted and logged of requests, and what Prometheus is told of the queues."""

import logging
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from survarena_server.columns import now
from survarena_server.installation import Installation
from survarena_server.jobs import workers
from survarena_server.jobs.models import Job, Queue, State

log = logging.getLogger(__name__)

SAFETY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        b"img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
]


class QueueCollector:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("survarena_jobs", "Jobs by state", labels=["queue", "state"])
        live = GaugeMetricFamily("survarena_workers", "Live workers", labels=["queue"])
        wait = GaugeMetricFamily(
            "survarena_longest_wait_seconds", "Of any queued job", labels=["queue"]
        )
        with self._installation.read() as session:
            groups = select(Job.queue, Job.state, func.count(), func.min(Job.ready_at))
            rows = session.execute(groups.group_by(Job.queue, Job.state)).all()
            alive = workers.alive(session)
        found = {(queue, state): (count, since) for queue, state, count, since in rows}
        for queue in Queue:
            for state in State:
                jobs.add_metric([queue, state], found.get((queue, state), (0,))[0])
            since = found.get((queue, State.QUEUED), (0, now()))[1]
            wait.add_metric([queue], max(0, round((now() - since).total_seconds(), 1)))
            live.add_metric([queue], sum(queue in worker.queues for worker in alive))
        yield from (jobs, live, wait)


class Observed:
    """Notes when each request began, which deadlines go by; times it; and adds safety headers.

    Only the route's pattern is logged, so no name, id or query reaches the log.
    """

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        labels = ["method", "route", "status"]
        self.seconds = Histogram("survarena_request_seconds", "Requests", labels, registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        scope.setdefault("state", {})["began"] = now()
        start, status = time.perf_counter(), 500

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], [*message["headers"], *SAFETY_HEADERS]
                kept = any(name == b"cache-control" for name, _ in headers)
                message["headers"] = headers + [(b"cache-control", b"no-store")] * (not kept)
            await send(message)

        try:
            return await self.app(scope, receive, answer)
        finally:
            seconds, route = time.perf_counter() - start, getattr(scope.get("route"), "path", "-")
            method = scope["method"] if scope["method"] in ("GET", "POST", "PUT") else "other"
            self.seconds.labels(method, route, status).observe(seconds)
            fields = {"method": method, "route": route, "status": status, "seconds": seconds}
            level = logging.DEBUG if method == "GET" and status < 400 else logging.INFO
            log.log(level, "%s %s %s", method, route, status, extra=fields)
