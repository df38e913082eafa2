"""The assumed-density update of the belief, one match at a time."""

from math import exp, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from optmatch_ml.arrays import Array, compile_kernel
from optmatch_ml.skill.belief import (
    COUNT,
    EFFECT_MEAN,
    EFFECT_TIME,
    EXPLAINED,
    MATCH_COUNT,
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
    advance_players,
    assign_slots,
    compute_peer_weights,
    observe_skill,
)
from optmatch_ml.skill.inlining import prefetch_entry
from optmatch_ml.skill.prediction import (
    LOGISTIC_VARIANCE_SCALE,
    ROW_HERO,
    ROW_SKILL,
    Design,
    Estimates,
    compute_terms,
)
from optmatch_ml.skill.rosters import UNKNOWN


class Observations(NamedTuple):
    """Each match's soft result, and the derivatives of its log-likelihood in the logit."""

    result: Array
    performance: Array  # (row,) a player's statistics as one standardized number; NaN if absent
    gradient: Array  # output
    curvature: Array  # output


def update_belief(
    belief: Belief,
    priors: Priors,
    design: Design,
    observations: Observations,
    start: int,
    stop: int,
    estimates: Estimates,
) -> None:
    """Learn the matches `start:stop`, and write the `estimates` from just before each one."""
    while start < stop:
        start = _learn_matches(belief, priors, design, observations, start, stop, estimates)
        if belief.counters[PENDING_COUNT] == PENDING_RANK:
            # The copy selects the general matrix product, which is faster than the symmetric one.
            belief.covariance[:] -= belief.pending.T @ belief.pending.copy()
            belief.pending.fill(0)
            belief.counters[PENDING_COUNT] = 0


