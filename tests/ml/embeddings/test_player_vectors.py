from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from optmatch_ml.embeddings import features
from optmatch_ml.embeddings.hero_embeddings import SPACES
from optmatch_ml.embeddings.player_vectors import PlayerVectors
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.matches import MISSING
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.training_set import build_training_set

DIMENSION = 3


@pytest.fixture(scope="module")
def log():
    return SimulatedGame(GameRules(player_count=30, hero_count=12), seed=0).simulate_log(200, 10)


class Fit:
    """Player vectors that are fitted on random hero embeddings."""

    def __init__(self, log, **settings):
        self.vocabulary = Vocabulary.build(log)
        self.history = self.vocabulary.encode_log(log).matches
        self.training = build_training_set(self.history, self.vocabulary.layout, 0)
        shape = (self.history.cardinalities["hero"], DIMENSION)
        generator = np.random.default_rng(0)
        self.embeddings = {space: generator.normal(size=shape).astype("f4") for space in SPACES}
        for matrix in self.embeddings.values():
            matrix[-1] = 0
        self.training.inputs["hero-embeddings"] = {
            "checkpoint": np.zeros(len(self.training.cutoff), int),
            **{space: matrix[None] for space, matrix in self.embeddings.items()},
        }
        self.component = PlayerVectors(ModelSettings(**settings), self.vocabulary.layout)
        self.signals = self.component.fit_parameters(self.training).signals
        self.table = self.component.compute_player_vectors(self.embeddings)

    def compute_signals(self, matches):
        return self.component.compute_signals(matches.hide_results(), self.training.inputs)

    def get_feature(self, name):
        return self.table["features"][:-1, self.component.feature_names.index(name)]


