"""The kernels against a textbook filter with one dense covariance matrix."""

import numpy as np
import pytest

from optmatch_ml.arrays import grow_array
from optmatch_ml.skill.belief import MEAN, VARIANCE, Belief, create_belief
from optmatch_ml.skill.hyperparameters import build_priors
from optmatch_ml.skill.prediction import Design, create_estimates, predict_matches
from optmatch_ml.skill.rosters import Rosters
from optmatch_ml.skill.update import Observations, update_belief

PLAYER_COUNT, MATCH_COUNT = 12, 130
LOADING = np.array([0.5, 0.5, -0.5, -0.5])
VALUES = {
    "player_variance": 1.5,
    "shared_variance": 0.4,
    "teammate_weight": 0.6,
    "opponent_weight": 0.3,
    "match_drift": 0.01,
    "dispersion": 0.7,
    "prematch_variance": 0.2,
    "performance_scale": 1.0,
}


def run_reference(players, covariates, results, performance, precision):
    """Return the mean and the variance of each match's logit, and the final belief."""
    size = PLAYER_COUNT + 1
    mean, covariance = np.zeros(size + 2), np.diag([0.0] * size + [0.2, 0.2])
    is_known, predictions = np.zeros(size, bool), []
    for roster, covariate, result, values in zip(
        players, covariates, results, performance, strict=True
    ):
        transition, noise = np.eye(size + 2), np.zeros((size + 2, size + 2))
        for team, other in ((roster[:2], roster[2:]), (roster[2:], roster[:2])):
            new, teammates = team[~is_known[team]], team[is_known[team]]
            opponents = other[is_known[other]]
            weight = 0.6 / (len(teammates) + 0.5)
            transition[np.ix_(new, teammates)] = weight
            remainder = 1 - weight * len(teammates)
            transition[np.ix_(new, opponents)] = 0.3 * remainder / (len(opponents) + 0.5)
            noise[np.ix_(new, new)] = 0.4 + 1.5 * np.eye(len(new))
        is_known[roster] = True
        mean, covariance = transition @ mean, transition @ covariance @ transition.T + noise

        loading = np.append(np.zeros(size), covariate)
        loading[roster] = LOADING
        gain = covariance @ loading
        variance = loading @ gain
        predictions.append((loading @ mean, variance))
        shrinkage = (1 + np.pi / 8 * variance) ** -0.5
        probability = 1 / (1 + np.exp(-shrinkage * loading @ mean))
        slope = shrinkage * probability * (1 - probability)
        total = 0.3 * slope**2 * variance + 0.7 * probability * (1 - probability)
        mean += gain * slope * (result - probability) / total
        covariance -= np.outer(gain, gain) * slope**2 / total
        for player, value in zip(roster, values, strict=True):
            if precision:
                step = covariance[player, player] / (covariance[player, player] + 1 / precision)
                mean[player] += step * (value - mean[player])
                retention = 1 - step * (np.arange(size + 2) == player)
                covariance *= np.outer(retention, retention)
                covariance[player, player] += step**2 / precision
            covariance[player, player] += 0.01
    return np.array(predictions), mean[:size], np.diag(covariance)[:size]


@pytest.mark.parametrize("precision", [0.0, 0.1])
def test_the_dense_block_matches_the_reference(precision):
    generator = np.random.default_rng(0)
    players = np.array([1 + generator.permutation(PLAYER_COUNT)[:4] for _ in range(MATCH_COUNT)])
    covariates = generator.normal(size=(MATCH_COUNT, 2)).astype(np.float32)
    results, performance = generator.random(MATCH_COUNT), generator.normal(size=players.shape)
    is_unset = np.zeros(players.size, bool)
    rosters = Rosters(
        team_offsets=np.arange(0, players.size + 1, 2),
        time_days=np.zeros(MATCH_COUNT),
        player=players.ravel(),
        hero=np.zeros(players.size, np.int64),
        is_anonymous=is_unset,
        is_drafted=is_unset,
        loading=np.tile(LOADING, MATCH_COUNT),
    )
    design = Design(rosters, covariates, np.zeros((players.size, 0), np.int64))
    values = VALUES | {"performance_precision": precision}
    priors = build_priors(values, np.array([2, 2]), np.zeros(0, int))
    arrays = create_belief(priors, PLAYER_COUNT)
    belief = Belief(**arrays | {"players": grow_array(arrays["players"], PLAYER_COUNT + 1)})
    observations = Observations(results, performance.ravel(), *np.zeros((2, MATCH_COUNT)))
    predicted, learned = create_estimates(design), create_estimates(design)
    for match in range(MATCH_COUNT):
        predict_matches(belief, priors, design, match, match + 1, predicted)
        update_belief(belief, priors, design, observations, match, match + 1, learned)

    expected, mean, variance = run_reference(players, covariates, results, performance, precision)
    np.testing.assert_allclose(predicted.terms.sum(axis=1), expected[:, 0], atol=1e-4)
    np.testing.assert_allclose(learned.variance, expected[:, 1], atol=1e-4)
    np.testing.assert_allclose(belief.players[:, MEAN], mean, atol=1e-4)
    np.testing.assert_allclose(belief.players[:, VARIANCE], variance, atol=1e-4)