@compile_kernel
def _learn_matches(
    belief: Belief,
    priors: Priors,
    design: Design,
    observations: Observations,
    start: int,
    stop: int,
    estimates: Estimates,
) -> int:
    """Learn matches until `stop` or until `belief.pending` is full; return the next one's index."""
    players, effects, coefficients, covariance, pending, slot_player, _, counters = belief
    rosters, covariates, effect_index = design
    dynamics, offsets = priors.dynamics, rosters.team_offsets
    peer_weights, side_skill = np.zeros((2, 2)), np.zeros(2)
    gain, projection = np.zeros(len(covariance), np.float32), np.zeros(PENDING_RANK, np.float32)
    has_slots = len(covariance) > len(coefficients) + 1
    for match in range(start, stop):
        if counters[PENDING_COUNT] == PENDING_RANK:
            return match
        first, middle, last = offsets[2 * match], offsets[2 * match + 1], offsets[2 * match + 2]
        time = rosters.time_days[match]
        if has_slots:
            assign_slots(belief, rosters, match)
        compute_peer_weights(players, rosters, match, dynamics, peer_weights)
        advance_players(belief, rosters, match, dynamics, peer_weights)
        for row in range(first, last):
            prefetch_entry(players, rosters.player, row)
            for kind in range(effect_index.shape[1]):
                prefetch_entry(effects, effect_index[:, kind], row)
                effect = effect_index[row, kind]
                if effect > UNKNOWN:
                    decay = priors.effect_rate[kind] * (time - effects[effect, EFFECT_TIME])
                    retention = exp(-decay) if decay > 0 else 1.0
                    effects[effect, EFFECT_MEAN] *= retention
                    effects[effect, EXPLAINED] *= retention**2
                    effects[effect, EFFECT_TIME] = time
        compute_peer_weights(players, rosters, match, dynamics, peer_weights)
        variance = compute_terms(belief, priors, design, match, peer_weights, estimates)

        # gain = (covariance - pending.T @ pending) @ loadings, over the non-zero loadings.
        pending_count = counters[PENDING_COUNT]
        for index in range(len(gain)):
            gain[index] = 0
        for entry in range(len(coefficients) + last - first):
            if entry < len(coefficients):
                slot, weight = entry, covariates[match, entry]
                covariance[slot, slot] += dynamics.covariate_drift * priors.covariate_variance[slot]
            else:
                row = first + entry - len(coefficients)
                slot = int(players[rosters.player[row], SLOT])
                weight = np.float32(estimates.weights[row] * (slot != NO_SLOT))
            if weight != 0:
                for index in range(len(gain)):
                    gain[index] += weight * covariance[slot, index]
                for index in range(pending_count):
                    projection[index] += weight * pending[index, slot]
        for rank in range(pending_count):
            weight, projection[rank] = projection[rank], 0
            for index in range(len(gain)):
                gain[index] -= weight * pending[rank, index]
        for column in range(len(coefficients)):
            variance += gain[column] * covariates[match, column]
        for row in range(first, last):
            slot = int(players[rosters.player[row], SLOT])
            variance += gain[slot] * estimates.weights[row] * (slot != NO_SLOT)

        logit, variance = 0.0, max(variance, 0.0)
        for term in range(estimates.terms.shape[1]):
            logit += estimates.terms[match, term]
        shrinkage = 1 / sqrt(1 + LOGISTIC_VARIANCE_SCALE * variance)
        probability = min(max(1 / (1 + exp(-shrinkage * logit)), 0.002), 0.998)
        # The result's variance, over p(1 - p), is `explained` by the state plus the noise.
        explained = shrinkage**2 * probability * (1 - probability) * variance
        precision = 1 / (explained + dynamics.dispersion * (1 - explained))
        gradient = shrinkage * precision * (observations.result[match] - probability)
        curvature = shrinkage**2 * precision * probability * (1 - probability)
        estimates.variance[match] = variance
        observations.gradient[match], observations.curvature[match] = gradient, curvature

        for column in range(len(coefficients)):
            coefficients[column] += gradient * gain[column]
        for slot in range(len(coefficients), len(gain)):
            players[slot_player[slot], MEAN] += gradient * gain[slot]
            players[slot_player[slot], VARIANCE] -= curvature * gain[slot] ** 2
        weight = np.float32(sqrt(curvature))
        for index in range(len(gain)):
            gain[index] *= weight
        if has_slots:
            for index in range(len(gain)):
                pending[pending_count, index] = gain[index]
            counters[PENDING_COUNT] += 1
        else:  # a small block is cheaper to downdate at once
            for column in range(len(coefficients)):
                weight = gain[column]
                for index in range(len(gain)):
                    covariance[column, index] -= weight * gain[index]
        counters[MATCH_COUNT] += 1

        side_skill[0] = side_skill[1] = 0.0
        for row in range(first, last):
            skill = estimates.rows[row, ROW_SKILL]
            side_skill[int(row >= middle)] += abs(rosters.loading[row]) * skill
        for row in range(first, last):
            player, side = rosters.player[row], int(row >= middle)
            for kind in range(effect_index.shape[1]):
                effect = effect_index[row, kind]
                if effect > UNKNOWN:
                    step = priors.effect_variance[kind] - effects[effect, EXPLAINED]
                    step *= 1.0 - 2 * side if priors.is_team_effect[kind] else rosters.loading[row]
                    effects[effect, EFFECT_MEAN] += gradient * step
                    effects[effect, EXPLAINED] += curvature * step**2
            if player == UNKNOWN:
                continue
            slot, count = int(players[player, SLOT]), players[player, COUNT]
            if slot == NO_SLOT:
                step = players[player, VARIANCE] * estimates.weights[row]
                players[player, MEAN] += gradient * step
                players[player, VARIANCE] -= curvature * step**2
            if dynamics.performance_precision > 0 and isfinite(observations.performance[row]):
                value = dynamics.performance_scale * observations.performance[row]
                value += dynamics.performance_opposition * side_skill[1 - side]
                precision = dynamics.performance_precision / dynamics.performance_scale**2
                observe_skill(belief, player, value, precision)
            drift = dynamics.match_drift + dynamics.novice_drift / (1 + count / 5)
            players[player, VARIANCE] += drift
            covariance[slot, slot] += drift * (slot != NO_SLOT)
            # Who plays with and against whom says something about skill, whatever the result.
            skill = estimates.rows[row, ROW_SKILL]
            mean_shift = dynamics.team_attraction * (side_skill[side] - skill)
            mean_shift += dynamics.opponent_attraction * (side_skill[1 - side] - skill)
            players[player, MEAN] += mean_shift / (1 + count / 10)
            rate = max(1 / (count + 1), 0.05)
            usual_hero = players[player, USUAL_HERO]
            players[player, USUAL_HERO] += rate * (estimates.rows[row, ROW_HERO] - usual_hero)
            opposition, team_level = players[player, OPPOSITION], players[player, TEAM_LEVEL]
            players[player, OPPOSITION] += rate * (side_skill[1 - side] - opposition)
            players[player, TEAM_LEVEL] += rate * (side_skill[side] - team_level)
    return stop
