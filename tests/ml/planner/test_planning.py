import json

import numpy as np
import polars as pl
import pytest

from optmatch_ml.champion import Champion
from optmatch_ml.model_set import fit_model_set
from optmatch_ml.planner.planning import Planner
from optmatch_ml.planner.scoring import Scorer
from optmatch_ml.planner.settings import QueueSettings
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_warehouse.errors import OptMatchError
from tests.ml.planner.queues import (
    PLAYER_COUNT,
    assert_plan_is_valid,
    build_queue,
    build_ticket,
    iterate_feasible_matches,
    list_players,
    list_ranked_players,
    sample_constrained_queue,
)


def predict_teams(champion, matches, heroes=None):
    """Return each first team's win probability, through the champion's frame interface."""
    rows = [
        (str(index), side, player_id, (heroes or {}).get(player_id))
        for index, teams in enumerate(matches)
        for side, team in zip("ab", teams, strict=True)
        for player_id in team
    ]
    schema = dict.fromkeys(["match_id", "side", "player_id", "hero"], pl.String)
    predictions = champion.predict_matches(pl.DataFrame(rows, schema, orient="row"))
    return predictions.filter(side="a")["win_probability"].to_numpy()


def test_win_probability_is_the_champions(planner):
    queue = build_queue(3, [*range(0, 200, 5), "new-1", "new-2"])
    heroes = {}
    for index, ticket in enumerate(queue["tickets"][::2]):
        ticket["heroes"] = {ticket["player_ids"][0]: f"hero-{index}"}
        heroes |= ticket["heroes"]

    plan = planner.plan_matches(queue)

    expected = predict_teams(planner.champion, [match.teams for match in plan.matches], heroes)
    assert plan.model_version == "default/1"
    assert [match.win_probability for match in plan.matches] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("team_size", "player_count"),
    [(1, 200), (2, 41), (3, 15), (3, 60), (5, 10), (5, 105), (7, 21), (16, 200), (64, 200)],
)
def test_ordinary_queue_is_matched_at_once(planner, team_size, player_count):
    players = np.random.default_rng(0).choice(PLAYER_COUNT, player_count, replace=False)
    queue = build_queue(team_size, players)

    plan = planner.plan_matches(queue)

    assert_plan_is_valid(queue, plan)
    assert len(plan.matches) >= 0.98 * (player_count // (2 * team_size))


def test_large_queue_gets_even_matches_of_similar_skill(planner):
    plan = planner.plan_matches(build_queue(5, range(PLAYER_COUNT)))

    rank = {player_id: index for index, player_id in enumerate(list_ranked_players())}
    ranges = [
        np.ptp([rank[name] for team in match.teams for name in team]) for match in plan.matches
    ]
    assert max(ranges) < 25
    assert max(abs(match.win_probability - 0.5) for match in plan.matches) < 0.01


def search_exhaustively(planner, queue):
    """Return the greatest total utility of two matches, computed from the definition."""
    models, settings = planner.champion.models, planner.settings
    matches = [
        [list_players(team) for team in match]
        for match in iterate_feasible_matches(queue, queue["tickets"])
    ]
    codes = models.vocabulary.encode_ids("player_id", pl.Series(np.ravel(matches)))
    ratings = models.components["skill-filter"].rate_players(codes, models.state_time_days)
    skill, deviation = (
        values.reshape(len(matches), -1)
        for values in (ratings.skill - ratings.hero_effect, ratings.standard_deviation)
    )
    skill_range = Scorer(planner.champion).compute_skill_range(skill.shape[1])
    utility = 1 - np.abs(2 * predict_teams(planner.champion, matches) - 1)
    utility -= settings.spread_weight * np.ptp(skill, axis=1) / skill_range
    logit_deviation = np.linalg.norm(deviation, axis=1) / queue["team_size"]
    utility -= settings.uncertainty_weight * np.tanh(logit_deviation / 2)
    best = {}
    for (first, second), value in zip(matches, utility, strict=True):
        unit = frozenset(first + second)
        best[unit] = max(value, best.get(unit, -np.inf))
    everyone = frozenset(list_players(queue["tickets"]))
    return max(best[unit] + best[everyone - unit] for unit in best)


@pytest.mark.parametrize(("team_size", "queue_count"), [(1, 10), (2, 20), (3, 3)])
def test_utility_is_near_that_of_exhaustive_search(planner, team_size, queue_count):
    shortfalls = []
    for seed in range(queue_count):
        players = np.random.default_rng(seed).choice(PLAYER_COUNT, 4 * team_size, replace=False)
        queue = build_queue(team_size, players, max_wait_seconds=0)

        total = sum(match.utility for match in planner.plan_matches(queue).matches)

        shortfalls.append(search_exhaustively(planner, queue) - total)
    assert min(shortfalls) > -1e-4
    assert np.mean(shortfalls) < 0.03


def test_skill_range_is_that_of_random_players(planner):
    scorer = Scorer(planner.champion)
    activity = scorer.ratings.match_count / scorer.ratings.match_count.sum()

    samples = np.random.default_rng(0).choice(scorer.own_skill, (20_000, 6), p=activity)

    assert scorer.compute_skill_range(6) == pytest.approx(np.ptp(samples, axis=1).mean(), rel=0.01)


def test_same_queue_gives_the_same_plan(planner):
    queue = sample_constrained_queue(np.random.default_rng(3), 3, 120)

    plan = planner.plan_matches(queue)

    assert plan.matches
    assert not plan.timed_out
    assert (
        Planner(planner.champion, QueueSettings()).plan_matches(json.dumps(queue).encode()) == plan
    )


def test_timeout_returns_a_complete_plan_and_says_so(planner):
    plan = planner.plan_matches(build_queue(5, range(100), timeout_seconds=0))

    assert plan.timed_out
    assert len(plan.matches) == 10


def test_candidates_per_match_bounds_the_champions_work(planner, monkeypatch):
    models, counts = planner.champion.models, []
    predict_outcomes = models.predict_outcomes

    def count_matches(matches, names):
        counts.append(len(matches))
        return predict_outcomes(matches, names)

    monkeypatch.setattr(models, "predict_outcomes", count_matches)

    Planner(planner.champion, QueueSettings(candidates_per_match=6)).plan_matches(
        build_queue(2, range(PLAYER_COUNT), min_utility=-9)
    )

    assert 50 < sum(counts) <= 6 * 50


def test_minimum_utility_falls_with_the_wait(planner):
    def list_matches(wait_seconds, min_utility):
        tickets = [build_ticket(90, wait_seconds=wait_seconds), build_ticket(115)]
        queue = {"team_size": 1, "tickets": tickets, "min_utility": min_utility}
        return planner.plan_matches(queue).matches

    [match] = list_matches(600, min_utility=100)

    counts = [len(list_matches(wait, match.utility + 0.25)) for wait in (0, 290, 310)]
    assert counts == [0, 0, 1]


@pytest.mark.parametrize("rank", range(95, 102))
def test_longer_wait_takes_the_last_slot(planner, rank):
    tickets = [
        build_ticket(index, wait_seconds=0 if index == rank else 120) for index in range(95, 102)
    ]

    [unmatched] = planner.plan_matches({"team_size": 3, "tickets": tickets}).unmatched

    assert unmatched.ticket_id == build_ticket(rank)["ticket_id"]


def test_queue_overrides_only_the_rules_that_it_sets(planner):
    strict = Planner(planner.champion, QueueSettings(min_utility=2))

    assert not strict.plan_matches(build_queue(1, [100, 101], spread_weight=0)).matches
    assert strict.plan_matches(build_queue(1, [100, 101], max_wait_seconds=0)).matches


def test_player_utility_replaces_closeness(planner):
    favourite = list_ranked_players()[100]

    def prefer_a_win(rows):
        return 1 + rows["win_probability"] * (rows["player_id"] == favourite)

    [match] = planner.plan_matches(build_queue(2, [60, 80, 100, 140]), prefer_a_win).matches

    assert {favourite, list_ranked_players()[140]} in [set(team) for team in match.teams]


def test_player_utility_must_return_one_value_per_row(planner):
    with pytest.raises(OptMatchError, match="player_utility must return"):
        planner.plan_matches(build_queue(2, range(4)), lambda rows: [1.0])


def test_paper_strategy_drafts_within_sorted_tiers(planner):
    ranked = list_ranked_players()[::5][:36]

    plan = planner.plan_matches(build_queue(3, ranked, strategy="paper"))

    assert len(plan.matches) == 6
    for match in plan.matches:
        for team in match.teams:  # each team has one pick from each round of its tier's draft
            rounds = sorted(ranked.index(player_id) // 2 for player_id in team)
            assert rounds == [rounds[0] // 3 * 3 + offset for offset in range(3)]


def test_alias_is_rated_as_its_player(planner):
    ranked = list_ranked_players()
    aliased = Planner(planner.champion, QueueSettings(), {"player_id": {ranked[190]: ["alias"]}})

    [match] = aliased.plan_matches(build_queue(1, ["alias", 191])).matches

    [expected] = planner.plan_matches(build_queue(1, [190, 191])).matches
    assert (match.teams[0], match.utility) == (["alias"], expected.utility)


@pytest.mark.parametrize("absent_column", ["hero", "player_id"])
def test_game_without_heroes_or_without_players_is_planned(absent_column):
    log = SimulatedGame(GameRules(player_count=40), 0).simulate_log(300, 5).drop(absent_column)
    champion = Champion(
        fit_model_set(log, ModelSettings(), ["skill-filter"]), "skill-filter", "g/1"
    )
    tickets = [
        build_ticket(f"player-{index}", heroes={f"player-{index}": f"hero-{index}"})
        for index in range(12)
    ]
    heroes = {f"player-{index}": f"hero-{index}" for index in range(12)}

    plan = Planner(champion, QueueSettings()).plan_matches({"team_size": 3, "tickets": tickets})

    expected = predict_teams(champion, [match.teams for match in plan.matches], heroes)
    assert len(plan.matches) == 2
    assert [match.win_probability for match in plan.matches] == pytest.approx(expected, abs=1e-5)


def test_empty_queue_gives_an_empty_plan(planner):
    plan = planner.plan_matches({"team_size": 5, "tickets": []})

    assert (plan.matches, plan.unmatched) == ([], [])


@pytest.mark.parametrize(
    ("queue_fields", "ticket_fields", "expected"),
    [
        ({"team_size": 0}, {}, "team_size"),
        ({"team_size": 65}, {}, "team_size"),
        ({"team_sise": 1}, {}, "team_sise"),
        ({"max_player_count": 10}, {}, "max_player_count"),
        ({"role_quotas": {"tank": 2}}, {}, "role_quotas must sum to at most team_size 1, got 2"),
        ({}, {"player_ids": []}, "tickets.0.player_ids"),
        ({}, {"player_ids": [7]}, "tickets.0.player_ids.0"),
        ({}, {"player_ids": list("cdefg")}, "max_player_count = 5 players, got 6"),
        ({}, {"wait_seconds": -1}, "tickets.0.wait_seconds"),
        ({}, {"wait_seconds": float("nan")}, "tickets.0.wait_seconds"),
        ({}, {"ticket_id": "ticket-b"}, "ticket_id: 'ticket-b' occurs 2 times"),
        ({}, {"heroes": {"b": "hero-1"}}, "ticket 'ticket-a' name 'b'"),
    ],
)
def test_invalid_queue_error_names_the_field(planner, queue_fields, ticket_fields, expected):
    queue = build_queue(1, "ab") | queue_fields
    queue["tickets"][0] |= ticket_fields

    with pytest.raises(OptMatchError, match=expected):
        Planner(planner.champion, QueueSettings(max_player_count=5)).plan_matches(queue)
