"""Each player's history apart from results: experience, activity, team-mates and statistics."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from optmatch_ml.arrays import Array, Arrays, compile_kernel
from optmatch_ml.skill.inlining import compile_helper, prefetch_entry
from optmatch_ml.skill.rosters import UNKNOWN, Rosters

ACTIVITY_DAYS = (4.0, 30.0, 180.0)
STATISTIC_RETENTION = (0.9, 0.99)  # per match of the player
STATISTIC_PRIOR_WEIGHT = (3.0, 6.0)
PEER_RETENTION = 0.93
EXPOSURE_RETENTION = 0.9
TEAMMATE_SLOTS = 12
HISTORY_FEATURE_COUNT = 20

# Columns of the row features.
ROW_SHARE, ROW_EXPERIENCE, ROW_IDLE, ROW_FAMILIARITY, ROW_FEATURE_COUNT = range(5)
# Columns of `Profiles.players`; STATISTIC_WEIGHT and ACTIVITY have one per time scale.
COUNT, LAST_TIME, EXPOSURE, EXPOSURE_WEIGHT, STATISTIC_WEIGHT = range(5)
FIRST_TIME, ENTRY_RATE, TEAM_EXPERIENCE, OPPONENT_EXPERIENCE, PEER_WEIGHT, ACTIVITY = range(6, 12)
# Last axis of `Profiles.teammates`.
TEAMMATE, SHARED_COUNT, LAST_SHARED = range(3)
# Entries of `Profiles.population`.
LATEST_TIME, MEAN_EXPERIENCE, NEW_PLAYER_RATE, NEW_PLAYER_EXPOSURE = range(4)


class Profiles(NamedTuple):
    """The state that this module maintains."""

    players: Array  # (player, column)
    statistics: Array  # (player, time scale * performance column) decayed sums
    teammates: Array  # (player, slot, 3) the most recent team-mates
    population: Array


def create_profiles(performance_count: int, *, has_history: bool) -> Arrays:
    """Return the arrays of `Profiles` before any match."""
    return {
        "players": np.zeros((1, ACTIVITY + len(ACTIVITY_DAYS) if has_history else FIRST_TIME)),
        "statistics": np.zeros((1, len(STATISTIC_RETENTION) * performance_count), np.float32),
        "teammates": np.zeros((1, TEAMMATE_SLOTS * has_history, 3), np.int32),
        "population": np.array([-1e9, 0.0, 1.0, 1.0]),
    }


@compile_helper
def _prefetch_profile(profiles: Profiles, rosters: Rosters, row: int) -> None:
    prefetch_entry(profiles.players, rosters.player, row)
    prefetch_entry(profiles.statistics, rosters.player, row)
    prefetch_entry(profiles.teammates, rosters.player, row)


@compile_helper
def _describe_activity(profiles: Profiles, player: int, time: float, values: Array) -> None:
    """Write `values[3:15]`: a known player's experience, activity, idle time and usual peers."""
    players, latest_time = profiles.players, profiles.population[LATEST_TIME]
    count, last_time = players[player, COUNT], players[player, LAST_TIME]
    # Days after the state's last match are unobserved, so they do not count as inactivity.
    now = min(max(time, latest_time), latest_time + 1.0)
    values[3] = 0.5 * log(1 + count)
    values[4] = 2 * count / (count + 5)
    values[5] = 2 * count / (count + 40)
    for scale in range(len(ACTIVITY_DAYS)):
        decay = exp((last_time - now) / ACTIVITY_DAYS[scale])
        values[6 + scale] = log(1 + players[player, ACTIVITY + scale] * decay)
    values[9] = 0.7 * log(1 + now - last_time)
    values[10] = 0.7 * log(1 + (now - players[player, FIRST_TIME]) / 30)
    values[11] = 2 / (1 + (max(time, now) - last_time) ** 2)
    values[12] = players[player, TEAM_EXPERIENCE] / players[player, PEER_WEIGHT]
    values[13] = players[player, OPPONENT_EXPERIENCE] / players[player, PEER_WEIGHT]
    values[14] = 2 * players[player, ENTRY_RATE]


