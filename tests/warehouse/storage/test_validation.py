from datetime import UTC, datetime

import pytest

from optmatch_warehouse.outliers import find_outlier_months
from tests.warehouse.storage.logs import build_match, build_matches, build_time


def change_first_row(rows, **values):
    return [rows[0] | values, *rows[1:]]


INVALID_MATCHES = {
    "scheduled": (build_match("scheduled", won=None), "no result"),
    "arena": (
        build_match("arena") + build_match("arena", "ef", "gh", side={"home": "x", "away": "y"}),
        "4 sides",
    ),
    "one-side": (build_match("one-side", away=""), "one side only"),
    "two-winners": (build_match("two-winners", won=True), "both sides won"),
    "both-sides": (build_match("both-sides", away="ad"), "player a is on both sides"),
    "conflict": (
        [*build_match("conflict", kills=1), build_match("conflict", kills=2)[0]],
        "player a has conflicting rows",
    ),
    "contradiction": (
        build_match("contradiction", score={"home": 1, "away": 2}),
        "won contradicts score",
    ),
    "false-draw": (
        build_match("false-draw", winner=None, score={"home": 1, "away": 2}),
        "won contradicts score",
    ),
    "mixed-won": (change_first_row(build_match("mixed-won"), won=False), "conflict on won"),
    "mixed-score": (
        change_first_row(build_match("mixed-score", score={"home": 3, "away": 1}), score=4),
        "conflict on score",
    ),
    "half-result": (
        build_match("half-result", won=None, score={"home": 3, "away": None}),
        "result is incomplete",
    ),
    "reused": (build_match("reused") + build_match("reused", "ef", "gh", day=90), "composite id"),
    "large": (build_match("large", home="abefghijk"), "limits.max_side_size = 8"),
    "epoch": (build_match("epoch", start_time=datetime(1970, 1, 1, tzinfo=UTC)), "outlier"),
    "future": (build_match("future", start_time=datetime(2099, 1, 1, tzinfo=UTC)), "outlier"),
}


def test_invalid_matches_are_rejected_with_reasons_and_the_rest_load(game):
    game.configure(limits={"max_side_size": 8})
    invalid_rows = [row for rows, _ in INVALID_MATCHES.values() for row in rows]
    summary = game.ingest_rows(invalid_rows + build_matches([0, 1]))
    reasons = game.read_reasons()
    assert reasons.keys() == INVALID_MATCHES.keys()
    for match_id, (_, expected) in INVALID_MATCHES.items():
        assert expected in reasons[match_id], match_id
    assert game.list_match_ids() == ["m0", "m1"]
    assert game.warehouse.list_months() == [build_time().date()]
    assert (summary.added_count, summary.unplayed_count) == (2, 1)
    assert summary.rejected_count == len(INVALID_MATCHES) - 1
    assert game.warehouse.count_recent_rejections() == (14, 16)


def test_anonymous_players_are_not_duplicates(game):
    game.ingest_rows(build_match(home="a????", away="b????"))
    assert game.list_players() == "????????ab"


def test_exact_duplicate_row_is_dropped(game):
    rows = build_match(kills=3)
    game.ingest_rows([*rows, rows[0]])
    assert game.list_players() == "abcd"


def test_match_listed_twice_keeps_its_anonymous_players_once(game):
    game.ingest_rows(2 * build_match(home="a??", away="b??"))
    assert game.list_players() == "????ab"


def test_latest_copy_in_one_file_wins(game):
    old = build_match(home="ax", updated_at=build_time(1))
    game.ingest_rows(build_match(winner="away", updated_at=build_time(2)) + old)
    assert (game.list_players(), game.list_players(won=True)) == ("abcd", "cd")


def test_won_is_derived_and_draws_are_stored(game):
    game.ingest_rows(
        build_match("score", won=None, score={"home": 0, "away": 2})
        + build_match("equal", won=None, score=1)
        + build_match("draw", winner=None)
        + build_match("winner-only", won={"home": True, "away": None})
    )
    assert game.list_players(match_id="score", won=True) == "cd"
    assert game.list_players(match_id="equal", won=False) == "abcd"
    assert game.list_players(match_id="draw", won=False) == "abcd"
    assert game.list_players(match_id="winner-only", won=False) == "cd"


def test_same_hero_on_both_sides_is_stored(game):
    game.ingest_rows(build_match(home="a", away="b", hero="mage"))
    assert game.read_appearances()["hero"].to_list() == ["mage", "mage"]


def test_row_order_of_the_log_is_not_preserved(game, clean_game):
    rows = build_matches([0, 1]) + [
        row | {"kills": index} for index, row in enumerate(build_match("x", "a??", "b??"))
    ]
    game.ingest_rows(rows[::2] + rows[1::2])
    clean_game.ingest_rows(rows[::-1])
    assert game.read_appearances().equals(clean_game.read_appearances())
    assert game.warehouse.read_match_index().equals(clean_game.warehouse.read_match_index())


def test_outlier_in_a_later_batch_is_rejected(game):
    game.ingest_rows(build_matches(range(5)))
    game.ingest_rows(build_match("typo", day=-365 * 100))
    assert "outlier" in game.read_reasons()["typo"]


@pytest.mark.parametrize(
    ("counts_by_year", "expected_years"),
    [
        ({1970: 500, 2024: 3}, {1970}),
        ({1970: 1}, {1970}),
        ({1900: 1, 2024: 50, 2099: 1}, {1900, 2099}),
        ({2024: 50, 2029: 1}, {2029}),
        ({1: 9, 9999: 9, 2024: 1}, {1, 9999}),
        ({2030: 50}, set()),
        ({1995: 30, 2024: 5000}, set()),
        ({1900: 30, 2024: 5000}, {1900}),
        ({2009: 1, 2024: 5000}, set()),
        ({1980: 30, 1981: 30, 2024: 5000}, set()),
        (dict.fromkeys(range(1950, 2024, 4), 1) | {2024: 5000}, set()),
    ],
)
def test_outlier_months(counts_by_year, expected_years):
    counts = {12 * year: count for year, count in counts_by_year.items()}
    assert find_outlier_months(counts, 12 * 2026) == {12 * year for year in expected_years}