def compute_equation_12(history, player, embeddings):
    won = history.result[history.row_team // 2] == 1 - history.row_team % 2
    parts = []
    for heroes in (
        history.hero[history.player == player],
        history.hero[(history.player == player) & won],
    ):
        rates = [np.sum(heroes == h) / max(len(heroes), 1) for h in range(len(embeddings))]
        parts.append(sum(rate * vector for rate, vector in zip(rates, embeddings, strict=True)))
    return np.concatenate(parts)


def test_exported_vectors_equal_equation_12(log):
    fit = Fit(log)
    for space in SPACES:
        expected = [compute_equation_12(fit.history, p, fit.embeddings[space]) for p in range(31)]
        np.testing.assert_allclose(fit.table[space], expected, atol=1e-5)


@pytest.mark.parametrize("point_in_time", [True, False])
def test_training_vectors_use_the_matches_before_the_cutoff_unless_disabled(log, point_in_time):
    fit = Fit(log, embeddings={"point_in_time": point_in_time, "use_draft": False})
    queries = fit.training.queries
    for row in range(0, len(queries.player), 97):
        cutoff = fit.training.cutoff[queries.row_team[row] // 2] if point_in_time else None
        known, player = fit.history.select(slice(0, cutoff)), queries.player[row]
        expected = compute_equation_12(known, player, fit.embeddings["synergy"])
        np.testing.assert_allclose(fit.signals["synergy"][row], expected, atol=1e-5)
        match_count = np.sum(known.player == player)
        assert fit.signals["features"][row, 0] == pytest.approx(np.log1p(match_count))


def test_the_draft_part_is_the_picked_hero_or_its_expected_value(log):
    fit = Fit(log)
    drafted = fit.compute_signals(fit.history)["synergy"]
    np.testing.assert_array_equal(
        drafted[:, -DIMENSION:], fit.embeddings["synergy"][fit.history.hero]
    )
    hidden = replace(fit.history, hero=np.full_like(fit.history.hero, MISSING))
    undrafted = fit.compute_signals(hidden)["synergy"]
    np.testing.assert_array_equal(undrafted[:, -DIMENSION:], drafted[:, :DIMENSION])


@pytest.mark.parametrize("dropped", [[], ["hero"], ["player_id"]])
def test_mixtures_of_the_embedding_layer_give_the_same_vectors(log, dropped):
    fit = Fit(log.drop(dropped), network={"embedding_layer": True})
    vectors = fit.signals["mixture_rate"] @ fit.embeddings["synergy"][fit.signals["mixture_hero"]]
    np.testing.assert_allclose(vectors.reshape(len(vectors), -1), fit.signals["synergy"], atol=5e-3)


@pytest.mark.parametrize("dropped", ["hero", "player_id"])
def test_without_picks_the_vector_is_the_hero_embedding(log, dropped):
    fit = Fit(log.drop(dropped))
    np.testing.assert_array_equal(fit.table["suppression"], fit.embeddings["suppression"])
    assert np.expm1(fit.get_feature("log_match_count")).sum() == pytest.approx(len(log), rel=1e-5)


def test_features_equal_a_naive_aggregation(log):
    fit = Fit(log)
    mean, deviation = fit.component.parameters["statistic_scaling"][-1, :, 0]
    assert (mean, deviation) == pytest.approx((log["impact"].mean(), log["impact"].std()), rel=0.05)
    total = pl.col("score").sum().over("match_id") / 3
    smoothed_count = pl.len() + features.PRIOR_MATCH_COUNT
    expected = (
        log.with_columns(outcome=(2 * pl.col("score") - total) / total)
        .group_by("player_id")
        .agg(
            log_match_count=pl.len().log1p(),
            log_win_count=pl.col("won").sum().log1p(),
            log_loss_count=(~pl.col("won")).sum().log1p(),
            win_rate=(pl.col("won").sum() + features.PRIOR_MATCH_COUNT / 2) / smoothed_count,
            mean_relative_outcome=pl.col("outcome").sum() / smoothed_count,
            mean_impact_z=((pl.col("impact") - mean) / deviation).clip(-4, 4).sum()
            / smoothed_count,
        )
    )
    order = fit.vocabulary.ids["player_id"].to_frame()
    expected = order.join(expected, on="player_id", maintain_order="left").drop("player_id")
    assert fit.component.feature_names == expected.columns
    np.testing.assert_allclose(fit.table["features"][:-1], expected.to_numpy(), atol=1e-5)


def test_anonymous_and_unseen_players_have_no_history(log):
    anonymous = pl.when(pl.col("side") == "red").then(None).otherwise("player_id")
    fit = Fit(log.with_columns(player_id=anonymous))
    assert np.expm1(fit.get_feature("log_match_count")).sum() == pytest.approx(600, rel=1e-5)
    match = fit.history.select(slice(0, 1))
    signals = fit.compute_signals(replace(match, player=np.array([MISSING, 30, 999] * 2)))
    assert not signals["synergy"][:, : 2 * DIMENSION].any()
    np.testing.assert_array_equal(signals["features"], [[0, 0, 0, 0.5, 0, 0]] * 6)


@pytest.mark.parametrize("value", [1e12, float("inf"), float("nan"), None])
def test_a_corrupt_statistic_has_bounded_influence(log, value):
    impact = pl.when(pl.int_range(pl.len()) == 600).then(value).otherwise("impact")
    clean, corrupt = Fit(log), Fit(log.with_columns(impact=impact))
    assert (
        np.abs(corrupt.get_feature("mean_impact_z") - clean.get_feature("mean_impact_z")).max()
        < 0.2
    )


def test_statistics_are_scaled_per_mode(log):
    is_long = pl.col("start_time").dt.day() % 2 == 0
    log = log.with_columns(mode=pl.when(is_long).then(pl.lit("long")).otherwise(pl.lit("short")))
    rescaled = log.with_columns(impact=pl.col("impact") * pl.when(is_long).then(40).otherwise(1))
    np.testing.assert_allclose(
        Fit(rescaled).table["features"], Fit(log).table["features"], atol=1e-4
    )


def test_of_200_statistics_the_relevant_ones_are_retained(log):
    noise = np.random.default_rng(0).normal(size=(200, len(log)))
    columns = {f"a_noise_{index}": values for index, values in enumerate(noise)}
    fit = Fit(log.with_columns(**columns, kills=pl.col("impact") + 10 * pl.col("won")))
    assert sum(name.endswith("_z") for name in fit.component.feature_names) == 24
    assert "mean_kills_z" in fit.component.feature_names


def test_an_absent_prematch_value_falls_back_to_the_latest_one(log):
    fit = Fit(log.with_columns(prematch_level=pl.int_range(pl.len()).cast(pl.Float64)))
    last = fit.history.select(slice(199, 200))
    given = fit.compute_signals(last)["features"][:, -1]
    absent = fit.compute_signals(replace(last, prematch=last.prematch * np.nan))["features"][:, -1]
    lower = fit.compute_signals(replace(last, prematch=last.prematch * 0))["features"][:, -1]
    np.testing.assert_array_equal(absent, given)
    assert lower.max() < -1 < 1 < given.min()
