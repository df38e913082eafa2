import numpy as np
import pytest

from optmatch_warehouse.errors import OptMatchError
from tests.ml.planner.queues import PLAYER_COUNT, build_queue, build_ticket, list_ranked_players


@pytest.mark.parametrize("seed", range(10))
def test_two_new_players_are_on_opposite_sides(planner, seed):
    veterans = np.random.default_rng(seed).choice(PLAYER_COUNT, 8, replace=False)

    [match] = planner.plan_matches(build_queue(5, [*veterans, "new-1", "new-2"])).matches

    assert [len({"new-1", "new-2"} & set(team)) for team in match.teams] == [1, 1]


@pytest.mark.parametrize("team_size", [3, 5, 7])
@pytest.mark.parametrize("first_rank", [0, 50, 101])
def test_new_player_among_veterans_is_matched_within_a_minute(planner, team_size, first_rank):
    for wait_seconds in range(0, 61, 10):
        queue = build_queue(team_size, range(first_rank, first_rank + 99))
        queue["tickets"].append(build_ticket("new", wait_seconds=wait_seconds))
        if "ticket-new" not in [entry.ticket_id for entry in planner.plan_matches(queue).unmatched]:
            return
    pytest.fail("the new player was still unmatched after 60 s")


def test_strong_party_waits_instead_of_playing_weak_solo_players(planner):
    queue = build_queue(4, range(30, 34))
    queue["tickets"].append(build_ticket(*range(160, 164)))

    plan = planner.plan_matches(queue)

    assert plan.matches == []
    assert len(plan.unmatched) == 5
    assert all("utility" in entry.reason for entry in plan.unmatched)


def test_strong_party_plays_weak_solo_players_at_the_maximum_wait(planner):
    queue = build_queue(4, range(4))
    queue["tickets"].append(build_ticket(*range(196, 200), wait_seconds=600))

    assert planner.plan_matches(queue).unmatched == []


@pytest.mark.parametrize("seed", range(10))
def test_parties_of_five_meet(planner, seed):
    ranks = np.random.default_rng(seed).choice(np.arange(85, 115), 20, replace=False)
    parties = np.split(ranks, np.cumsum([5, 5, 2, 2, 2, 2, 1]))
    tickets = [build_ticket(*party) for party in parties]

    plan = planner.plan_matches({"team_size": 5, "tickets": tickets})

    assert plan.unmatched == []
    expected = {ticket["ticket_id"] for ticket in tickets[:2]}
    assert expected in [set(match.ticket_ids) for match in plan.matches]


@pytest.mark.parametrize("wait_seconds", [0, 600])
def test_parties_that_cannot_fill_two_teams_get_that_reason(planner, wait_seconds):
    parties = [(100, 101, 102), (103, 104, 105), (106, 107)]
    tickets = [build_ticket(*party, wait_seconds=wait_seconds) for party in parties]

    plan = planner.plan_matches({"team_size": 4, "tickets": tickets})

    assert plan.matches == []
    assert [entry.reason_code for entry in plan.unmatched] == ["party_sizes"] * 3


def test_player_on_two_tickets_is_named_in_the_error(planner):
    tickets = [build_ticket("first", "twice"), build_ticket("second", "twice")]

    with pytest.raises(OptMatchError, match="player_ids: 'twice' occurs 2 times"):
        planner.plan_matches({"team_size": 2, "tickets": tickets})


@pytest.mark.parametrize("closer_ranks", [[99, 101], [96, 99, 101, 104], [94, 96, 99, 101, 104]])
def test_extreme_skills_are_not_paired_to_equalize_means(planner, closer_ranks):
    extremes = {list_ranked_players()[1], list_ranked_players()[198]}

    plan = planner.plan_matches(build_queue(2, [1, 198, 98, 102, *closer_ranks]))

    assert plan.matches
    assert not any(extremes <= {*match.teams[0], *match.teams[1]} for match in plan.matches)
