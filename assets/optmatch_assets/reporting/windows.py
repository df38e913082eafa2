"""Reads the latest matches, in windows whose size does not grow with the history."""

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.loop.history import read_rows
from optmatch_warehouse.selection import build_season

MAX_ROW_COUNT = 1_200_000
MAX_DRIFT_ROW_COUNT = 20_000
MIN_DRIFT_MATCH_COUNT = 300
SAMPLE_MATCH_COUNT = 500
ANALYSIS_COLUMNS = (
    *("match_id", "start_time", "side", "player_id", "hero", "won", "score"),
    *("player_name", "role", "team", "mode", "patch", "season"),
)


def estimate_match_size(game: Game, index: pl.DataFrame) -> float:
    """Return the mean row count of the latest matches."""
    sample = index.tail(SAMPLE_MATCH_COUNT)
    return len(read_rows(game, "appearances", sample, ["match_id", "start_time"])) / len(sample)


def read_analysis_window(game: Game, index: pl.DataFrame, match_size: float) -> pl.DataFrame:
    """Return the latest appearances without statistics, with every `season` filled in."""
    rows = read_rows(
        game, "appearances", index.tail(int(MAX_ROW_COUNT / match_size)), ANALYSIS_COLUMNS
    )
    return rows.with_columns(season=build_season(game.config))


def read_drift_windows(
    game: Game, index: pl.DataFrame, match_size: float, recent_count: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the appearances of some earlier matches, and of about `recent_count` latest ones."""
    max_count = max(int(MAX_DRIFT_ROW_COUNT / match_size), MIN_DRIFT_MATCH_COUNT)
    recent_count = min(max(recent_count, MIN_DRIFT_MATCH_COUNT), max_count, len(index) // 2)
    rows = read_rows(
        game, "appearances", index.tail(recent_count + min(3 * recent_count, max_count))
    )
    is_recent = pl.col("match_id").is_in(index["match_id"].tail(recent_count).implode())
    return rows.filter(~is_recent), rows.filter(is_recent)
