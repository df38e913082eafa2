"""The filter's Gaussian belief, and the prior of a player who is not in it yet.

A dense block holds the covariates' coefficients and the most active players with their full
covariance. Every other player and every effect has an independent variance.
"""

from math import exp, inf, log
from typing import NamedTuple

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.skill.inlining import compile_helper
from optmatch_ml.skill.rosters import UNKNOWN, Rosters

PENDING_RANK = 48
PRIORITY_MATCHES = 2000.0
NO_SLOT = 0  # index 0 of the dense block is a covariate or unused, and never a player's

# Columns of `Belief.players`; the last three are running means over the player's matches.
MEAN, VARIANCE, LAST_TIME, COUNT, SLOT, PRIORITY, USUAL_HERO, OPPOSITION, TEAM_LEVEL = range(9)
# Columns of `Belief.effects`; EXPLAINED is the prior variance less the posterior's.
EFFECT_MEAN, EXPLAINED, EFFECT_TIME = range(3)
# Entries of `Belief.counters`.
PENDING_COUNT, MATCH_COUNT = range(2)


class Dynamics(NamedTuple):
    """Hyperparameters of the players' skill, on the scale of a side's mean logit."""

    player_variance: float
    shared_variance: float  # common to the new players of one side
    teammate_weight: float  # of known team-mates' mean skill in a new player's prior
    opponent_weight: float
    daily_drift: float
    match_drift: float
    novice_drift: float  # further drift in each of a player's first matches
    team_attraction: float  # pull of an uncertain skill towards the side's mean, per match
    opponent_attraction: float
    dispersion: float  # variance of a soft result, relative to that of a binary one
    covariate_drift: float
    performance_precision: float  # of a player's own statistics as a measurement of their skill
    performance_scale: float
    performance_opposition: float  # how far those statistics are relative to the opponents


class Priors(NamedTuple):
    """Every hyperparameter, in the form that the kernels read."""

    dynamics: Dynamics
    covariate_mean: Array  # (covariate,)
    covariate_variance: Array  # (covariate,)
    covariate_group: Array  # (covariate,)
    effect_variance: Array  # (kind,)
    effect_rate: Array  # (kind,) mean reversion per day
    is_team_effect: Array  # (kind,)
    is_hero_effect: Array  # (kind,)
    is_side_effect: Array  # (kind,)


class Belief(NamedTuple):
    """The state of the filter. The dense covariance is `covariance - pending.T @ pending`."""

    players: Array  # (player, column)
    effects: Array  # (effect, column)
    coefficients: Array  # (covariate,)
    covariance: Array  # (dense, dense)
    pending: Array  # (PENDING_RANK, dense) rank-one downdates that await one matrix product
    slot_player: Array  # (dense,) the player in each slot
    priority: Array  # (dense,) a copy of each slot's PRIORITY, the log of a decayed match count
    counters: Array


def create_belief(priors: Priors, slot_count: int) -> Arrays:
    """Return the arrays of `Belief` before any match."""
    variance = np.append(priors.covariate_variance, np.zeros(slot_count + 1))
    return {
        "players": np.zeros((1, TEAM_LEVEL + 1)),
        "effects": np.zeros((1, EFFECT_TIME + 1)),
        "coefficients": priors.covariate_mean.copy(),
        "covariance": np.diag(variance.astype(np.float32)),
        "pending": np.zeros((PENDING_RANK, len(variance)), np.float32),
        "slot_player": np.zeros(len(variance), np.int64),
        "priority": np.zeros(len(variance)),
        "counters": np.zeros(2, np.int64),
    }


@compile_helper
def compute_peer_weights(
    players: Array, rosters: Rosters, match: int, dynamics: Dynamics, weights: Array
) -> None:
    """Write `weights[s, t]`: of a known player of side `t` in a new one's prior on side `s`."""
    for side in range(2):
        weights[side, side] = 0.0
        team = 2 * match + side
        for row in range(rosters.team_offsets[team], rosters.team_offsets[team + 1]):
            weights[side, side] += players[rosters.player[row], COUNT] > 0
    counts = (weights[0, 0], weights[1, 1])
    for side in range(2):
        weights[side, side] = dynamics.teammate_weight / (counts[side] + 0.5)
        remainder = 1 - weights[side, side] * counts[side]
        weights[side, 1 - side] = dynamics.opponent_weight * remainder / (counts[1 - side] + 0.5)


