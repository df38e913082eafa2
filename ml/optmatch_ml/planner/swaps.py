"""Local search: exchange two tickets of one size and similar skill, and split both units again.

One of the two may be unmatched, which is how a ticket that has waited longer takes a slot.
"""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.planner.pool import Pool
from optmatch_ml.planner.splits import Predictor, Units, choose_splits
from optmatch_ml.planner.utility import MIN_TOLERANCE, Objective

UNMATCHED = -1
MIN_NEIGHBOR_COUNT = 8
PAIR_COUNT = 8_000
"""Ticket pairs to consider, unless `MIN_NEIGHBOR_COUNT` gives more."""
MIN_SWAPS_PER_UNIT = 4
MIN_GAIN = 0.002
REJECTED_SLOPE = 0.1


@dataclass(frozen=True)
class SwapBudget:
    """The swaps to score in one round, and the splits to score for each changed unit."""

    swap_count: int
    split_count: int


def swap_tickets(
    objective: Objective, predict: Predictor, units: Units, is_free: Array, budget: SwapBudget
) -> int:
    """Apply disjoint improving swaps among the free tickets to `units`, and return their count."""
    pool = objective.pool
    unit = np.full(len(is_free), UNMATCHED)
    unit[pool.player_ticket[units.rosters]] = np.arange(len(units.rosters))[:, None]
    pairs = _list_pairs(pool, unit, is_free)
    pairs = _drop_infeasible_pairs(pool, units.rosters, unit, pairs)
    pairs = _select_pairs(objective, units, unit, pairs, budget.swap_count)
    if not pairs.size:
        return 0

    # Arrays of shape (2, swap): row 0 for the first ticket's unit, row 1 for the second's.
    is_unit = unit[pairs] != UNMATCHED
    leaving, entering = pairs[is_unit, None], pairs[::-1][is_unit, None]
    changed = unit[pairs][is_unit]
    rosters = units.rosters[changed]
    shift = pool.first_player[entering] - pool.first_player[leaving]
    rosters = np.where(pool.player_ticket[rosters] == leaving, rosters + shift, rosters)
    candidates = choose_splits(objective, predict, rosters, budget.split_count)
    gain, candidate_index = np.zeros(pairs.shape), np.full(pairs.shape, -1)
    value = _compute_value(objective, units)
    gain[is_unit] = _compute_value(objective, candidates) - value[changed]
    candidate_index[is_unit] = np.arange(len(changed))

    resources = np.where(is_unit, unit[pairs], -1 - pairs)
    selected = _select_disjoint(resources, gain.sum(axis=0))
    accepted = candidate_index[:, selected]
    accepted = accepted[accepted >= 0]
    units.assign(changed[accepted], candidates.select(accepted))
    return len(selected)


def _compute_value(objective: Objective, units: Units) -> Array:
    """Return each unit's share of the plan's objective, which is near 0 below the threshold."""
    pool = objective.pool
    tickets = pool.player_ticket[units.rosters]
    priority = (objective.ticket_priority / pool.size)[tickets].sum(axis=1)
    is_accepted = objective.meets_threshold(units.rosters, units.utility)
    return np.where(is_accepted, 1 + units.utility + priority, REJECTED_SLOPE * units.utility)


