"""Each player's history apart from results: experience, activity, team-mates and statistics."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compile_kernel
from optmatch_ml.skill.rosters import UNKNOWN, Rosters

ACTIVITY_DAYS = (4.0, 30.0, 180.0)
STATISTIC_RETENTION = (0.9, 0.99)  # per match of the player
STATISTIC_PRIOR_WEIGHT = (3.0, 6.0)
TEAMMATE_SLOTS = 12
HISTORY_FEATURE_COUNT = 20
CONTEXT_COUNT = 3
# Columns of the row features.
ROW_SHARE, ROW_EXPERIENCE, ROW_IDLE, ROW_FAMILIARITY, ROW_FEATURE_COUNT = range(5)

# Columns of `Profiles.players`; ACTIVITY and STATISTIC_WEIGHT have one per time scale.
COUNT, FIRST_TIME, LAST_TIME, FOUNDER, EXPOSURE, EXPOSURE_WEIGHT = range(6)
TEAM_EXPERIENCE, OPPONENT_EXPERIENCE, PEER_WEIGHT, ACTIVITY = range(6, 10)
STATISTIC_WEIGHT = ACTIVITY + len(ACTIVITY_DAYS)
# Last axis of `Profiles.teammates`.
TEAMMATE, SHARED_COUNT, LAST_SHARED = range(3)
# Entries of `Profiles.clock`.
LATEST_TIME, MEAN_EXPERIENCE, NEW_PLAYER_RATE, NEW_PLAYER_EXPOSURE = range(4)


class Profiles(NamedTuple):
    """The state that this module maintains."""

    players: Array  # (player, column)
    statistics: Array  # (player, time scale * performance column) decayed sums
    teammates: Array  # (player, slot, 3) the most recent team-mates
    clock: Array


def create_profiles(performance_count: int) -> Arrays:
    """Return the arrays of `Profiles` before any match."""
    return {
        "players": np.zeros((1, STATISTIC_WEIGHT + len(STATISTIC_RETENTION))),
        "statistics": np.zeros((1, len(STATISTIC_RETENTION) * performance_count), np.float32),
        "teammates": np.zeros((1, TEAMMATE_SLOTS, 3), np.int32),
        "clock": np.array([-1e9, 0.0, 1.0, 1.0]),
    }


@compile_kernel
def read_profiles(
    profiles: Profiles,
    rosters: Rosters,
    prematch: Array,
    start: int,
    stop: int,
    covariates: Array,
    context: Array,
    row_features: Array,
) -> None:
    """Write `rosters.loading` and the other outputs for the matches `start:stop`.

    The first columns of `covariates` receive side differences of the history features, the mean
    statistics, `prematch`, and `prematch` weighted towards new players.
    """
    players, statistics, teammates, clock = profiles
    offsets, loading = rosters.team_offsets, rosters.loading
    performance_count = statistics.shape[1] // len(STATISTIC_RETENTION)
    prematch_start = HISTORY_FEATURE_COUNT + statistics.shape[1]
    values = np.zeros(HISTORY_FEATURE_COUNT)
    for team in range(2 * start, 2 * stop):
        match, first, last = team // 2, offsets[team], offsets[team + 1]
        time = max(rosters.time_days[match], clock[LATEST_TIME])
        # Days after the state's last match are unobserved, so they do not count as inactivity.
        now = min(time, clock[LATEST_TIME] + 1.0)
        total = 0.0
        for row in range(first, last):
            player = rosters.player[row]
            exposure = players[player, EXPOSURE] + 0.5 * clock[NEW_PLAYER_EXPOSURE]
            loading[row] = exposure / (players[player, EXPOSURE_WEIGHT] + 0.5)
            total += loading[row]
        for row in range(first, last):
            player = rosters.player[row]
            count = players[player, COUNT]
            for column in range(HISTORY_FEATURE_COUNT):
                values[column] = 0.0
            values[0] = rosters.is_anonymous[row]
            values[1] = count == 0 and not rosters.is_anonymous[row]
            values[2] = 2 * loading[row]
            if count > 0:
                idle = max(now - players[player, LAST_TIME], 0.0)
                values[3] = 0.5 * log(1 + count)
                values[4] = 2 * count / (count + 5)
                values[5] = 2 * count / (count + 40)
                for scale in range(len(ACTIVITY_DAYS)):
                    decay = exp(-idle / ACTIVITY_DAYS[scale])
                    values[6 + scale] = log(1 + players[player, ACTIVITY + scale] * decay)
                values[9] = 0.7 * log(1 + idle)
                values[10] = 0.7 * log(1 + max(now - players[player, FIRST_TIME], 0.0) / 30)
                values[11] = 2 / (1 + (time - players[player, LAST_TIME]) ** 2)
                values[12] = players[player, TEAM_EXPERIENCE] / players[player, PEER_WEIGHT]
                values[13] = players[player, OPPONENT_EXPERIENCE] / players[player, PEER_WEIGHT]
                values[14] = 2 * players[player, FOUNDER]
                known, retained, shared, recent = 0, 0, 0, 0.0
                for other in range(first, last):
                    teammate = rosters.player[other]
                    if teammate == UNKNOWN or other == row:
                        continue
                    for slot in range(TEAMMATE_SLOTS):
                        if teammates[player, slot, TEAMMATE] == teammate:
                            gap = count - teammates[player, slot, LAST_SHARED]
                            known += 1
                            retained += gap == 0
                            shared += teammates[player, slot, SHARED_COUNT]
                            recent += 1 / (1 + 0.2 * gap)
                            break
                if known:
                    teammate_count = last - first - 1
                    values[15] = 2 * known / teammate_count
                    values[16] = 2 * retained / teammate_count
                    values[17] = retained > 0
                    values[18] = 0.7 * log(1 + shared / teammate_count)
                    values[19] = 2 * recent / teammate_count

            share = loading[row] / total
            signed = loading[row] = share * (1 - 2 * (team % 2))
            for column in range(HISTORY_FEATURE_COUNT):
                covariates[match, column] += signed * values[column]
            for scale in range(len(STATISTIC_RETENTION)):
                weight = players[player, STATISTIC_WEIGHT + scale] + STATISTIC_PRIOR_WEIGHT[scale]
                for column in range(scale * performance_count, (scale + 1) * performance_count):
                    value = signed / weight * statistics[player, column]
                    covariates[match, HISTORY_FEATURE_COUNT + column] += value
            for column in range(prematch.shape[1]):
                value = signed * prematch[row, column]
                covariates[match, prematch_start + 2 * column] += value
                covariates[match, prematch_start + 2 * column + 1] += value / (1 + count / 8)
            context[match, 0] += share * (count == 0)
            context[match, 1] += share * values[3]
            context[match, 2] += share * values[9]
            row_features[row, ROW_SHARE] = share
            row_features[row, ROW_EXPERIENCE] = values[3]
            row_features[row, ROW_IDLE] = values[9]
            row_features[row, ROW_FAMILIARITY] = values[18]


@compile_kernel
def update_profiles(
    profiles: Profiles, rosters: Rosters, exposure: Array, performance: Array, start: int, stop: int
) -> None:
    """Learn the matches `start:stop`, given each row's `exposure` and `performance`."""
    players, statistics, teammates, clock = profiles
    offsets = rosters.team_offsets
    experience = np.zeros(2)
    for match in range(start, stop):
        time = clock[LATEST_TIME] = max(rosters.time_days[match], clock[LATEST_TIME])
        for side in range(2):
            first, last = offsets[2 * match + side], offsets[2 * match + side + 1]
            experience[side] = 0.0
            for row in range(first, last):
                count = players[rosters.player[row], COUNT]
                experience[side] += log(1 + count) / (last - first)
                clock[NEW_PLAYER_RATE] += 0.001 * ((count == 0) - clock[NEW_PLAYER_RATE])
            clock[MEAN_EXPERIENCE] += 0.002 * (experience[side] - clock[MEAN_EXPERIENCE])
        for side in range(2):
            first, last = offsets[2 * match + side], offsets[2 * match + side + 1]
            for row in range(first, last):
                player = rosters.player[row]
                if player == UNKNOWN:
                    continue
                state = players[player]
                if state[COUNT] == 0:
                    # While most players are new to the log, few of them are new to the game.
                    state[FOUNDER] = clock[NEW_PLAYER_RATE]
                    state[FIRST_TIME] = state[LAST_TIME] = time
                    surprise = max(exposure[row], 0.1) - clock[NEW_PLAYER_EXPOSURE]
                    clock[NEW_PLAYER_EXPOSURE] += 0.02 * surprise
                idle = time - state[LAST_TIME]
                state[LAST_TIME] = time
                state[COUNT] += 1
                for scale in range(len(ACTIVITY_DAYS)):
                    decay = exp(-idle / ACTIVITY_DAYS[scale])
                    state[ACTIVITY + scale] = 1 + decay * state[ACTIVITY + scale]
                state[EXPOSURE] = 0.9 * state[EXPOSURE] + exposure[row]
                state[EXPOSURE_WEIGHT] = 0.9 * state[EXPOSURE_WEIGHT] + 1
                state[PEER_WEIGHT] = 0.93 * state[PEER_WEIGHT] + 1
                for peer in range(2):
                    level = experience[(side + peer) % 2] - clock[MEAN_EXPERIENCE]
                    state[TEAM_EXPERIENCE + peer] = 0.93 * state[TEAM_EXPERIENCE + peer] + level
                for scale in range(len(STATISTIC_RETENTION)):
                    retention = STATISTIC_RETENTION[scale] / (1 + idle / 365)
                    weight = retention * state[STATISTIC_WEIGHT + scale] + exposure[row]
                    state[STATISTIC_WEIGHT + scale] = weight
                    for column in range(performance.shape[1]):
                        index = scale * performance.shape[1] + column
                        statistics[player, index] *= retention
                        statistics[player, index] += performance[row, column]
                for other in range(first, min(last, first + TEAMMATE_SLOTS + 1)):
                    teammate = rosters.player[other]
                    if teammate == UNKNOWN or other == row:
                        continue
                    selected = 0  # the team-mate's slot, or else the least recently used one
                    for slot in range(TEAMMATE_SLOTS):
                        if teammates[player, slot, TEAMMATE] == teammate:
                            selected = slot
                            break
                        oldest = teammates[player, selected, LAST_SHARED]
                        if teammates[player, slot, LAST_SHARED] < oldest:
                            selected = slot
                    if teammates[player, selected, TEAMMATE] != teammate:
                        teammates[player, selected, TEAMMATE] = teammate
                        teammates[player, selected, SHARED_COUNT] = 0
                    teammates[player, selected, SHARED_COUNT] += 1
                    teammates[player, selected, LAST_SHARED] = state[COUNT]