@compile_helper
def assign_slots(belief: Belief, rosters: Rosters, match: int) -> None:
    """Move the players of `match` into the dense block, in place of the least active ones."""
    players, _, coefficients, covariance, pending, slot_player, priority, counters = belief
    first, last = rosters.team_offsets[2 * match], rosters.team_offsets[2 * match + 2]
    clock = 1 + counters[MATCH_COUNT] / PRIORITY_MATCHES  # an empty slot has the priority 0
    for row in range(first, last):
        priority[int(players[rosters.player[row], SLOT])] = inf
    for row in range(first, last):
        player = rosters.player[row]
        if player == UNKNOWN:
            continue
        previous = exp(players[player, PRIORITY] - clock) * (players[player, COUNT] > 0)
        players[player, PRIORITY] = clock + log(1 + previous)
        if players[player, SLOT] != NO_SLOT:
            continue
        slot, lowest = NO_SLOT, inf
        for candidate in range(max(len(coefficients), 1), len(priority)):
            if priority[candidate] < lowest:
                slot, lowest = candidate, priority[candidate]
        if slot != NO_SLOT:
            players[slot_player[slot], SLOT] = NO_SLOT
            players[player, SLOT], slot_player[slot], priority[slot] = slot, player, inf
            for index in range(len(covariance)):
                covariance[slot, index] = covariance[index, slot] = 0
            for index in range(PENDING_RANK):
                pending[index, slot] = 0
            covariance[slot, slot] = players[player, VARIANCE]
    for row in range(first, last):
        priority[int(players[rosters.player[row], SLOT])] = players[rosters.player[row], PRIORITY]
    priority[NO_SLOT] = 0.0


@compile_helper
def advance_players(
    belief: Belief, rosters: Rosters, match: int, dynamics: Dynamics, peer_weights: Array
) -> None:
    """Add the drift since each known player's last match, and give each new player a prior."""
    players, covariance, pending = belief.players, belief.covariance, belief.pending
    offsets, time = rosters.team_offsets, rosters.time_days[match]
    first, middle, last = offsets[2 * match], offsets[2 * match + 1], offsets[2 * match + 2]
    for row in range(first, last):
        player = rosters.player[row]
        if players[player, COUNT] > 0:
            drift = dynamics.daily_drift * max(time - players[player, LAST_TIME], 0.0)
            players[player, VARIANCE] += drift
            slot = int(players[player, SLOT])
            covariance[slot, slot] += drift * (slot != NO_SLOT)
    for row in range(first, last):
        player, side = rosters.player[row], int(row >= middle)
        if player == UNKNOWN or players[player, COUNT] > 0:
            continue
        slot = int(players[player, SLOT])
        variance = dynamics.player_variance + dynamics.shared_variance
        for other in range(first, last):
            peer, peer_side = rosters.player[other], int(other >= middle)
            peer_slot, weight = int(players[peer, SLOT]), np.float32(peer_weights[side, peer_side])
            is_dense = slot != NO_SLOT and peer_slot != NO_SLOT
            if players[peer, COUNT] > 0:
                players[player, MEAN] += weight * players[peer, MEAN]
                if is_dense:
                    for index in range(len(covariance)):
                        covariance[slot, index] += weight * covariance[peer_slot, index]
                    for index in range(PENDING_RANK):
                        pending[index, slot] += weight * pending[index, peer_slot]
            elif is_dense and other < row and peer_side == side:
                covariance[slot, peer_slot] += dynamics.shared_variance
        if slot != NO_SLOT:
            for other in range(first, last):
                peer = rosters.player[other]
                if players[peer, COUNT] > 0 and players[peer, SLOT] != NO_SLOT:
                    weight = np.float32(peer_weights[side, int(other >= middle)])
                    variance += weight * covariance[slot, int(players[peer, SLOT])]
            covariance[slot, slot] = variance
            for index in range(len(covariance)):
                covariance[index, slot] = covariance[slot, index]
            for index in range(PENDING_RANK):
                variance -= pending[index, slot] ** 2
        players[player, VARIANCE] = variance
    for row in range(first, last):
        if rosters.player[row] != UNKNOWN:
            players[rosters.player[row], LAST_TIME] = time
            players[rosters.player[row], COUNT] += 1


@compile_helper
def observe_skill(belief: Belief, player: int, value: float, precision: float) -> None:
    """Learn a measurement of one player's skill, with a gain of zero for every other player.

    The covariance is exact for that gain (Joseph's form), at a cost linear in the block's size.
    """
    players, covariance, pending = belief.players, belief.covariance, belief.pending
    retention = 1 / (1 + precision * max(players[player, VARIANCE], 0.0))
    players[player, MEAN] += (1 - retention) * (value - players[player, MEAN])
    players[player, VARIANCE] *= retention
    slot = int(players[player, SLOT])
    if slot != NO_SLOT:
        for index in range(len(covariance)):
            covariance[slot, index] *= retention
            covariance[index, slot] *= retention
        covariance[slot, slot] += (1 - retention) ** 2 / precision
        for index in range(PENDING_RANK):
            pending[index, slot] *= retention
