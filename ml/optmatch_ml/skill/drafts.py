"""Features of a draft: hero popularity, each player's picks, and the hero pairs' effects."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compile_kernel
from optmatch_ml.skill.inlining import compile_helper, prefetch_entry
from optmatch_ml.skill.interactions import (
    COUNTER,
    FACTOR_RANK,
    ROLE_RANK,
    SYNERGY,
    Interactions,
)
from optmatch_ml.skill.rosters import UNKNOWN, Rosters

PICK_SLOTS = 32
PICK_RETENTION = 0.99  # per match of the player
POPULARITY_MATCHES = (400.0, 3000.0)
HERO_FEATURE_COUNT = 11
MAX_UNSCALED_ROW_COUNT = 12
"""In a larger match, pair terms are averaged: thousands of them would sum to a saturated logit."""
PAIR_FEATURE_COUNT = 4  # synergy, then counters: the low-rank term and the residual of each

# Last axis of `Drafts.picks`.
HERO, WEIGHT, PICK_COUNT, LAST_PICK = range(4)
# Columns of `Drafts.heroes`; PICK_RATE and POPULARITY have one per time scale.
PICK_RATE, POPULARITY, EXPERIENCE_SUM, EXPERIENCE = 0, 2, 4, 5
# Columns of `Drafts.pick_means` that follow the mean hero features.
MATCH_COUNT, TOTAL_WEIGHT = HERO_FEATURE_COUNT, HERO_FEATURE_COUNT + 1


class Drafts(NamedTuple):
    """The state that this module maintains."""

    picks: Array  # (player, slot, 4) the heroes with the highest decayed pick counts
    pick_means: Array  # (player, column); the row UNKNOWN averages over players' first matches
    heroes: Array  # (hero, column)


def create_drafts(hero_count: int) -> Arrays:
    """Return the arrays of `Drafts` before any match."""
    return {
        "picks": np.zeros((1, min(PICK_SLOTS, hero_count + 4), 4), np.float32),
        "pick_means": np.zeros((1, TOTAL_WEIGHT + 1), np.float32),
        "heroes": np.zeros((1, EXPERIENCE + 1)),
    }


@compile_helper
def _average_picks(
    drafts: Drafts, embeddings: Array, player: int, hero: int, expected: Array
) -> int:
    """Write the `expected` embedding of the player's pick; return the slot of `hero`, or -1."""
    picks, hero_slot = drafts.picks, -1
    normalizer = np.float32(1 / (drafts.pick_means[player, TOTAL_WEIGHT] + 1))
    for axis in range(len(expected)):
        expected[axis] = 0
    for slot in range(picks.shape[1]):
        picked = int(picks[player, slot, HERO])
        if picked == UNKNOWN:
            break
        if picked == hero:
            hero_slot = slot
        if picked < len(embeddings):
            share = picks[player, slot, WEIGHT] * normalizer
            for axis in range(len(expected)):
                expected[axis] += share * embeddings[picked, axis]
    return hero_slot


