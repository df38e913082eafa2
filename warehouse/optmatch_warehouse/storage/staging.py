"""One ingest, backfill or replay command: which batches it parses, and when it commits."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import polars as pl

from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.batches import read_batches
from optmatch_warehouse.readers.results import ParsedBatch
from optmatch_warehouse.schemas import ProgressCallback
from optmatch_warehouse.selection import ALL_MATCHES, Selection, check_season, compute_season_ranges
from optmatch_warehouse.storage.batch_sources import BatchSource
from optmatch_warehouse.storage.ledger import Ledger
from optmatch_warehouse.storage.ledger_schemas import REJECTION_SCHEMA, ConflictPolicy
from optmatch_warehouse.storage.loading import Load, Loader, read_loads, save_loads
from optmatch_warehouse.storage.reporting import (
    CommandLog,
    read_rejected_records,
    summarize_command,
)
from optmatch_warehouse.storage.retention import prune_ledger_copies
from optmatch_warehouse.storage.summaries import IngestSummary

# A chunk bounds the memory of a command, and the work that an interruption loses.
CHUNK_ROW_COUNT = 2_000_000
CHUNK_BATCH_COUNT = 10_000
# Consecutive small batches are parsed together, up to these totals.
GROUP_BATCH_COUNT = 250
GROUP_BYTE_COUNT = 4_000_000


@dataclass(frozen=True)
class _UnparsedBatch:
    path: str
    content: bytes
    is_loaded: bool
    is_replayed: bool


class StagingCommand:
    """Stages sources in chunks. All chunks share one sequence number, so they act as one."""

    def __init__(
        self, ledger: Ledger, on_conflict: ConflictPolicy, selection: Selection, replay: bool
    ) -> None:
        self._ledger = ledger
        self._on_conflict: ConflictPolicy = on_conflict
        self._selection = selection
        self._replay = replay
        self._settings_hash = ledger.settings.compute_parsing_hash()
        self._started_at = datetime.now(UTC)
        self._loads = read_loads(ledger)
        tombstones = ledger.read_catalog("tombstones")
        self._deleted_batches = set(tombstones.filter(pl.col("match_id").is_null())["batch_id"])
        self._loader = Loader(
            ledger, selection if replay else ALL_MATCHES, selection.season is not None
        )
        self._log = CommandLog()
        self._chunk: list[tuple[Load, ParsedBatch]] = []
        self._chunk_row_count = 0
        self._group: dict[str, _UnparsedBatch] = {}  # by batch id
        self._failed_loads: list[Load] = []
        self._sequence = 0
        self._rejecting_batches: set[str] | None = None

    def run(
        self, sources: Sequence[BatchSource], report_progress: ProgressCallback | None
    ) -> IngestSummary:
        """Stage `sources` and commit."""
        ledger, manifest, season = self._ledger, self._ledger.manifest, self._selection.season
        ledger.apply_time_zone()
        if season is not None:
            self._loader.seasons |= set(
                compute_season_ranges(ledger.scan_versions(), ledger.settings)
            )
        paths = [source.path for source in sources]
        arguments = repr((paths, self._on_conflict, self._selection))
        command_hash = hashlib.sha256(arguments.encode()).hexdigest()
        if manifest.unfinished_command != command_hash:
            manifest.command_count += 1
        self._sequence = manifest.command_count
        for index, source in enumerate(sources):
            batch_count = len(self._chunk) + len(self._group)
            if self._chunk_row_count >= CHUNK_ROW_COUNT or batch_count >= CHUNK_BATCH_COUNT:
                self._apply_chunk()
                # A replay is committed whole, since its partial result mixes two mappings.
                if not self._replay and season in (None, *self._loader.seasons):
                    manifest.unfinished_command = command_hash
                    ledger.commit()
            self._stage_source(source)
            if report_progress:
                report_progress(index + 1, len(sources))
        self._apply_chunk()
        self._save_read_errors(paths)
        if season is not None and (self._log.readable_count or not sources):
            check_season(season, self._loader.seasons)
        was_unfinished = manifest.unfinished_command is not None
        manifest.unfinished_command = None
        ledger.commit(force=was_unfinished)
        prune_ledger_copies(ledger)
        return summarize_command(ledger, self._selection, self._log, self._loader)

    def _stage_source(self, source: BatchSource) -> None:
        if source.batch_id:
            self._stage_batch(source.batch_id, source.path, source.read_bytes)
            return
        try:
            content = source.read_bytes()
        except OptMatchError as error:
            self._log.read_errors[source.path] = str(error)
            self._log.unreadable_count += 1
            return
        batch_id = hashlib.sha256(content).hexdigest()
        if source.is_named and self._on_conflict == "overwrite":
            self._loader.restore_batch(batch_id)
        elif batch_id in self._deleted_batches:
            self._log.readable_count += 1
            self._log.deleted_batch_count += 1
            return
        if not self._loads[batch_id] and batch_id not in self._group:
            self._ledger.retain_batch(batch_id, content)
        self._stage_batch(batch_id, source.path, lambda: content)

    def _stage_batch(self, batch_id: str, path: str, read_bytes: Callable[[], bytes]) -> None:
        if batch_id in self._group:
            self._parse_group()
        # A reader can depend on the file name, so a readable batch keeps its first path.
        path = next((load.batch_path for load in self._loads[batch_id] if load.is_readable), path)
        loads = [load for load in self._loads[batch_id] if load.batch_path == path]
        has_new_settings = any(load.settings_hash != self._settings_hash for load in loads)
        is_loaded = any(self._is_covered(load) for load in loads)
        is_retried = has_new_settings and (not is_loaded or self._has_rejections(batch_id))
        if is_loaded and not (is_retried or self._replay):
            self._log.record_batch(batch_id, path, any(load.is_readable for load in loads))
            self._log.skipped_load_ids.extend(load.load_id for load in loads)
            return
        unparsed = _UnparsedBatch(path, read_bytes(), is_loaded, is_retried or self._replay)
        is_large = len(unparsed.content) >= GROUP_BYTE_COUNT
        if is_large or any(path == other.path for other in self._group.values()):
            self._parse_group()
        self._group[batch_id] = unparsed
        byte_count = sum(len(each.content) for each in self._group.values())
        if len(self._group) >= GROUP_BATCH_COUNT or byte_count >= GROUP_BYTE_COUNT:
            self._parse_group()

    def _parse_group(self) -> None:
        group, self._group = self._group, {}
        contents = {each.path: each.content for each in group.values()}
        batches = read_batches(contents, self._ledger.settings)
        for (batch_id, unparsed), batch in zip(group.items(), batches, strict=True):
            self._add_batch(batch_id, unparsed, batch)

    def _add_batch(self, batch_id: str, unparsed: _UnparsedBatch, batch: ParsedBatch) -> None:
        path = unparsed.path
        loads = [load for load in self._loads[batch_id] if load.batch_path == path]
        is_readable = batch.appearances.height > 0 or batch.rejected["match_id"].count() > 0
        is_readable = is_readable or batch.rejected.is_empty()
        self._log.record_batch(batch_id, path, is_readable, batch)
        updated = [replace(load, settings_hash=self._settings_hash) for load in loads]
        if not is_readable and any(load.is_readable for load in loads):
            # A faulty mapping must not remove what the batch has loaded.
            self._log.failed_replays.append(batch.rejected)
            self._failed_loads += updated
            return
        updated = [replace(load, is_readable=is_readable) for load in updated]
        parsed_loads = updated.copy() if unparsed.is_replayed else []
        if not unparsed.is_loaded:
            parsed_loads.append(self._create_load(batch_id, path, is_readable))
            updated.append(parsed_loads[-1])
        others = [load for load in self._loads[batch_id] if load.batch_path != path]
        self._loads[batch_id] = others + updated
        self._chunk.extend((load, batch) for load in parsed_loads)
        self._chunk_row_count += batch.appearances.height * len(parsed_loads)

    def _is_covered(self, load: Load) -> bool:
        """Return whether an earlier load makes a new one unnecessary."""
        if self._replay and self._selection == ALL_MATCHES:
            return True
        if self._on_conflict == "overwrite" and not self._replay:
            return load.sequence == self._sequence
        return load.selection == ALL_MATCHES or (
            load.selection == self._selection and load.settings_hash == self._settings_hash
        )

    def _has_rejections(self, batch_id: str) -> bool:
        if self._rejecting_batches is None:
            rejected = read_rejected_records(self._ledger).filter(~pl.col("is_unplayed"))
            self._rejecting_batches = set(rejected["batch_id"])
        return batch_id in self._rejecting_batches

    def _create_load(self, batch_id: str, path: str, is_readable: bool) -> Load:
        self._ledger.manifest.load_count += 1
        return Load(
            load_id=self._ledger.manifest.load_count,
            batch_id=batch_id,
            batch_path=path,
            ingested_at=self._started_at,
            sequence=self._sequence,
            on_conflict=self._on_conflict,
            selection=self._selection,
            settings_hash=self._settings_hash,
            is_readable=is_readable,
        )

    def _apply_chunk(self) -> None:
        self._parse_group()
        if self._failed_loads:
            save_loads(self._ledger, list(dict.fromkeys(self._failed_loads)))
        if self._chunk:
            self._log.parsed_load_ids.extend(load.load_id for load, _ in self._chunk)
            self._loader.apply_loads(self._chunk)
        self._chunk, self._failed_loads, self._chunk_row_count = [], [], 0

    def _save_read_errors(self, paths: list[str]) -> None:
        """Replace the records of files that could not be opened, which have no batch id."""
        errors = [
            {"batch_path": path, "source_path": path, "reason": reason, "is_unplayed": False}
            for path, reason in self._log.read_errors.items()
        ]
        is_outdated = pl.col("batch_id").is_null() & pl.col("batch_path").is_in(
            pl.Series(paths, dtype=pl.String).implode()
        )
        others = self._ledger.read_catalog("rejections").filter(~is_outdated)
        self._ledger.replace_catalog("rejections", others, pl.DataFrame(errors, REJECTION_SCHEMA))
