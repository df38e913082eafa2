"""What the warehouse's commands report."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class IngestSummary:
    """The outcome of one ingest or backfill. A match counts once for each file that holds it."""

    added_count: int
    merged_count: int
    replaced_count: int
    skipped_count: int
    conflict_count: int
    """Matches for which another version was kept."""
    deleted_count: int
    """Matches that a tombstone blocked."""
    rejected_count: int
    """Matches and files that could not be loaded, without the unplayed matches."""
    unplayed_count: int
    readable_batch_count: int
    """Includes the batches that were already stored."""
    unreadable_batch_count: int
    deleted_batch_count: int
    """Batches that a tombstone blocked whole."""
    ignored_columns: list[str]
    formats: list[str]
    rejected: pl.DataFrame
    """Columns `source_path, match_id, reason, is_unplayed`."""
    conflicts: pl.DataFrame
    """Columns `source_path, match_id`, of the versions that were not stored."""


@dataclass(frozen=True)
class DeletionSummary:
    """The stored matches that a delete command changes, as frames of `match_id, start_time`."""

    removed: pl.DataFrame
    restored: pl.DataFrame
    """Matches that remain, in an earlier version."""
    batch_id: str | None = None
    source_path: str | None = None