@compile_kernel
def read_pairs(
    drafts: Drafts,
    interactions: Interactions,
    rosters: Rosters,
    start: int,
    stop: int,
    covariates: Array,
) -> None:
    """Write the pair terms of the matches `start:stop` to the last columns of `covariates`.

    A player who has not picked yet gets the expected embedding under their pick distribution.
    """
    embeddings, residuals = interactions.embeddings, interactions.residuals
    offsets, width = rosters.team_offsets, embeddings.shape[1]
    vector, totals = np.zeros(width, np.float32), np.zeros((2, width), np.float32)
    products = np.zeros(width, np.float32)
    for match in range(start, stop):
        first, middle, last = offsets[2 * match], offsets[2 * match + 1], offsets[2 * match + 2]
        synergy = synergy_residual = counter = counter_residual = 0.0
        for axis in range(width):
            totals[0, axis] = totals[1, axis] = products[axis] = 0
        for row in range(first, last):
            side, sign = int(row >= middle), np.float32(1 if row < middle else -1)
            hero = rosters.hero[row] if rosters.hero[row] < len(embeddings) else UNKNOWN
            if rosters.is_drafted[row]:
                for axis in range(width):
                    vector[axis] = embeddings[hero, axis]
                for other in range(first, row):
                    if rosters.hero[other] >= len(embeddings):
                        continue
                    if other < middle <= row:
                        counter_residual += residuals[COUNTER, rosters.hero[other], hero]
                    else:
                        synergy_residual += sign * residuals[SYNERGY, rosters.hero[other], hero]
            else:
                _average_picks(drafts, embeddings, rosters.player[row], hero, vector)
            for axis in range(width):
                products[axis] += sign * vector[axis] * totals[side, axis]
                totals[side, axis] += vector[axis]
        for axis in range(width):
            vector[axis] = 0
        for axis in range(FACTOR_RANK):
            total = totals[0, axis]
            for other in range(width):
                vector[other] += total * interactions.counter[axis, other]
        for axis in range(FACTOR_RANK):
            synergy += interactions.synergy[axis] * products[axis]
            counter += vector[axis] * totals[1, axis]
        scale = min(1.0, (MAX_UNSCALED_ROW_COUNT / (last - first)) ** 2)
        covariates[match, -4], covariates[match, -3] = scale * synergy, scale * synergy_residual
        covariates[match, -2], covariates[match, -1] = scale * counter, scale * counter_residual


