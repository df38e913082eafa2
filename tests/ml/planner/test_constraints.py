"""Hard constraints and the maximum-wait rule, against exhaustive search."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optmatch_ml.planner import max_wait
from tests.ml.planner.queues import (
    assert_plan_is_valid,
    build_queue,
    build_ticket,
    iterate_feasible_matches,
    list_ranked_players,
    sample_constrained_queue,
)

seeds = st.integers(0, 2**32 - 1)
options = st.sampled_from([{}, {"strategy": "paper"}, {"timeout_seconds": 0}, {"min_utility": 2}])


@settings(max_examples=300)
@given(seeds, st.integers(1, 4), st.integers(2, 12), options)
def test_no_overdue_ticket_is_left_with_a_feasible_match(planner, seed, team_size, count, rules):
    queue = sample_constrained_queue(np.random.default_rng(seed), team_size, count) | rules

    plan = planner.plan_matches(queue)

    assert_plan_is_valid(queue, plan)
    unmatched_ids = {entry.ticket_id for entry in plan.unmatched}
    unmatched = [ticket for ticket in queue["tickets"] if ticket["ticket_id"] in unmatched_ids]
    for first, second in iterate_feasible_matches(queue, unmatched):
        assert all(ticket["wait_seconds"] < 600 for ticket in first + second)


@settings(max_examples=40)
@given(seeds, st.sampled_from([1, 2, 3, 5, 6, 8, 20]), st.integers(30, 200), options)
def test_large_plans_meet_every_hard_constraint(planner, seed, team_size, count, rules):
    queue = sample_constrained_queue(np.random.default_rng(seed), team_size, count) | rules

    assert_plan_is_valid(queue, planner.plan_matches(queue))


def build_queue_with_one_feasible_match():
    """Each of the overdue ticket's nearest neighbors blocks the three that it needs."""
    needed = [list_ranked_players()[rank] for rank in (0, 1, 199)]
    neighbors = list_ranked_players()[101:121]
    tickets = [build_ticket(100, wait_seconds=600), *map(build_ticket, needed)]
    tickets += [build_ticket(name, blocked_player_ids=needed + neighbors) for name in neighbors]
    return {"team_size": 2, "tickets": tickets}


def test_overdue_ticket_gets_a_match_that_greedy_grouping_misses(planner):
    queue = build_queue_with_one_feasible_match()

    plan = planner.plan_matches(queue)

    expected = {ticket["ticket_id"] for ticket in queue["tickets"][:4]}
    assert [set(match.ticket_ids) for match in plan.matches] == [expected]
    assert not plan.timed_out


def test_plan_reports_a_solver_timeout(planner, monkeypatch):
    monkeypatch.setattr(max_wait, "SOLVER_TIMEOUT_SECONDS", 0)

    assert planner.plan_matches(build_queue_with_one_feasible_match()).timed_out


def test_latency_limit_rises_with_the_wait(planner):
    def count_matches(wait_seconds):
        tickets = [
            build_ticket(100, latencies_ms={"eu": 20}),
            build_ticket(101, latencies_ms={"eu": 140, "us": 20}, wait_seconds=wait_seconds),
        ]
        rules = {"max_latency_ms": 100, "latency_relaxation_ms": 100}
        return len(planner.plan_matches({"team_size": 1, "tickets": tickets} | rules).matches)

    assert (count_matches(200), count_matches(300)) == (0, 1)


def test_match_is_in_the_region_with_the_lowest_maximum_latency(planner):
    tickets = [
        build_ticket(100, latencies_ms={"eu": 10, "us": 70, "asia": 60}),
        build_ticket(101, latencies_ms={"eu": 90, "us": 10, "asia": 60}),
    ]

    assert planner.plan_matches({"team_size": 1, "tickets": tickets}).matches[0].region == "asia"


def test_players_get_their_preferred_roles(planner):
    tickets = [
        build_ticket("a", "c", roles={"a": ["healer", "tank"], "c": ["tank", "healer"]}),
        build_ticket("b", "d", roles={"b": ["healer", "tank"]}),
    ]
    queue = {"team_size": 2, "tickets": tickets, "role_quotas": {"tank": 1, "healer": 1}}

    [match] = planner.plan_matches(queue).matches

    assert match.roles == {"a": "healer", "b": "healer", "c": "tank", "d": "tank"}


def test_scarce_role_limits_the_match_count_and_nothing_else_does(planner):
    queue = build_queue(3, range(120), role_quotas={"healer": 1, "damage": 2})
    for index, ticket in enumerate(queue["tickets"]):
        ticket["roles"] = {ticket["player_ids"][0]: ["damage" if index % 10 else "healer"]}

    plan = planner.plan_matches(queue)

    assert len(plan.matches) == 6
    assert {entry.reason_code for entry in plan.unmatched} == {"roles"}


@pytest.mark.parametrize(
    ("ticket", "expected"),
    [
        ({"player_ids": ["a", "b", "c"]}, "party_too_large"),
        ({"player_ids": ["a"], "latencies_ms": {"eu": 151}}, "latency"),
        ({"player_ids": ["a"], "roles": {"a": ["bard"]}}, "roles"),
        ({"player_ids": ["a"], "latencies_ms": {"eu": 20}}, "too_few_players"),
        ({"player_ids": ["a"], "blocked_player_ids": ["x"]}, "no_fit"),
    ],
)
def test_unmatched_ticket_gets_its_reason(planner, ticket, expected):
    others = [build_ticket(name, latencies_ms={"us": 20}) for name in "xyz"]
    tickets = [{"ticket_id": "first"} | ticket, *others]

    plan = planner.plan_matches({"team_size": 2, "tickets": tickets, "role_quotas": {"tank": 2}})

    assert (plan.unmatched[0].ticket_id, plan.unmatched[0].reason_code) == ("first", expected)
