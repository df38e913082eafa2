"""A trained champion, queue builders, and a reference implementation of the hard constraints."""

from functools import cache
from itertools import combinations, permutations

import numpy as np

from optmatch_ml.champion import Champion
from optmatch_ml.model_set import fit_model_set
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame

PLAYER_COUNT = 200


@cache
def train_champion():
    """Return a champion for a game whose true skills rise evenly with the player's number."""
    rules = GameRules(player_count=PLAYER_COUNT, synergy_scale=0.05, counter_scale=0.02)
    game = SimulatedGame(rules, seed=0)
    game.skill = np.linspace(-1, 1, PLAYER_COUNT)
    models = fit_model_set(game.simulate_log(8000, 20), ModelSettings(), ["skill-filter"])
    return Champion(models, "skill-filter", "default/1")


@cache
def list_ranked_players():
    """Return the player ids in ascending order of the champion's skill estimate."""
    models = train_champion().models
    ratings = models.components["skill-filter"].rate_players(
        np.arange(PLAYER_COUNT), models.state_time_days
    )
    return (
        models.vocabulary.ids["player_id"]
        .gather(np.argsort(ratings.skill - ratings.hero_effect))
        .to_list()
    )


def build_ticket(*players, **fields):
    """Return a ticket. An integer is a player's rank in skill, and a string is an id."""
    ranked = list_ranked_players()
    player_ids = [player if isinstance(player, str) else ranked[player] for player in players]
    return {"ticket_id": f"ticket-{player_ids[0]}", "player_ids": player_ids, **fields}


def build_queue(team_size, players, **fields):
    """Return a queue of solo tickets."""
    tickets = [build_ticket(player) for player in players]
    return {"team_size": team_size, "tickets": tickets, **fields}


def sample_constrained_queue(generator, team_size, ticket_count):
    """Return a queue with random parties, waits, roles, regions and block lists."""
    has_roles, has_regions, has_blocks = generator.random(3) < 0.6
    sizes = np.minimum(generator.geometric(generator.uniform(0.4, 1), ticket_count), team_size + 1)
    unseen = [f"unseen-{index}" for index in range(20 + sizes.sum())]
    player_ids = generator.permutation(list_ranked_players() + unseen)[: sizes.sum()]
    roles = ["tank", "healer", "damage"]
    tickets = []
    for party in np.split(player_ids, np.cumsum(sizes)[:-1]):
        ticket = build_ticket(*party.tolist(), wait_seconds=int(generator.choice([0, 300, 600])))
        if has_roles:
            ticket["roles"] = {
                player_id: generator.permutation(roles)[: generator.integers(1, 3)].tolist()
                for player_id in ticket["player_ids"]
                if generator.random() < 0.8
            }
        if has_regions and generator.random() < 0.9:
            ticket["latencies_ms"] = {name: int(generator.integers(200)) for name in ("eu", "us")}
        if has_blocks:
            blocked = generator.choice(player_ids, generator.integers(3))
            ticket["blocked_player_ids"] = blocked.tolist()
        tickets.append(ticket)
    slots = generator.choice(roles, generator.integers(1, min(team_size, 4) + 1)).tolist()
    return {
        "team_size": team_size,
        "tickets": tickets,
        "role_quotas": {role: slots.count(role) for role in slots} if has_roles else {},
        "max_latency_ms": 120,
        "latency_relaxation_ms": 40,
    }


def list_players(tickets):
    return [player_id for ticket in tickets for player_id in ticket["player_ids"]]


def list_role_slots(queue):
    return [role for role, quota in queue.get("role_quotas", {}).items() for _ in range(quota)]


def accepts_role(tickets, player_id, role):
    return all(role in ticket.get("roles", {}).get(player_id, [role]) for ticket in tickets)


def accepts_region(queue, ticket, region):
    if "latencies_ms" not in ticket:
        return True
    relaxation = queue.get("latency_relaxation_ms", 0) * min(ticket.get("wait_seconds", 0) / 600, 1)
    limit = queue.get("max_latency_ms", 150) + relaxation
    return ticket["latencies_ms"].get(region, np.inf) <= limit


def can_fill_roles(queue, team):
    slots = list_role_slots(queue)
    return any(
        all(accepts_role(team, *assignment) for assignment in zip(players, slots, strict=True))
        for players in permutations(list_players(team), len(slots))
    )


def has_block(tickets):
    return any(
        set(first.get("blocked_player_ids", ())) & set(second["player_ids"])
        for first, second in permutations(tickets, 2)
    )


def iterate_feasible_matches(queue, tickets):
    """Yield each pair of teams of `tickets` that meets every hard constraint."""
    teams = [
        team
        for count in range(1, queue["team_size"] + 1)
        for team in combinations(tickets, count)
        if len(list_players(team)) == queue["team_size"] and can_fill_roles(queue, team)
    ]
    for first, second in combinations(teams, 2):
        match = first + second
        if (
            len(set(list_players(match))) == 2 * queue["team_size"]
            and not has_block(match)
            and any(
                all(accepts_region(queue, ticket, region) for ticket in match)
                for region in ("eu", "us")
            )
        ):
            yield first, second


def assert_plan_is_valid(queue, plan):
    tickets = {ticket["ticket_id"]: ticket for ticket in queue["tickets"]}
    listed = [ticket_id for match in plan.matches for ticket_id in match.ticket_ids]
    assert sorted(listed + [entry.ticket_id for entry in plan.unmatched]) == sorted(tickets)
    for match in plan.matches:
        members = [tickets[ticket_id] for ticket_id in match.ticket_ids]
        assert sorted(list_players(members)) == sorted(match.teams[0] + match.teams[1])
        assert not has_block(members)
        for ticket in members:
            assert any(set(ticket["player_ids"]) <= set(team) for team in match.teams)
            assert accepts_region(queue, ticket, match.region)
        assert all(accepts_role(members, *assignment) for assignment in match.roles.items())
        for team in match.teams:
            assert len(team) == queue["team_size"]
            roles = [match.roles[player_id] for player_id in team if player_id in match.roles]
            assert sorted(roles) == sorted(list_role_slots(queue))
