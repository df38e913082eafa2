"""A queue in array form, with its tickets in ascending order of skill.

A roster is a row of `2 * team_size` player indices: the first team, then the second. The members
of a party are adjacent, and in ascending order.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optmatch_ml.arrays import Array, compute_offsets, expand_ranges
from optmatch_ml.planner.constraints import (
    Regions,
    RoleLimits,
    build_regions,
    build_role_limits,
    list_conflicts,
)
from optmatch_ml.planner.messages import Queue, Ticket
from optmatch_ml.planner.scoring import PlayerInputs, Scorer
from optmatch_ml.planner.settings import QueueSettings
from optmatch_warehouse.errors import OptMatchError

MAX_WAIT_FRACTION = 100.0


@dataclass(frozen=True)
class Pool:
    """Tickets, their players' ratings, and the constraints between them."""

    team_size: int
    skill_range: float  # expected for a random match of this game
    tickets: list[Ticket]
    queue_index: Array  # (ticket,) position in the request
    size: Array  # (ticket,)
    ticket_skill: Array  # (ticket,) the mean of its players'
    wait_fraction: Array  # (ticket,) of `max_wait_seconds`
    is_overdue: Array  # (ticket,)

    player_ids: Array  # (player,) of str
    skill: Array  # (player,) in logit units; it decides tiers and spread
    strength: Array  # (player,) `skill` plus the effect of the usual heroes; it decides balance
    skill_variance: Array  # (player,)
    is_new: Array  # (player,)
    player_inputs: PlayerInputs

    roles: RoleLimits
    regions: Regions
    conflicts: Array

    @cached_property
    def first_player(self) -> Array:
        """(ticket,) index of each ticket's first player."""
        return compute_offsets(self.size)[:-1]

    @cached_property
    def player_ticket(self) -> Array:
        """(player,) index of each player's ticket."""
        return np.repeat(np.arange(len(self.size)), self.size)

    @cached_property
    def role_load(self) -> Array:
        """(ticket, limit) sum of the loads of each ticket's players."""
        return np.add.reduceat(self.roles.load, self.first_player, dtype=np.int32)

    @cached_property
    def is_playable(self) -> Array:
        """(ticket,) whether the ticket's own size, roles and latencies allow any match."""
        fits_roles = (self.role_load <= self.roles.capacity).all(axis=1)
        is_playable: Array = (self.size <= self.team_size) & fits_roles & (self.regions.mask != 0)
        return is_playable

    def build_rosters(self, ticket_team: Array) -> Array:
        """Return rosters, given each ticket's team: `2 * match + side`, or -1 for none."""
        player_team = ticket_team[self.player_ticket]
        players = np.flatnonzero(player_team >= 0)
        players = players[np.argsort(player_team[players], kind="stable")]
        return players.reshape(-1, 2 * self.team_size)

    def exclude_rosters(self, is_free: Array, rosters: Array) -> Array:
        """Return the (ticket,) flags `is_free`, cleared for the tickets in `rosters`."""
        is_free = is_free.copy()
        is_free[self.player_ticket[rosters]] = False
        return is_free


def build_pool(queue: Queue, settings: QueueSettings, scorer: Scorer) -> Pool:
    """Encode a queue that has at least one ticket. Raises `OptMatchError`."""
    player_ids = [player_id for ticket in queue.tickets for player_id in ticket.player_ids]
    _validate_tickets(queue.tickets, player_ids, settings.max_player_count)
    size = np.array([len(ticket.player_ids) for ticket in queue.tickets])
    wait_seconds = np.array([ticket.wait_seconds for ticket in queue.tickets], np.float64)
    codes = scorer.encode_ids("player_id", player_ids)
    first_player = compute_offsets(size)[:-1]
    skill = scorer.own_skill[codes]
    ticket_skill = np.add.reduceat(skill, first_player) / size

    order = np.argsort(ticket_skill, kind="stable")
    players = expand_ranges(first_player[order], size[order])
    tickets = [queue.tickets[index] for index in order.tolist()]
    size, wait_seconds, codes = size[order], wait_seconds[order], codes[players]
    is_overdue = wait_seconds >= settings.max_wait_seconds
    wait_fraction = np.maximum(wait_seconds / max(settings.max_wait_seconds, 1e-9), is_overdue)
    heroes = [
        ticket.heroes.get(player_id) if ticket.heroes else None
        for ticket in tickets
        for player_id in ticket.player_ids
    ]
    context = {
        "mode": int(scorer.encode_ids("mode", [queue.mode])[0]),
        "map": int(scorer.encode_ids("map", [queue.map])[0]),
    }
    return Pool(
        team_size=queue.team_size,
        skill_range=scorer.compute_skill_range(2 * queue.team_size),
        tickets=tickets,
        queue_index=order,
        size=size,
        ticket_skill=ticket_skill[order],
        wait_fraction=np.minimum(wait_fraction, MAX_WAIT_FRACTION),
        is_overdue=is_overdue,
        player_ids=np.array(player_ids, object)[players],
        skill=skill[players],
        strength=scorer.ratings.skill[codes].astype(np.float64),
        skill_variance=scorer.ratings.standard_deviation[codes].astype(np.float64) ** 2,
        is_new=scorer.ratings.match_count[codes] < settings.new_player_match_count,
        player_inputs=PlayerInputs(
            codes, scorer.encode_ids("hero", heroes), np.repeat(size, size), context
        ),
        roles=build_role_limits(tickets, settings.role_quotas, queue.team_size),
        regions=build_regions(tickets, wait_fraction, settings),
        conflicts=list_conflicts(tickets),
    )


def _validate_tickets(tickets: list[Ticket], player_ids: list[str], max_player_count: int) -> None:
    if len(player_ids) > max_player_count:
        raise OptMatchError(
            f"tickets must hold at most max_player_count = {max_player_count} players, "
            f"got {len(player_ids)}"
        )
    ticket_ids = [ticket.ticket_id for ticket in tickets]
    for field, values in (("ticket_id", ticket_ids), ("player_ids", player_ids)):
        if len(set(values)) < len(values):
            [(value, count)] = Counter(values).most_common(1)
            raise OptMatchError(f"{field}: {value!r} occurs {count} times in the queue")
    for ticket in tickets:
        if ticket.heroes or ticket.roles:
            named = {*(ticket.heroes or ()), *(ticket.roles or ())}
            if unknown := named.difference(ticket.player_ids):
                raise OptMatchError(
                    f"heroes or roles of ticket {ticket.ticket_id!r} name {min(unknown)!r}, "
                    "who is not in its player_ids"
                )
