"""The true quality of a match before its heroes are picked, which no matchmaker may see."""

import numpy as np
from scipy.special import ndtr

from optmatch_ml.arrays import Array
from optmatch_ml.simulation.game import SimulatedGame

DRAFT_SAMPLE_COUNT = 16


def compute_expected_advantage(game: SimulatedGame, players: Array) -> Array:
    """Return side 0's advantage on neutral ground, averaged exactly over the players' picks."""
    picks = game.pick_rate[players]  # (match, 2, team size, hero)
    team_picks = picks.sum(axis=2)
    strength = game.skill[players].sum(axis=2) + team_picks @ game.hero_strength
    all_pairs = ((team_picks @ game.synergy) * team_picks).sum(axis=2)
    own_pairs = ((picks @ game.synergy) * picks).sum(axis=(2, 3))
    strength += (all_pairs - own_pairs) / 2
    counter = ((team_picks[:, 0] @ game.counter) * team_picks[:, 1]).sum(axis=1)
    advantage: Array = strength[:, 0] - strength[:, 1] + counter
    return advantage


def compute_win_probability(game: SimulatedGame, players: Array) -> Array:
    """Return side 0's win probability on neutral ground, taking the draft's effect as normal."""
    repeated = np.repeat(players, DRAFT_SAMPLE_COUNT, axis=0)
    samples = game.compute_advantage(repeated, game.sample_heroes(repeated))
    draft_variance = samples.reshape(-1, DRAFT_SAMPLE_COUNT).var(axis=1, ddof=1)
    probability: Array = ndtr(
        compute_expected_advantage(game, players) / np.sqrt(1 + draft_variance)
    )
    return probability


def compute_skill_spread(game: SimulatedGame, players: Array) -> Array:
    """Return the standard deviation of the true skills in each match."""
    spread: Array = game.skill[players].std(axis=(1, 2))
    return spread
