import copy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optmatch_ml.matches import MISSING
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.simulation.ground_truth import compute_expected_advantage
from optmatch_ml.skill import fitting
from optmatch_ml.skill.features import CONTRIBUTION_NAMES
from optmatch_ml.skill.settings import SkillSettings
from optmatch_warehouse.errors import OptMatchError
from tests.ml.skill.logs import (
    NAME,
    build_log,
    compute_signals,
    fit_models,
    rate_players,
    sample_rosters,
)


@pytest.fixture(scope="module")
def game():
    return SimulatedGame(GameRules(player_count=150), seed=0)


@pytest.fixture(scope="module")
def history(game):
    return game.simulate_log(3_000, 30)


@pytest.fixture(scope="module")
def models(history):
    return fit_models(history, tuning_iterations=1)


@pytest.fixture(scope="module")
def fixtures(game):
    players = game.sample_rosters(500)
    heroes = game.sample_heroes(players)
    return players, heroes, game.play_matches(players, heroes, 30 + np.arange(500) / 1_000)


def correlate(first, second):
    return np.corrcoef(first, second)[0, 1]


def test_contributions_sum_to_the_logit_and_recover_their_causes(game, models, fixtures):
    players, heroes, log = fixtures
    signals = compute_signals(models, log)
    parts = dict(zip(CONTRIBUTION_NAMES, signals["contributions"].T, strict=True))
    np.testing.assert_allclose(sum(parts.values()), signals["logit"], atol=1e-9)
    np.testing.assert_allclose(signals["base_logit"] + parts["side"], signals["logit"], atol=1e-9)
    synergy = game.synergy[heroes, np.roll(heroes, 1, axis=2)].sum(axis=2) @ [1, -1]
    counters = game.counter[heroes[:, 0, :, None], heroes[:, 1, None, :]].sum(axis=(1, 2))
    assert correlate(parts["skill"], game.skill[players].sum(axis=2) @ [1, -1]) > 0.95
    assert correlate(parts["synergy"], synergy) > 0.9
    assert correlate(parts["counters"], counters) > 0.8
    assert parts["side"].mean() > 0


def test_undrafted_matches_average_over_the_pick_distributions(game, models, fixtures):
    players, _, log = fixtures
    matches = models.vocabulary.encode_log(log).matches
    queue = replace(matches, hero=np.full_like(matches.hero, MISSING))
    signals = models.compute_signals(queue, [NAME])[NAME]
    expected = compute_expected_advantage(game, players)
    additive = rate_players(models, game.player_ids).skill[players].mean(axis=2) @ [1, -1]
    assert correlate(signals["base_logit"], expected) > correlate(additive, expected) + 0.02
    assert np.polyfit(additive, signals["base_logit"], 1)[0] == pytest.approx(1, abs=0.15)


def test_ratings_recover_the_true_skill_and_use_the_statistic(game, history, models):
    errors = []
    for fitted in (models, fit_models(history.drop("impact"), tuning_iterations=1)):
        ratings = rate_players(fitted, game.player_ids)
        errors.append(1 - correlate(ratings.skill - ratings.hero_effect, game.skill) ** 2)
    assert errors[0] < min(0.06, 0.7 * errors[1])
    counts = dict(history["player_id"].value_counts().iter_rows())
    assert ratings.match_count.tolist() == [counts[each] for each in game.player_ids]


