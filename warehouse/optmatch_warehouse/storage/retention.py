"""Removal of the files that neither the current state nor a protected version needs."""

import time
from collections.abc import Mapping, Set
from itertools import product, starmap

import polars as pl

from optmatch_warehouse.schemas import MATCH_TABLES
from optmatch_warehouse.storage.delta_tables import PartitionedTable
from optmatch_warehouse.storage.ledger import Ledger, get_batch_path, get_segment_path
from optmatch_warehouse.storage.ledger_schemas import SEGMENT_CAPACITY
from optmatch_warehouse.validation import VERSION_ID

_SECONDS_PER_DAY = 86_400
# Snapshots take no lock, so a replaced ledger file stays until its readers have finished.
_LEDGER_RETENTION_SECONDS = 3_600


def prune_versions(ledger: Ledger, protected: Mapping[str, Set[int]], retention_days: int) -> None:
    """Remove the unreferenced files of the tables, the ledger and the retained batches."""
    for name, version in ledger.manifest.table_versions.items():
        table = PartitionedTable(ledger.store, name)
        table.vacuum_files({version, *protected.get(name, ())}, retention_days)
    seconds = retention_days * _SECONDS_PER_DAY
    batch_paths = map(get_batch_path, ledger.read_catalog("loads")["batch_id"])
    _prune_directories(ledger, ("batches",), set(batch_paths), seconds)
    seconds = min(seconds, _LEDGER_RETENTION_SECONDS)
    segments = ledger.scan_versions().select((pl.col(VERSION_ID) // SEGMENT_CAPACITY).unique())
    segment_paths = starmap(get_segment_path, product(segments.collect().to_series(), MATCH_TABLES))
    _prune_directories(ledger, ("ledger/segments",), set(segment_paths), seconds)
    prune_ledger_copies(ledger, seconds)


def prune_ledger_copies(ledger: Ledger, seconds: int = _LEDGER_RETENTION_SECONDS) -> None:
    """Remove the replaced months and catalogs, of which every ingest leaves a full copy."""
    manifest = ledger.manifest
    paths = {*(month.path for month in manifest.months.values()), *manifest.catalog_paths.values()}
    _prune_directories(ledger, ("ledger/catalogs", "ledger/versions"), paths, seconds)


def _prune_directories(
    ledger: Ledger, directories: tuple[str, ...], referenced: set[str], retention_seconds: int
) -> None:
    if ledger.is_dry_run:
        return
    manifest, store = ledger.manifest, ledger.store
    unreferenced = {path for name in directories for path in store.list_files(name)} - referenced
    # A file's modification time does not tell when it was replaced, so the first prune that finds
    # it unreferenced records the time.
    now, previous = time.time(), manifest.unreferenced_since
    since = {path: previous.get(path, now) for path in sorted(unreferenced)}
    expired = {path for path, start in since.items() if now - start >= retention_seconds}
    store.delete_files(sorted(expired))
    manifest.unreferenced_since = {
        path: start for path, start in previous.items() if not path.startswith(directories)
    } | {path: start for path, start in since.items() if path not in expired}
    ledger.commit(force=manifest.unreferenced_since != previous)
