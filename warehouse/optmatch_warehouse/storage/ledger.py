"""The ledger: every version of every match, with changes held back until `commit`."""

import os
from collections.abc import Iterable
from datetime import date

import polars as pl

from optmatch_warehouse.schemas import APPEARANCE_SCHEMA, EDGE_TABLES, MATCH_TABLES, STINT_SCHEMA
from optmatch_warehouse.selection import build_local_month
from optmatch_warehouse.settings import LogSettings
from optmatch_warehouse.storage.ledger_schemas import (
    CATALOG_SCHEMAS,
    SEGMENT_CAPACITY,
    VERSION_SCHEMA,
)
from optmatch_warehouse.storage.manifest import REWRITE, LedgerMonth, read_manifest, write_manifest
from optmatch_warehouse.storage.object_store import ObjectStore
from optmatch_warehouse.validation import VERSION_ID


def get_batch_path(batch_id: str) -> str:
    """Return where the raw content of a batch is retained."""
    return f"batches/{batch_id}"


def get_segment_path(segment: int, table: str) -> str:
    """Return the file that holds a segment's appearances or stints."""
    return f"ledger/segments/{segment:08d}-{table}.parquet"


def build_row_schema(table: str, extra_columns: Iterable[str]) -> pl.Schema:
    """Return the schema of appearances or stints with `extra_columns`."""
    declared = STINT_SCHEMA if table == "stints" else APPEARANCE_SCHEMA
    return pl.Schema({**declared, **dict.fromkeys(extra_columns, pl.Float64())})


def _list_extra_columns(table: str, versions: pl.DataFrame) -> list[str]:
    lists = versions[f"{table}_columns"].unique().drop_nulls()
    return sorted({name for text in lists for name in text.split(",") if name})


