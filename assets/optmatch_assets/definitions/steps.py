"""What every step shares: the game resource, retries, failure handling and table metadata."""

import errno
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import dagster as dg
import polars as pl

from optmatch_assets.error_messages import describe_error, redact_error
from optmatch_assets.game import Game
from optmatch_assets.run_status import (
    RunStatus,
    notify_failure,
    record_status,
)
from optmatch_assets.tracking.runs import ParentRun, fail_open_runs

GAME_TAG = "optmatch/game"
PREVIEW_ROW_COUNT = 5
PREVIEW_COLUMN_COUNT = 20
PERMANENT_ERROR_NUMBERS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.ENOENT}
TRANSIENT_ERROR_NAMES = {"CommitFailedError", "OperationalError", "BotoCoreError", "HTTPError"}

logger = logging.getLogger(__name__)

# By Dagster run. The stored status is no substitute: the storage may be the cause of the failure.
_failures: dict[str, RunStatus] = {}

type StepContext = dg.AssetExecutionContext | dg.AssetCheckExecutionContext


class GameResource(dg.ConfigurableResource[Game]):
    """A game, locked for the duration of the run, with its configuration read afresh."""

    data_dir: str
    game: str
    config_path: str | None = None

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Game]:
        config_path = Path(self.config_path) if self.config_path else None
        game = Game(Path(self.data_dir), self.game, config_path)
        with game.hold_lock():
            previous = game.read_state(RunStatus)
            run_id = context.run.run_id if context.run else ""
            if previous and (previous.dagster_run_id, previous.state) == (run_id, "failed"):
                _failures[run_id] = previous  # an executor may give each step its own process
            elif previous and previous.state != "succeeded" and context.instance:
                # The lock was free, so the process of that run no longer exists.
                run = context.instance.get_run_by_id(previous.dagster_run_id)
                if run and not run.is_finished:
                    context.instance.report_run_failed(run, "The run's process was terminated.")
            yield game
            if failure := _failures.pop(run_id, None):
                with suppress(Exception):
                    record_status(game, failure)
            elif (status := game.read_state(RunStatus)) and status.state == "running":
                # Dagster also ends a run between two steps if its database is down; this raises.
                if context.instance:
                    context.instance.has_run(status.dagster_run_id)
                game.write_state(status.model_copy(update={"state": "succeeded"}))


class AssetOptions(TypedDict):
    """The arguments of `dg.asset` that all of a game's assets have."""

    key: dg.AssetKey
    deps: list[dg.AssetKey]
    group_name: str
    required_resource_keys: set[str]


@dataclass(frozen=True)
class GameScope:
    """The names that one game's definitions have in Dagster."""

    game: Game

    @property
    def identifier(self) -> str:
        """The game's name, reduced to the characters that Dagster allows."""
        return re.sub(r"\W", "_", self.game.name)

    @property
    def resource_key(self) -> str:
        """The key of the game's `GameResource`."""
        return f"optmatch_{self.identifier}"

    def build_key(self, name: str) -> dg.AssetKey:
        """Return the asset key of a table or component."""
        return dg.AssetKey([self.game.name, name.replace("-", "_")])

    def build_options(self, name: str, *dependencies: str) -> AssetOptions:
        """Return the options of the asset `name`."""
        return {
            "key": self.build_key(name),
            "deps": [self.build_key(dependency) for dependency in dependencies],
            "group_name": self.identifier,
            "required_resource_keys": {self.resource_key},
        }

    @contextmanager
    def run_step(self, context: StepContext, step: str) -> Iterator[Game]:
        """Yield the run's game. A transient error is retried; any other fails the iteration."""
        game: Game = getattr(context.resources, self.resource_key)
        run_id, settings = context.run.run_id, game.config.schedule
        try:
            if failure := _failures.get(run_id):
                raise dg.Failure(f"The step {failure.step} failed earlier.", allow_retries=False)
            record_status(game, RunStatus(state="running", step=step, dagster_run_id=run_id))
            yield game
        except dg.Failure, GeneratorExit:
            raise
        except BaseException as error:
            redact_error(error)
            if is_transient(error) and context.retry_number < settings.retry_count:
                delay_seconds = settings.retry_delay_seconds * 2**context.retry_number
                logger.warning(
                    "Retrying %s in %g s: %s", step, delay_seconds, describe_error(error)
                )
                raise dg.RetryRequested(settings.retry_count, delay_seconds) from error
            report_failure(game, run_id, step, describe_error(error))
            raise


def is_transient(error: BaseException | None) -> bool:
    """Return whether `error`, or its cause, is of a kind that a later attempt may not meet."""
    if error is None or getattr(error, "errno", None) in PERMANENT_ERROR_NUMBERS:
        return False
    if isinstance(error, FileNotFoundError | PermissionError) or "disk is full" in str(error):
        return False
    # By name, because importing the libraries that define these classes is slow.
    class_names = {error_class.__name__ for error_class in type(error).__mro__}
    if isinstance(error, OSError) or class_names & TRANSIENT_ERROR_NAMES:
        return True
    return is_transient(error.__cause__ or error.__context__)


def report_failure(game: Game, dagster_run_id: str, step: str, message: str) -> None:
    """Record the failure, end the MLflow run as FAILED and call the webhook."""
    status = RunStatus(state="failed", step=step, dagster_run_id=dagster_run_id, message=message)
    # The store that failed the step may fail these calls too; the step's error is the one to raise.
    with suppress(Exception):
        parent = ParentRun.read(game.work_uri)
        if game.tracking.client.get_run(parent.run_id).info.status == "RUNNING":
            status = status.model_copy(update={"mlflow_url": parent.url})
            game.tracking.client.set_tag(parent.run_id, "failure", f"{step}: {message}"[:5_000])
            fail_open_runs(game)
    _failures[dagster_run_id] = status
    with suppress(Exception):
        record_status(game, status)
    notify_failure(game, status)


def describe_table(frame: pl.DataFrame, row_count: int | None = None) -> dict[str, Any]:
    """Return the column schema, row count and preview that Dagster shows for a table."""
    columns = [dg.TableColumn(name, str(dtype)) for name, dtype in frame.schema.items()]
    preview = frame[:PREVIEW_ROW_COUNT, :PREVIEW_COLUMN_COUNT].cast(pl.String)
    return {
        "dagster/column_schema": dg.TableSchema(columns),
        "dagster/row_count": len(frame) if row_count is None else row_count,
        # A table value is displayed as text, whereas a Markdown value would interpret names.
        "preview": dg.MetadataValue.table(
            [dg.TableRecord(row) for row in preview.iter_rows(named=True)],
            dg.TableSchema([dg.TableColumn(name) for name in preview.columns]),
        ),
    }
