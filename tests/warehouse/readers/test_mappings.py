import json
from datetime import UTC, datetime

import polars as pl
import pytest

from optmatch_warehouse.readers.batches import (
    FRAME_PATH,
    read_batch,
    read_fixtures,
    serialize_frame,
)
from tests.warehouse.readers.samples import (
    CLEAN_LOG,
    build_zip,
    get_reason,
    parse_settings,
    read_content,
    read_rows,
)

LONG_TABLE = """Series,Game No,Day,Clock,Squad,Nick,Winner,Queue,Accuracy (%),Server ID
s1,1,2024-03-14,18:30,Owls,ann,owls,1,27.2%,9
s1,1,2024-03-14,18:30,Bats,bo,owls,1,50%,9
s1,1,2024-03-14,18:30,Bats,TOTAL,owls,1,50%,9
s1,2,2024-03-14,19:30,Owls,ann,bats,0,1%,9
"""
LONG_MAPPING = """
[mapping]
ignore = ["Server ID"]
filters = [{ column = "Nick", exclude = ["total"] }, { column = "Queue", minimum = 1 }]
[mapping.columns]
match_id = { columns = ["Series", "Game No"] }
start_time = { columns = ["Day", "Clock"], separator = " ", time_zone = "Europe/Berlin" }
side = "Squad"
player_id = "Nick"
won = { column = "Winner", equals_column = "Squad" }
mode = { column = "Queue", values = { 1 = "ranked" } }
"""
WIDE_MAPPING = """
[mapping.sides.home]
player_id = ["h1", "h2"]
kills = ["h1 kills", "h2 kills"]
won = "home won"
[mapping.sides.away]
player_id = { column = "visitors", split = "|" }
hero = { column = "picks", split = "|" }
won = { column = "home won", negate = true }
"""
WIDE_HEADER = "match_id,start_time,h1,h2,h1 kills,h2 kills,visitors,picks,home won,attendance\n"
JOIN_MAPPING = """
[mapping]
join = { files = "games.csv", on = ["game"], right_on = ["id"] }
[mapping.columns]
match_id = "game"
start_time = "day"
won = { column = "winner", equals_column = "side" }
"""


def test_long_table_with_filters_composite_id_and_time_zone():
    batch = read_content(LONG_TABLE, LONG_MAPPING)
    start_time = datetime(2024, 3, 14, 17, 30, tzinfo=UTC)
    columns = ["match_id", "start_time", "player_id", "won", "mode", "accuracy_pct"]
    assert batch.appearances.select(columns).rows() == [
        ("s1-1", start_time, "ann", True, "ranked", 0.272),
        ("s1-1", start_time, "bo", False, "ranked", 0.5),
    ]
    assert batch.rejected.rows() == [("log.csv", "s1-2", "excluded by the filter on Queue", True)]
    assert batch.ignored_columns == ["Server ID"]


def test_misspelt_source_column_is_named():
    configuration = 'mapping.filters = [{ column = "pach", include = [14.1] }]'
    assert "for the mapping: pach" in get_reason(read_content(CLEAN_LOG, configuration))


def test_match_log_still_loads_beside_a_mapping():
    assert read_content(CLEAN_LOG, LONG_MAPPING).formats == ["match-log"]


def test_wide_and_list_columns_become_rows():
    content = WIDE_HEADER + "1,2024-03-14,ann,,5,,bo | cy,x|y,W,900\n"
    assert read_rows(content, "side player_id hero kills won", WIDE_MAPPING) == [
        ("home", "ann", None, 5.0, True),
        ("away", "bo", "x", None, False),
        ("away", "cy", "y", None, False),
    ]
    assert read_content(content, WIDE_MAPPING).ignored_columns == ["attendance"]


def test_negated_draw_stays_a_draw_and_printed_lists_are_split():
    content = WIDE_HEADER + """1,2024-03-14,ann,,5,,"['bo', 'cy']","[1,2]",draw,900\n"""
    assert read_rows(content, "player_id hero won", WIDE_MAPPING) == [
        ("ann", None, False),
        ("bo", "1", False),
        ("cy", "2", False),
    ]


@pytest.mark.parametrize(
    ("row", "reason"),
    [("ann,,5,,bo|cy,x", "differ in length"), (",,,,bo,x", "player list is empty")],
)
def test_defective_list_rejects_its_match(row, reason):
    batch = read_content(f"{WIDE_HEADER}1,2024-03-14,{row},W,900\n", WIDE_MAPPING)
    assert reason in get_reason(batch)
    assert batch.appearances.is_empty()


def test_mapped_fixtures_need_no_result_columns():
    frame = pl.DataFrame({"match_id": [1], "h1": ["a"], "h2": ["b"], "visitors": [["c", "d"]]})
    fixtures = read_fixtures(frame, parse_settings(WIDE_MAPPING))
    assert fixtures["player_id"].to_list() == ["a", "b", "c", "d"]


def test_join_accounts_for_the_rows_of_both_tables():
    members = {
        "games.csv": "id,day,winner\n1,2024-03-14,a\n1,2024-03-14,a\n3,2024-03-15,b\n",
        "players.csv": "game,side,player_id\n1,a,ann\n1,b,bo\n2,a,ann\n",
    }
    batch = read_content(build_zip(members), JOIN_MAPPING, "logs.zip")
    assert batch.appearances.select("player_id", "won").rows() == [("ann", True), ("bo", False)]
    assert batch.rejected.select("source_path", "match_id").rows() == [
        ("logs.zip/players.csv", "2"),
        ("logs.zip/games.csv", "3"),
    ]


def test_nested_records_and_side_totals():
    players = [
        {"id": "ann", "side": "a", "stats": {"goals": 2}},
        {"id": "ann", "side": "a", "stats": {"goals": 2}},
        {"id": "cy", "side": "a", "stats": {"goals": 1}},
        {"id": "bo", "side": "b", "stats": {"goals": 1}},
    ]
    configuration = """
    mapping.explode = "players"
    [mapping.columns]
    side = "players.side"
    player_id = "players.id"
    score = { column = "players.stats.goals", sum_over_side = true }
    """
    content = json.dumps({"match_id": 1, "start_time": "2024-03-14", "players": players})
    assert read_rows(content, "side score", configuration)[2:] == [("a", 3.0), ("b", 1.0)]


def test_files_pattern_selects_files_but_not_frames():
    configuration = LONG_MAPPING.replace("[mapping]", '[mapping]\nfiles = "series*.csv"')
    assert read_content(LONG_TABLE, configuration, "Series-1.csv.gz").formats == ["mapping"]
    assert read_content(LONG_TABLE, configuration, "other.csv").formats == []
    frame = pl.read_csv(LONG_TABLE.encode())
    assert (
        read_batch(
            serialize_frame(frame), FRAME_PATH, parse_settings(configuration)
        ).appearances.height
        == 2
    )
