"""Deletion of batches and matches, with tombstones that keep them deleted."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.selection import ALL_MATCHES, Selection
from optmatch_warehouse.storage.ledger import Ledger
from optmatch_warehouse.storage.reading import find_date_bounds
from optmatch_warehouse.storage.resolution import update_matches
from optmatch_warehouse.storage.summaries import DeletionSummary


def delete_batch(ledger: Ledger, prefix: str) -> DeletionSummary:
    """Remove a batch's versions and rejections, and resolve its matches without it."""
    batch_id = _find_batch_id(ledger, prefix)
    loads = ledger.read_catalog("loads").filter(batch_id=batch_id)
    summary = _remove_versions(ledger, ledger.read_versions("load_id", loads["load_id"]))
    for name in ("loads", "rejections", "tombstones"):
        others = ledger.read_catalog(name).filter(pl.col("batch_id").ne_missing(batch_id))
        ledger.replace_catalog(name, others)
    _add_tombstones(ledger, pl.DataFrame({"batch_id": [batch_id]}))
    ledger.commit()
    return replace(summary, batch_id=batch_id, source_path=next(iter(loads["batch_path"]), None))


def delete_matches(ledger: Ledger, matches: Sequence[str] | Selection) -> DeletionSummary:
    """Remove every version of some matches, and block them in the batches that held them."""
    if isinstance(matches, Selection):
        versions = _read_selected_versions(ledger, matches)
    else:
        versions = ledger.read_versions("match_id", pl.Series(matches, dtype=pl.String))
        # Deleted ids are accepted, so that an interrupted command can be repeated.
        deleted_ids = ledger.read_catalog("tombstones")["match_id"]
        if unknown_ids := sorted(set(matches).difference(versions["match_id"], deleted_ids)):
            raise OptMatchError(f"no stored match has match_id {', '.join(unknown_ids[:10])}")
    summary = _remove_versions(ledger, versions)
    blocked = versions.join(ledger.read_catalog("loads"), on="load_id")
    _add_tombstones(ledger, blocked.select("batch_id", "match_id").unique())
    ledger.commit()
    return summary


def _find_batch_id(ledger: Ledger, prefix: str) -> str:
    known = pl.concat(ledger.read_catalog(name)["batch_id"] for name in ("loads", "tombstones"))
    batch_ids = known.filter(known.str.starts_with(prefix.lower())).unique().sort()
    if not prefix or batch_ids.is_empty():
        raise OptMatchError(f"no batch has batch_id {prefix!r}; the batches table lists the ids")
    if len(batch_ids) > 1:
        raise OptMatchError(
            f"batch_id {prefix!r} is ambiguous: it starts {', '.join(batch_ids.head(5))}"
        )
    return str(batch_ids.item())


def _read_selected_versions(ledger: Ledger, selection: Selection) -> pl.DataFrame:
    """Return all versions of the selected stored matches, and the selected rejected versions."""
    if selection == ALL_MATCHES:
        raise OptMatchError("deleting matches requires match ids, a season or a date range")
    find_date_bounds(ledger, selection)
    selected = ledger.scan_versions().filter(selection.build_predicate(ledger.settings)).collect()
    stored = ledger.read_versions("match_id", selected.filter("is_stored")["match_id"])
    return pl.concat([stored, selected.filter(outcome="rejected")]).unique()


def _remove_versions(ledger: Ledger, versions: pl.DataFrame) -> DeletionSummary:
    before, after = (
        frame.drop_nulls("match_hash").sort("start_time", "match_id")
        for frame in update_matches(ledger, versions, versions.clear())
    )
    removed = before.join(after, on="match_id", how="anti", maintain_order="left")
    restored = after.join(before, on=["match_id", "match_hash"], how="anti", maintain_order="left")
    local_time = pl.col("start_time").dt.convert_time_zone(ledger.settings.time_zone)
    return DeletionSummary(
        removed.select("match_id", local_time), restored.select("match_id", local_time)
    )


def _add_tombstones(ledger: Ledger, keys: pl.DataFrame) -> None:
    tombstones = keys.with_columns(deleted_at=datetime.now(UTC))
    ledger.replace_catalog("tombstones", ledger.read_catalog("tombstones"), tombstones)
