"""A simulated season, and the comparison of its tables between deployments."""

import polars as pl
from polars.testing import assert_frame_equal

from optmatch_ml.simulation.game import GameRules, SimulatedGame

SEASON = "spring"
SEASON_MATCH_COUNT = 600
LOG_TABLES = ("appearances", "synergy_edges", "suppression_edges")

# Five matches a day from 1 January 2026; the season ends with April.
SEASON_LOG = (
    SimulatedGame(GameRules(player_count=40), seed=0)
    .simulate_log(750, 150)
    .with_columns(
        season=pl.when(pl.col("start_time").dt.month() <= 4)
        .then(pl.lit(SEASON))
        .otherwise(pl.lit("summer"))
    )
)
FIXTURES = SEASON_LOG.tail(12).select("match_id", "side", "player_id", "hero")


def read_tables(client):
    return {name: client.read_table(name) for name in (*LOG_TABLES, "predictions")}


def assert_tables_equal(client, expected_tables, names=(*LOG_TABLES, "predictions")):
    for name in names:
        assert len(expected_tables[name]) > 0
        assert_frame_equal(client.read_table(name), expected_tables[name])
