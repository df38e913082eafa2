"""Writing of the Delta tables. A table's new version counts once the manifest records it."""

from collections.abc import Iterable, Iterator
from datetime import date

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import EDGE_SCHEMA
from optmatch_warehouse.selection import build_local_month
from optmatch_warehouse.storage.delta_tables import MONTH_COLUMN, PartitionedTable, read_schema
from optmatch_warehouse.storage.ledger import Ledger, build_row_schema
from optmatch_warehouse.storage.manifest import REWRITE
from optmatch_warehouse.storage.unions import read_stored_rows

# Bounds the rows that are in memory at once.
_MATCHES_PER_READ = 500_000


def publish_months(ledger: Ledger, name: str) -> int:
    """Copy the pending months of appearances or stints from the ledger; return the row count."""
    manifest = ledger.manifest
    pending = manifest.pending_months.get(name, {})
    if not pending:
        return 0
    table = PartitionedTable(ledger.store, name)
    latest = table.find_latest()
    schema = build_row_schema(name, manifest.list_extra_columns(name))
    if latest and not table.has_same_files(latest, manifest.table_versions.get(name)):
        # An interrupted command may have appended the pending rows already.
        pending.update(dict.fromkeys(pending, REWRITE))
    first_ids = dict(sorted(pending.items()))
    drops_columns = latest is not None and not read_schema(latest).keys() <= schema.keys()
    if drops_columns:
        first_ids = dict.fromkeys(sorted({*manifest.months, *pending}), REWRITE)
    files, row_count = [], 0
    month = build_local_month(manifest.time_zone)
    for group in _group_months(ledger, first_ids):
        for key, rows in _split_months(read_stored_rows(ledger, name, group), month):
            files.append(table.write_file(key, rows))
            row_count += rows.height
    rewritten = [month for month, first_id in first_ids.items() if first_id == REWRITE]
    version = table.commit_files(latest, files, schema, "all" if drops_columns else rewritten)
    _record_version(ledger, name, version, first_ids)
    return row_count


def replace_months(ledger: Ledger, name: str, edges: pl.DataFrame, months: Iterable[date]) -> None:
    """Replace whole months of an edge table."""
    replaced = truncate_dates(months)
    edges = edges.select(pl.col(column).cast(dtype) for column, dtype in EDGE_SCHEMA.items())
    parts = dict(_split_months(edges, pl.col("date").dt.truncate("1mo")))
    if other_months := sorted(parts.keys() - replaced):
        raise OptMatchError(f"{name} has rows of {other_months[0]:%Y-%m}, which is not in months")
    if replaced:
        table = PartitionedTable(ledger.store, name)
        files = [table.write_file(month, rows) for month, rows in parts.items()]
        version = table.commit_files(table.find_latest(), files, EDGE_SCHEMA, sorted(replaced))
        _record_version(ledger, name, version, replaced)


def replace_predictions(ledger: Ledger, rows: pl.DataFrame, iteration: int) -> None:
    """Replace the rows that one iteration of the learning loop wrote."""
    rows = rows.with_columns(
        pl.selectors.datetime().dt.convert_time_zone("UTC").dt.cast_time_unit("us"),
        pl.selectors.integer().cast(pl.Int64),
        pl.selectors.float().cast(pl.Float64),
    ).with_columns(iteration=pl.lit(iteration, pl.Int64))
    table = PartitionedTable(ledger.store, "predictions")
    files = [table.write_file(iteration, rows)] if rows.height else []
    version = table.commit_files(table.find_latest(), files, rows.schema, [iteration])
    _record_version(ledger, "predictions", version, [])


def truncate_dates(dates: Iterable[date]) -> set[date]:
    """Return the first day of the month of each date."""
    return {date(day.year, day.month, 1) for day in dates}


def _split_months(rows: pl.DataFrame, month: pl.Expr) -> Iterator[tuple[date, pl.DataFrame]]:
    months = rows.select(month.alias(MONTH_COLUMN)).to_series()
    if not months.is_sorted():
        order = months.arg_sort()
        rows, months = rows[order], months[order]
    offset = 0
    for row_count, key in months.rle().struct.unnest().iter_rows():
        yield key, rows.slice(offset, row_count)
        offset += row_count


def _group_months(ledger: Ledger, first_ids: dict[date, int]) -> Iterator[dict[date, int]]:
    group: dict[date, int] = {}
    match_count = 0
    for month, first_id in first_ids.items():
        if match_count >= _MATCHES_PER_READ:
            yield group
            group, match_count = {}, 0
        if summary := ledger.manifest.months.get(month):
            group[month] = first_id
            match_count += summary.match_count
    yield group


def _record_version(ledger: Ledger, name: str, version: int, months: Iterable[date]) -> None:
    ledger.manifest.table_versions[name] = version
    for month in months:
        ledger.manifest.pending_months.get(name, {}).pop(month, None)
    ledger.commit(force=True)
