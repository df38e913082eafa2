"""Application of parsed batches to the ledger."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from optmatch_warehouse.readers.results import ParsedBatch
from optmatch_warehouse.selection import Selection, compute_season_ranges
from optmatch_warehouse.storage.extraction import Extraction, extract_versions
from optmatch_warehouse.storage.ledger import Ledger
from optmatch_warehouse.storage.ledger_schemas import BATCH_KEYS, LOAD_SCHEMA, ConflictPolicy
from optmatch_warehouse.storage.resolution import update_matches
from optmatch_warehouse.validation import VERSION_ID


@dataclass(frozen=True)
class Load:
    """One row of `LOAD_SCHEMA`."""

    load_id: int
    batch_id: str
    batch_path: str
    ingested_at: datetime
    sequence: int
    on_conflict: ConflictPolicy
    selection: Selection
    settings_hash: str
    is_readable: bool
    version_count: int = 0


def read_loads(ledger: Ledger) -> dict[str, list[Load]]:
    """Return the loads of each batch, oldest first."""
    loads = defaultdict(list)
    for fields in ledger.read_catalog("loads").sort("load_id").iter_rows(named=True):
        selection = Selection(fields.pop("first"), fields.pop("last"), fields.pop("season"))
        loads[fields["batch_id"]].append(Load(**fields, selection=selection))
    return loads


def save_loads(ledger: Ledger, loads: list[Load]) -> None:
    """Add `loads` to the catalog, replacing those with the same id."""
    rows = pl.DataFrame([vars(load) | vars(load.selection) for load in loads], LOAD_SCHEMA)
    others = ledger.read_catalog("loads").join(rows, on="load_id", how="anti")
    ledger.replace_catalog("loads", pl.concat([others, rows]).sort("load_id"))


class Loader:
    """Applies chunks of loads to a ledger, and keeps what the command's summary needs.

    A load that is already in the ledger is replayed: its versions inside `replay_scope` are
    replaced, and keep their position in the order of commands.
    """

    def __init__(self, ledger: Ledger, replay_scope: Selection, track_seasons: bool) -> None:
        self._ledger = ledger
        self._replay_scope = replay_scope.build_predicate(ledger.settings)
        self._track_seasons = track_seasons
        self._restored_batches: set[str] = set()
        self.seasons: set[str] = set()
        self.replayed_versions: list[pl.DataFrame] = []
        self.repeated_count = 0
        self.deleted_count = 0

    def restore_batch(self, batch_id: str) -> None:
        """Let this command load the deleted matches of a batch, and remove their tombstones."""
        self._restored_batches.add(batch_id)
        tombstones = self._ledger.read_catalog("tombstones")
        if tombstones.height:
            is_other = (pl.col("batch_id") != batch_id) | pl.col("match_id").is_not_null()
            self._ledger.replace_catalog("tombstones", tombstones.filter(is_other))

    def apply_loads(self, chunk: list[tuple[Load, ParsedBatch]]) -> None:
        """Validate a chunk, keep its rows, and resolve the matches that it names."""
        ledger = self._ledger
        segment = ledger.allocate_segment()
        extraction = extract_versions(ledger, {load.load_id: rows for load, rows in chunk}, segment)
        if self._track_seasons:
            self.seasons.update(compute_season_ranges(extraction.versions.lazy(), ledger.settings))
        counts = dict(extraction.versions["load_id"].value_counts().iter_rows())
        loads = [replace(load, version_count=counts.get(load.load_id, 0)) for load, _ in chunk]
        known_ids = set(ledger.read_catalog("loads")["load_id"])
        replayed_ids = [load.load_id for load in loads if load.load_id in known_ids]
        save_loads(ledger, loads)
        self._save_rejections(extraction.rejections, loads)

        removed = ledger.read_versions("load_id", replayed_ids).filter(self._replay_scope)
        self.replayed_versions.append(removed.select("load_id", "match_id", "content_hash"))
        added = self._select_versions(extraction.versions, loads)
        if replayed_ids:
            added = self._limit_replay(added, removed, replayed_ids)
        added = self._drop_repeated(self._apply_tombstones(added, replayed_ids), removed)
        self._write_segment(segment, extraction, added)
        update_matches(ledger, removed, added)

    def _save_rejections(self, rejections: pl.DataFrame, loads: list[Load]) -> None:
        """Replace the rejections of each batch, which cover all of it whatever the selection."""
        batches = (
            self._ledger.read_catalog("loads")
            .filter(pl.col("load_id").is_in([load.load_id for load in loads]))
            .unique(BATCH_KEYS)
            .select("load_id", *BATCH_KEYS)
        )
        others = self._ledger.read_catalog("rejections").join(
            batches, on=BATCH_KEYS, how="anti", maintain_order="left"
        )
        self._ledger.replace_catalog("rejections", others, rejections.join(batches, on="load_id"))

    def _select_versions(self, versions: pl.DataFrame, loads: list[Load]) -> pl.DataFrame:
        load_ids = defaultdict(list)
        for load in loads:
            load_ids[load.selection].append(load.load_id)
        return versions.filter(
            pl.any_horizontal(
                pl.col("load_id").is_in(ids) & selection.build_predicate(self._ledger.settings)
                for selection, ids in load_ids.items()
            )
        )

    def _limit_replay(
        self, added: pl.DataFrame, removed: pl.DataFrame, replayed_ids: list[int]
    ) -> pl.DataFrame:
        """Keep a replayed match if its old or its new version is inside the scope."""
        keys = ["load_id", "match_id"]
        untouched = self._ledger.read_versions("load_id", replayed_ids).join(
            removed, on=VERSION_ID, how="anti"
        )
        was_removed = pl.col("match_id").is_in(removed["match_id"].implode())
        is_new_load = ~pl.col("load_id").is_in(replayed_ids)
        added = added.filter(self._replay_scope | was_removed | is_new_load)
        return added.join(untouched, on=keys, how="anti")

    def _apply_tombstones(self, versions: pl.DataFrame, replayed_ids: list[int]) -> pl.DataFrame:
        """Drop the deleted matches, except those that a new load of a restored batch holds."""
        tombstones = self._ledger.read_catalog("tombstones")
        if tombstones.is_empty():
            return versions
        keys = ["batch_id", "match_id"]
        labelled = self._join_loads(versions)
        restored = labelled.filter(
            pl.col("batch_id").is_in(list(self._restored_batches)),
            ~pl.col("load_id").is_in(replayed_ids),
        )
        tombstones = tombstones.join(restored, on=keys, how="anti", maintain_order="left")
        self._ledger.replace_catalog("tombstones", tombstones)
        retained = labelled.join(tombstones, on=keys, how="anti").select(versions.columns)
        self.deleted_count += versions.height - retained.height
        return retained

    def _drop_repeated(self, versions: pl.DataFrame, removed: pl.DataFrame) -> pl.DataFrame:
        """Drop the matches that an earlier load of the same batch holds, unless overwriting."""
        loads = self._ledger.read_catalog("loads")
        is_in_chunk = pl.col("load_id").is_in(versions["load_id"].unique().implode())
        shared = loads.filter(
            pl.col("batch_id").is_duplicated(), is_in_chunk.any().over("batch_id")
        )
        if shared.is_empty():
            return versions
        keys = ["batch_id", "match_id"]
        existing = self._ledger.read_versions("load_id", shared["load_id"])
        existing = existing.join(removed, on=VERSION_ID, how="anti")
        first_loads = (
            self._join_loads(pl.concat([existing, versions], how="diagonal"))
            .group_by(keys)
            .agg(first_load_id=pl.min("load_id"))
        )
        retained = (
            self._join_loads(versions)
            .join(first_loads, on=keys)
            .filter(
                (pl.col("load_id") == pl.col("first_load_id"))
                | (pl.col("on_conflict") == "overwrite")
            )
        )
        self.repeated_count += versions.height - retained.height
        return retained.select(versions.columns)

    def _join_loads(self, versions: pl.DataFrame) -> pl.DataFrame:
        loads = self._ledger.read_catalog("loads").select("load_id", "batch_id", "on_conflict")
        return versions.join(loads, on="load_id")

    def _write_segment(self, segment: int, extraction: Extraction, added: pl.DataFrame) -> None:
        is_added = pl.col(VERSION_ID).is_in(added[VERSION_ID].implode())
        self._ledger.write_segment(segment, "appearances", extraction.rows.filter(is_added))
        self._ledger.write_segment(segment, "stints", extraction.stints.filter(is_added))
