"""Runs tasks on the Dask cluster in `OPTMATCH_DASK_SCHEDULER`, or in this process without one.

A killed task is rerun, so tasks take URIs and overwrite their outputs.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from optmatch_warehouse.errors import OptMatchError

if TYPE_CHECKING:
    from distributed import Client

SCHEDULER_VARIABLE = "OPTMATCH_DASK_SCHEDULER"
CONNECT_TIMEOUT_SECONDS = 30


def connect_cluster() -> Client | None:
    """Return the client of the configured cluster, or None. Raises `OSError` if it is down."""
    if not (address := os.environ.get(SCHEDULER_VARIABLE)):
        return None
    if _create_client(address).status != "running":
        _create_client.cache_clear()
    client = _create_client(address)
    # Dask would queue the tasks for ever. The timeout is an OSError, so the step is retried.
    client.wait_for_workers(1, CONNECT_TIMEOUT_SECONDS)
    return client


def map_tasks[Item, Result](
    function: Callable[[Sequence[Item]], Result], items: Sequence[Item]
) -> list[Result]:
    """Apply `function` to each item alone on the cluster, or to all of them at once here."""
    if not items or (client := connect_cluster()) is None:
        return [function(items)]
    futures = [client.submit(function, [item], pure=False) for item in items]
    return [future.result() for future in futures]


@cache
def _create_client(address: str) -> Client:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise OptMatchError(f"{SCHEDULER_VARIABLE} needs the package's `cluster` extra") from None
    return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
