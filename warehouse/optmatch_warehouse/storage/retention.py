"""Removal of the files that neither the current state nor a protected version needs."""

import time
from collections.abc import Mapping, Set

import polars as pl

from optmatch_warehouse.storage.delta_tables import PartitionedTable
from optmatch_warehouse.storage.ledger import MATCH_TABLES, Ledger, get_batch_path, get_segment_path
from optmatch_warehouse.storage.ledger_schemas import SEGMENT_CAPACITY
from optmatch_warehouse.validation import VERSION_ID

_DIRECTORIES = ("batches", "ledger/catalogs", "ledger/segments", "ledger/versions")
_SECONDS_PER_DAY = 86_400
# Snapshots take no lock, so a replaced ledger file stays until its readers have finished.
_LEDGER_RETENTION_SECONDS = 3_600


def prune_versions(ledger: Ledger, protected: Mapping[str, Set[int]], retention_days: int) -> int:
    """Remove unreferenced files, and return their count."""
    removed_count = 0
    for name, version in ledger.manifest.table_versions.items():
        table = PartitionedTable(ledger.store, name)
        removed_count += table.vacuum_files({version, *protected.get(name, ())}, retention_days)
    return removed_count + _prune_ledger(ledger, retention_days * _SECONDS_PER_DAY)


def _prune_ledger(ledger: Ledger, retention_seconds: int) -> int:
    manifest, store = ledger.manifest, ledger.store
    segments = ledger.scan_versions().select((pl.col(VERSION_ID) // SEGMENT_CAPACITY).unique())
    referenced = {
        *(month.path for month in manifest.months.values()),
        *manifest.catalog_paths.values(),
        *map(get_batch_path, ledger.read_catalog("loads")["batch_id"]),
        *(
            get_segment_path(segment, table)
            for segment in segments.collect().to_series()
            for table in MATCH_TABLES
        ),
    }
    unreferenced = {path for name in _DIRECTORIES for path in store.list_files(name)} - referenced
    # A file's modification time does not tell when it was replaced, so the first prune that finds
    # it unreferenced records the time.
    now = time.time()
    since = {path: manifest.unreferenced_since.get(path, now) for path in sorted(unreferenced)}
    ledger_seconds = min(retention_seconds, _LEDGER_RETENTION_SECONDS)
    expired = [
        path
        for path, start in since.items()
        if now - start >= (ledger_seconds if path.startswith("ledger/") else retention_seconds)
    ]
    store.delete_files(expired)
    for path in expired:
        del since[path]
    if since != manifest.unreferenced_since:
        manifest.unreferenced_since = since
        ledger.commit(force=True)
    return len(expired)
