"""Runs a game's loop job in this process."""

from collections.abc import Sequence

import dagster as dg

from optmatch_assets.data_checks import DATA_CHECKS
from optmatch_assets.definitions.asset_checks import SKIP_CHECKS_TAG
from optmatch_assets.definitions.steps import GameScope
from optmatch_assets.definitions.training_assets import FULL_REFRESH_TAG
from optmatch_assets.definitions.warehouse_assets import COMMAND_TAG
from optmatch_assets.error_messages import redact_credentials
from optmatch_assets.game import Game
from optmatch_assets.run_status import RunStatus
from optmatch_pipelines.definitions import build_game_definitions
from optmatch_pipelines.instance import open_instance
from optmatch_pipelines.jobs import build_range_tags, get_loop_job_name
from optmatch_warehouse.errors import OptMatchError

# The events are in the instance's log; the console gets progress messages and the final error.
RUN_CONFIG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
UNFINISHED_STATUSES = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]


def execute_loop_job(game: Game, skipped_checks: Sequence[str], is_full_refresh: bool) -> RunStatus:
    """Run one iteration on the staged matches. Raises `OptMatchError` if a step fails."""
    if unknown := [name for name in skipped_checks if name not in DATA_CHECKS]:
        raise OptMatchError(f"unknown check {unknown[0]!r}; expected one of {list(DATA_CHECKS)}")
    champion = game.registry.find_champion() if is_full_refresh else None
    if champion and not game.registry.has_files(champion):
        game.registry.clear_champion()
    scope = GameScope(game)
    job = build_game_definitions(scope).resolve_job_def(get_loop_job_name(scope))
    command_tags = {COMMAND_TAG: str(game.lock.lock_file)}
    tags = build_range_tags(game) | {
        **command_tags,
        SKIP_CHECKS_TAG: ",".join(skipped_checks),
        FULL_REFRESH_TAG: str(is_full_refresh).lower(),
    }
    with open_instance(game.data_directory) as instance:
        # The caller holds the lock, so an unfinished run of another command was killed.
        for run in instance.get_runs(
            dg.RunsFilter(statuses=UNFINISHED_STATUSES, tags=command_tags)
        ):
            instance.report_run_failed(run, "The run's process was terminated.")
        result = job.execute_in_process(RUN_CONFIG, instance, raise_on_error=False, tags=tags)
    status = game.read_state(RunStatus)
    if status and status.dagster_run_id == result.run_id:
        if result.success:
            return status
        if status.state == "failed":
            raise OptMatchError(f"the step {status.step} failed: {status.message}")
    # The failure is outside the steps, or it prevented its own recording, as a full disk does.
    errors = (getattr(event.event_specific_data, "error", None) for event in result.all_events)
    error = next(filter(None, errors), None)
    cause = (error.cause or error).message.strip() if error else "see its page in Dagster"
    raise OptMatchError(f"the Dagster run {result.run_id} failed: {redact_credentials(cause)}")
