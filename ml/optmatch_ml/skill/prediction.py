"""The belief's mean and variance of a match's logit.

A match's logit is linear in the state: the players' skills and effects, weighted by their
participation, plus covariates. Its soft result is the sigmoid of that logit, plus noise.
"""

from math import exp
from typing import NamedTuple

import numpy as np

from optmatch_ml.arrays import Array, compile_kernel
from optmatch_ml.skill.belief import (
    COUNT,
    EFFECT_MEAN,
    EFFECT_TIME,
    EXPLAINED,
    LAST_TIME,
    MEAN,
    NO_SLOT,
    OPPOSITION,
    PENDING_COUNT,
    PENDING_RANK,
    SLOT,
    TEAM_LEVEL,
    USUAL_HERO,
    VARIANCE,
    Belief,
    Priors,
    compute_peer_weights,
)
from optmatch_ml.skill.effects import ABSENT
from optmatch_ml.skill.hyperparameters import COVARIATE_GROUPS
from optmatch_ml.skill.inlining import compile_helper, prefetch_entry
from optmatch_ml.skill.rosters import UNKNOWN, Rosters

LOGISTIC_VARIANCE_SCALE = np.pi / 8
"""E[sigmoid(x)] is about sigmoid(mean / sqrt(1 + LOGISTIC_VARIANCE_SCALE * variance))."""

# Columns of `Estimates.terms`, which sum to the logit: these, each covariate group, each effect.
SKILL_TERM, USUAL_HERO_TERM, FIRST_GROUP_TERM = range(3)
FIRST_EFFECT_TERM = FIRST_GROUP_TERM + len(COVARIATE_GROUPS)
PAIR_TERMS = slice(FIRST_GROUP_TERM + COVARIATE_GROUPS.index("synergy"), FIRST_EFFECT_TERM)
# Columns of `Estimates.rows`.
ROW_SKILL, ROW_VARIANCE, ROW_FORM, ROW_HERO, ROW_OPPOSITION, ROW_TEAM_LEVEL = range(6)


class Design(NamedTuple):
    """What a match's logit is linear in."""

    rosters: Rosters
    covariates: Array  # (match, covariate)
    effect_index: Array  # (row, kind)


class Estimates(NamedTuple):
    """The belief about matches before they are played."""

    terms: Array  # (match, term)
    variance: Array  # (match,) of the logit
    rows: Array  # (row, column)
    match_count: Array  # (row,) the player's learned matches
    weights: Array  # (row,) loadings, with new players' moved to the peers that give their priors


def create_estimates(design: Design) -> Estimates:
    """Allocate the outputs of `predict_matches` for every match of `design`."""
    match_count, (row_count, kind_count) = len(design.covariates), design.effect_index.shape
    return Estimates(
        np.zeros((match_count, FIRST_EFFECT_TERM + kind_count)),
        np.zeros(match_count),
        np.zeros((row_count, ROW_TEAM_LEVEL + 1), np.float32),
        np.zeros(row_count, np.int64),
        np.zeros(row_count),
    )


def compute_shrinkage(estimates: Estimates) -> Array:
    """Return the factor by which its uncertainty shrinks each match's logit."""
    shrinkage: Array = 1 / np.sqrt(1 + LOGISTIC_VARIANCE_SCALE * estimates.variance)
    return shrinkage


