"""The ways in which the client stages logs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.progress import track_progress
from optmatch_assets.source_files import list_changed_files, stage_files
from optmatch_assets.staging import log_ingest_summary, stage_sources
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import MATCH_TABLES
from optmatch_warehouse.selection import Selection
from optmatch_warehouse.storage.ledger_schemas import ConflictPolicy
from optmatch_warehouse.storage.summaries import IngestSummary

type Sources = pl.DataFrame | str | Path | Sequence[str | Path] | None


@contextmanager
def modify_tables(game: Game, dry_run: bool) -> Iterator[None]:
    """Hold the game's lock, and then publish the staged changes; a dry run needs neither."""
    if dry_run:
        yield
        return
    with game.hold_lock():
        yield
        for table in MATCH_TABLES:
            game.warehouse.publish_months(table)


def ingest_logs(game: Game, sources: Sources, overwrite: bool, dry_run: bool) -> IngestSummary:
    """Stage and publish `sources`, by default the configured source."""
    if (resolved := _resolve_sources(game, sources)) is None:
        raise OptMatchError("give a path to load, or set `source` in the game's configuration")
    with modify_tables(game, dry_run):
        on_conflict: ConflictPolicy = "overwrite" if overwrite else "replace"
        return stage_sources(game, resolved, on_conflict=on_conflict, dry_run=dry_run)


def stage_new_logs(game: Game, sources: Sources, overwrite: bool) -> IngestSummary | None:
    """Stage `sources`, or else the new files of the configured source, if there are any."""
    if not overwrite and _list_sources(sources) is None:
        return stage_files(game, files) if (files := list_changed_files(game)) else None
    if (resolved := _resolve_sources(game, sources)) is None:
        return None
    return stage_sources(game, resolved, on_conflict="overwrite" if overwrite else "replace")


def stage_backfill(
    game: Game, sources: Sources, selection: Selection | None, replay: bool, overwrite: bool
) -> IngestSummary:
    """Stage the selected matches. Stored versions win conflicts, unless `overwrite` is set."""
    on_conflict: ConflictPolicy = "overwrite" if overwrite else "keep"
    if replay and _list_sources(sources) is not None:
        raise OptMatchError("--replay parses the retained batches, so it takes no path")
    if not replay and (resolved := _resolve_sources(game, sources)) is not None:
        return stage_sources(game, resolved, on_conflict=on_conflict, selection=selection)
    with track_progress("Reading the retained batches") as report:
        summary = game.warehouse.load_retained_batches(
            selection, replay=replay, on_conflict=on_conflict, report_progress=report
        )
    log_ingest_summary(summary)
    return summary


def _list_sources(sources: Sources) -> pl.DataFrame | list[str] | None:
    if sources is None or isinstance(sources, pl.DataFrame):
        return sources
    if isinstance(sources, str | Path):
        return [str(sources)]
    return [str(source) for source in sources] or None


def _resolve_sources(game: Game, sources: Sources) -> pl.DataFrame | list[str] | None:
    listed = _list_sources(sources)
    return _list_sources(game.config.source) if listed is None else listed
