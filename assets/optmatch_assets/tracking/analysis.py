"""The MLflow runs outside the loop: the summary of iterations, backtests and reproductions."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.loop.records import IterationRecord
from optmatch_assets.tracking.runs import Point, log_frame, log_values
from optmatch_assets.tracking.store import DESCRIPTION_TAG

SUMMARY_DESCRIPTION = "Every model's scores, with the iteration as the step."


def ensure_analysis_experiment(game: Game) -> str:
    """Return the id of the game's second experiment. No game can have its name."""
    description = f"The summary of iterations, backtests and reproductions for {game.name}."
    return game.tracking.ensure_experiment(f"{game.name}+analysis", description)


def ensure_summary_run(game: Game) -> str:
    """Return the id of the run that charts each metric against the iteration."""
    client, experiment_id = game.tracking.client, ensure_analysis_experiment(game)
    if runs := client.search_runs([experiment_id], "tags.kind = 'summary'", max_results=1):
        return str(runs[0].info.run_id)
    tags = {"kind": "summary", DESCRIPTION_TAG: SUMMARY_DESCRIPTION}
    run_id: str = client.create_run(experiment_id, None, tags, f"{game.name} summary").info.run_id
    client.set_terminated(run_id)
    return run_id


def log_summary_metrics(game: Game, record: IterationRecord) -> None:
    """Add an iteration to the summary run: the champion's metrics, and `METRIC/MODEL` for all."""
    values = record.metrics[record.model_name] | {"match_count": record.history.match_count}
    for model, metrics in record.metrics.items():
        values |= {f"{metric}/{model}": value for metric, value in metrics.items()}
    points = [(name, value, record.iteration) for name, value in values.items()]
    log_values(game.tracking.client, ensure_summary_run(game), points)


def log_analysis_run(
    game: Game,
    kind: str,
    description: str,
    parameters: Mapping[str, Any],
    points: Iterable[Point],
    tables: Mapping[str, pl.DataFrame],
) -> str:
    """Log a finished backtest or reproduction, and return the address of its page."""
    client, experiment_id = game.tracking.client, ensure_analysis_experiment(game)
    tags = {"kind": kind, DESCRIPTION_TAG: description}
    run_id = client.create_run(experiment_id, None, tags, kind).info.run_id
    log_values(client, run_id, points, parameters)
    for name, frame in tables.items():
        log_frame(client, run_id, frame, name)
    client.set_terminated(run_id)
    return game.tracking.build_run_url(experiment_id, run_id)
