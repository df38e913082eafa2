"""Inputs that have broken other rating systems."""

import copy

import numpy as np
import polars as pl
import pytest

from optmatch_ml.calibration import fit_logistic
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.skill.effects import EFFECT_KINDS
from optmatch_ml.skill.measurements import MAX_PREMATCH_COLUMNS
from tests.ml.skill.logs import (
    NAME,
    assert_finite,
    build_log,
    compute_signals,
    fit_models,
    learn_log,
    predict_probabilities,
    rate_players,
    sample_results,
    sample_rosters,
)

PLAYER_COUNT, MATCH_COUNT = 40, 2_000
SKILL = np.linspace(-2, 2, PLAYER_COUNT)


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def fitted_models():
    generator = np.random.default_rng(1)
    rosters = sample_rosters(generator, MATCH_COUNT, PLAYER_COUNT)
    return fit_models(build_log(rosters, sample_results(generator, rosters, SKILL)), 1)


@pytest.fixture
def models(fitted_models):
    return copy.deepcopy(fitted_models)


def simulate_log(match_count=1_500, **rules):
    game = SimulatedGame(GameRules(**{"player_count": 60} | rules), seed=0)
    log = game.simulate_log(match_count + 200, 34)
    return log[: -200 * 2 * game.rules.team_size], log[-200 * 2 * game.rules.team_size :]


def test_values_stay_finite_after_500_wins_and_a_loss(models):
    log = build_log([([0, 1], [2, 3])] * 501, [True] * 500 + [False], first_index=MATCH_COUNT)
    learn_log(models, log)
    assert_finite(models, log)
    assert 0.8 < predict_probabilities(models, log)[-1] < 1


def test_the_estimate_follows_a_veteran_who_improves(models, generator):
    before = rate_players(models, range(PLAYER_COUNT))
    assert before.match_count[0] > 150
    assert before.skill[0] < np.median(before.skill) - 1
    rosters = sample_rosters(generator, MATCH_COUNT, PLAYER_COUNT)
    won = sample_results(generator, rosters, np.append(2.0, SKILL[1:]))
    learn_log(models, build_log(rosters, won, first_index=MATCH_COUNT))
    after = rate_players(models, range(PLAYER_COUNT))
    assert after.skill[0] > np.median(after.skill)


def test_a_draw_keeps_equal_ratings_equal(models):
    learn_log(models, build_log([(["a", "b"], ["c", "d"])], [None], first_index=MATCH_COUNT))
    ratings = rate_players(models, "abcd")
    assert ratings.match_count.tolist() == [1] * 4
    np.testing.assert_allclose(ratings.skill, ratings.skill[0], atol=1e-6)


@pytest.mark.parametrize("smaller_side_win_rate", [0.45, 0.65])
def test_the_effect_of_side_size_is_learned(generator, smaller_side_win_rate):
    rosters = sample_rosters(generator, 3_200, 50, 6, 7)
    won = generator.permutation(3_200) < 3_200 * smaller_side_win_rate
    is_swapped = generator.random(3_200) < 0.5
    rosters = [each[::-1] if swap else each for each, swap in zip(rosters, is_swapped, strict=True)]
    log = build_log(rosters, won ^ is_swapped)
    probability = predict_probabilities(fit_models(log[: 3_000 * 13]), log[3_000 * 13 :])
    smaller_side = np.where(is_swapped[3_000:], 1 - probability, probability)
    assert smaller_side.mean() == pytest.approx(smaller_side_win_rate, abs=0.025)


def test_the_side_advantage_is_learned_per_mode(generator):
    mode = np.tile(["siege", "arena"], 2_100)
    won = generator.random(4_200) < np.where(mode == "siege", 0.6, 0.5)
    log = build_log(sample_rosters(generator, 4_200, 40), won, sides=("blue", "red"), mode=mode)
    probability = predict_probabilities(fit_models(log[:16_000]), log[16_000:])
    assert probability[::2].mean() == pytest.approx(0.6, abs=0.03)
    assert probability[1::2].mean() == pytest.approx(0.5, abs=0.03)


