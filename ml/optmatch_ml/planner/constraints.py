"""The hard constraints of a queue in array form: roles, regions and block lists."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.planner.messages import MAX_REGION_COUNT, Ticket
from optmatch_ml.planner.settings import QueueRules
from optmatch_warehouse.errors import OptMatchError


@dataclass(frozen=True)
class RoleLimits:
    """Role quotas as linear limits on a team, by Hall's marriage theorem.

    A team can be given roles if and only if, for each set of roles, its players who accept only
    roles in that set do not outnumber the set's slots plus the slots that are open to anyone.
    """

    load: Array  # (player, limit) 1 if the player counts towards the limit
    capacity: Array  # (limit,)


@dataclass(frozen=True)
class Regions:
    """Where each ticket may play. A queue with no latencies has one unnamed region."""

    names: list[str | None]
    latency_ms: Array  # (ticket, region), infinite where the ticket may not play
    has_latencies: Array  # (ticket,)

    @cached_property
    def is_allowed(self) -> Array:
        """(ticket, region) flags."""
        return np.isfinite(self.latency_ms)

    @cached_property
    def mask(self) -> Array:
        """(ticket,) `is_allowed` as one bit per region."""
        bits = np.uint64(1) << np.arange(len(self.names), dtype=np.uint64)
        mask: Array = (self.is_allowed * bits).sum(axis=1)
        return mask


def build_role_limits(tickets: list[Ticket], quotas: dict[str, int], team_size: int) -> RoleLimits:
    """Return the limits that can bind for these tickets' players. Raises `OptMatchError`."""
    open_count = team_size - sum(quotas.values())
    if open_count < 0:
        raise OptMatchError(
            f"role_quotas must sum to at most team_size {team_size}, got {sum(quotas.values())}"
        )
    bits = {role: 1 << index for index, role in enumerate(quotas)}
    all_roles = (1 << len(quotas)) - 1
    accepted = np.array(
        [
            sum(bits.get(role, 0) for role in set(ticket.roles[player_id]))
            if ticket.roles and player_id in ticket.roles
            else all_roles
            for ticket in tickets
            for player_id in ticket.player_ids
        ],
        np.int64,
    )
    subsets = np.arange(all_roles)
    distinct = np.unique(accepted)
    is_contained = (distinct & ~subsets[:, None]) == 0  # (subset, distinct)
    # A subset that is not a union of accepted sets has the load of a smaller one.
    unions = np.bitwise_or.reduce(distinct * is_contained, axis=1)
    subsets = subsets[(unions == subsets) & is_contained.any(axis=1)]
    slot_counts = np.array(list(quotas.values()), np.int64)
    capacity = open_count + (subsets[:, None] >> np.arange(len(quotas)) & 1) @ slot_counts
    return RoleLimits(((accepted[:, None] & ~subsets) == 0).astype(np.int16), capacity)


def build_regions(tickets: list[Ticket], wait_fraction: Array, rules: QueueRules) -> Regions:
    """Return the regions within each ticket's latency limit. Raises `OptMatchError`."""
    names = sorted({name for ticket in tickets for name in ticket.latencies_ms or ()})
    if not names:
        return Regions([None], np.zeros((len(tickets), 1)), np.zeros(len(tickets), bool))
    if len(names) > MAX_REGION_COUNT:
        raise OptMatchError(
            f"latencies_ms must name at most {MAX_REGION_COUNT} regions, got {len(names)}"
        )
    latency_ms = np.array(
        [
            [ticket.latencies_ms.get(name, np.inf) for name in names]
            if ticket.latencies_ms
            else [0.0] * len(names)
            for ticket in tickets
        ]
    )
    limit_ms = rules.max_latency_ms + rules.latency_relaxation_ms * np.minimum(wait_fraction, 1)
    latency_ms[latency_ms > limit_ms[:, None]] = np.inf
    has_latencies = np.array([bool(ticket.latencies_ms) for ticket in tickets])
    return Regions([*names], latency_ms, has_latencies)


def list_conflicts(tickets: list[Ticket]) -> Array:
    """Return the sorted (conflict, 2) ticket pairs that a block list separates, in both orders."""
    blocks = [
        (index, player_id)
        for index, ticket in enumerate(tickets)
        for player_id in ticket.blocked_player_ids or ()
    ]
    if not blocks:
        return np.zeros((0, 2), np.int64)
    owners = {
        player_id: index for index, ticket in enumerate(tickets) for player_id in ticket.player_ids
    }
    first, second = np.array([(index, owners.get(blocked, index)) for index, blocked in blocks]).T
    keys = np.concatenate([first * len(tickets) + second, second * len(tickets) + first])
    pairs = np.column_stack(np.divmod(np.unique(keys), len(tickets)))
    return pairs.compress(pairs[:, 0] != pairs[:, 1], axis=0)