@compile_helper
def _describe_teammates(
    profiles: Profiles, row_player: Array, player: int, first: int, last: int, values: Array
) -> None:
    """Write `values[15:20]`: how often and how lately a player was with the rows `first:last`."""
    teammates = profiles.teammates
    known, retained, shared, recent = 0, 0, 0, 0.0
    for slot in range(teammates.shape[1]):
        teammate, is_present = teammates[player, slot, TEAMMATE], False
        if teammate == UNKNOWN:
            break
        for row in range(first, last):
            is_present |= row_player[row] == teammate
        if is_present:
            gap = profiles.players[player, COUNT] - teammates[player, slot, LAST_SHARED]
            known += 1
            retained += gap == 0
            shared += teammates[player, slot, SHARED_COUNT]
            recent += 1 / (1 + 0.2 * gap)
    if known:
        teammate_count = min(last - first - 1, TEAMMATE_SLOTS)
        values[15] = 2 * known / teammate_count
        values[16] = 2 * retained / teammate_count
        values[17] = retained > 0
        values[18] = 0.7 * log(1 + shared / teammate_count)
        values[19] = 2 * recent / teammate_count


@compile_kernel
def read_profiles(
    profiles: Profiles,
    rosters: Rosters,
    prematch: Array,
    start: int,
    stop: int,
    covariates: Array,
    row_features: Array,
) -> None:
    """Write `rosters.loading` and the other outputs for the matches `start:stop`.

    The first columns of `covariates` receive side differences of the history features, the mean
    statistics, `prematch`, and `prematch` weighted towards new players.
    """
    players, statistics, teammates, population = profiles
    offsets, loading = rosters.team_offsets, rosters.loading
    performance_count = statistics.shape[1] // len(STATISTIC_RETENTION)
    values = np.zeros(HISTORY_FEATURE_COUNT if teammates.shape[1] else 0)
    prematch_start = len(values) + statistics.shape[1]
    for team in range(2 * start, 2 * stop):
        match, first, last, total = team // 2, offsets[team], offsets[team + 1], 0.0
        for row in range(first, last):
            _prefetch_profile(profiles, rosters, row)
            player = rosters.player[row]
            exposure = players[player, EXPOSURE] + 0.5 * population[NEW_PLAYER_EXPOSURE]
            loading[row] = exposure / (players[player, EXPOSURE_WEIGHT] + 0.5)
            total += loading[row]
        for row in range(first, last):
            player, exposure = rosters.player[row], loading[row]
            count = players[player, COUNT]
            row_features[row, ROW_SHARE] = exposure / total
            signed = loading[row] = exposure / total * (1 - 2 * (team % 2))
            if len(values):
                values[0] = rosters.is_anonymous[row]
                values[1] = count == 0 and not rosters.is_anonymous[row]
                values[2] = 2 * exposure
                if count > 0:
                    _describe_activity(profiles, player, rosters.time_days[match], values)
                    _describe_teammates(profiles, rosters.player, player, first, last, values)
                row_features[row, ROW_EXPERIENCE] = values[3]
                row_features[row, ROW_IDLE] = values[9]
                row_features[row, ROW_FAMILIARITY] = values[18]
                for column in range(len(values)):
                    covariates[match, column] += signed * values[column]
                    values[column] = 0.0
            for scale in range(len(STATISTIC_RETENTION)):
                weight = players[player, STATISTIC_WEIGHT + scale] + STATISTIC_PRIOR_WEIGHT[scale]
                for column in range(scale * performance_count, (scale + 1) * performance_count):
                    value = signed / weight * statistics[player, column]
                    covariates[match, len(values) + column] += value
            for column in range(prematch.shape[1]):
                value = signed * prematch[row, column]
                covariates[match, prematch_start + 2 * column] += value
                covariates[match, prematch_start + 2 * column + 1] += value / (1 + count / 8)


@compile_helper
def _record_teammate(teammates: Array, player: int, teammate: int, count: float) -> None:
    selected = 0  # the team-mate's slot, or else the least recently used one
    for slot in range(TEAMMATE_SLOTS):
        if teammates[player, slot, TEAMMATE] == teammate:
            selected = slot
            break
        if teammates[player, slot, LAST_SHARED] < teammates[player, selected, LAST_SHARED]:
            selected = slot
    if teammates[player, selected, TEAMMATE] != teammate:
        teammates[player, selected, TEAMMATE] = teammate
        teammates[player, selected, SHARED_COUNT] = 0
    teammates[player, selected, SHARED_COUNT] += 1
    teammates[player, selected, LAST_SHARED] = count


