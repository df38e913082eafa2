"""The nightly schedule and the input sensor of a game."""

import hashlib
import json
from dataclasses import replace

import dagster as dg

from optmatch_assets.definitions.steps import GameScope
from optmatch_assets.source_files import list_changed_files, select_settled_files
from optmatch_pipelines.jobs import AssetJob, build_range_tags

SENSOR_INTERVAL_SECONDS = 30


def build_schedule(scope: GameScope, job: AssetJob) -> dg.ScheduleDefinition:
    """Return the schedule that runs one iteration at `schedule.cron` on the game's clock."""
    config = scope.game.config

    def request_run(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        # `replace` gives a game that reads its configuration and tables again.
        return dg.RunRequest(tags=build_range_tags(replace(scope.game)))

    return dg.ScheduleDefinition(
        name=f"{scope.identifier}_nightly",
        job=job,
        cron_schedule=config.schedule.cron,
        execution_timezone=config.time_zone,
        execution_fn=request_run,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def build_sensor(scope: GameScope, job: AssetJob) -> dg.SensorDefinition:
    """Return the sensor that loads files from the game's `source` once they stop changing."""

    @dg.sensor(
        name=f"{scope.identifier}_source",
        job=job,
        minimum_interval_seconds=SENSOR_INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def watch_source(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Loads each file of the source when it is completely written."""
        game = replace(scope.game)
        if game.config.source is None:
            return dg.SkipReason("The game's configuration has no `source`.")
        if not (files := select_settled_files(game, list_changed_files(game))):
            return dg.SkipReason("No new file is completely written.")
        inputs = game.config.compute_parsing_hash(), {file.path: file.signature for file in files}
        return dg.RunRequest(hashlib.sha256(json.dumps(inputs).encode()).hexdigest())

    return watch_source
