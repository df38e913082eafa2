import numpy as np
import polars as pl
import pytest
from openskill.models import PlackettLuce

from optmatch_ml.model_set import fit_model_set
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame


@pytest.fixture(scope="module")
def log():
    return SimulatedGame(GameRules(player_count=30), seed=0).simulate_log(200, 10)


def iterate_teams(log):
    for _, match in log.group_by("match_id", maintain_order=True):
        yield [match.filter(won=won)["player_id"].to_list() for won in (True, False)]


def test_openskill_equals_the_reference_package(log):
    reference = PlackettLuce(mu=0.0)
    ratings = {player: reference.rating() for player in log["player_id"]}
    for winners, losers in iterate_teams(log):
        rated = reference.rate([[ratings[player] for player in team] for team in (winners, losers)])
        ratings.update(zip(winners + losers, rated[0] + rated[1], strict=True))

    models = fit_model_set(log, ModelSettings(), ["openskill"])
    expected = [ratings[player] for player in models.vocabulary.ids["player_id"]]
    state = models.components["openskill"].state
    np.testing.assert_allclose(state["mean"][:-1, 0], [rating.mu for rating in expected])
    np.testing.assert_allclose(state["variance"][:-1, 0], [rating.sigma**2 for rating in expected])


def test_elo_equals_its_textbook_update(log):
    models = fit_model_set(log, ModelSettings(), ["elo"])
    elo = models.components["elo"]
    ratings = dict.fromkeys(models.vocabulary.ids["player_id"], 0.0)
    for winners, losers in iterate_teams(log):
        winning, losing = (np.mean([ratings[name] for name in team]) for team in (winners, losers))
        step = elo.candidates[elo.candidate_index] * (
            1 - 1 / (1 + 10 ** ((losing - winning) / 400))
        )
        for winner, loser in zip(winners, losers, strict=True):
            ratings[winner] += step
            ratings[loser] -= step
    np.testing.assert_allclose(elo.get_ratings()[:-1], list(ratings.values()))


@pytest.mark.parametrize("name", ["elo", "openskill"])
def test_draws_leave_equal_ratings_equal(log, name):
    draws = log.with_columns(won=False, score=pl.lit(1.0))
    ratings = fit_model_set(draws, ModelSettings(), [name]).components[name].get_ratings()
    np.testing.assert_array_equal(ratings, 0)
