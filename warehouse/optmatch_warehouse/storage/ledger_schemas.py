"""Schemas of the ledger's files."""

from typing import Literal

import polars as pl

from optmatch_warehouse.validation import VERSION_ID

type ConflictPolicy = Literal["replace", "keep", "overwrite"]
type Outcome = Literal["added", "merged", "replaced", "skipped", "conflict", "rejected"]

BATCH_KEYS = ["batch_id", "batch_path"]
SEGMENT_CAPACITY = 2**32
"""A version's rows are in the segment numbered `_version_id // SEGMENT_CAPACITY`."""

_TIMESTAMP = pl.Datetime("us", "UTC")

VERSION_SCHEMA = pl.Schema(
    {
        VERSION_ID: pl.Int64(),
        "load_id": pl.Int64(),
        "source_path": pl.String(),
        "match_id": pl.String(),
        "start_time": _TIMESTAMP,
        "updated_at": _TIMESTAMP,
        "season": pl.String(),
        "identified_count": pl.UInt32(),
        "content_hash": pl.Int64(),
        "is_complete": pl.Boolean(),
        "appearances_columns": pl.String(),
        "stints_columns": pl.String(),
        "outcome": pl.String(),
        "reason": pl.String(),
        "is_stored": pl.Boolean(),
        "match_hash": pl.Int64(),
    }
)
"""One row per version: the rows of one match in one file.

The `*_columns` fields list the file's extra columns, separated by commas, and are null if the
version has no rows in that table. The last four fields are the result of the version rules. A
stored match is the union of its versions with `is_stored`, exactly one of which has the
`match_hash` of that union.
"""

LOAD_SCHEMA = pl.Schema(
    {
        "load_id": pl.Int64(),
        "batch_id": pl.String(),
        "batch_path": pl.String(),
        "ingested_at": _TIMESTAMP,
        "sequence": pl.Int64(),
        "on_conflict": pl.String(),
        "first": pl.Date(),
        "last": pl.Date(),
        "season": pl.String(),
        "settings_hash": pl.String(),
        "is_readable": pl.Boolean(),
        "version_count": pl.Int64(),
    }
)
"""One row per batch per command that parsed it. `sequence` numbers the commands.

`version_count` counts the batch's valid versions, inside the selection or not.
"""

REJECTION_SCHEMA = pl.Schema(
    {
        "batch_id": pl.String(),
        "batch_path": pl.String(),
        "source_path": pl.String(),
        "match_id": pl.String(),
        "reason": pl.String(),
        "is_unplayed": pl.Boolean(),
        "start_time": _TIMESTAMP,
        "season": pl.String(),
    }
)
"""Input that no other batch can make valid. `batch_id` is null if the file could not be opened."""

TOMBSTONE_SCHEMA = pl.Schema(
    {"batch_id": pl.String(), "match_id": pl.String(), "deleted_at": _TIMESTAMP}
)
"""A match that `batch_id` may not load again. A null `match_id` blocks the whole batch."""

CATALOG_SCHEMAS = {
    "loads": LOAD_SCHEMA,
    "rejections": REJECTION_SCHEMA,
    "tombstones": TOMBSTONE_SCHEMA,
}