@compile_helper
def compute_terms(
    belief: Belief,
    priors: Priors,
    design: Design,
    match: int,
    peer_weights: Array,
    estimates: Estimates,
) -> float:
    """Write the estimates of `match`, and return its variance outside the dense block."""
    players, effects, coefficients = belief.players, belief.effects, belief.coefficients
    rosters, covariates, effect_index = design
    terms, _, rows, match_count, weights = estimates
    dynamics, offsets, time = priors.dynamics, rosters.team_offsets, rosters.time_days[match]
    first, middle, last = offsets[2 * match], offsets[2 * match + 1], offsets[2 * match + 2]
    for column in range(len(coefficients)):
        term = FIRST_GROUP_TERM + priors.covariate_group[column]
        terms[match, term] += coefficients[column] * covariates[match, column]

    new_first = new_second = prior_first = prior_second = variance = 0.0
    for row in range(first, last):
        player, side = rosters.player[row], int(row >= middle)
        if players[player, COUNT] > 0:
            prior_first += peer_weights[0, side] * players[player, MEAN]
            prior_second += peer_weights[1, side] * players[player, MEAN]
        elif side:
            new_second += rosters.loading[row]
        else:
            new_first += rosters.loading[row]
    variance += dynamics.shared_variance * (new_first**2 + new_second**2)

    for row in range(first, last):
        player, side, loading = rosters.player[row], int(row >= middle), rosters.loading[row]
        if players[player, COUNT] > 0:
            skill = players[player, MEAN]
            drift = dynamics.daily_drift * max(time - players[player, LAST_TIME], 0.0)
            weight = new_first * peer_weights[0, side] + new_second * peer_weights[1, side]
            weights[row] = loading + weight
            variance += loading**2 * drift
            if players[player, SLOT] == NO_SLOT:
                variance += weights[row] ** 2 * players[player, VARIANCE]
            rows[row, ROW_VARIANCE] = players[player, VARIANCE] + drift
        else:
            skill = prior_second if side else prior_first
            variance += loading**2 * dynamics.player_variance
            rows[row, ROW_VARIANCE] = dynamics.player_variance + dynamics.shared_variance
        terms[match, SKILL_TERM] += loading * skill
        match_count[row] = players[player, COUNT]
        rows[row, ROW_SKILL] = skill
        rows[row, ROW_OPPOSITION] = players[player, OPPOSITION]
        rows[row, ROW_TEAM_LEVEL] = players[player, TEAM_LEVEL]
        if not rosters.is_drafted[row]:
            rows[row, ROW_HERO] = players[player, USUAL_HERO]
            terms[match, USUAL_HERO_TERM] += loading * players[player, USUAL_HERO]
        for kind in range(effect_index.shape[1]):
            effect = effect_index[row, kind]
            if effect == ABSENT:
                continue
            decay = priors.effect_rate[kind] * (time - effects[effect, EFFECT_TIME])
            retention = exp(-decay) if decay > 0 and effect != UNKNOWN else 1.0
            mean = retention * effects[effect, EFFECT_MEAN]
            weight = 1.0 - 2 * side if priors.is_team_effect[kind] else loading
            terms[match, FIRST_EFFECT_TERM + kind] += weight * mean
            if not priors.is_side_effect[kind]:
                explained = retention**2 * effects[effect, EXPLAINED]
                variance += weight**2 * (priors.effect_variance[kind] - explained)
            if not priors.is_team_effect[kind]:
                rows[row, ROW_HERO if priors.is_hero_effect[kind] else ROW_FORM] += mean
    return variance


@compile_kernel
def predict_matches(
    belief: Belief, priors: Priors, design: Design, start: int, stop: int, estimates: Estimates
) -> None:
    """Write the `estimates` of the matches `start:stop`."""
    players, covariance, pending = belief.players, belief.covariance, belief.pending
    rosters, weights = design.rosters, estimates.weights
    peer_weights, projection = np.zeros((2, 2)), np.zeros(PENDING_RANK)
    pending_count = belief.counters[PENDING_COUNT]
    for match in range(start, stop):
        compute_peer_weights(players, rosters, match, priors.dynamics, peer_weights)
        variance = compute_terms(belief, priors, design, match, peer_weights, estimates)
        first = rosters.team_offsets[2 * match]
        for row in range(first, rosters.team_offsets[2 * match + 2]):
            prefetch_entry(players, rosters.player, row)
            slot = int(players[rosters.player[row], SLOT])
            if slot == NO_SLOT:
                continue
            variance += weights[row] ** 2 * covariance[slot, slot]
            for other in range(first, row):
                other_slot = int(players[rosters.player[other], SLOT])
                if other_slot != NO_SLOT:
                    variance += 2 * weights[row] * weights[other] * covariance[slot, other_slot]
            for index in range(pending_count):
                projection[index] += weights[row] * pending[index, slot]
        for index in range(pending_count):
            variance -= projection[index] ** 2
            projection[index] = 0.0
        estimates.variance[match] = max(variance, 0.0)
