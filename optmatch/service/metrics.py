"""The service's Prometheus metrics."""

import collections
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from optmatch.service.admission import WorkQueue
from optmatch.service.reloader import PlannerReloader
from optmatch_ml.planner.messages import Plan

UTILITY_BUCKETS = (0.0, 0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)


class ServiceMetrics(Collector):
    """One application's metrics, in a registry of its own."""

    def __init__(self, reloader: PlannerReloader, work_queue: WorkQueue) -> None:
        self._reloader = reloader
        self._work_queue = work_queue
        self.registry = registry = CollectorRegistry()
        self.request_seconds = Histogram(
            "optmatch_request_seconds", "Request latency.", ["route", "status"], registry=registry
        )
        self._utility = Histogram(
            "optmatch_match_utility", "Planned matches.", buckets=UTILITY_BUCKETS, registry=registry
        )
        self._unmatched = Counter(
            "optmatch_unmatched_tickets", "Unmatched tickets.", ["reason_code"], registry=registry
        )
        self._timeouts = Counter(
            "optmatch_plan_timeouts", "Plans that a timeout stopped.", registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def record_plan(self, plan: Plan) -> None:
        """Count one plan's matches and unmatched tickets."""
        for match in plan.matches:
            self._utility.observe(match.utility)
        for reason_code, count in collections.Counter(
            entry.reason_code for entry in plan.unmatched
        ).items():
            self._unmatched.labels(reason_code).inc(count)
        self._timeouts.inc(plan.timed_out)

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics that are read at scrape time."""
        version = self._reloader.planner.champion.version
        yield InfoMetricFamily("optmatch_champion", "The served model.", {"version": version})
        yield CounterMetricFamily(
            "optmatch_reload_failures", "Failed champion checks.", self._reloader.failure_count
        )
        yield GaugeMetricFamily(
            "optmatch_pending_requests", "Admitted requests.", self._work_queue.pending_count
        )


class LatencyMiddleware:
    """Records each response's latency, by route and status."""

    def __init__(self, app: ASGIApp, histogram: Histogram) -> None:
        self._app = app
        self._histogram = histogram

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start_time, status = time.perf_counter(), 500

        async def send_and_record(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, send_and_record)
        finally:
            # The route's template, not the request's path, so that the label set stays bounded.
            route = scope["route"].path if "route" in scope else "other"
            self._histogram.labels(route, status).observe(time.perf_counter() - start_time)