def _list_pairs(pool: Pool, unit: Array, is_free: Array) -> Array:
    """Return (2, pair) tickets of one size, near in skill, that are in different units."""
    tickets = np.flatnonzero(is_free)
    tickets = tickets[np.argsort(pool.size[tickets], kind="stable")]
    neighbor_count = min(max(PAIR_COUNT // len(tickets), MIN_NEIGHBOR_COUNT), len(tickets))
    first = np.repeat(tickets, neighbor_count)
    positions = np.arange(len(tickets))[:, None] + np.arange(1, neighbor_count + 1)
    second = np.append(tickets, np.full(neighbor_count, -1))[positions.ravel()]
    is_valid = (second >= 0) & (unit[first] != unit[second])
    is_valid &= pool.size[first] == pool.size[second]
    return np.stack([first[is_valid], second[is_valid]])


def _select_pairs(
    objective: Objective, units: Units, unit: Array, pairs: Array, count: int
) -> Array:
    """Return at most `count` pairs: those whose swap could gain the most."""
    bound = _bound_gain(objective, units, unit, pairs)
    is_promising = bound.sum(axis=0) > MIN_TOLERANCE
    pairs, bound = pairs.compress(is_promising, axis=1), bound.compress(is_promising, axis=1)
    # A unit accepts one swap per round, so its k-th best counts for 1/k of its bound.
    improved_unit = np.where(bound[0] >= bound[1], unit[pairs[0]], unit[pairs[1]])
    total = bound.sum(axis=0)
    order = np.lexsort((-total, improved_unit))
    rank = np.arange(len(order)) - np.searchsorted(improved_unit[order], improved_unit[order])
    is_retained = rank < max(count // len(units.rosters), MIN_SWAPS_PER_UNIT)
    order, rank = order[is_retained], rank[is_retained]
    return pairs[:, order[np.argsort(-total[order] / (1 + rank), kind="stable")[:count]]]


def _bound_gain(objective: Objective, units: Units, unit: Array, pairs: Array) -> Array:
    """Return the (2, pair) gain of each unit, if its new split were perfectly even."""
    pool, rosters = objective.pool, units.rosters
    leaving, entering = pairs, pairs[::-1]
    high = np.maximum.reduceat(pool.skill, pool.first_player)
    low = np.minimum.reduceat(pool.skill, pool.first_player)
    new_range = np.maximum(
        _reduce_others(np.maximum, high, pool, rosters)[leaving], high[entering]
    ) - np.minimum(_reduce_others(np.minimum, low, pool, rosters)[leaving], low[entering])
    spread_cost = objective.rules.spread_weight / pool.skill_range
    shortfall = objective.compute_shortfall(rosters, units.utility)
    is_rejected = ~objective.meets_threshold(rosters, units.utility)
    potential = shortfall + is_rejected + spread_cost * np.ptp(pool.skill[rosters], axis=1)
    # Between two units the priorities cancel, so they count only for an unmatched ticket.
    priority_gain = objective.ticket_priority[entering] - objective.ticket_priority[leaving]
    bound = potential[unit[leaving]] - spread_cost * new_range
    bound += priority_gain * (unit[entering] == UNMATCHED)
    return np.where(unit[leaving] == UNMATCHED, 0.0, bound)


def _reduce_others(operation: np.ufunc, values: Array, pool: Pool, rosters: Array) -> Array:
    """Return, for each ticket, an idempotent reduction of `values` over the rest of its unit."""
    tickets = pool.player_ticket[rosters].T
    # Each slot starts from one on the other team, which cannot hold the same ticket.
    reduced = values[np.roll(tickets, pool.team_size, axis=0)]
    for other in tickets:
        operation(reduced, values[other], out=reduced, where=tickets != other)
    result = values.copy()
    result[tickets] = reduced
    return result


def _drop_infeasible_pairs(pool: Pool, rosters: Array, unit: Array, pairs: Array) -> Array:
    """Keep the swaps after which both units have a region, enough role slots, and no conflict."""

    def filter_pairs(fits: Array) -> Array:
        return pairs.compress((fits | (unit[pairs] == UNMATCHED)).all(axis=0), axis=1)

    if len(pool.regions.names) > 1:
        mask = pool.regions.mask
        shared = _reduce_others(np.bitwise_and, mask, pool, rosters)
        pairs = filter_pairs(shared[pairs] & mask[pairs[::-1]] != 0)
    if len(pool.roles.capacity):
        capacity = 2 * pool.roles.capacity.astype(np.int32)
        slack = (capacity - pool.roles.load[rosters].sum(axis=1, dtype=np.int32))[unit]
        slack += pool.role_load
        entering_load = pool.role_load.take(pairs[::-1], axis=0)
        pairs = filter_pairs((entering_load <= slack.take(pairs, axis=0)).all(axis=2))
    if len(pool.conflicts):
        key_base = len(rosters) + 1
        excluded = pool.conflicts[:, 0] * key_base + unit[pool.conflicts[:, 1]]
        pairs = filter_pairs(~np.isin(pairs[::-1] * key_base + unit[pairs], excluded))
    return pairs


def _select_disjoint(resources: Array, gain: Array) -> list[int]:
    """Return the swaps with the largest gains that share none of their (2, swap) resources."""
    improving = np.flatnonzero(gain > MIN_GAIN)
    used: set[int] = set()
    selected = []
    for swap in improving[np.argsort(-gain[improving], kind="stable")].tolist():
        if used.isdisjoint(required := resources[:, swap].tolist()):
            used.update(required)
            selected.append(swap)
    return selected
