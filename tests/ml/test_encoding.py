from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optmatch_ml import encoding
from optmatch_ml.encoding import Vocabulary, assign_periods, concatenate_logs, detect_side_pairs
from optmatch_ml.matches import MISSING
from optmatch_ml.reproduction.adsyn_paper_simulation import simulate_season
from optmatch_ml.simulation.game import GameRules, SimulatedGame


@pytest.fixture(scope="module")
def log():
    return SimulatedGame(GameRules(player_count=30), seed=0).simulate_log(200, 10)


def test_recurring_labels_are_sides(log):
    assert detect_side_pairs(log) == (("blue", "red"),)


def test_team_names_are_not_sides(log):
    team = pl.col("player_id").first().over("match_id", "side")
    assert detect_side_pairs(log.with_columns(side=team)) == ()


def test_labels_that_state_the_result_are_not_sides(log):
    label = pl.when("won").then(pl.lit("winner")).otherwise(pl.lit("loser"))
    assert detect_side_pairs(log.with_columns(side=label)) == ()


def test_codes_survive_new_ids_and_unseen_ids_get_the_last_code(log):
    vocabulary = Vocabulary.build(log)
    ids = pl.Series(["player-3", "newcomer", None])
    before = vocabulary.encode_ids("player_id", ids)
    assert before[1:].tolist() == [vocabulary.cardinalities["player"] - 1, MISSING]
    vocabulary.extend(log.with_columns(player_id="a-" + pl.col("player_id")))
    assert vocabulary.encode_ids("player_id", ids)[0] == before[0]


def test_selecting_by_slice_equals_selecting_by_index(log):
    matches = Vocabulary.build(log).encode_log(log).matches
    sliced, indexed = matches.select(slice(20, 50)), matches.select(np.arange(20, 50))
    for name in ("team_offsets", "player", "hero", "statistics", "result", "score"):
        np.testing.assert_array_equal(getattr(sliced, name), getattr(indexed, name))


@given(st.lists(st.integers(0, 40), min_size=1, max_size=200))
def test_periods_never_span_days_or_split_a_timestamp(tenths):
    time_days = np.sort(tenths) / 10
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoding, "BLOCK_MATCH_COUNT", 3)
        steps = np.diff(assign_periods(time_days))
    assert (steps[np.diff(time_days) == 0] == 0).all()
    assert (steps[np.diff(np.floor(time_days)) > 0] == 1).all()


def test_a_crowded_day_is_split_into_blocks():
    assert np.bincount(assign_periods(np.linspace(0, 0.9, 2_000))).tolist() == [500] * 4


def test_encoding_in_chunks_equals_encoding_at_once():
    appearances, stints = simulate_season(0)
    index = appearances.select("start_time", "match_id").unique().sort("start_time", "match_id")
    vocabulary = Vocabulary.build(appearances)
    chunks = [
        vocabulary.encode_log(appearances.join(chunk, on="match_id", how="semi"), stints)
        for chunk in index.iter_slices(len(index) // 3)
    ]
    joined, expected = concatenate_logs(chunks), vocabulary.encode_log(appearances, stints)
    assert joined.index.equals(expected.index)
    np.testing.assert_equal(asdict(joined.matches), asdict(expected.matches))


def test_the_letter_case_of_side_labels_has_no_effect(log):
    is_upper = (pl.col("side") == "red") & (pl.col("match_id").rle_id() % 2 == 0)
    mixed = log.with_columns(side=pl.when(is_upper).then(pl.lit("Red")).otherwise("side"))
    assert detect_side_pairs(mixed) == (("blue", "red"),)
    matches, expected = (Vocabulary.build(log).encode_log(each).matches for each in (mixed, log))
    np.testing.assert_array_equal(matches.result, expected.result)
    np.testing.assert_array_equal(matches.context["side_pair"], 0)