class Ledger:
    """A snapshot of the ledger, and the uncommitted changes to it.

    Files are immutable once the manifest refers to them, so a snapshot needs no lock. With
    `dry_run`, all changes stay in memory.
    """

    def __init__(self, store: ObjectStore, settings: LogSettings, dry_run: bool = False) -> None:
        self.store = store
        self.settings = settings
        self.manifest = read_manifest(store, settings.time_zone)
        self.is_dry_run = dry_run
        self._changed_months: dict[date, pl.DataFrame] = {}
        self._catalogs: dict[str, pl.DataFrame] = {}
        self._changed_catalogs: set[str] = set()
        self._unwritten_segments: dict[str, pl.DataFrame] = {}

    def scan_versions(self, months: Iterable[date] | None = None) -> pl.LazyFrame:
        """Scan the versions of `months`, by default all."""
        committed, changed = self.manifest.months, self._changed_months
        months = sorted({*committed, *changed} if months is None else months)
        paths = [committed[m].path for m in months if m in committed and m not in changed]
        frames = [changed[month].lazy() for month in months if month in changed]
        return pl.concat([self.store.scan_frames(paths, VERSION_SCHEMA), *frames])

    def read_rejected_versions(self) -> pl.DataFrame:
        """Return the versions that the version rules reject."""
        months = {month for month, each in self.manifest.months.items() if each.has_rejections}
        scan = self.scan_versions(months | self._changed_months.keys())
        return scan.drop_nulls("reason").collect()

    def read_versions(self, column: str, values: pl.Series | list[int]) -> pl.DataFrame:
        """Return the versions whose `column` is one of `values`."""
        scan = self.scan_versions(None if len(values) else [])
        values = pl.Series(values, dtype=VERSION_SCHEMA[column])
        return scan.filter(pl.col(column).is_in(values.implode())).collect()

    def replace_versions(self, removed: pl.DataFrame, added: pl.DataFrame) -> None:
        """Remove and add ledger rows. A changed row is in both frames."""
        month = build_local_month(self.manifest.time_zone).alias("month")
        additions = added.with_columns(month).partition_by("month", as_dict=True, include_key=False)
        is_retained = ~pl.col(VERSION_ID).is_in(removed[VERSION_ID].implode())
        for key in {*additions, *removed.select(month).unique().iter_rows()}:
            retained = self.scan_versions(key).filter(is_retained).collect()
            self._changed_months[key[0]] = pl.concat(
                [retained, additions.get(key, retained.clear())]
            )

    def read_catalog(self, name: str) -> pl.DataFrame:
        """Return `loads`, `rejections` or `tombstones`."""
        if name not in self._catalogs:
            path = self.manifest.catalog_paths.get(name)
            scan = self.store.scan_frames([path] if path else [], CATALOG_SCHEMAS[name])
            self._catalogs[name] = scan.collect()
        return self._catalogs[name]

    def replace_catalog(self, name: str, *frames: pl.DataFrame) -> None:
        """Replace a catalog with the concatenation of `frames`."""
        schema = CATALOG_SCHEMAS[name]
        catalog = pl.concat([pl.DataFrame(schema=schema), *frames], how="diagonal")
        catalog = catalog.select(schema.names())
        if not catalog.equals(self.read_catalog(name)):
            self._catalogs[name] = catalog
            self._changed_catalogs.add(name)

    def retain_batch(self, batch_id: str, content: bytes) -> None:
        """Keep the raw content of a batch that the ledger does not refer to yet."""
        if not self.is_dry_run:
            self.store.write_bytes(get_batch_path(batch_id), content)

    def allocate_segment(self) -> int:
        """Return the number of a new segment."""
        self.manifest.segment_count += 1
        return self.manifest.segment_count

    def write_segment(self, segment: int, table: str, rows: pl.DataFrame) -> None:
        """Keep the appearances or stints of new versions."""
        path = get_segment_path(segment, table)
        if self.is_dry_run:
            self._unwritten_segments[path] = rows
        elif rows.height:
            self.store.write_frame(path, rows)

    def read_rows(self, table: str, versions: pl.DataFrame) -> pl.DataFrame:
        """Return the appearances or stints of `versions`, with `_version_id`."""
        schema = build_row_schema(table, _list_extra_columns(table, versions))
        schema = pl.Schema({**schema, VERSION_ID: pl.Int64()})
        versions = versions.drop_nulls(f"{table}_columns")
        version_id = pl.col(VERSION_ID)
        scans = [pl.LazyFrame(schema=schema)]
        segments = versions.select(VERSION_ID).group_by(segment=version_id // SEGMENT_CAPACITY)
        for (segment,), ids in segments:
            path = get_segment_path(segment, table)
            if path in self._unwritten_segments:
                scan = self._unwritten_segments[path].lazy()
                scan = scan.match_to_schema(
                    schema, missing_columns="insert", extra_columns="ignore"
                )
            else:
                scan = self.store.scan_frames([path], schema)
            first, last = ids.select(version_id.min(), last=version_id.max()).row(0)
            is_selected = version_id.is_in(ids[VERSION_ID].implode())
            scans.append(scan.filter(version_id.is_between(first, last), is_selected))
        return pl.concat(scans).collect()

    def apply_time_zone(self) -> None:
        """Partition the ledger again if the game's time zone has changed."""
        if self.manifest.time_zone != self.settings.time_zone:
            versions = self.scan_versions().collect()
            for month in self.manifest.months:
                self._changed_months[month] = versions.clear()
                self._mark_pending(month, (*MATCH_TABLES, *EDGE_TABLES), REWRITE)
            self.manifest.time_zone = self.settings.time_zone
            self.replace_versions(versions.clear(), versions)

    def commit(self, force: bool = False) -> None:
        """Write the changes, and make all of them visible at once by replacing the manifest."""
        if self.is_dry_run or not (force or self._changed_months or self._changed_catalogs):
            return
        revision = self.manifest.revision + 1
        for month in sorted(self._changed_months):
            self._write_month(month, self._changed_months.pop(month), revision)
        for name in sorted(self._changed_catalogs):
            path = f"ledger/catalogs/{name}-{revision:08d}.parquet"
            self.store.write_frame(path, self._catalogs[name])
            self.manifest.catalog_paths[name] = path
        self._changed_catalogs.clear()
        write_manifest(self.store, self.manifest)

    def _write_month(self, month: date, versions: pl.DataFrame, revision: int) -> None:
        stored = versions.filter("is_stored")
        self._record_changes(month, stored)
        if versions.is_empty():
            self.manifest.months.pop(month, None)
            return
        # The random part keeps names unique if the warehouse is deleted and built again.
        path = f"ledger/versions/{month:%Y-%m}-{revision:08d}-{os.urandom(4).hex()}.parquet"
        self.store.write_frame(path, versions.sort("start_time", "match_id"))
        self.manifest.months[month] = LedgerMonth(
            path=path,
            match_count=stored["match_hash"].count(),
            has_rejections=versions["reason"].count() > 0,
            extra_columns={table: _list_extra_columns(table, stored) for table in MATCH_TABLES},
        )

    def _record_changes(self, month: date, stored: pl.DataFrame) -> None:
        """Mark `month` pending in each table that differs between the commit and `stored`."""
        keys = [VERSION_ID, "match_hash", "stints_columns"]
        before = self.scan_versions([month]).filter("is_stored").select(keys).collect()
        removed = before.join(stored, on=keys, how="anti", nulls_equal=True)
        added = stored.select(keys).join(before, on=keys, how="anti", nulls_equal=True)
        changes = pl.concat([removed, added])
        if changes.is_empty():
            return
        first_id = changes.select(pl.min(VERSION_ID)).item()
        is_append = (before[VERSION_ID] < first_id).all()
        tables = MATCH_TABLES if changes["stints_columns"].count() else ("appearances",)
        self._mark_pending(month, tables, first_id if is_append else REWRITE)
        self._mark_pending(month, EDGE_TABLES, REWRITE)

    def _mark_pending(self, month: date, tables: Iterable[str], first_id: int) -> None:
        for table in tables:
            pending = self.manifest.pending_months.setdefault(table, {})
            pending[month] = min(first_id, pending.get(month, first_id))
