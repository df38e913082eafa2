"""Stages sources in the warehouse, for the commands, the schedule and the sensor alike."""

import logging
from collections.abc import Sequence

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.progress import track_progress
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.readers.sources import Source
from optmatch_warehouse.schemas import StrictModel
from optmatch_warehouse.selection import Selection
from optmatch_warehouse.storage.ledger_schemas import ConflictPolicy
from optmatch_warehouse.storage.summaries import IngestSummary

LISTED_RECORD_COUNT = 10

logger = logging.getLogger(__name__)


class UnreadableInputError(OptMatchError):
    """None of a command's sources could be read. They are listed in `rejected_records`."""


class DemoData(StrictModel):
    """The simulated batch that `demo` stored, while it is the game's only one."""

    batch_id: str | None = None
    player_ids: tuple[str, ...] = ()


def stage_sources(
    game: Game,
    sources: pl.DataFrame | Sequence[str | Source],
    *,
    on_conflict: ConflictPolicy = "replace",
    selection: Selection | None = None,
    dry_run: bool = False,
) -> IngestSummary:
    """Stage `sources` and log the result. Raises `UnreadableInputError` if none can be read."""
    with track_progress("Reading the logs") as report:
        summary = game.warehouse.stage_batches(
            sources,
            on_conflict=on_conflict,
            selection=selection,
            dry_run=dry_run,
            report_progress=report,
        )
    log_ingest_summary(summary)
    if not summary.readable_batch_count:
        causes = [f"{path}: {reason}" for path, _, reason, *_ in summary.rejected.head(1).rows()]
        raise UnreadableInputError(
            f"no input could be read: {causes[0] if causes else 'no file found'}"
        )
    if summary.added_count and not dry_run:
        _remove_demo_data(game)
    return summary


def log_ingest_summary(summary: IngestSummary) -> None:
    """Log what was loaded, ignored and rejected."""
    logger.info(
        "Matches: %d added, %d merged, %d replaced, %d skipped, %d rejected",
        summary.added_count,
        summary.merged_count,
        summary.replaced_count,
        summary.skipped_count,
        summary.rejected_count + summary.unplayed_count,
    )
    if summary.formats:
        logger.info("Formats: %s", ", ".join(summary.formats))
    if summary.ignored_columns:
        scope = ", in at least one file" if summary.readable_batch_count > 1 else ""
        logger.info("Ignored columns%s: %s", scope, ", ".join(summary.ignored_columns))
    if summary.deleted_count:
        logger.info("%d matches were deleted earlier, and stay deleted", summary.deleted_count)
    if summary.deleted_batch_count:
        logger.info(
            "%d file(s) were deleted earlier; to load one again, name it with --overwrite",
            summary.deleted_batch_count,
        )
    if summary.conflict_count:
        logger.warning(
            "%d matches conflict with stored versions, which were kept (--overwrite replaces "
            "them): %s",
            summary.conflict_count,
            ", ".join(summary.conflicts["match_id"].head(LISTED_RECORD_COUNT)),
        )
    # Unreadable files come first, and unplayed matches last.
    rejected = summary.rejected.sort(
        pl.col("match_id").is_not_null(), "is_unplayed", maintain_order=True
    )
    for record in rejected.head(LISTED_RECORD_COUNT).iter_rows(named=True):
        subject = f", match {record['match_id']}" if record["match_id"] else ""
        logger.warning("Rejected %s%s: %s", record["source_path"], subject, record["reason"])
    if (unlisted_count := len(rejected) - LISTED_RECORD_COUNT) > 0:
        logger.warning("%d more are in `optmatch export rejected_records`", unlisted_count)


def _remove_demo_data(game: Game) -> None:
    """Delete the simulated matches when the log of another game arrives, so the two never mix."""
    demo = game.read_state(DemoData)
    if demo is None or demo.batch_id is None:
        return
    batch_ids = game.warehouse.read_table("batches")["batch_id"]
    if demo.batch_id in batch_ids:
        simulated = game.warehouse.delete_batch(demo.batch_id, dry_run=True).removed
        rows = game.warehouse.read_table("appearances", columns=["match_id", "player_id"])
        players = rows.join(simulated, on="match_id", how="anti")["player_id"]
        if not players.is_in(demo.player_ids).any():
            game.registry.clear_champion()
            game.warehouse.delete_batch(demo.batch_id)
            logger.warning(
                "Removed the demo's simulated matches and champion from the game %r", game.name
            )
    game.write_state(DemoData())
