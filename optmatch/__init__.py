"""OptMatch: match prediction and matchmaking for team games and sports."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from optmatch.client import Client
    from optmatch_pipelines.definitions import build_definitions
    from optmatch_warehouse.errors import OptMatchError

__all__ = ["Client", "OptMatchError", "build_definitions"]

# Imported on first use, so that `optmatch --help` loads neither Polars nor Dagster.
_MODULES = {
    "Client": "optmatch.client",
    "OptMatchError": "optmatch_warehouse.errors",
    "build_definitions": "optmatch_pipelines.definitions",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'optmatch' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