@compile_helper
def _update_history(profiles: Profiles, rosters: Rosters, match: int, experience: Array) -> None:
    """Learn what the history features need from `match`, before it is counted."""
    players, _, teammates, population = profiles
    offsets, time = rosters.team_offsets, population[LATEST_TIME]
    for side in range(2):
        first, last = offsets[2 * match + side], offsets[2 * match + side + 1]
        experience[side] = 0.0
        for row in range(first, last):
            count = players[rosters.player[row], COUNT]
            experience[side] += log(1 + count) / (last - first)
            population[NEW_PLAYER_RATE] += 0.001 * ((count == 0) - population[NEW_PLAYER_RATE])
        population[MEAN_EXPERIENCE] += 0.002 * (experience[side] - population[MEAN_EXPERIENCE])
    for row in range(offsets[2 * match], offsets[2 * match + 2]):
        player, side = rosters.player[row], int(row >= offsets[2 * match + 1])
        if player == UNKNOWN:
            continue
        if players[player, COUNT] == 0:
            # While most players are new to the log, few of them are new to the game.
            players[player, ENTRY_RATE] = population[NEW_PLAYER_RATE]
            players[player, FIRST_TIME] = players[player, LAST_TIME] = time
        for scale in range(len(ACTIVITY_DAYS)):
            decay = exp((players[player, LAST_TIME] - time) / ACTIVITY_DAYS[scale])
            players[player, ACTIVITY + scale] = 1 + decay * players[player, ACTIVITY + scale]
        players[player, PEER_WEIGHT] = PEER_RETENTION * players[player, PEER_WEIGHT] + 1
        for peer in range(2):
            level = experience[(side + peer) % 2] - population[MEAN_EXPERIENCE]
            players[player, TEAM_EXPERIENCE + peer] *= PEER_RETENTION
            players[player, TEAM_EXPERIENCE + peer] += level
        first, last = offsets[2 * match + side], offsets[2 * match + side + 1]
        for other in range(first, min(last, first + TEAMMATE_SLOTS + 1)):
            teammate = rosters.player[other]
            if teammate != UNKNOWN and teammate != player:
                _record_teammate(teammates, player, teammate, players[player, COUNT] + 1)


@compile_kernel
def update_profiles(
    profiles: Profiles, rosters: Rosters, exposure: Array, performance: Array, start: int, stop: int
) -> None:
    """Learn the matches `start:stop`, given each row's `exposure` and `performance`."""
    players, statistics, teammates, population = profiles
    experience = np.zeros(2)
    for match in range(start, stop):
        time = population[LATEST_TIME] = max(rosters.time_days[match], population[LATEST_TIME])
        if teammates.shape[1]:
            _update_history(profiles, rosters, match, experience)
        for row in range(rosters.team_offsets[2 * match], rosters.team_offsets[2 * match + 2]):
            _prefetch_profile(profiles, rosters, row)
            player = rosters.player[row]
            if player == UNKNOWN:
                continue
            if players[player, COUNT] == 0:
                residual = max(exposure[row], 0.1) - population[NEW_PLAYER_EXPOSURE]
                population[NEW_PLAYER_EXPOSURE] += 0.02 * residual
                players[player, LAST_TIME] = time
            decay = 1 / (1 + (time - players[player, LAST_TIME]) / 365)
            players[player, LAST_TIME] = time
            players[player, COUNT] += 1
            players[player, EXPOSURE] *= EXPOSURE_RETENTION
            players[player, EXPOSURE] += exposure[row]
            players[player, EXPOSURE_WEIGHT] *= EXPOSURE_RETENTION
            players[player, EXPOSURE_WEIGHT] += 1
            for scale in range(len(STATISTIC_RETENTION)):
                retention = STATISTIC_RETENTION[scale] * decay
                players[player, STATISTIC_WEIGHT + scale] *= retention
                players[player, STATISTIC_WEIGHT + scale] += exposure[row]
                for column in range(performance.shape[1]):
                    index = scale * performance.shape[1] + column
                    statistics[player, index] *= retention
                    statistics[player, index] += performance[row, column]
