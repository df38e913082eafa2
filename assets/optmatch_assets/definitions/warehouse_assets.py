"""The assets that turn source files into tables."""

import warnings
from datetime import date, timedelta

import dagster as dg

from optmatch_assets.definitions.steps import GameScope, describe_table
from optmatch_assets.edges import refresh_edges
from optmatch_assets.game import Game
from optmatch_assets.progress import track_progress
from optmatch_assets.run_status import INGEST_STEP
from optmatch_assets.source_files import list_changed_files, select_settled_files, stage_files
from optmatch_assets.staging import stage_sources
from optmatch_warehouse.selection import Selection

BACKFILL_TAG = "dagster/backfill"
COMMAND_TAG = "optmatch/command"
"""Marks a run of the command line or the client. Its value is the path of the game's lock."""
TABLE_DESCRIPTIONS = {
    "appearances": "One row per player per match: the match log.",
    "stints": "One row per interval with unchanged line-ups, from play-by-play.",
    "synergy_edges": "One row per day and pair of team-mates: wins less losses (equation 3).",
    "suppression_edges": "One row per day and pair of opponents: wins of source (equation 4).",
}

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)


def build_partitions(game: Game) -> dg.TimeWindowPartitionsDefinition:
    """Return the game's months, up to the current one. The first also holds all earlier matches."""
    first_month = game.config.schedule.first_month.replace(day=1)
    return dg.MonthlyPartitionsDefinition(
        first_month.isoformat(), timezone=game.config.time_zone, end_offset=1
    )


def build_warehouse_assets(scope: GameScope) -> list[dg.AssetsDefinition]:
    """Return `batches`, and the monthly tables that depend on it."""

    @dg.asset(**scope.build_options("batches"), kinds={"deltalake"})
    def load_batches(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """One row per source file or archive. Loads the new files of the configured source."""
        with scope.run_step(context, INGEST_STEP) as game:
            # Commands and backfills select their own input, under their own conflict rule.
            is_scan = not {COMMAND_TAG, BACKFILL_TAG} & context.run.tags.keys()
            if is_scan and (files := select_settled_files(game, list_changed_files(game))):
                stage_files(game, files)
            table = game.warehouse.read_table("batches").reverse()
            return dg.MaterializeResult(metadata=describe_table(table))

    return [
        load_batches,
        _build_monthly_asset(scope, "appearances", "batches"),
        _build_monthly_asset(scope, "stints", "appearances"),
        _build_monthly_asset(scope, "synergy_edges", "appearances"),
        _build_monthly_asset(scope, "suppression_edges", "appearances"),
    ]


def _build_monthly_asset(scope: GameScope, table: str, dependency: str) -> dg.AssetsDefinition:
    @dg.asset(
        **scope.build_options(table, dependency),
        description=TABLE_DESCRIPTIONS[table],
        kinds={"deltalake"},
        partitions_def=build_partitions(scope.game),
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def write_table(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        with scope.run_step(context, table) as game, track_progress(f"Writing {table}"):
            if table == "appearances" and BACKFILL_TAG in context.run.tags:
                _load_backfill_range(game, context.partition_time_window)
            # Every pending month is written, also one that arrived after the range was fixed.
            if table.endswith("_edges"):
                metadata = describe_table(refresh_edges(game, table))
            else:
                row_count = game.warehouse.publish_months(table)
                last_month = game.warehouse.list_months()[-1:]
                metadata = describe_table(
                    game.warehouse.read_table(table, months=last_month, sort=False), row_count
                )
            metadata["dagster/uri"] = game.warehouse.get_table_uri(table)
            metadata["table_version"] = game.warehouse.get_table_version(table)
            return dg.MaterializeResult(metadata=metadata)

    return write_table


def _load_backfill_range(game: Game, window: dg.TimeWindow) -> None:
    """Load the months that were selected on Dagster's backfill page."""
    first: date | None = window.start.date()
    if first == game.config.schedule.first_month.replace(day=1):
        first = None
    selection = Selection(first, window.end.date() - timedelta(days=1))
    if game.config.source:
        stage_sources(game, [game.config.source], on_conflict="keep", selection=selection)
    game.warehouse.load_retained_batches(selection)