@given(st.data())
def test_any_rosters_are_antisymmetric_and_independent_of_row_order(game, models, data):
    player = st.sampled_from([*game.player_ids[:30], "new-1", "new-2", None])
    row = st.tuples(player, st.sampled_from([*game.hero_ids, "new-hero", None]))
    first, second = (data.draw(st.lists(row, min_size=1, max_size=6)) for _ in range(2))

    def predict_logit(*rosters):
        log = build_log([[[each[0] for each in roster] for roster in rosters]], [True], 1, 31)
        heroes = pl.Series([each[1] for roster in rosters for each in roster], dtype=pl.String)
        matches = models.vocabulary.encode_log(log.with_columns(hero=heroes)).matches
        sizes = matches.team_size
        order = np.append(np.arange(sizes[0])[::-1], sizes[0] + np.roll(np.arange(sizes[1]), 1))
        reordered = replace(matches, player=matches.player[order], hero=matches.hero[order])
        return [
            models.compute_signals(each, [NAME])[NAME]["logit"] for each in (matches, reordered)
        ]

    logit, reordered = predict_logit(first, second)
    np.testing.assert_allclose(reordered, logit, atol=1e-4)
    np.testing.assert_allclose(predict_logit(second, first)[0], -logit, atol=1e-4)


def test_predicting_leaves_the_state_unchanged(game, models, fixtures):
    expected = copy.deepcopy(models.components[NAME].state)
    compute_signals(models, fixtures[2].with_columns(pl.col("hero") + "-new"))
    rate_players(models, [*game.player_ids, "new"])
    np.testing.assert_equal(models.components[NAME].state, expected)


def test_the_code_that_unseen_ids_share_is_never_learned(models, fixtures):
    models = copy.deepcopy(models)
    log = fixtures[2].with_columns(pl.col("player_id") + "-new")
    models.update_state(models.vocabulary.encode_log(log).matches)
    models.vocabulary.extend(log)
    assert not rate_players(models, log["player_id"]).match_count.any()


def test_minutes_become_participation_weights():
    generator = np.random.default_rng(0)
    rosters = [([0, 1, 2], [3, 4, 5])] * 200
    log = build_log(rosters, generator.random(200) < 0.5)
    minutes = generator.multinomial(100, [0.6, 0.3, 0.1], 400).ravel()
    log = log.with_columns(minutes=minutes, points=generator.poisson(10, 1_200))
    weights = compute_signals(fit_models(log), log[-6:])["row_features"][:, 0]
    np.testing.assert_allclose(weights, [0.6, 0.3, 0.1] * 2, atol=0.04)


def test_a_skill_that_depends_on_the_map_is_learned():
    generator = np.random.default_rng(0)
    rosters = sample_rosters(generator, 1_500, 12, 1, 1)
    on_clay = generator.random(1_500) < 0.5
    logit = np.array([first[0] - second[0] for first, second in rosters]) * (on_clay - 0.5)
    won = logit + generator.logistic(size=1_500) > 0
    log = build_log(rosters, won, map=np.where(on_clay, "clay", "grass"))
    predicted = compute_signals(fit_models(log[:2_600], 1), log[2_600:])["logit"]
    assert correlate(predicted, logit[1_300:]) > 0.9


def test_a_long_history_drops_the_parts_that_do_not_help(history, fixtures, models, monkeypatch):
    monkeypatch.setattr(fitting, "MIN_PRUNING_MATCHES", 1_000)
    pruned = fit_models(history, tuning_iterations=1)
    sizes = [len(each.components[NAME].parameters["effect_kinds"]) for each in (pruned, models)]
    assert 1 < sizes[0] < sizes[1]
    logits = [compute_signals(each, fixtures[2])["logit"] for each in (pruned, models)]
    assert correlate(*logits) > 0.98


def test_a_variance_of_zero_removes_its_part(history, fixtures):
    names = ("picks", "hero_effect", "hero_form_effect", "player_hero_effect")
    models = fit_models(history, fixed_hyperparameters={f"{name}_variance": 0 for name in names})
    contributions = compute_signals(models, fixtures[2])["contributions"]
    assert not contributions[:, CONTRIBUTION_NAMES.index("heroes")].any()


def test_invalid_fixed_hyperparameters_are_refused(history):
    with pytest.raises(OptMatchError, match="unknown name 'drift'"):
        fit_models(history, fixed_hyperparameters={"drift": 1})
    with pytest.raises(ValueError, match="dispersion must be positive"):
        SkillSettings(fixed_hyperparameters={"dispersion": 0})
