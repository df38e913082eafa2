"""The two jobs of a game, and the range of months that a run covers."""

from typing import Any

import dagster as dg

from optmatch_assets.definitions.steps import GAME_TAG, GameScope
from optmatch_assets.definitions.warehouse_assets import build_partitions
from optmatch_assets.game import Game
from optmatch_assets.loop.planning import INPUT_TABLES

RANGE_START_TAG = "dagster/asset_partition_range_start"
RANGE_END_TAG = "dagster/asset_partition_range_end"

type AssetJob = Any  # Dagster does not export the class that `define_asset_job` returns


def get_loop_job_name(scope: GameScope) -> str:
    """Return the name of the job that runs one iteration."""
    return f"{scope.identifier}_loop"


def build_ingest_job(scope: GameScope) -> AssetJob:
    """Return the job that the sensor launches."""
    description = "Loads the new files of the configured source."
    keys = [scope.build_key("batches")]
    return _build_job(scope, f"{scope.identifier}_ingest", keys, description)


def build_loop_job(scope: GameScope, assets: list[dg.AssetsDefinition]) -> AssetJob:
    """Return the job that the schedule and the command line launch."""
    description = "One iteration of the learning loop, from source files to champion."
    keys = [asset.key for asset in assets]
    return _build_job(scope, get_loop_job_name(scope), keys, description)


def build_range_tags(game: Game) -> dict[str, str]:
    """Return the run tags for the earliest to the latest pending month, else the latest month."""
    warehouse, partition_keys = game.warehouse, build_partitions(game).get_partition_keys()
    pending = [month for name in INPUT_TABLES for month in warehouse.list_pending_months(name)]
    months = pending or warehouse.list_months()[-1:]
    first_key, last_key = partition_keys[0], partition_keys[-1]
    keys = [min(max(month.isoformat(), first_key), last_key) for month in months] or [last_key]
    return {RANGE_START_TAG: min(keys), RANGE_END_TAG: max(keys)}


def _build_job(scope: GameScope, name: str, keys: list[dg.AssetKey], description: str) -> AssetJob:
    # A step costs 0.05 s in process and seconds in a subprocess, and one process holds the lock.
    return dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*keys),
        description=description,
        tags={GAME_TAG: scope.game.name},
        executor_def=dg.in_process_executor,
    )
