"""Admission control: a bounded backlog, and a bounded count of worker threads."""

from collections.abc import Callable
from dataclasses import dataclass

import anyio
from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

WORKER_COUNT = 2
"""The work mostly holds the GIL. A second thread lets small requests pass a large one."""


@dataclass(frozen=True)
class ServiceLimits:
    """Bounds on what the service accepts."""

    max_body_bytes: int = 8 * 2**20
    max_pending_requests: int = 64
    queue_timeout_seconds: float = 10.0  # for receiving the body, and again for a free worker


class WorkQueue:
    """Runs request bodies through handlers, off the event loop."""

    def __init__(self, limits: ServiceLimits) -> None:
        self._limits = limits
        self._workers = anyio.Semaphore(WORKER_COUNT)
        self.pending_count = 0

    async def run_handler[Result](
        self, request: Request, handler: Callable[[bytes], Result]
    ) -> Result:
        """Return `handler(body)`. Raises `HTTPException` with status 503 under overload."""
        if self.pending_count >= self._limits.max_pending_requests:
            raise _build_overload_error(f"{self.pending_count} requests are pending")
        self.pending_count += 1
        try:
            body = await self._receive_body(request)
            await self._acquire_worker()
            try:
                return await anyio.to_thread.run_sync(handler, body)
            finally:
                self._workers.release()
        finally:
            self.pending_count -= 1

    async def _receive_body(self, request: Request) -> bytes:
        timeout_seconds = self._limits.queue_timeout_seconds
        try:
            with anyio.fail_after(timeout_seconds):
                return await request.body()
        except (TimeoutError, ClientDisconnect) as error:
            raise HTTPException(408, f"the body did not arrive in {timeout_seconds} s") from error

    async def _acquire_worker(self) -> None:
        timeout_seconds = self._limits.queue_timeout_seconds
        try:
            with anyio.fail_after(timeout_seconds):
                await self._workers.acquire()
        except TimeoutError as error:
            raise _build_overload_error(f"no worker was free for {timeout_seconds} s") from error


def _build_overload_error(cause: str) -> HTTPException:
    return HTTPException(503, f"the service is overloaded: {cause}", {"Retry-After": "1"})