@compile_kernel
def read_picks(
    drafts: Drafts,
    interactions: Interactions,
    rosters: Rosters,
    start: int,
    stop: int,
    covariates: Array,
    hero_features: Array,
) -> None:
    """Write `hero_features` (row, feature), and the covariates that precede the pair terms.

    Those are side differences of each feature and of its mean over the player's past picks, which
    also stands in for a pick that is not made yet.
    """
    picks, pick_means, heroes = drafts
    embeddings, offsets = interactions.embeddings, rosters.team_offsets
    first_column = covariates.shape[1] - PAIR_FEATURE_COUNT - 2 * HERO_FEATURE_COUNT
    expected = np.zeros(embeddings.shape[1], np.float32)
    for team in range(2 * start, 2 * stop):
        first, last = offsets[team], offsets[team + 1]
        for row in range(first, last):
            prefetch_entry(picks, rosters.player, row)
            prefetch_entry(pick_means, rosters.player, row)
            player, hero = rosters.player[row], rosters.hero[row]
            count = pick_means[player, MATCH_COUNT]
            if rosters.is_drafted[row]:
                slot = _average_picks(drafts, embeddings, player, hero, expected)
                if slot >= 0:  # the player's experience on this hero
                    share = picks[player, slot, WEIGHT] / (pick_means[player, TOTAL_WEIGHT] + 1)
                    hero_features[row, 0] = 2
                    hero_features[row, 1] = log(1 + picks[player, slot, PICK_COUNT])
                    hero_features[row, 2] = 6 * share
                    hero_features[row, 3] = 16 / (8 + count - picks[player, slot, LAST_PICK])
                paired = hero if hero < len(embeddings) else UNKNOWN
                affinity = specialization = lift = 0.0
                for axis in range(FACTOR_RANK, FACTOR_RANK + ROLE_RANK):
                    affinity += expected[axis] * embeddings[paired, axis]
                    specialization += expected[axis] ** 2
                for other in range(first, last):
                    if rosters.hero[other] < len(embeddings):
                        lift += interactions.lift[paired, rosters.hero[other]]
                hero_features[row, 4] = 0.3 * affinity
                hero_features[row, 5] = 0.3 * specialization
                hero_features[row, 6] = 5 * lift / (last - first)
                hero_features[row, 7] = heroes[hero, POPULARITY]
                hero_features[row, 8] = heroes[hero, POPULARITY + 1]
                new_player_weight = 1 / (
                    1 + count / 3
                )  # a pick says most about a player who is new
                hero_features[row, 9] = new_player_weight * heroes[hero, POPULARITY]
                hero_features[row, 10] = new_player_weight * 4 * heroes[hero, EXPERIENCE]
            else:
                for column in range(HERO_FEATURE_COUNT):
                    hero_features[row, column] = pick_means[player if count else UNKNOWN, column]
            loading = np.float32(rosters.loading[row])
            history_weight = np.float32(loading * 2 * count / (count + 2))
            for column in range(HERO_FEATURE_COUNT):
                index = first_column + 2 * column
                covariates[team // 2, index] += loading * hero_features[row, column]
                covariates[team // 2, index + 1] += history_weight * pick_means[player, column]


@compile_kernel
def update_drafts(
    drafts: Drafts, rosters: Rosters, hero_features: Array, start: int, stop: int
) -> None:
    """Learn the picks of the period `start:stop`, given its rows' `hero_features`."""
    picks, pick_means, heroes = drafts
    fast, slow = PICK_RATE, PICK_RATE + 1
    fast_decay = exp((start - stop) / POPULARITY_MATCHES[0])
    slow_decay = exp((start - stop) / POPULARITY_MATCHES[1])
    for hero in range(len(heroes)):
        heroes[hero, fast] *= fast_decay
        heroes[hero, slow] *= slow_decay
        heroes[hero, EXPERIENCE_SUM] *= slow_decay

    for row in range(rosters.team_offsets[2 * start], rosters.team_offsets[2 * stop]):
        prefetch_entry(picks, rosters.player, row)
        prefetch_entry(pick_means, rosters.player, row)
        player, hero = rosters.player[row], rosters.hero[row]
        if hero == UNKNOWN:
            continue
        count = pick_means[player, MATCH_COUNT]
        heroes[hero, fast] += 1
        heroes[hero, slow] += 1
        heroes[hero, EXPERIENCE_SUM] += log(1 + count)
        if count == 0:
            for column in range(hero_features.shape[1]):
                error = hero_features[row, column] - pick_means[UNKNOWN, column]
                pick_means[UNKNOWN, column] += 0.01 * error
        if player == UNKNOWN:
            continue
        pick_means[player, MATCH_COUNT] += 1
        rate = max(1 / (count + 1), 0.05)
        for column in range(hero_features.shape[1]):
            pick_means[player, column] += rate * (
                hero_features[row, column] - pick_means[player, column]
            )
        selected, total = -1, 1.0
        for slot in range(picks.shape[1]):
            if picks[player, slot, HERO] == UNKNOWN:
                break
            picks[player, slot, WEIGHT] *= PICK_RETENTION
            total += picks[player, slot, WEIGHT]
            selected = max(selected, (slot + 1) * (picks[player, slot, HERO] == hero) - 1)
        if selected < 0:  # the hero takes the slot of least weight
            selected = 0
            for slot in range(picks.shape[1]):
                if picks[player, slot, WEIGHT] < picks[player, selected, WEIGHT]:
                    selected = slot
            total -= picks[player, selected, WEIGHT]
            picks[player, selected, HERO] = hero
            picks[player, selected, WEIGHT] = picks[player, selected, PICK_COUNT] = 0
        picks[player, selected, WEIGHT] += 1
        picks[player, selected, PICK_COUNT] += 1
        picks[player, selected, LAST_PICK] = count + 1
        pick_means[player, TOTAL_WEIGHT] = total

    seen_count = fast_total = slow_total = experience_total = 1e-9
    for hero in range(len(heroes)):
        seen_count += heroes[hero, slow] > 0
        fast_total += heroes[hero, fast]
        slow_total += heroes[hero, slow]
        experience_total += heroes[hero, EXPERIENCE_SUM]
    for hero in range(len(heroes)):
        fast_share = (heroes[hero, fast] + 1) / (fast_total / seen_count + 1)
        slow_share = (heroes[hero, slow] + 1) / (slow_total / seen_count + 1)
        heroes[hero, POPULARITY] = log(fast_share + 0.05)
        heroes[hero, POPULARITY + 1] = log(slow_share + 0.05)
        excess = heroes[hero, EXPERIENCE_SUM] - heroes[hero, slow] * experience_total / slow_total
        heroes[hero, EXPERIENCE] = excess / (heroes[hero, slow] + 20)
