import numpy as np
import polars as pl
import pytest

from optmatch_ml.champion import Champion
from optmatch_ml.model_set import fit_model_set
from optmatch_ml.settings import ModelSettings
from optmatch_warehouse.errors import OptMatchError
from tests.games import FIXTURES, LOG

IS_ODD_DAY = pl.col("start_time").dt.day() % 2 == 1


def fit_champion(log, name="elo"):
    return Champion(fit_model_set(log, ModelSettings(), [name]), name, "test/1")


def test_probabilities_sum_to_one_less_the_draw_probability():
    is_draw = (pl.col("score").max() - pl.col("score").min()).over("match_id") <= 1
    log = LOG.with_columns(
        won=pl.col("won") & ~is_draw, score=pl.when(is_draw).then(30).otherwise("score")
    )
    matches = (
        fit_champion(log)
        .predict_matches(log)
        .group_by("match_id")
        .agg(pl.col("win_probability").sum(), pl.col("draw_probability").first())
    )
    np.testing.assert_allclose(matches["win_probability"] + matches["draw_probability"], 1)
    draw_rate = LOG.select(is_draw.mean()).item()
    assert matches["draw_probability"].mean() == pytest.approx(draw_rate, abs=0.02)


def test_margins_are_scaled_per_mode():
    log = LOG.with_columns(
        mode=IS_ODD_DAY.cast(pl.String), score=pl.col("score") * (1 + 39 * IS_ODD_DAY)
    )
    champion = fit_champion(log)
    short, long = (
        champion.predict_matches(FIXTURES.with_columns(mode=pl.lit(mode)))["expected_margin"].std()
        for mode in ("false", "true")
    )
    assert long / short == pytest.approx(40, rel=0.2)


def test_the_side_advantage_is_learned_per_mode():
    blue_won = pl.col("match_id").rank("dense") % 10 < 5 + 3 * IS_ODD_DAY
    log = LOG.drop("score").with_columns(
        mode=IS_ODD_DAY.cast(pl.String), won=blue_won == (pl.col("side") == "blue")
    )
    champion = fit_champion(log, "side-only")
    for mode, expected in (("false", 0.5), ("true", 0.8)):
        predictions = champion.predict_matches(FIXTURES.with_columns(mode=pl.lit(mode)))
        assert predictions["win_probability"][0] == pytest.approx(expected, abs=0.04)
        assert predictions["expected_margin"].null_count() == len(predictions)


@pytest.mark.parametrize(
    ("fixtures", "message"),
    [
        (FIXTURES.filter(side="blue"), "exactly 2 sides"),
        (FIXTURES.with_columns(player_id=pl.lit("a")), "player_id twice"),
        (FIXTURES.drop("player_id", "hero"), "one of the columns"),
        (FIXTURES.clear(), "no matches"),
    ],
)
def test_invalid_fixtures_are_refused_with_the_cause(fixtures, message):
    with pytest.raises(OptMatchError, match=message):
        fit_champion(LOG).predict_matches(fixtures)
