"""Backtests and reproductions of the papers, tracked outside the loop's experiment."""

import logging

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.progress import track_progress
from optmatch_assets.tracking.analysis import log_analysis_run
from optmatch_assets.tracking.runs import flatten_options
from optmatch_ml.evaluation.backtest import run_backtest, summarize_backtest
from optmatch_warehouse.errors import OptMatchError

logger = logging.getLogger(__name__)


def track_backtest(game: Game, test_fraction: float) -> pl.DataFrame:
    """Return the backtest's scores. Differences are from `training.initial_champion`."""
    if not 0.01 <= test_fraction <= 0.5:
        raise OptMatchError(f"test_fraction must be between 0.01 and 0.5, got {test_fraction}")
    config, match_count = game.config, game.warehouse.count_matches()
    if match_count < config.training.min_match_count:
        raise OptMatchError(
            f"a backtest needs {config.training.min_match_count} matches, and the game "
            f"{game.name!r} has {match_count}; load some with `optmatch ingest PATH`"
        )
    appearances, stints = map(game.warehouse.read_table, ("appearances", "stints"))
    with track_progress(
        f"Fitting every model, then replaying the last {test_fraction:.0%}"
    ) as report:
        predictions = run_backtest(
            appearances,
            stints,
            config.model,
            config.training.required_models,
            test_fraction,
            report,
        )
    scores = summarize_backtest(predictions, config.training.initial_champion)
    points = [
        (f"{row['protocol']}/{row['metric']}/{row['model']}", row["value"], 0)
        for row in scores.filter(subset="all").iter_rows(named=True)
    ]
    parameters = flatten_options(config.model_dump(mode="json", include={"model"}))
    parameters |= {"test_fraction": test_fraction, "match_count": match_count}
    description = f"Holdout and walk-forward scores on the last {test_fraction:.0%} of the matches."
    url = log_analysis_run(game, "backtest", description, parameters, points, {"scores": scores})
    logger.info("MLflow run: %s", url)
    return scores
