"""The MLflow runs of the loop: one parent per iteration, with one child per model."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.loop.records import FitReport, IterationPlan, IterationRecord, Record
from optmatch_assets.tracking.store import DESCRIPTION_TAG
from optmatch_ml.registry import COMPONENTS

if TYPE_CHECKING:
    from mlflow import MlflowClient

MAX_PARAMETER_LENGTH = 6_000

type Point = tuple[str, float, int]
"""A metric's name, value and step."""


class ParentRun(Record):
    """The identity of the current iteration's run."""

    file_name = "run.json"
    experiment_id: str
    run_id: str
    url: str


def flatten_options(options: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested `options` with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in options.items():
        is_table = isinstance(value, Mapping)
        flat |= flatten_options(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat


def log_values(
    client: MlflowClient,
    run_id: str,
    points: Iterable[Point] = (),
    parameters: Mapping[str, Any] | None = None,
    tags: Mapping[str, str] | None = None,
) -> None:
    """Log metrics, parameters and tags in one batch."""
    from mlflow.entities import Metric, Param, RunTag

    timestamp = int(time.time() * 1000)
    client.log_batch(
        run_id,
        metrics=[Metric(name, value, timestamp, step) for name, value, step in points],
        params=[
            Param(name, str(value)[:MAX_PARAMETER_LENGTH])
            for name, value in (parameters or {}).items()
        ],
        tags=[RunTag(name, value) for name, value in (tags or {}).items()],
    )


def log_frame(client: MlflowClient, run_id: str, frame: pl.DataFrame, name: str) -> None:
    """Log `frame` as a table that MLflow's pages display."""
    client.log_table(run_id, frame.to_pandas(), f"tables/{name}.json")


def start_iteration_run(game: Game, plan: IterationPlan, tags: dict[str, str]) -> ParentRun:
    """Create the parent run, with the settings and the input tables' versions."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    client = game.tracking.client
    description = f"The nightly iterations for {game.name}: one parent run each, a child per model."
    experiment_id = game.tracking.ensure_experiment(game.name, description)
    fail_open_runs(game)
    name = f"iteration {plan.iteration} ({plan.history.last_start_time:%Y-%m-%d})"
    tags = tags | {"iteration": str(plan.iteration), DESCRIPTION_TAG: plan.reason}
    run_id = client.create_run(experiment_id, tags=tags, run_name=name).info.run_id
    options = game.config.model_dump(mode="json", include={"model", "training", "time_zone"})
    versions = {"table_version": plan.table_versions}
    log_values(client, run_id, parameters=flatten_options(options | versions))
    datasets = [
        Dataset(
            name=table,
            digest=f"version-{version}",
            source_type="delta_table",
            source=json.dumps(
                {"path": game.warehouse.get_table_uri(table), "delta_table_version": version}
            ),
        )
        for table, version in plan.table_versions.items()
    ]
    context = [InputTag("mlflow.data.context", "training")]
    client.log_inputs(run_id, [DatasetInput(dataset, context) for dataset in datasets])
    url = game.tracking.build_run_url(experiment_id, run_id)
    return ParentRun(experiment_id=experiment_id, run_id=run_id, url=url)


def fail_open_runs(game: Game) -> None:
    """End the game's unfinished runs. The caller holds the lock, so none of them is active."""
    client = game.tracking.client
    if experiment := client.get_experiment_by_name(game.name):
        unfinished = "attributes.status = 'RUNNING' AND tags.iteration LIKE '%'"
        for run in client.search_runs([experiment.experiment_id], unfinished):
            client.set_terminated(run.info.run_id, "FAILED")


@dataclass(frozen=True)
class EvaluationLogger:
    """Logs an evaluated iteration."""

    game: Game
    parent: ParentRun
    record: IterationRecord
    reports: dict[str, FitReport]  # empty unless this iteration refitted

    def log_iteration(self) -> None:
        """Log the champion's scores and the decision in the parent run, and each model's run."""
        record, client = self.record, self.game.tracking.client
        is_child = f"tags.mlflow.parentRunId = '{self.parent.run_id}'"
        for child in client.search_runs([self.parent.experiment_id], is_child):
            client.delete_run(child.info.run_id)  # left by an earlier attempt of this step
        values = record.metrics[record.model_name] | {
            "match_count": record.history.match_count,
            "new_match_count": record.new_match_count,
            "window_match_count": record.window_match_count,
        }
        points = [(name, value, record.iteration) for name, value in values.items()]
        parameters = {"fit_iteration": record.fit.iteration}
        for name, summary in record.summaries.items():
            if COMPONENTS[name].predicts_outcomes:
                self._log_model_run(name)
            else:
                points += self._list_fit_points(name, f"{name}/")
                parameters |= flatten_options(summary, f"{name}.")
        tags = {"champion": record.model_name, "decision": record.decision}
        tags[DESCRIPTION_TAG] = f"Champion: **{record.model_name}**. {record.decision}"
        if record.is_provisional:
            tags["provisional"] = "true"
        log_values(client, self.parent.run_id, points, parameters, tags)
        client.log_text(self.parent.run_id, record.model_dump_json(indent=2), record.file_name)
        log_frame(client, self.parent.run_id, tabulate_metrics(record), "models")

    def _log_model_run(self, name: str) -> None:
        record, client = self.record, self.game.tracking.client
        tags = {
            "mlflow.parentRunId": self.parent.run_id,
            "model": name,
            "iteration": str(record.iteration),
            "is_champion": str(name == record.model_name).lower(),
            DESCRIPTION_TAG: COMPONENTS[name].description,
        }
        run_name = f"{name} {record.iteration}"
        run_id = client.create_run(self.parent.experiment_id, None, tags, run_name).info.run_id
        points = [
            (metric, value, record.iteration)
            for metric, value in record.metrics.get(name, {}).items()
        ]
        parameters = record.summaries[name] | {
            "fit_iteration": record.fit.iteration,
            "training_match_count": record.fit.training.match_count,
        }
        log_values(client, run_id, points + self._list_fit_points(name, ""), parameters)
        client.set_terminated(run_id, "FINISHED" if name in record.metrics else "FAILED")

    def _list_fit_points(self, name: str, prefix: str) -> list[Point]:
        if (report := self.reports.get(name)) is None:
            return []
        return [(f"{prefix}fit_seconds", report.seconds, self.record.iteration)] + [
            (prefix + curve_name, value, step)
            for curve_name, curve in report.curves.items()
            for step, value in curve
            if value is not None
        ]


def tabulate_metrics(record: IterationRecord) -> pl.DataFrame:
    """Return one row per model, best first."""
    rows = [
        {"model": name, "is_champion": name == record.model_name} | metrics
        for name, metrics in record.metrics.items()
    ]
    return pl.DataFrame(sorted(rows, key=lambda row: row.get("log_loss", 0.0)))
