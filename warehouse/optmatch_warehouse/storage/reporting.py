"""Views of the ledger: batches, rejected records, and the summary of a command."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import get_args

import polars as pl

from optmatch_warehouse.readers.results import REJECTED_SCHEMA, ParsedBatch
from optmatch_warehouse.selection import Selection
from optmatch_warehouse.storage.extraction import IS_STINT_REJECTION
from optmatch_warehouse.storage.ledger import Ledger
from optmatch_warehouse.storage.ledger_schemas import BATCH_KEYS, REJECTION_SCHEMA, Outcome
from optmatch_warehouse.storage.loading import Loader
from optmatch_warehouse.storage.summaries import IngestSummary

_IS_FAULT = ~pl.col("is_unplayed") & ~IS_STINT_REJECTION


@dataclass
class CommandLog:
    """What a staging command did with each of its sources."""

    readable_count: int = 0
    unreadable_count: int = 0
    deleted_batch_count: int = 0
    batches: list[tuple[str, str]] = field(default_factory=list)
    parsed_load_ids: list[int] = field(default_factory=list)
    skipped_load_ids: list[int] = field(default_factory=list)
    read_errors: dict[str, str] = field(default_factory=dict)
    failed_replays: list[pl.DataFrame] = field(default_factory=list)
    ignored_columns: set[str] = field(default_factory=set)
    formats: set[str] = field(default_factory=set)

    def record_batch(
        self, batch_id: str, path: str, is_readable: bool, batch: ParsedBatch | None = None
    ) -> None:
        """Count a batch. `batch` is None if it was skipped without parsing."""
        self.batches.append((batch_id, path))
        self.readable_count += is_readable
        self.unreadable_count += not is_readable
        if batch:
            self.ignored_columns.update(batch.ignored_columns)
            self.formats.update(batch.formats)


def read_rejected_records(ledger: Ledger) -> pl.DataFrame:
    """Return the permanent rejections, and the versions that the version rules reject now."""
    loads = ledger.read_catalog("loads").select("load_id", *BATCH_KEYS)
    versions = (
        ledger.read_rejected_versions().join(loads, on="load_id").with_columns(is_unplayed=False)
    )
    records = pl.concat(
        [ledger.read_catalog("rejections"), versions.select(REJECTION_SCHEMA.names())]
    )
    return records.unique().sort("source_path", "match_id", "reason", "batch_id")


def read_batches(ledger: Ledger) -> pl.DataFrame:
    """Return one row per batch, with the number of its matches that had each outcome."""
    outcomes = [name for name in get_args(Outcome.__value__) if name != "rejected"]
    version_counts = (
        ledger.scan_versions()
        .group_by("load_id")
        .agg((pl.col("outcome") == name).sum().alias(f"{name}_count") for name in outcomes)
    )
    rejection_counts = (
        read_rejected_records(ledger)
        .group_by(BATCH_KEYS)
        .agg(rejected_count=_IS_FAULT.sum(), unplayed_count=pl.sum("is_unplayed"))
    )
    counts = pl.col("^.*_count$")
    return (
        ledger.read_catalog("loads")
        .drop("version_count")
        .join(version_counts.collect(), on="load_id", how="left")
        .group_by(BATCH_KEYS)
        .agg(pl.col("ingested_at", "sequence").min(), pl.max("is_readable"), counts.sum())
        .join(rejection_counts, on=BATCH_KEYS, how="left")
        .with_columns(counts.fill_null(0).cast(pl.Int64))
        .with_columns(match_count=pl.sum_horizontal(counts))
        .rename({"batch_path": "source_path"})
        .sort("sequence", "source_path")
    )


def count_recent_rejections(ledger: Ledger, since: datetime | None) -> tuple[int, int]:
    """Return the rejected and the total count of played matches in the batches after `since`.

    Without `since`, those are the last command's. A match that a later batch supplied is not
    counted as rejected.
    """
    is_recent = pl.col("ingested_at") > since if since else pl.col("sequence") == pl.max("sequence")
    loads = ledger.read_catalog("loads").filter(is_recent)
    rejected = (
        read_rejected_records(ledger).join(loads, on=BATCH_KEYS, how="semi").filter(_IS_FAULT)
    )
    if since and rejected.height:
        stored = (
            ledger.scan_versions()
            .filter("is_stored")
            .join(rejected.lazy(), on="match_id", how="semi")
        )
        load_ids = stored.group_by("match_id").agg(stored_load_id=pl.max("load_id")).collect()
        rejected = rejected.join(
            loads.group_by(BATCH_KEYS).agg(own_load_id=pl.max("load_id")), on=BATCH_KEYS
        )
        rejected = rejected.join(load_ids, on="match_id", how="left").filter(
            pl.col("stored_load_id").fill_null(-1) <= pl.col("own_load_id")
        )
    invalid = ledger.read_catalog("rejections").join(loads, on=BATCH_KEYS, how="semi")
    total_count = int(loads["version_count"].sum()) + invalid.filter(_IS_FAULT).height
    return rejected.height, total_count


def summarize_command(
    ledger: Ledger, selection: Selection, log: CommandLog, loader: Loader
) -> IngestSummary:
    """Return the outcome of the matches inside `selection` in a command's batches."""
    is_selected = selection.build_predicate(ledger.settings)
    versions = _read_outcomes(ledger, is_selected, log, loader)
    counts = dict(versions["outcome"].value_counts().iter_rows())
    is_skipped = pl.col("load_id").is_in(log.skipped_load_ids) & pl.col("reason").is_null()
    skipped = ledger.scan_versions(None if log.skipped_load_ids else []).filter(
        is_skipped, is_selected
    )
    skipped_count = skipped.select(pl.len()).collect().item() + loader.repeated_count
    batches = pl.DataFrame(
        [*log.batches, *((None, path) for path in log.read_errors)],
        dict.fromkeys(BATCH_KEYS, pl.String),
        orient="row",
    )
    rejected = (
        read_rejected_records(ledger)
        .join(batches, on=BATCH_KEYS, how="semi", nulls_equal=True, maintain_order="left")
        .filter(is_selected | pl.col("start_time").is_null())
    )
    rejected = pl.concat([rejected.select(REJECTED_SCHEMA.names()), *log.failed_replays])
    conflicts = versions.filter(outcome="conflict").select("source_path", "match_id")
    return IngestSummary(
        added_count=counts.get("added", 0),
        merged_count=counts.get("merged", 0),
        replaced_count=counts.get("replaced", 0),
        skipped_count=counts.get("skipped", 0) + skipped_count,
        conflict_count=conflicts.height,
        deleted_count=loader.deleted_count,
        rejected_count=rejected.filter(_IS_FAULT).height,
        unplayed_count=rejected.filter("is_unplayed").height,
        readable_batch_count=log.readable_count,
        unreadable_batch_count=log.unreadable_count,
        deleted_batch_count=log.deleted_batch_count,
        ignored_columns=sorted(log.ignored_columns),
        formats=sorted(log.formats),
        rejected=rejected,
        conflicts=conflicts.sort("source_path", "match_id"),
    )


def _read_outcomes(
    ledger: Ledger, is_selected: pl.Expr, log: CommandLog, loader: Loader
) -> pl.DataFrame:
    """Return the outcome of each parsed version; for a replayed one, relative to its last parse."""
    keys = ["load_id", "match_id"]
    versions = (
        ledger.scan_versions(None if log.parsed_load_ids else [])
        .filter(pl.col("load_id").is_in(log.parsed_load_ids), is_selected)
        .select(*keys, "content_hash", "source_path", "outcome")
        .collect()
    )
    if not any(frame.height for frame in loader.replayed_versions):
        return versions
    previous = pl.concat(loader.replayed_versions).group_by(keys).agg(hashes="content_hash")
    is_unchanged = pl.col("hashes").list.contains(pl.col("content_hash"))
    return versions.join(previous, on=keys, how="left").with_columns(
        outcome=pl.when(pl.col("hashes").is_null() | (pl.col("outcome") == "rejected"))
        .then("outcome")
        .when(is_unchanged | (pl.col("outcome") == "skipped"))
        .then(pl.lit("skipped"))
        .otherwise(pl.lit("replaced"))
    )
