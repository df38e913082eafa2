"""Seeded 5v5 queues of a game's known players."""

from typing import Any

import numpy as np

ROLES = ("carry", "mid", "offlane", "support", "roamer")
REGIONS = ("europe", "us-east", "us-west", "asia")
PARTY_SIZE_SHARES = (0.7, 0.17, 0.07, 0.02, 0.04)


def build_solo_queue(player_ids: list[str], generator: np.random.Generator) -> dict[str, Any]:
    """Return one ticket per player, with waits of up to a minute."""
    tickets = [
        {"ticket_id": f"t{index}", "player_ids": [name], "wait_seconds": generator.uniform(0, 60)}
        for index, name in enumerate(player_ids)
    ]
    return {"team_size": 5, "tickets": tickets}


def build_constrained_queue(
    player_ids: list[str], generator: np.random.Generator
) -> dict[str, Any]:
    """Return parties with roles, latencies and block lists. About 2% of them are overdue."""
    sizes = 1 + generator.choice(5, len(player_ids), p=PARTY_SIZE_SHARES)
    stops = np.cumsum(sizes)
    tickets = []
    for index, party in enumerate(np.split(np.array(player_ids), stops[stops < len(player_ids)])):
        latencies = generator.integers(80, 250, len(REGIONS))
        latencies[generator.integers(len(REGIONS))] = generator.integers(10, 60)
        ticket = {
            "ticket_id": f"t{index}",
            "player_ids": party.tolist(),
            "wait_seconds": 600 if generator.random() < 0.02 else generator.uniform(0, 120),
            "latencies_ms": dict(zip(REGIONS, latencies.tolist(), strict=True)),
            "roles": {
                name: list(dict.fromkeys([role, *generator.choice(ROLES, 1).tolist()]))
                for name, role in zip(party.tolist(), generator.permutation(ROLES), strict=False)
            },
        }
        if generator.random() < 0.2:
            blocked = generator.integers(len(player_ids), size=3)
            ticket["blocked_player_ids"] = [player_ids[other] for other in blocked]
        tickets.append(ticket)
    rules = {"role_quotas": dict.fromkeys(ROLES, 1), "max_latency_ms": 100}
    return {"team_size": 5, "tickets": tickets} | rules
