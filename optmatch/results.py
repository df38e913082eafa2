"""What the client returns about a run, and about a game as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl
from filelock import Timeout

from optmatch_assets.game import Game
from optmatch_assets.loop.records import IterationRecord
from optmatch_assets.run_status import RunStatus
from optmatch_assets.tracking.runs import tabulate_metrics
from optmatch_warehouse.storage.summaries import IngestSummary


@dataclass(frozen=True)
class RunResult:
    """A successful run. `record` is None if there was nothing to train on; see `status.message`."""

    ingest: IngestSummary | None
    status: RunStatus
    record: IterationRecord | None

    @property
    def metrics(self) -> pl.DataFrame:
        """One row per model, best first."""
        return tabulate_metrics(self.record) if self.record else pl.DataFrame()


@dataclass(frozen=True)
class GameStatus:
    """A game's data, last run and champion."""

    match_count: int
    first_date: date | None
    last_date: date | None
    rejected_count: int
    last_run: RunStatus | None
    champion_version: str | None
    champion: IterationRecord | None
    is_pinned: bool

    @property
    def needs_attention(self) -> bool:
        """Whether the last run failed or was killed."""
        return self.last_run is not None and self.last_run.state == "failed"


def execute_iteration(
    game: Game,
    ingest: IngestSummary | None,
    skipped_checks: Sequence[str] = (),
    is_full_refresh: bool = False,
) -> RunResult:
    """Run the loop on the staged matches, through Dagster."""
    from optmatch_pipelines.execution import execute_loop_job

    status = execute_loop_job(game, skipped_checks, is_full_refresh)
    record = None
    if status.model_version is not None:
        record = game.registry.read_record(game.registry.get_version(status.model_version))
    return RunResult(ingest, status, record)


def collect_status(game: Game) -> GameStatus:
    """Read the game's status, without waiting for a run that is in progress."""
    dates = game.warehouse.read_match_index()["start_time"].dt.date()
    version = game.registry.find_champion()
    return GameStatus(
        match_count=len(dates),
        first_date=dates[0] if len(dates) else None,
        last_date=dates[-1] if len(dates) else None,
        rejected_count=len(game.warehouse.read_table("rejected_records")),
        last_run=_read_last_run(game),
        champion_version=game.registry.format_version(version.number) if version else None,
        champion=game.registry.read_record(version) if version else None,
        is_pinned=game.registry.is_pinned(),
    )


def _read_last_run(game: Game) -> RunStatus | None:
    status = game.read_state(RunStatus)
    if status is None or status.state != "running":
        return status
    try:
        with game.lock.acquire(blocking=False):
            status = game.read_state(RunStatus) or status  # it may have finished meanwhile
    except Timeout:
        return status
    if status.state != "running":
        return status
    return status.model_copy(update={"state": "failed", "message": "its process was terminated"})
