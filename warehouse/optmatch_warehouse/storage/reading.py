"""Reading of the tables from one snapshot, with partition pruning."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA, EDGE_SCHEMA, EDGE_TABLES, MATCH_TABLES
from optmatch_warehouse.selection import (
    Selection,
    check_season,
    compute_season_ranges,
)
from optmatch_warehouse.storage.delta_tables import (
    MONTH_COLUMN,
    FileFilter,
    PartitionedTable,
    read_schema,
)
from optmatch_warehouse.storage.ledger import Ledger, build_row_schema
from optmatch_warehouse.storage.manifest import REWRITE
from optmatch_warehouse.storage.reporting import read_batches, read_rejected_records
from optmatch_warehouse.storage.unions import read_stored_rows

DELTA_TABLES = (*MATCH_TABLES, *EDGE_TABLES, "predictions")
LEDGER_VIEWS = ("batches", "rejected_records")

_SORT_KEYS = {
    "appearances": ["start_time", "match_id", "side", "player_id", "hero"],
    "stints": ["start_time", "match_id", "stint_number"],
    "predictions": ["start_time", "match_id", "iteration", "model"],
    **{name: ["date", "source", "target"] for name in EDGE_TABLES},
}
_EMPTY_PREDICTION_SCHEMA = pl.Schema(
    {
        "match_id": pl.String(),
        "start_time": APPEARANCE_SCHEMA["start_time"],
        "model": pl.String(),
        "iteration": pl.Int64(),
    }
)
# No two time zones differ by more, so a month filter that is this much wider misses nothing.
_ZONE_MARGIN = timedelta(days=2)


@dataclass(frozen=True)
class Query:
    """The arguments of `Warehouse.read_table`."""

    name: str
    selection: Selection
    start_after: datetime | None
    months: set[date] | None
    columns: Sequence[str] | None
    sort: bool


def find_date_bounds(ledger: Ledger, selection: Selection) -> tuple[date, date]:
    """Return the first and last date that `selection` can hold. An empty range is reversed.

    Raises:
        OptMatchError: the season is unknown.
    """
    first, last = selection.first or date.min, selection.last or date.max
    if selection.season is None:
        return first, last
    ranges = compute_season_ranges(ledger.scan_versions(), ledger.settings)
    check_season(selection.season, ranges)
    return max(first, ranges[selection.season][0]), min(last, ranges[selection.season][1])


def read_table(ledger: Ledger, query: Query) -> pl.DataFrame:
    """Return the selected rows, with times in the game's time zone."""
    bounds = find_date_bounds(ledger, query.selection)
    if query.name in LEDGER_VIEWS:
        rows = _read_view(ledger, query)
    else:
        rows = _sort_rows(
            _filter_rows(_scan_table(ledger, query, bounds), ledger, query, bounds), query
        )
    rows = rows.select(query.columns or pl.all())
    return rows.with_columns(
        pl.selectors.datetime().dt.convert_time_zone(ledger.settings.time_zone)
    )


def _read_view(ledger: Ledger, query: Query) -> pl.DataFrame:
    if query.name == "batches":
        return read_batches(ledger)
    is_selected = query.selection.build_predicate(ledger.settings) | pl.col("start_time").is_null()
    records = read_rejected_records(ledger).filter(is_selected)
    return records.select("source_path", "match_id", "reason", "is_unplayed", "batch_id")


def _scan_table(ledger: Ledger, query: Query, bounds: tuple[date, date]) -> pl.LazyFrame:
    """Scan the published files that the query can touch, and the ledger for pending months."""
    name, manifest = query.name, ledger.manifest
    first, last = bounds
    if query.start_after:
        first = max(first, query.start_after.astimezone(ZoneInfo(manifest.time_zone)).date())
    if manifest.time_zone != ledger.settings.time_zone:
        first = max(first, date.min + _ZONE_MARGIN) - _ZONE_MARGIN
        last = min(last, date.max - _ZONE_MARGIN) + _ZONE_MARGIN

    def is_selected(month: date) -> bool:
        is_listed = query.months is None or month in query.months
        return is_listed and first.replace(day=1) <= month <= last

    pending = manifest.pending_months.get(name, {})
    pending_months = sorted(filter(is_selected, pending))
    if pending_months and name in EDGE_TABLES:
        raise OptMatchError(
            f"{name} is out of date from {pending_months[0]:%Y-%m}; repeat the interrupted command"
        )
    schema = _get_current_schema(ledger, name)
    paths = []
    version = manifest.table_versions.get(name)
    if version is not None:
        table = PartitionedTable(ledger.store, name)
        snapshot = table.open_version(version)
        if name == "predictions":
            schema = read_schema(snapshot)
        paths = table.list_files(snapshot, _list_file_filters(query))
        if name != "predictions":
            months = {path: _parse_month(path) for path in paths}
            paths = [
                p for p, month in months.items() if is_selected(month) and month not in pending
            ]
    scan = ledger.store.scan_frames(paths, schema)
    if not pending_months:
        return scan
    staged = read_stored_rows(ledger, name, dict.fromkeys(pending_months, REWRITE))
    return pl.concat([scan, staged.lazy()], how="diagonal")


def _get_current_schema(ledger: Ledger, name: str) -> pl.Schema:
    if name in MATCH_TABLES:
        return build_row_schema(name, ledger.manifest.list_extra_columns(name))
    return EDGE_SCHEMA if name in EDGE_TABLES else _EMPTY_PREDICTION_SCHEMA


def _list_file_filters(query: Query) -> list[FileFilter]:
    if query.start_after is None or query.name in EDGE_TABLES:
        return []
    return [("start_time", ">=", query.start_after.astimezone(UTC).replace(tzinfo=None))]


def _parse_month(path: str) -> date:
    return date.fromisoformat(path.split("/")[-2].removeprefix(f"{MONTH_COLUMN}="))


def _filter_rows(
    scan: pl.LazyFrame, ledger: Ledger, query: Query, bounds: tuple[date, date]
) -> pl.LazyFrame:
    if query.name in EDGE_TABLES:
        return scan.filter(pl.col("date").is_between(*bounds))
    if query.start_after:
        scan = scan.filter(pl.col("start_time") > query.start_after.astimezone(UTC))
    is_selected = query.selection.build_predicate(ledger.settings)
    if query.name == "appearances" or query.selection.season is None:
        return scan.filter(is_selected)
    matches = ledger.scan_versions().filter("is_stored", is_selected)
    return scan.join(matches.select("match_id"), on="match_id", how="semi")


def _sort_rows(scan: pl.LazyFrame, query: Query) -> pl.DataFrame:
    names = scan.collect_schema().names()
    if query.name in MATCH_TABLES:
        # Delta lists added columns in their order of arrival.
        names = list(dict.fromkeys([*build_row_schema(query.name, []), *sorted(names)]))
    keys = [name for name in _SORT_KEYS[query.name] if name in names and query.sort]
    others = [name for name in query.columns or names if name not in keys]
    rows = scan.select(name for name in names if name in keys or name in others).collect()
    # Anonymous rows can tie on every key, so their values decide.
    if keys and query.name == "appearances" and rows["player_id"].has_nulls():
        keys += others
    keys = [name for name in keys if rows[name].null_count() < rows.height]
    return rows.sort(keys, nulls_last=True, maintain_order=True) if keys else rows
