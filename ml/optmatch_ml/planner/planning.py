"""The planner's entry point, which the command line, the service and the Python API share."""

import copy
import math
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from optmatch_ml.arrays import Array
from optmatch_ml.champion import Champion
from optmatch_ml.planner.messages import Plan, PlannedMatch, Queue, parse_queue
from optmatch_ml.planner.pool import Pool, build_pool
from optmatch_ml.planner.reasons import explain_unmatched
from optmatch_ml.planner.scoring import Aliases, Scorer
from optmatch_ml.planner.search import Search
from optmatch_ml.planner.settings import QueueRules, QueueSettings
from optmatch_ml.planner.splits import Units
from optmatch_ml.planner.utility import Objective, PlayerUtility

PAPER_RULES = {
    "min_utility": -math.inf,
    "spread_weight": 0.0,
    "uncertainty_weight": 0.0,
    "party_weight": 0.0,
    "new_player_match_count": 0,
}
"""The paper's utility is equation 13 alone, and it starts every unit."""


class Planner:
    """Plans queues with one champion, which must not change. Safe to call from several threads."""

    def __init__(
        self, champion: Champion, settings: QueueSettings, aliases: Aliases | None = None
    ) -> None:
        self.champion = champion
        self.settings = settings
        self._scorer = Scorer(champion, aliases)

    def plan_matches(
        self, queue: Queue | Mapping[str, Any] | bytes, player_utility: PlayerUtility | None = None
    ) -> Plan:
        """Return the plan for `queue`. Raises `OptMatchError` if the queue is invalid."""
        start_time = time.monotonic()
        queue, version = parse_queue(queue), self.champion.version
        if not queue.tickets:
            return Plan(model_version=version, matches=[], unmatched=[], timed_out=False)
        settings = self._merge_rules(queue)
        pool = build_pool(queue, settings, self._scorer)
        objective = Objective(pool, settings, player_utility)
        timeout_seconds = math.inf if settings.timeout_seconds is None else settings.timeout_seconds
        predict = partial(self._scorer.predict_rosters, pool.player_inputs)
        deadline = start_time + timeout_seconds
        search = Search(objective, predict, settings.candidates_per_match, deadline)
        accepted, rejected = search.find_units()
        return Plan(
            model_version=version,
            matches=_describe_matches(pool, accepted, settings.role_quotas),
            unmatched=explain_unmatched(objective, accepted, rejected),
            timed_out=search.timed_out,
        )

    def warm_up(self) -> None:
        """Run every stage once, so that no request waits for an import or a compilation."""
        tickets = [
            {"ticket_id": name, "player_ids": [name], "roles": {name: ["first"]}} for name in "abcd"
        ]
        # These two tickets cannot meet, which only the integer program can prove.
        tickets += [
            {"ticket_id": name, "player_ids": [name], "blocked_player_ids": list("abcdxy")}
            for name in "xy"
        ]
        rules = {"max_wait_seconds": 0, "role_quotas": {"first": 1, "second": 0}}
        planner = copy.copy(self)  # shares the scorer and its caches
        planner.settings = self.settings.model_copy(update={"max_player_count": len(tickets)})
        planner.plan_matches({"team_size": 1, "tickets": tickets} | rules)

    def _merge_rules(self, queue: Queue) -> QueueSettings:
        names = queue.model_fields_set & QueueRules.model_fields.keys()
        settings = self.settings.model_copy(update={name: getattr(queue, name) for name in names})
        return settings.model_copy(update=PAPER_RULES) if settings.strategy == "paper" else settings


def _describe_matches(pool: Pool, units: Units, quotas: dict[str, int]) -> list[PlannedMatch]:
    tickets = pool.player_ticket[units.rosters]
    ticket_ids = np.array([ticket.ticket_id for ticket in pool.tickets], object)[tickets].tolist()
    teams = pool.player_ids[units.rosters].reshape(-1, 2, pool.team_size).tolist()
    roles = _assign_roles(pool, units.rosters, quotas)
    regions = pool.regions.latency_ms[tickets].max(axis=1).argmin(axis=1)
    has_region = pool.regions.has_latencies[tickets].any(axis=1)
    return [
        PlannedMatch(
            teams=teams[index],
            win_probability=float(units.win_probability[index]),
            utility=float(units.utility[index]),
            ticket_ids=list(dict.fromkeys(ticket_ids[index])),
            region=pool.regions.names[regions[index]] if has_region[index] else None,
            roles=roles[index],
        )
        for index in range(len(teams))
    ]


def _assign_roles(pool: Pool, rosters: Array, quotas: dict[str, int]) -> list[dict[str, str]]:
    """Return each match's roles by player id, as high in the players' preferences as possible."""
    if not quotas:
        return [{}] * len(rosters)
    from scipy.optimize import linear_sum_assignment

    slots = [role for role, quota in quotas.items() for _ in range(quota)]

    def list_costs(player_id: str, roles: dict[str, list[str]] | None) -> list[float]:
        if not roles or player_id not in roles:
            return [0.5] * len(slots)  # yields an open role to a player who asked for it
        accepted = roles[player_id]
        return [accepted.index(role) if role in accepted else math.inf for role in slots]

    assignments: list[dict[str, str]] = [{} for _ in rosters]
    for team_index, team in enumerate(rosters.reshape(-1, pool.team_size)):
        player_ids = pool.player_ids[team].tolist()
        costs = [
            list_costs(player_id, pool.tickets[ticket].roles)
            for player_id, ticket in zip(player_ids, pool.player_ticket[team].tolist(), strict=True)
        ]
        for row, slot in zip(*linear_sum_assignment(np.array(costs)), strict=True):
            assignments[team_index // 2][player_ids[row]] = slots[slot]
    return assignments
