"""The reason that each unmatched ticket has no match."""

from functools import cache

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.planner.messages import ReasonCode, UnmatchedTicket
from optmatch_ml.planner.splits import Units
from optmatch_ml.planner.utility import Objective


def explain_unmatched(
    objective: Objective, accepted: Units, rejected: Units
) -> list[UnmatchedTicket]:
    """Return the tickets outside `accepted` in the queue's order, each with its first obstacle."""
    pool, team_size = objective.pool, objective.pool.team_size
    is_unmatched = pool.exclude_rosters(np.ones(len(pool.size), bool), accepted.rosters)
    remaining = np.flatnonzero(is_unmatched & pool.is_playable)
    region_player_counts = pool.size[remaining] @ pool.regions.is_allowed[remaining]
    peer_counts = (pool.regions.is_allowed * region_player_counts).max(axis=1)
    size_counts = np.bincount(pool.size[remaining], minlength=team_size + 1)
    fits_sizes = cache(lambda size: _can_fill_teams(size, size_counts))
    # The players outside a limit must fill the slots beyond its capacity.
    outside_counts = pool.size[remaining].sum() - pool.role_load[remaining].sum(axis=0)
    lacks_roles = (outside_counts < 2 * (team_size - pool.roles.capacity)).any()
    candidate = np.full(len(pool.size), -1)
    candidate[pool.player_ticket[rejected.rosters]] = np.arange(len(rejected.rosters))[:, None]
    thresholds = objective.compute_threshold(rejected.rosters)

    def find_reason(ticket: int) -> tuple[ReasonCode, str]:
        size = pool.size[ticket]
        if size > team_size:
            return "party_too_large", f"the party of {size} exceeds team_size {team_size}"
        if not pool.regions.mask[ticket]:
            return "latency", "no region in latencies_ms is within max_latency_ms"
        if not pool.is_playable[ticket]:
            return "roles", "the ticket's roles do not fit role_quotas"
        if (index := candidate[ticket]) >= 0:
            return "low_utility", (
                f"the best match found has utility {rejected.utility[index]:.2f} (win probability "
                f"{rejected.win_probability[index]:.2f}); the minimum at this wait is "
                f"{thresholds[index]:.2f}"
            )
        if peer_counts[ticket] < 2 * team_size:
            return "too_few_players", (
                f"a match needs {2 * team_size} players in one region; {peer_counts[ticket]} remain"
            )
        if not fits_sizes(size):
            return "party_sizes", f"the remaining party sizes cannot form two teams of {team_size}"
        if lacks_roles:
            return "roles", "the remaining players cannot fill role_quotas"
        return "no_fit", (
            "found no remaining tickets that are near enough in skill for min_utility, and that "
            "also satisfy the party, role, region and block constraints"
        )

    tickets = np.flatnonzero(is_unmatched)
    unmatched = []
    for ticket in tickets[np.argsort(pool.queue_index[tickets])].tolist():
        code, reason = find_reason(ticket)
        ticket_id = pool.tickets[ticket].ticket_id
        unmatched.append(UnmatchedTicket(ticket_id=ticket_id, reason=reason, reason_code=code))
    return unmatched


def _can_fill_teams(own_size: int, size_counts: Array) -> bool:
    """Return whether parties with these counts fill two teams, using one of `own_size`."""
    team_size = len(size_counts) - 1
    is_reachable = np.zeros((team_size + 1, team_size + 1), bool)  # by each team's player count
    is_reachable[own_size, 0] = True
    for size in range(1, team_size + 1):
        for _ in range(min(size_counts[size] - (size == own_size), 2 * (team_size // size))):
            previous = is_reachable.copy()
            is_reachable[size:] |= previous[:-size]
            is_reachable[:, size:] |= previous[:, :-size]
    return bool(is_reachable[-1, -1])
