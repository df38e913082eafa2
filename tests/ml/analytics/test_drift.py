import polars as pl
import pytest

from optmatch_ml.analytics.drift import measure_drift
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_warehouse.schemas import APPEARANCE_SCHEMA


def simulate_windows(match_count):
    game = SimulatedGame(GameRules(), 0)
    logs = (game.simulate_log(match_count, 10, first_day) for first_day in (0, 10))
    return [pl.concat([APPEARANCE_SCHEMA.to_frame(), log], how="diagonal") for log in logs]


@pytest.mark.parametrize("match_count", [50, 1_000])
def test_an_unchanged_game_has_no_drift(match_count):
    drift = measure_drift(*simulate_windows(match_count))
    assert {"hero", "impact", "score_difference"} <= set(drift["feature"])
    assert not drift["is_shifted"].any()


@pytest.mark.parametrize(
    ("feature", "value", "measure"),
    [
        ("impact", pl.col("impact") * 60, "mean"),
        ("impact", pl.lit(None, pl.Float64), "% missing"),
        ("mode", pl.lit("ranked"), "% ranked"),
        ("player_id", pl.when(pl.col("won")).then("player_id"), "% identified"),
    ],
)
def test_only_the_changed_feature_is_shifted(feature, value, measure):
    earlier, recent = simulate_windows(300)
    drift = measure_drift(earlier, recent.with_columns(value.alias(feature)))
    assert drift.filter("is_shifted").select("feature", "measure").rows() == [(feature, measure)]


def test_too_few_matches_give_no_rows():
    assert measure_drift(*simulate_windows(10)).is_empty()
