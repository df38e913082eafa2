"""Backtests and reproductions of the papers, tracked outside the loop's experiment."""

import logging
import tempfile
from pathlib import PurePath

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.progress import track_progress
from optmatch_assets.staging import log_ingest_summary
from optmatch_assets.tracking.analysis import log_analysis_run
from optmatch_assets.tracking.runs import flatten_options
from optmatch_ml.evaluation.backtest import run_backtest, summarize_backtest
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import MATCH_TABLES
from optmatch_warehouse.warehouse import Warehouse

PAPER_TABLES = {"optmatch": "appearances", "adsyn": "stints"}
SEED_COUNT = 2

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
    appearances, stints = map(game.warehouse.read_table, MATCH_TABLES)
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


def track_reproduction(
    game: Game, paper: str, paths: list[str], quick: bool
) -> dict[str, pl.DataFrame]:
    """Return a paper's tables. Each path is one data set, and none enters the game's warehouse."""
    if paper not in PAPER_TABLES:
        raise OptMatchError(f"paper must be one of {list(PAPER_TABLES)}, got {paper!r}")
    if not (paths or quick):
        raise OptMatchError("give one path per data set, or --quick for a run on simulated data")
    logs = {
        PurePath(path).name.partition(".")[0]: _read_log(game, path, PAPER_TABLES[paper])
        for path in paths
    }
    if len(logs) < len(paths):
        raise OptMatchError(f"data sets are named after their files, which must differ: {paths}")
    tables = _reproduce_paper(paper, logs, quick)
    points = [
        (f"{name}/{column}", value, row_index)
        for name, table in tables.items()
        for column in ("published", "paper", "default")
        if column in table.columns and table[column].dtype.is_numeric()
        for row_index, value in enumerate(table[column])
        if value is not None
    ]
    parameters = {"data_sets": ", ".join(logs) or "simulated", "quick": quick}
    description = "Published figures beside measured ones. A metric's step is its table row."
    url = log_analysis_run(game, f"reproduce {paper}", description, parameters, points, tables)
    logger.info("MLflow run: %s", url)
    return tables


def _reproduce_paper(
    paper: str, logs: dict[str, pl.DataFrame], quick: bool
) -> dict[str, pl.DataFrame]:
    if paper == "adsyn":
        from optmatch_ml.reproduction.adsyn_paper import reproduce_adsyn
        from optmatch_ml.reproduction.adsyn_paper_simulation import simulate_season

        seasons = logs or {"simulated": simulate_season(0)[1]}
        return reproduce_adsyn(seasons, quick=quick, report_progress=logger.info)

    from optmatch_ml.reproduction.optmatch_paper import reproduce_optmatch

    logs = logs or {"simulated": SimulatedGame(GameRules(), 0).simulate_log(1_500, 30)}
    seed_count = 1 if quick else SEED_COUNT
    return reproduce_optmatch(logs, seed_count=seed_count, quick=quick, report_progress=logger.info)


def _read_log(game: Game, path: str, table: str) -> pl.DataFrame:
    """Load `path` through a temporary warehouse, which validates it as `ingest` does."""
    logger.info("Reading %s", path)
    with tempfile.TemporaryDirectory() as directory:
        warehouse = Warehouse(directory, game.config)
        log_ingest_summary(warehouse.stage_batches([path]))
        frame = warehouse.read_table(table)
    if frame.is_empty():
        raise OptMatchError(f"{path} holds no {table}")
    return frame
