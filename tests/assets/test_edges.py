from collections import Counter
from itertools import combinations, product

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optmatch import Client
from optmatch_assets.edges import refresh_edges
from optmatch_ml.edge_counts import count_daily_edges, sum_edges
from tests.games import LOG, select_days
from tests.shared_data import DATA_DIRECTORY, requires_real_data

TABLES = ("synergy_edges", "suppression_edges")


def count_naively(log, column="hero"):
    synergy, suppression, teams = Counter(), Counter(), {}
    for match_id, won, hero in log.select("match_id", "won", column).iter_rows():
        teams.setdefault(match_id, {}).setdefault(won, []).extend([] if hero is None else [hero])
    for match in teams.values():
        if True in match:
            for won, heroes in match.items():
                for pair in combinations(sorted(heroes), 2):
                    synergy[pair] += 1 if won else -1
            suppression.update(product(match[True], match[False]))
    return [dict(synergy), dict(suppression)]


def convert_to_weights(edges):
    return {(source, target): weight for source, target, weight, _ in edges.iter_rows()}


def read_weights(client, **selection):
    return [convert_to_weights(client.read_table(table, **selection)) for table in TABLES]


def store_edges(client):
    for table in TABLES:
        refresh_edges(client.game, table)


team = st.lists(st.sampled_from(["a", "b", "c", "10", "9", None]), min_size=1, max_size=4)


@given(st.lists(st.tuples(team, team, st.sampled_from("xy-")), min_size=1, max_size=8))
def test_counts_equal_a_naive_count_with_draws_repeats_and_anonymous_rows(matches):
    log = pl.DataFrame(
        [
            (str(index), LOG["start_time"][100 * index], side, hero, side == winner)
            for index, (*teams, winner) in enumerate(matches)
            for side, heroes in zip("xy", teams, strict=True)
            for hero in heroes
        ],
        LOG.select("match_id", "start_time", "side", "hero", "won").schema,
        orient="row",
    )
    counts = [sum_edges(count_daily_edges(log, is_directed)) for is_directed in (False, True)]
    assert list(map(convert_to_weights, counts)) == count_naively(log)


def test_stored_counts_follow_late_matches_windows_and_deletions(tmp_path):
    client = Client(tmp_path)
    client.ingest_logs(select_days(20, 20))
    store_edges(client)
    client.ingest_logs(select_days(10, 10))
    assert read_weights(client) == count_naively(select_days(10, 30))
    assert refresh_edges(client.game, "synergy_edges")["date"].dt.month().unique().to_list() == [1]
    store_edges(client)
    window = read_weights(client, from_date="2026-01-15", to_date="2026-02-03")
    assert window == count_naively(select_days(14, 20))

    client.delete_matches(from_date="2026-02-01")
    store_edges(client)
    synergy, suppression = count_naively(select_days(10, 21))
    assert read_weights(client) == [synergy, suppression]
    assert client.read_synergy_graph()["hero-2"]["hero-1"]["weight"] == synergy["hero-1", "hero-2"]
    assert client.read_suppression_graph().size("weight") == sum(suppression.values())


def test_players_are_the_vertices_until_a_hero_column_arrives(tmp_path):
    client = Client(tmp_path)
    client.ingest_logs(select_days(0, 5).drop("hero"))
    store_edges(client)
    assert read_weights(client) == count_naively(select_days(0, 5), "player_id")
    client.ingest_logs(select_days(40))
    store_edges(client)
    assert read_weights(client) == count_naively(select_days(40))


@requires_real_data
@pytest.mark.parametrize(
    ("name", "column"), [("lol-esports", "hero"), ("nba-leaders", "player_id")]
)
def test_real_edges_equal_a_naive_count(tmp_path, name, column):
    client, path = Client(tmp_path), DATA_DIRECTORY / "logs" / f"{name}.parquet"
    client.ingest_logs(path)
    store_edges(client)
    assert read_weights(client) == count_naively(pl.read_parquet(path), column)
