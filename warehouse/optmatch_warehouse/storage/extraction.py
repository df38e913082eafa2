"""Conversion of parsed batches to validated versions of matches."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from optmatch_warehouse.hashing import build_content_hash, build_row_hash
from optmatch_warehouse.outliers import find_outlier_months
from optmatch_warehouse.readers.results import ParsedBatch
from optmatch_warehouse.selection import build_local_date
from optmatch_warehouse.storage.ledger import Ledger, build_row_schema
from optmatch_warehouse.storage.ledger_schemas import SEGMENT_CAPACITY
from optmatch_warehouse.validation import (
    ROW_HASH,
    VERSION_ID,
    drop_repeated_matches,
    validate_rows,
)

IS_STINT_REJECTION = pl.col("reason").str.starts_with("stint ")
_KEYS = ["_load_id", "source_path", "match_id"]


@dataclass(frozen=True)
class Extraction:
    """The valid versions in some batches, their rows, and everything that was rejected."""

    versions: pl.DataFrame
    rows: pl.DataFrame
    stints: pl.DataFrame
    rejections: pl.DataFrame


def extract_versions(ledger: Ledger, batches: dict[int, ParsedBatch], segment: int) -> Extraction:
    """Validate `batches`, which are keyed by load id, and number their versions in `segment`."""
    rows = _concatenate_frames({key: batch.appearances for key, batch in batches.items()})
    stints = _concatenate_frames({key: batch.stints for key, batch in batches.items()})
    rejections = _concatenate_frames({key: batch.rejected for key, batch in batches.items()})
    if rejections.height:
        rejected_matches = rejections.filter(~IS_STINT_REJECTION)
        rows = rows.join(rejected_matches, on=_KEYS, how="anti", maintain_order="left")
    rows, keys = _number_versions(rows, segment * SEGMENT_CAPACITY)
    stints = stints.join(keys, on=_KEYS).drop("_load_id", "source_path")
    rows, versions = validate_rows(
        drop_repeated_matches(rows), ledger.settings.limits.max_side_size
    )
    stint_hashes = stints.select(VERSION_ID, stint_hash_sum=build_row_hash(stints))
    appearance_columns = _join_extra_columns(batches, "appearances")
    stint_columns = _join_extra_columns(batches, "stints")
    versions = (
        keys.join(_reject_outliers(ledger, versions), on=VERSION_ID, maintain_order="left")
        .join(stint_hashes.group_by(VERSION_ID).sum(), on=VERSION_ID, how="left")
        .with_columns(
            content_hash=build_content_hash(pl.sum_horizontal("row_hash_sum", "stint_hash_sum")),
            appearances_columns=appearance_columns,
            stints_columns=pl.when(pl.col("stint_hash_sum").is_not_null()).then(stint_columns),
        )
    )
    invalid = versions.filter(pl.col("reason").is_not_null())
    rejections = pl.concat(
        [rejections, invalid.select(*rejections.columns, "start_time", "season")], how="diagonal"
    )
    versions = versions.filter(pl.col("reason").is_null()).drop(
        "row_hash_sum", "stint_hash_sum", "is_balanced", "is_unplayed"
    )
    return Extraction(
        versions.rename({"_load_id": "load_id"}),
        rows.drop(ROW_HASH),
        stints,
        rejections.rename({"_load_id": "load_id"}),
    )


def _concatenate_frames(frames: dict[int, pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames, with each one's key as `_load_id`."""
    filled = {key: frame for key, frame in frames.items() if frame.height}
    if not filled:
        return next(iter(frames.values())).with_columns(_load_id=pl.lit(None, pl.Int64))
    load_ids = [pl.Series([key]).new_from_index(0, frame.height) for key, frame in filled.items()]
    rows = pl.concat(filled.values(), how="diagonal").with_columns(_load_id=pl.concat(load_ids))
    return rows.rechunk() if len(filled) > 1 else rows


def _number_versions(rows: pl.DataFrame, first_id: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Replace the rows' load id and path with `_version_id`, and return each id's keys."""
    # The rows of a match are normally adjacent, so only the first row of each run is hashed.
    is_first = rows.select(
        pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in _KEYS)
    ).to_series()
    runs = rows.select(_KEYS).filter(is_first)
    runs = runs.with_columns((pl.int_range(pl.len()) + first_id).alias(VERSION_ID))
    keys = runs
    if runs["match_id"].n_unique() < runs.height:
        runs = runs.with_columns(pl.col(VERSION_ID).min().over(_KEYS))
        keys = runs.unique(VERSION_ID, maintain_order=True)
    version_ids = runs[VERSION_ID].gather(is_first.cum_sum() - 1)
    return rows.drop("_load_id", "source_path").with_columns(version_ids), keys


def _join_extra_columns(batches: dict[int, ParsedBatch], table: str) -> pl.Expr:
    """Return the undeclared columns that have values in each load, separated by commas."""
    declared = {*build_row_schema(table, []), *_KEYS}
    lists = {}
    for load_id, batch in batches.items():
        rows: pl.DataFrame = getattr(batch, table)
        names = (name for name in rows.columns if name not in declared)
        lists[load_id] = ",".join(name for name in names if rows[name].count())
    return pl.col("_load_id").replace_strict(lists, return_dtype=pl.String)


def _reject_outliers(ledger: Ledger, versions: pl.DataFrame) -> pl.DataFrame:
    day = build_local_date(ledger.settings.time_zone)
    versions = versions.with_columns(month=day.dt.year() * 12 + day.dt.month() - 1)
    match_counts = Counter[int]()
    match_counts.update(
        dict(versions.filter(~pl.col("is_unplayed"))["month"].value_counts().rows())
    )
    for month, summary in ledger.manifest.months.items():
        match_counts[12 * month.year + month.month - 1] += summary.match_count
    today = datetime.now(UTC)
    outliers = find_outlier_months(+match_counts, 12 * today.year + today.month - 1)
    if outliers:
        message = pl.format("start_time {} is an outlier, far from the other matches", day)
        reason = pl.when(pl.col("month").is_in(list(outliers))).then(message)
        versions = versions.with_columns(reason=pl.coalesce("reason", reason))
    return versions.drop("month")