def test_an_unseen_player_gets_the_prior_of_past_new_players(generator):
    rosters = sample_rosters(generator, 1_500, PLAYER_COUNT)
    for index in range(0, 1_500, 3):
        rosters[index][index % 2][0] = PLAYER_COUNT + index
    won = sample_results(generator, rosters, np.append(SKILL / 2, np.full(1_500, -3.0)))
    models = fit_models(build_log(rosters, won))
    ratings = rate_players(models, ["unseen", 20])
    assert ratings.skill[0] < ratings.skill[1] - 1.5
    assert ratings.standard_deviation[0] > 2 * ratings.standard_deviation[1]
    fixtures = build_log([(["unseen", 19], [20, 21]), ([18, 19], [20, 21])], [True] * 2, 25, 1_500)
    signals = compute_signals(models, fixtures)
    assert signals["logit"][0] < signals["logit"][1] - 0.7
    assert signals["logit_variance"][0] > signals["logit_variance"][1]


def test_a_prematch_column_predicts_players_who_are_new(generator):
    skill = generator.normal(0, 2, 6_000)
    rosters = [([index, index + 1], [index + 2, index + 3]) for index in range(0, 6_000, 4)]
    log = build_log(rosters, sample_results(generator, rosters, skill))
    rank = np.where(generator.random(6_000) < 0.1, np.nan, np.exp(-skill))
    log = log.with_columns(prematch_rank=rank)
    logit = compute_signals(fit_models(log[:5_000]), log[5_000:])["logit"]
    assert np.corrcoef(logit, skill[5_000:].reshape(-1, 4) @ [1, 1, -1, -1])[0, 1] > 0.85


def test_margins_and_statistics_are_scaled_per_mode():
    mode = pl.when(pl.col("start_time").dt.minute() % 2 == 0).then(pl.lit("short"))
    logs = [log.with_columns(mode=mode.otherwise(pl.lit("long"))) for log in simulate_log()]
    factor = pl.when(pl.col("mode") == "long").then(32).otherwise(1)
    rescaled = logs[0].with_columns(pl.col("score", "impact") * factor)
    expected = predict_probabilities(fit_models(logs[0]), logs[1])
    actual = predict_probabilities(fit_models(rescaled), logs[1])
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize(
    "corrupt_statistic",
    [
        pl.when(pl.int_range(pl.len()) % 500 == 0).then(1e12).otherwise("impact"),
        pl.when(pl.int_range(pl.len()) > 8_000).then(pl.col("impact") * 1e3).otherwise("impact"),
    ],
    ids=["outliers", "unit-change"],
)
@pytest.mark.parametrize("fitted_row_count", [6_000, 9_000])
def test_a_corrupt_statistic_has_bounded_influence(corrupt_statistic, fitted_row_count):
    history, fixtures = simulate_log()
    probabilities = []
    for log in (history, history.with_columns(impact=corrupt_statistic)):
        models = fit_models(log[:fitted_row_count])
        learn_log(models, log[fitted_row_count:])
        probabilities.append(predict_probabilities(models, fixtures))
    assert np.abs(probabilities[0] - probabilities[1]).mean() < 0.04


@pytest.mark.parametrize("matches_per_day", [1, 1_000])
def test_30_matches_give_a_strongly_regularized_model(generator, matches_per_day):
    log = build_log(sample_rosters(generator, 60, 12), generator.random(60) < 0.5, matches_per_day)
    probability = predict_probabilities(fit_models(log[:120], 2), log[120:])
    assert np.abs(probability - 0.5).mean() < 0.15


