import numpy as np
import pytest

from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.simulation.ground_truth import compute_expected_advantage, compute_win_probability


def test_expectations_equal_the_means_of_played_matches():
    game = SimulatedGame(GameRules(side_advantage=0), seed=0)
    players = game.sample_rosters(20)
    repeated = np.repeat(players, 4000, axis=0)
    heroes = game.sample_heroes(repeated)

    advantage = game.compute_advantage(repeated, heroes).reshape(20, -1).mean(axis=1)
    log = game.play_matches(repeated, heroes, np.zeros(len(repeated)))
    win_rate = log["won"].to_numpy()[::6].reshape(20, -1).mean(axis=1)

    assert compute_expected_advantage(game, players) == pytest.approx(advantage, abs=0.05)
    assert compute_win_probability(game, players) == pytest.approx(win_rate, abs=0.05)
