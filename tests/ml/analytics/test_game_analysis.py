from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from optmatch_ml.analytics.additive_fit import fit_additive_model
from optmatch_ml.analytics.game_analysis import analyze_game
from optmatch_ml.analytics.pair_effects import estimate_pair_effects, rank_pairs
from optmatch_ml.analytics.significance import compute_q_values, convert_to_points
from optmatch_ml.edge_counts import count_daily_edges, sum_edges
from optmatch_ml.encoding import Vocabulary, detect_layout
from optmatch_ml.simulation.game import GameRules, SimulatedGame

NO_INTERACTIONS = {"synergy_scale": 0.0, "counter_scale": 0.0}


def analyze_log(log):
    return analyze_game(log.with_columns(season=pl.lit("2026")), detect_layout(log))


def get_indices(heroes):
    return heroes.str.strip_prefix("hero-").cast(pl.Int64).to_numpy()


def look_up_truth(matrix, pairs):
    return matrix[get_indices(pairs["first"]), get_indices(pairs["second"])]


@pytest.mark.parametrize("seed", range(3))
def test_planted_synergies_and_counters_top_the_lists(seed):
    game = SimulatedGame(GameRules(), seed)
    pairs = analyze_log(game.simulate_log(10_000, 60)).pairs
    assert (look_up_truth(game.synergy, pairs.synergies.head(10)) > 0).all()
    assert (look_up_truth(game.synergy, rank_pairs(pairs.synergies, -1).head(10)) < 0).all()
    assert (look_up_truth(game.counter, pairs.counters.head(10)) > 0).all()
    assert pairs.synergies.head(10)["is_significant"].all()
    assert pairs.counters["is_significant"][0]


def test_strong_heroes_and_players_are_not_reported_as_interactions():
    lists_with_discoveries, z_scores = 0, []
    for seed in range(20):
        game = SimulatedGame(GameRules(hero_scale=0.5, **NO_INTERACTIONS), seed)
        pairs = analyze_log(game.simulate_log(3_000, 60)).pairs
        for frame in (pairs.synergies, pairs.counters):
            lists_with_discoveries += frame["is_significant"].any()
            z_scores += frame["z_score"].to_list()
    assert lists_with_discoveries <= 2  # 5% of 40 lists
    assert 0.7 < np.mean(np.square(z_scores)) < 1.05


@pytest.mark.parametrize("is_counter", [False, True])
def test_pair_effects_equal_a_weighted_regression_on_explicit_features(is_counter):
    log = SimulatedGame(GameRules(hero_count=6), 0).simulate_log(600, 10)
    vocabulary = Vocabulary.build(log)
    matches = vocabulary.encode_log(log).matches
    fit = fit_additive_model(matches, vocabulary.layout, np.zeros(len(matches), np.int64))
    effects = estimate_pair_effects(matches, fit, vocabulary.hero_ids)
    pairs = effects.counters if is_counter else effects.synergies
    assert len(pairs) == 15
    for row in pairs.iter_rows(named=True):
        a, b = (
            (matches.hero.reshape(-1, 2, 3) == vocabulary.hero_ids.index_of(row[name])).sum(axis=2)
            for name in ("first", "second")
        )
        pair = a * (b[:, ::-1] if is_counter else b)
        design = np.column_stack([pair @ [1, -1], a @ [1, -1], b @ [1, -1]])
        covariance = np.linalg.inv(design.T @ (fit.curvature[:, None] * design))
        logit = (covariance @ design.T @ fit.residual)[0]
        assert row["effect"] == pytest.approx(convert_to_points(logit), abs=1e-4)
        assert row["z_score"] == pytest.approx(logit / covariance[0, 0] ** 0.5, abs=1e-4)
        assert row["match_count"] == np.count_nonzero(pair)
        won = np.column_stack([matches.result, 1 - matches.result])
        assert row["win_rate"] == pytest.approx(won[pair > 0].mean())


def test_three_lucky_matches_are_not_listed():
    log = SimulatedGame(GameRules(), 0).simulate_log(2_000, 30)
    is_lucky = pl.col("match_id").is_in(log["match_id"].unique().sort().head(3).implode()) & pl.col(
        "won"
    )
    lucky_hero = pl.format("lucky-{}", pl.int_range(pl.len()).over("match_id", "side"))
    pairs = analyze_log(
        log.with_columns(hero=pl.when(is_lucky).then(lucky_hero).otherwise("hero"))
    ).pairs
    assert len(pairs.synergies) > 100
    assert (
        not pairs.synergies["first"].append(pairs.synergies["second"]).str.contains("lucky").any()
    )


