"""Runs tasks on the Dask cluster in `OPTMATCH_DASK_SCHEDULER`, or in this process without one.

A killed task is rerun, so tasks take URIs and overwrite their outputs.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from itertools import batched
from typing import TYPE_CHECKING

from optmatch_warehouse.errors import OptMatchError

if TYPE_CHECKING:
    from distributed import Client, Future

SCHEDULER_VARIABLE = "OPTMATCH_DASK_SCHEDULER"
CONNECT_TIMEOUT_SECONDS = 30
LOCAL_GROUP_SIZE = 4  # balances the cost of each call against its memory
POLL_SECONDS = 2


def connect_cluster() -> Client | None:
    """Return the client of the configured cluster, or None. Raises `OSError` if it is down."""
    if not (address := os.environ.get(SCHEDULER_VARIABLE)):
        return None
    if _create_client(address).status != "running":
        _create_client.cache_clear()
    return _create_client(address)


def wait_for_result[Result](future: Future[Result]) -> Result:
    """Return a task's result. The loss of the cluster raises `OSError`, so the step is retried."""
    while not future.done():
        # Without a worker, the scheduler queues the task for ever.
        try:
            future.client.wait_for_workers(1, CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise TimeoutError(
                f"the cluster in {SCHEDULER_VARIABLE} had no worker for {CONNECT_TIMEOUT_SECONDS} s"
            ) from None
        except OSError:
            break
        with suppress(TimeoutError, CancelledError):
            future.exception(POLL_SECONDS)  # waits, without raising the task's own error
    if future.cancelled() or not future.done():
        raise ConnectionError(f"the scheduler in {SCHEDULER_VARIABLE} lost the task {future.key}")
    result: Result = future.result()
    return result


def map_tasks[Item, Result](
    function: Callable[[Sequence[Item]], Result], items: Sequence[Item]
) -> list[Result]:
    """Apply `function` to each item alone on the cluster, or to a few at a time here."""
    if not items or (client := connect_cluster()) is None:
        return [
            function(group)
            for group in list(batched(items, LOCAL_GROUP_SIZE, strict=False)) or [()]
        ]
    futures = [client.submit(function, [item], pure=False) for item in items]
    return [wait_for_result(future) for future in futures]


@cache
def _create_client(address: str) -> Client:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise OptMatchError(f"{SCHEDULER_VARIABLE} needs the package's `cluster` extra") from None
    return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
