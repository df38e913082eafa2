"""One game's storage: retained batches, the ledger of match versions, and the Delta tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from datetime import date, datetime

import polars as pl

from optmatch_warehouse.errors import OptMatchError, translate_errors
from optmatch_warehouse.readers.sources import Source
from optmatch_warehouse.schemas import EDGE_TABLES, MATCH_TABLES, ProgressCallback
from optmatch_warehouse.selection import ALL_MATCHES, Selection
from optmatch_warehouse.settings import LogSettings
from optmatch_warehouse.storage import deletion, publishing, reading, reporting, retention
from optmatch_warehouse.storage.batch_sources import list_batch_sources, list_retained_sources
from optmatch_warehouse.storage.delta_tables import PartitionedTable
from optmatch_warehouse.storage.ledger import Ledger
from optmatch_warehouse.storage.ledger_schemas import ConflictPolicy
from optmatch_warehouse.storage.manifest import Manifest, read_manifest
from optmatch_warehouse.storage.object_store import ObjectStore
from optmatch_warehouse.storage.staging import StagingCommand
from optmatch_warehouse.storage.summaries import DeletionSummary, IngestSummary


class Warehouse:
    """The tables under a local path or `s3://` URI.

    The caller serializes the methods that write. The others need no lock: each call reads one
    committed state. A failed read or write raises `StorageError` and leaves that state intact.
    """

    def __init__(self, uri: str, settings: LogSettings) -> None:
        self._store = ObjectStore(uri)
        self._settings = settings
        self._index: tuple[set[str], pl.DataFrame] | None = None

    def stage_batches(
        self,
        sources: Sequence[str | Source] | pl.DataFrame,
        *,
        on_conflict: ConflictPolicy = "replace",
        selection: Selection | None = None,
        dry_run: bool = False,
        report_progress: ProgressCallback | None = None,
    ) -> IngestSummary:
        """Retain, parse and resolve batches, and mark the months that they change as pending.

        `report_progress` receives the number of finished batches and their total.
        """
        batches = list_batch_sources(sources, self._settings)
        with self._open_ledger(dry_run) as ledger:
            command = StagingCommand(ledger, on_conflict, selection or ALL_MATCHES, replay=False)
            return command.run(batches, report_progress)

    def load_retained_batches(
        self,
        selection: Selection | None = None,
        *,
        replay: bool = False,
        on_conflict: ConflictPolicy = "keep",
        report_progress: ProgressCallback | None = None,
    ) -> IngestSummary:
        """Stage the selected matches of the retained batches.

        With `replay`, matches that are already loaded are parsed again under the current settings.
        """
        with self._open_ledger() as ledger:
            command = StagingCommand(ledger, on_conflict, selection or ALL_MATCHES, replay)
            return command.run(list_retained_sources(ledger), report_progress)

    def delete_batch(self, batch_id: str, *, dry_run: bool = False) -> DeletionSummary:
        """Delete the batch whose id starts with `batch_id`, and restore what it had replaced."""
        with self._open_ledger(dry_run) as ledger:
            return deletion.delete_batch(ledger, batch_id)

    def delete_matches(
        self, matches: Sequence[str] | Selection, *, dry_run: bool = False
    ) -> DeletionSummary:
        """Delete matches by id or by range. Other batches can load them again."""
        with self._open_ledger(dry_run) as ledger:
            return deletion.delete_matches(ledger, matches)

    def list_pending_months(self, table: str) -> list[date]:
        """Return the months whose matches have changed since `table` was written."""
        _check_table(table, (*MATCH_TABLES, *EDGE_TABLES))
        return sorted(self._read_manifest().pending_months.get(table, ()))

    def publish_months(self, table: str) -> int:
        """Write the pending months, and return the row count."""
        _check_table(table, MATCH_TABLES)
        with self._open_ledger() as ledger:
            return publishing.publish_months(ledger, table)

    def replace_months(self, table: str, frame: pl.DataFrame, months: Iterable[date]) -> None:
        """Replace `months` of an edge table with `frame`, after which they are not pending."""
        _check_table(table, EDGE_TABLES)
        with self._open_ledger() as ledger:
            publishing.replace_months(ledger, table, frame, months)

    def replace_predictions(self, frame: pl.DataFrame, iteration: int) -> None:
        """Replace one iteration's predictions with `frame`, which has `match_id, start_time`."""
        with self._open_ledger() as ledger:
            publishing.replace_predictions(ledger, frame, iteration)

    def prune_versions(self, protected: Mapping[str, Set[int]], retention_days: int) -> None:
        """Remove files unused for `retention_days`, except those of `protected` table versions."""
        with self._open_ledger() as ledger:
            retention.prune_versions(ledger, protected, retention_days)

    def read_table(
        self,
        name: str,
        selection: Selection | None = None,
        *,
        start_after: datetime | None = None,
        months: Iterable[date] | None = None,
        columns: Sequence[str] | None = None,
        sort: bool = True,
    ) -> pl.DataFrame:
        """Return a table's rows, in a deterministic order if `sort` is set, with local times.

        Appearances and stints include what is staged but not yet published, and a pending month
        of an edge table is an error.
        """
        _check_table(name, (*reading.DELTA_TABLES, *reading.LEDGER_VIEWS))
        month_starts = None if months is None else publishing.truncate_dates(months)
        query = reading.Query(
            name, selection or ALL_MATCHES, start_after, month_starts, columns, sort
        )
        with self._open_ledger() as ledger:
            return reading.read_table(ledger, query)

    def read_match_index(self) -> pl.DataFrame:
        """Return `match_id, start_time, content_hash` of each stored match, sorted by time."""
        local_time = pl.col("start_time").dt.convert_time_zone(self._settings.time_zone)
        with self._open_ledger() as ledger:
            # A month's file is immutable, and an iteration asks for the index in most of its steps.
            paths = {month.path for month in ledger.manifest.months.values()}
            if self._index is None or self._index[0] != paths:
                # Each month's file is sorted, and the months are scanned in order.
                matches = ledger.scan_versions().drop_nulls("match_hash")
                index = matches.select("match_id", local_time, content_hash="match_hash")
                self._index = paths, index.collect()
            return self._index[1].clone()

    def list_months(self) -> list[date]:
        """Return the first day of each month that holds a stored match."""
        months = self._read_manifest().months
        return sorted(month for month, summary in months.items() if summary.match_count)

    def count_matches(self) -> int:
        """Return the number of stored matches."""
        return sum(month.match_count for month in self._read_manifest().months.values())

    def count_recent_rejections(self, since: datetime | None = None) -> tuple[int, int]:
        """Return the rejected and the total count of played matches in the newest batches.

        Those are the batches after the UTC time `since`, by default the last command's.
        """
        with self._open_ledger() as ledger:
            return reporting.count_recent_rejections(ledger, since)

    def get_table_version(self, name: str) -> int | None:
        """Return the committed Delta version of a table, or None if it was never written."""
        _check_table(name, reading.DELTA_TABLES)
        return self._read_manifest().table_versions.get(name)

    def get_table_uri(self, name: str) -> str:
        """Return the location of a Delta table."""
        _check_table(name, reading.DELTA_TABLES)
        return PartitionedTable(self._store, name).uri

    def _read_manifest(self) -> Manifest:
        return read_manifest(self._store, self._settings.time_zone)

    @contextmanager
    def _open_ledger(self, dry_run: bool = False) -> Iterator[Ledger]:
        with translate_errors(self._store.uri, OSError):
            yield Ledger(self._store, self._settings, dry_run)


def _check_table(name: str, names: Sequence[str]) -> None:
    if name not in names:
        raise OptMatchError(f"table must be one of {', '.join(names)}, got {name!r}")
