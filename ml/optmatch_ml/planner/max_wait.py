"""The maximum-wait rule, decided exactly by an integer program.

With block lists, finding a feasible match is as hard as finding an independent set, so the greedy
grouping cannot guarantee it. The program sees only the tickets that the search left over.
"""

import time

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.planner.pool import Pool

SOLVER_TIMEOUT_SECONDS = 5.0
INFEASIBLE_STATUS = 2


def match_overdue_tickets(pool: Pool, is_free: Array) -> tuple[Array, bool]:
    """Return rosters after which no free overdue ticket has a feasible match.

    Also return whether the solver timed out before it could prove that.
    """
    deadline = time.monotonic() + SOLVER_TIMEOUT_SECONDS
    team = np.full(len(is_free), -1)
    timed_out = False
    for in_region in pool.regions.is_allowed.T:
        while not timed_out:
            tickets = np.flatnonzero(in_region & is_free & (team < 0))
            if not pool.is_overdue[tickets].any() or pool.size[tickets].sum() < 2 * pool.team_size:
                break
            tickets = _drop_redundant_tickets(pool, tickets)
            is_chosen, timed_out = _solve_match(pool, tickets, deadline - time.monotonic())
            if is_chosen is None:
                break
            sides, indices = np.nonzero(is_chosen)
            team[tickets[indices]] = team.max() + 1 + sides
    return pool.build_rosters(team), timed_out


def _drop_redundant_tickets(pool: Pool, tickets: Array) -> Array:
    """Keep a subset of `tickets` that has a feasible overdue match whenever they have one.

    Tickets of one size and role load are interchangeable, apart from their conflicts. A ticket
    is redundant once those of its type with no conflict and a longer wait can fill a match.
    """
    tickets = tickets[np.lexsort((-pool.wait_fraction[tickets], ~pool.is_overdue[tickets]))]
    conflicts = pool.conflicts[np.isin(pool.conflicts, tickets).all(axis=1)]
    has_conflict = np.isin(tickets, conflicts)
    slot_counts: dict[bytes, int] = {}
    retained = []
    types = np.column_stack([pool.size[tickets], pool.role_load[tickets]])
    for ticket, ticket_type, is_conflicting in zip(tickets, types, has_conflict, strict=True):
        key = ticket_type.tobytes()
        if slot_counts.setdefault(key, 2 * pool.team_size) >= ticket_type[0]:
            retained.append(ticket)
            slot_counts[key] -= 0 if is_conflicting else ticket_type[0]
    return np.sort(retained)


def _solve_match(pool: Pool, tickets: Array, timeout_seconds: float) -> tuple[Array | None, bool]:
    """Return (side, ticket) flags of one match, or None; and whether the solver timed out."""
    from scipy import sparse
    from scipy.optimize import LinearConstraint, milp

    if timeout_seconds <= 0:
        return None, True
    count = len(tickets)
    pairs = pool.conflicts[np.isin(pool.conflicts, tickets).all(axis=1)]
    pairs = np.searchsorted(tickets, pairs[pairs[:, 0] < pairs[:, 1]])
    incidence = sparse.csr_array(
        (np.ones(pairs.size), pairs.ravel(), 2 * np.arange(len(pairs) + 1)), (len(pairs), count)
    )
    exclusive = sparse.vstack([sparse.eye_array(count), incidence], dtype=np.float64)
    # Variable `side * count + ticket` is 1 if the ticket plays on that side.
    constraints = [
        LinearConstraint(np.kron(np.eye(2), pool.size[tickets]), pool.team_size, pool.team_size),
        LinearConstraint(
            np.kron(np.eye(2), pool.role_load[tickets].T), ub=np.tile(pool.roles.capacity, 2)
        ),
        LinearConstraint(sparse.hstack([exclusive, exclusive], dtype=np.float64), ub=1),
        LinearConstraint(np.kron([1.0, 0.0], pool.is_overdue[tickets]), lb=1),
    ]
    result = milp(
        np.zeros(2 * count),
        integrality=np.ones(2 * count, np.int8),
        constraints=constraints,
        options={"time_limit": timeout_seconds},
    )
    if result.x is None:
        return None, result.status != INFEASIBLE_STATUS
    return result.x.reshape(2, count) > 0.5, False
