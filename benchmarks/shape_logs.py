"""Simulated logs of unusual shapes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from optmatch_ml.simulation.game import GameRules, SimulatedGame


@dataclass(frozen=True)
class Shape:
    """The dimensions of a log."""

    match_count: int
    day_count: int
    rules: GameRules
    has_heroes: bool = True
    statistic_count: int = 1
    has_file_per_match: bool = False
    iteration_count: int = 0  # of earlier runs, each on an equal part of the log


SHAPES = {
    "tiny": Shape(200, 10, GameRules(player_count=60)),
    "own-heroes": Shape(100_000, 120, GameRules(5, 100_000), has_heroes=False),
    "large-sides": Shape(10_000, 120, GameRules(50, 20_000, 40, synergy_scale=0.02)),
    "sparse": Shape(5_000, 20 * 365, GameRules(5, 2_000)),
    "small-files": Shape(50_000, 120, GameRules(5, 5_000), has_file_per_match=True),
    "wide": Shape(50_000, 120, GameRules(5, 5_000), statistic_count=200),
    "iterations": Shape(20_000, 1_000, GameRules(5, 500), iteration_count=1_000),
}


def move_to_past(log: pl.DataFrame, day_count: int) -> pl.DataFrame:
    """Shift a simulated log back, since results with a future date are rejected."""
    return log.with_columns(pl.col("start_time").dt.offset_by(f"-{day_count}d"))


def simulate_shape(shape: Shape) -> pl.DataFrame:
    """Return a seeded log of this shape."""
    game = SimulatedGame(shape.rules, seed=0)
    log = move_to_past(game.simulate_log(shape.match_count, shape.day_count), shape.day_count)
    noise = game.generator.normal(0, 30, (shape.statistic_count - 1, len(log)))
    log = log.with_columns(
        (pl.col("impact") + np.round(values)).alias(f"statistic_{index}")
        for index, values in enumerate(noise)
    )
    return log if shape.has_heroes else log.drop("hero")


def write_log(log: pl.DataFrame, directory: Path, *, has_file_per_match: bool = False) -> None:
    """Write `log` in `directory`, as one Parquet file or as one CSV file per match."""
    directory.mkdir(parents=True)
    if not has_file_per_match:
        log.write_parquet(directory / "log.parquet")
        return
    for (match_id,), rows in log.group_by("match_id"):
        rows.write_csv(directory / f"{match_id}.csv")