@pytest.mark.parametrize(("first_size", "second_size"), [(1, 1), (1, 5), (70, 64)])
def test_any_side_sizes_are_learned(generator, first_size, second_size):
    player_count = 2 * (first_size + second_size) + 6
    rosters = sample_rosters(generator, 400, player_count, first_size, second_size)
    skill = generator.normal(0, 2 * np.sqrt(first_size), player_count)
    log = build_log(rosters, sample_results(generator, rosters, skill))
    models = fit_models(log, max_covariance_players=32)
    assert_finite(models, log)
    assert np.corrcoef(rate_players(models, range(player_count)).skill, skill)[0, 1] > 0.4


def test_missing_values_and_new_ids_after_the_fit_are_accepted():
    def blank_values(name, interval):
        return pl.when(pl.int_range(pl.len()) // 6 % interval > 0).then(name).alias(name)

    history, later = (
        log.with_columns(
            blank_values("score", 3), blank_values("impact", 4), mode=pl.lit("old")
        ).with_columns(blank_values("hero", 5), blank_values("player_id", 7))
        for log in simulate_log(600)
    )
    models = fit_models(history)
    later = later.with_columns(
        hero=pl.format("new-{}", pl.int_range(pl.len()) % 600),
        player_id=pl.col("player_id") + "-new",
        mode=pl.lit("new"),
        role=pl.lit("support"),
    )
    assert_finite(models, later)
    learn_log(models, later)
    assert_finite(models, later)
    assert rate_players(models, later["player_id"].drop_nulls()).match_count.min() > 0


def test_the_one_informative_statistic_among_200_is_found(generator):
    game = SimulatedGame(GameRules(player_count=200), seed=0)
    log = game.simulate_log(1_000, 20).drop("score")
    noise = pl.DataFrame(generator.normal(size=(len(log), 199)))
    ratings = [
        rate_players(fit_models(each), game.player_ids)
        for each in (log.hstack(noise), log.drop("impact"))
    ]
    wide, without = (np.corrcoef(each.skill, game.skill)[0, 1] for each in ratings)
    assert wide > without + 0.1


def test_thousands_of_heroes_have_a_bounded_state():
    history, fixtures = simulate_log(hero_count=3_000, player_count=1_000)
    models = fit_models(history)
    assert_finite(models, fixtures)
    assert sum(each.nbytes for each in models.components["skill-filter"].state.values()) < 20e6


@pytest.mark.parametrize("seed", range(3))
def test_terms_that_were_nearly_zero_in_training_do_not_dominate_later(seed):
    """A large last period changes the pair terms after every training query is answered."""
    game = SimulatedGame(GameRules(player_count=180), seed)
    models = fit_models(game.simulate_log(500, 10).vstack(game.simulate_log(900, 1, 10)))
    fixtures = game.simulate_log(1_000, 1, 11)
    logit = compute_signals(models, fixtures)["logit"]
    result = models.vocabulary.encode_log(fixtures).matches.result
    slope = fit_logistic(logit[:, None], result, np.ones(1_000), 1e-3)[0]
    assert 0.6 < slope < 1.6


def test_the_informative_one_of_many_prematch_columns_is_used():
    generator = np.random.default_rng(0)
    log = SimulatedGame(GameRules(player_count=3_000), seed=0).simulate_log(600, 20)
    noise = {f"prematch_{index}": generator.normal(size=len(log)) for index in range(40)}
    log = log.with_columns(**noise).rename({"impact": "prematch_rating"})
    models = fit_models(log)
    columns = models.components[NAME].parameters["prematch_columns"]
    assert len(columns) == MAX_PREMATCH_COLUMNS
    assert models.vocabulary.layout.prematch_names.index("prematch_rating") in columns


@pytest.mark.parametrize(("player_count", "has_effect"), [(8, True), (3_000, False)])
def test_only_recurring_lineups_have_effects(player_count, has_effect):
    log = SimulatedGame(GameRules(player_count=player_count), seed=0).simulate_log(300, 10)
    kinds = fit_models(log).components[NAME].parameters["effect_kinds"]
    assert any(EFFECT_KINDS[index].name == "lineup" for index in kinds) == has_effect
