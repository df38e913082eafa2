"""The service's socket and process lifetime."""

import gc
import ipaddress
import logging
import signal
import socket
import threading

import uvicorn
from fastapi import FastAPI
from starlette.middleware.trustedhost import TrustedHostMiddleware

from optmatch.service.reloader import PlannerReloader
from optmatch_warehouse.errors import OptMatchError

SHUTDOWN_TIMEOUT_SECONDS = 25

logger = logging.getLogger(__name__)


def validate_address(host: str, token: str | None) -> str:
    """Return `host` as an IP address. Raises `OptMatchError` if it needs a token and has none."""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError as error:
        raise OptMatchError(f"host must be an IP address or localhost, got {host!r}") from error
    if not address.is_loopback and not token:
        raise OptMatchError(
            f"host {host!r} is not a loopback address, so it requires a token: set OPTMATCH_TOKEN"
        )
    return str(address)


def restrict_host_header(app: FastAPI, address: str) -> None:
    """Refuse other host names, through which a web page could reach a service with no token."""
    hosts = ["localhost", "127.0.0.1", f"[{address}]" if ":" in address else address]
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)


def run_server(
    app: FastAPI, reloader: PlannerReloader, address: str, port: int, reload_interval_seconds: float
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the admitted requests and return."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        raise OptMatchError(f"cannot listen on {address} port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    stop_event = threading.Event()
    threading.Thread(
        target=reloader.poll_until_stopped, args=(stop_event, reload_interval_seconds), daemon=True
    ).start()
    config = uvicorn.Config(
        app, log_level="warning", timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS
    )
    server = uvicorn.Server(config)
    # Uvicorn raises the signal again after its shutdown, which would end the process non-zero.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    gc.freeze()  # a full collection of the imported libraries' objects would stall a request
    host = f"[{address}]" if family == socket.AF_INET6 else address
    version = reloader.planner.champion.version
    logger.info(
        "serving model version %s at http://%s:%d", version, host, listener.getsockname()[1]
    )
    with listener:
        server.run([listener])
    stop_event.set()
