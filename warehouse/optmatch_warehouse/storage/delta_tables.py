"""Delta tables with one partition column, read and written at the manifest's version."""

import json
import time
import uuid
from collections.abc import Iterable
from datetime import date
from typing import Any, Literal

import polars as pl
from deltalake import DeltaTable, Schema
from deltalake.transaction import AddAction, create_table_with_add_actions

from optmatch_warehouse.errors import translate_errors
from optmatch_warehouse.storage.object_store import ObjectStore

MONTH_COLUMN = "_month"

type Partition = date | int
type FileFilter = tuple[str, str, Any]

# Delta's default removes log entries after 30 days, which would make old versions unreadable.
# Every read replays the commits since the last checkpoint, by default up to 100.
_CONFIGURATION = {"delta.enableExpiredLogCleanup": "false", "delta.checkpointInterval": "10"}


class PartitionedTable:
    """A Delta table whose data files Polars writes, so that one commit can span many frames."""

    def __init__(self, store: ObjectStore, name: str) -> None:
        self._store = store
        self.directory = f"tables/{name}"
        self.uri = store.get_uri(self.directory)
        self._partition_column = "iteration" if name == "predictions" else MONTH_COLUMN

    def open_version(self, version: int | None = None) -> DeltaTable:
        """Return the table at `version`, by default the latest."""
        with translate_errors(self.uri):
            return DeltaTable(self.uri, version, self._store.delta_options)

    def find_latest(self) -> DeltaTable | None:
        """Return the latest version, which can be ahead of the manifest's after an interruption."""
        with translate_errors(self.uri):
            exists = DeltaTable.is_deltatable(self.uri, self._store.delta_options)
        return self.open_version() if exists else None

    def list_files(self, table: DeltaTable, filters: list[FileFilter] | None = None) -> list[str]:
        """Return the store paths of the data files that can hold rows which pass `filters`."""
        with translate_errors(self.uri):
            uris = table.file_uris(file_pruning_predicate=filters or None)
        return ["/".join([self.directory, *uri.split("/")[-2:]]) for uri in sorted(uris)]

    def has_same_files(self, table: DeltaTable, version: int | None) -> bool:
        """Return whether `table` holds the data of `version`, as it does after a vacuum."""
        return version is not None and (
            table.version() == version
            or self.list_files(table) == self.list_files(self.open_version(version))
        )

    def write_file(self, partition: Partition, rows: pl.DataFrame) -> AddAction:
        """Write the rows of one partition to a file that is not part of the table yet."""
        path = f"{self._partition_column}={partition}/{uuid.uuid4()}.parquet"
        size = self._store.write_frame(f"{self.directory}/{path}", rows)
        values = {self._partition_column: str(partition)}
        return AddAction(path, size, values, time.time_ns() // 10**6, True, _encode_stats(rows))

    def commit_files(
        self,
        table: DeltaTable | None,
        files: list[AddAction],
        schema: pl.Schema,
        replaced: Iterable[Partition] | Literal["all"],
    ) -> int:
        """Add `files` in place of the `replaced` partitions, and return the new version.

        New columns of `schema` are added. Columns are removed only if all partitions are replaced.
        """
        column = self._partition_column
        partition_type = pl.Date() if column == MONTH_COLUMN else pl.Int64()
        delta_schema = Schema.from_arrow(pl.Schema({**schema, column: partition_type}))
        with translate_errors(self.uri):
            if table is None:
                create_table_with_add_actions(
                    self.uri,
                    delta_schema,
                    files,
                    partition_by=[column],
                    configuration=_CONFIGURATION,
                    storage_options=self._store.delta_options,
                )
                return 0
            if replaced == "all":
                table.create_write_transaction([*files], "overwrite", delta_schema, [column])
            else:
                names = {field.name for field in table.schema().fields}
                if new_fields := [f for f in delta_schema.fields if f.name not in names]:
                    table.alter.add_columns(new_fields)
                values = [str(partition) for partition in replaced]
                table.create_write_transaction(
                    [*files],
                    "overwrite" if values else "append",
                    table.schema(),
                    [column],
                    [(column, "in", values)] if values else None,
                )
            table.update_incremental()
            return table.version()

    def vacuum_files(self, retained_versions: set[int], retention_days: int) -> None:
        """Remove the files that were replaced before the retention period."""
        with translate_errors(self.uri):
            self.open_version().vacuum(
                retention_hours=24 * retention_days,
                dry_run=False,
                enforce_retention_duration=False,
                full=True,
                keep_versions=sorted(retained_versions),
            )


def read_schema(table: DeltaTable) -> pl.Schema:
    """Return the table's columns, without the internal month."""
    schema = pl.Schema(table.schema().to_arrow())
    return pl.Schema({name: dtype for name, dtype in schema.items() if name != MONTH_COLUMN})


def _encode_stats(rows: pl.DataFrame) -> str:
    """Return a file's Delta statistics, whose times have a resolution of one millisecond."""
    stats: dict[str, object] = {"numRecords": rows.height}
    if "start_time" in rows:
        start_time = pl.col("start_time")
        bounds = rows.select(
            minValues=start_time.min(), maxValues=start_time.max() + pl.duration(milliseconds=1)
        ).select(pl.all().dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"))
        stats |= {name: {"start_time": bounds[name].item()} for name in bounds.columns}
    return json.dumps(stats)
