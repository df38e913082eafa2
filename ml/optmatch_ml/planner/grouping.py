"""Greedy grouping: each anchor ticket takes its nearest neighbors in skill that fit."""

import numpy as np

from optmatch_ml.arrays import Array, compile_kernel
from optmatch_ml.planner.pool import Pool
from optmatch_ml.planner.utility import Objective

SCAN_LIMIT = 512
"""Free tickets examined in each direction for one slot, which keeps the time linear."""
MIN_SPREAD_WEIGHT = 0.05


def group_tickets(objective: Objective, is_free: Array, from_extremes: bool = True) -> Array:
    """Return feasible, disjoint rosters of free tickets. A feasible match can remain."""
    pool, rules = objective.pool, objective.rules
    anchors = _order_anchors(pool, is_free, from_extremes)
    is_allowed = pool.regions.is_allowed.T
    is_nearest = pool.regions.latency_ms.argmin(axis=1) == np.arange(len(is_allowed))[:, None]
    passes = [(members, anchors[pool.is_overdue[anchors]]) for members in is_allowed]
    passes += [(members, anchors) for members in is_nearest]
    if len(is_allowed) > 1:
        passes += [(members, anchors) for members in is_allowed]

    team = np.full(len(is_free), -1)
    conflict_offsets = np.searchsorted(pool.conflicts[:, 0], np.arange(len(is_free) + 1))
    conflict_targets = np.ascontiguousarray(pool.conflicts[:, 1])
    # The cost of party imbalance, in units of skill distance.
    party_cost = objective.party_load[pool.first_player] * pool.size * rules.party_weight
    party_cost *= pool.skill_range / max(rules.spread_weight, MIN_SPREAD_WEIGHT)
    for in_region, pass_anchors in passes:
        is_member = in_region & is_free & (team < 0)
        members, pass_anchors = np.flatnonzero(is_member), pass_anchors[is_member[pass_anchors]]
        if not len(pass_anchors):
            continue
        neighbors = np.full((2, len(team)), -1)
        neighbors[0, members[1:]], neighbors[1, members[:-1]] = members[:-1], members[1:]
        _fill_matches(
            pass_anchors,
            neighbors,
            np.bincount(pool.size[members], minlength=pool.team_size + 1),
            pool.ticket_skill,
            pool.size,
            party_cost,
            objective.search_radius,
            pool.role_load,
            pool.roles.capacity,
            conflict_offsets,
            conflict_targets,
            team,
            int(team.max()) + 1,
        )
    return pool.build_rosters(team)


def _order_anchors(pool: Pool, is_free: Array, from_extremes: bool) -> Array:
    """Return the free tickets: overdue ones first, then those that are hardest to fit.

    From the extremes of skill inwards, solo tickets form exact tiers, and the remainder is left
    at the median, where it is easiest to match later.
    """
    tickets = np.flatnonzero(is_free)
    extremity = np.abs(np.arange(len(tickets)) - (len(tickets) - 1) / 2)
    role_load, size = pool.role_load[tickets], pool.size[tickets]
    is_surplus = np.zeros(len(tickets), bool)
    if role_load.size:
        pressure = role_load.sum(axis=0) / np.maximum(pool.roles.capacity, 0.5)
        if pressure.max() > size.sum() / pool.team_size:
            is_surplus = role_load[:, pressure.argmax()] > 0
    keys = -extremity if from_extremes else extremity, is_surplus, -size, ~pool.is_overdue[tickets]
    return tickets[np.lexsort(keys)]


@compile_kernel
def _fill_matches(
    anchors: Array,
    neighbors: Array,  # (2, ticket) linked list of the free tickets: previous and next, or -1
    size_counts: Array,  # (team size + 1,) free tickets of each size
    skill: Array,
    size: Array,
    party_cost: Array,
    radius: Array,
    role_load: Array,
    role_capacity: Array,
    conflict_offsets: Array,
    conflict_targets: Array,
    team: Array,
    team_count: int,
) -> None:
    """Complete a match around each free anchor where possible, and record it in `team`."""
    team_size, limit_count = len(size_counts) - 1, len(role_capacity)
    excluded_by = np.full(len(team), -1)  # the anchor whose match cannot take this ticket
    chosen = np.full(2 * team_size, -1)
    chosen_side = np.full(2 * team_size, -1)
    is_fillable = np.full(team_size + 1, 1)
    slot_counts = np.full(2, 0)
    role_slots = np.full(2 * limit_count, 0)
    for anchor in anchors:
        if team[anchor] >= 0:
            continue
        for total in range(1, team_size + 1):
            is_fillable[total] = 0
            for part in range(1, total + 1):
                if size_counts[part] > 0 and is_fillable[total - part]:
                    is_fillable[total] = 1
                    break
        slot_counts[0] = slot_counts[1] = team_size
        for limit in range(limit_count):
            role_slots[limit] = role_slots[limit_count + limit] = role_capacity[limit]
        ticket, side, chosen_count, imbalance = anchor, 0, 0, 0.0
        while ticket >= 0:
            chosen[chosen_count], chosen_side[chosen_count] = ticket, side
            chosen_count += 1
            slot_counts[side] -= size[ticket]
            imbalance += (1 - 2 * side) * party_cost[ticket]
            for limit in range(limit_count):
                role_slots[side * limit_count + limit] -= role_load[ticket, limit]
            excluded_by[ticket] = anchor
            for index in range(conflict_offsets[ticket], conflict_offsets[ticket + 1]):
                excluded_by[conflict_targets[index]] = anchor

            side = 1 if slot_counts[1] > slot_counts[0] else 0
            ticket, best_cost = -1, np.inf
            for direction in range(2 if slot_counts[side] else 0):
                other = anchor
                for _ in range(SCAN_LIMIT):
                    other = neighbors[direction, other]
                    cost = abs(skill[other] - skill[anchor])
                    if other < 0 or cost >= best_cost or cost > radius[anchor]:
                        break
                    remainder = slot_counts[side] - size[other]
                    if excluded_by[other] == anchor or remainder < 0 or not is_fillable[remainder]:
                        continue
                    if abs(imbalance) > 1e-9:
                        cost += abs(imbalance + (1 - 2 * side) * party_cost[other])
                    for limit in range(limit_count if cost < best_cost else 0):
                        if role_load[other, limit] > role_slots[side * limit_count + limit]:
                            cost = np.inf
                            break
                    if cost < best_cost:
                        ticket, best_cost = other, cost

        if slot_counts[0] + slot_counts[1] == 0:
            for index in range(chosen_count):
                ticket = chosen[index]
                team[ticket] = team_count + chosen_side[index]
                size_counts[size[ticket]] -= 1
                for direction in range(2):
                    other = neighbors[direction, ticket]
                    if other >= 0:
                        neighbors[1 - direction, other] = neighbors[1 - direction, ticket]
            team_count += 2