def test_players_who_are_never_apart_have_no_measurable_synergy():
    game = SimulatedGame(GameRules(player_count=12, skill_scale=1.0), 0)
    teams = game.generator.permuted(np.tile(np.arange(4), (1_000, 1)), axis=1)[:, :2]
    players = 3 * teams[:, :, None] + np.arange(3)
    log = game.play_matches(players, game.sample_heroes(players), np.arange(1_000) / 20)
    assert analyze_log(log.drop("hero")).pairs.synergies.is_empty()


def test_a_hero_that_strong_players_prefer_is_not_reported_as_strong():
    game = SimulatedGame(GameRules(hero_scale=0.0, **NO_INTERACTIONS), 0)
    game.pick_rate = np.full_like(game.pick_rate, 1 / 20)
    is_strong = game.skill > 0.4
    game.pick_rate[is_strong] = 0.3 * game.pick_rate[is_strong] + 0.7 * np.eye(20)[0]
    hero = analyze_log(game.simulate_log(8_000, 60)).balance.heroes.filter(hero="hero-0")
    assert hero["win_rate"][0] > 0.56
    assert abs(hero["effect"][0]) < 2
    assert not hero["is_significant"][0]


def test_hero_intervals_cover_the_spread_of_repeated_estimates():
    game = SimulatedGame(GameRules(**NO_INTERACTIONS), 0)
    estimates = [
        analyze_log(game.simulate_log(3_000, 60)).balance.heroes.sort("hero") for _ in range(10)
    ]
    logit = np.array([frame["logit"] for frame in estimates])
    assert (
        0.6
        < np.mean(logit.std(axis=0, ddof=1) / estimates[0]["standard_deviation"].to_numpy())
        < 1.1
    )
    truth = game.hero_strength[get_indices(estimates[0]["hero"])]
    assert np.corrcoef(logit.mean(axis=0), truth)[0, 1] > 0.9


def test_a_patch_that_strengthens_a_hero_is_shown_in_that_patch():
    game = SimulatedGame(GameRules(hero_scale=0.0, **NO_INTERACTIONS), 0)
    earlier = game.simulate_log(4_000, 30).with_columns(patch=pl.lit("14.9"))
    game.hero_strength[3] = 0.6
    later = game.simulate_log(4_000, 30, 30).with_columns(patch=pl.lit("14.10"))
    analysis = analyze_log(pl.concat([earlier, later]))
    assert (analysis.era_kind, analysis.era_names) == ("patch", ["14.9", "14.10"])
    assert analysis.balance.heroes["hero"][0] == "hero-3"
    before, after = analysis.balance.eras.filter(hero="hero-3").sort("era")["effect"]
    assert after - before > 10


def test_graph_weights_are_those_of_the_edge_tables():
    log = SimulatedGame(GameRules(), 0).simulate_log(1_000, 10)
    graphs = analyze_log(log).graphs
    synergy, defeats = (
        {(a, b): weight for a, b, weight, _ in sum_edges(count_daily_edges(log, flag)).rows()}
        for flag in (False, True)
    )
    assert min(len(graphs.synergy), len(graphs.suppression)) > 20
    for *pair, weight in graphs.synergy.rows():
        assert weight == synergy[tuple(sorted(pair))]
    for a, b, weight in graphs.suppression.rows():
        assert weight == defeats[a, b] - defeats.get((b, a), 0) > 0


def test_communities_are_the_teams_of_a_league():
    game = SimulatedGame(GameRules(player_count=18), 0)
    teams = np.array(list(combinations(range(6), 2)) * 21)
    players = 3 * teams[:, :, None] + np.arange(3)
    log = game.play_matches(players, game.sample_heroes(players), np.arange(len(teams)) / 10)
    vertices = analyze_log(log.drop("hero")).graphs.vertices
    team = pl.col("hero").str.strip_prefix("player-").cast(pl.Int64) // 3
    assert vertices.select("community", team).n_unique() == vertices["community"].n_unique() == 6


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_q_values_equal_scipys(p_values):
    assert compute_q_values(np.array(p_values)) == pytest.approx(false_discovery_control(p_values))
